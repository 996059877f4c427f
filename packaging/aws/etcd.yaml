AWSTemplateFormatVersion: "2010-09-09"
Description: An etcd cluster that muster forms, heals and updates one instance at a time.

Parameters:
  ImageId:
    Type: AWS::EC2::Image::Id
    Description: An image with muster and etcd installed. Changing it starts a rolling update.
  VpcId:
    Type: AWS::EC2::VPC::Id
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: One for each zone. They must reach S3, EC2, Auto Scaling and CloudFormation.
  InstanceType:
    Type: String
    Default: m6i.large
  VolumeSize:
    Type: Number
    Description: GiB of data volume on each instance.
    Default: 20
    MinValue: 1
  VoterCount:
    Type: Number
    Default: 3
    AllowedValues: [3, 5, 7]

Resources:
  # Holds the roster and the cluster's secrets: whoever can read it can join.
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      VersioningConfiguration:
        Status: Enabled
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            NoncurrentVersionExpiration:
              NoncurrentDays: 30
            AbortIncompleteMultipartUpload:
              DaysAfterInitiation: 1
          - Status: Enabled
            Prefix: reports/
            ExpirationInDays: 90

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyOverTls
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool:
                aws:SecureTransport: "false"

  VoterSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: etcd members
      VpcId: !Ref VpcId

  ClientSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Give this to the instances that use etcd
      VpcId: !Ref VpcId

  MemberIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Members reach each other
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref VoterSecurityGroup
      IpProtocol: tcp
      FromPort: 2379
      ToPort: 2380

  ClientIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Clients reach members
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref ClientSecurityGroup
      IpProtocol: tcp
      FromPort: 2379
      ToPort: 2379

  VoterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: ec2.amazonaws.com
            Action: sts:AssumeRole
      Policies:
        - PolicyName: muster
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: KeepRosterAndSecrets
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub "${Bucket.Arn}/cluster/*"
              - Sid: PruneSnapshots
                Effect: Allow
                Action: [s3:DeleteObject, s3:AbortMultipartUpload]
                Resource: !Sub "${Bucket.Arn}/cluster/snapshots/*"
              - Sid: LeaveReports
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/reports/*"
              - Sid: TellMissingFromDenied
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Sid: FindPeersAndSeeWhoIsGone
                Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeVolumes, autoscaling:DescribeAutoScalingInstances]
                Resource: "*"
              # By tag, because the group refers to this role and so the role cannot refer to the group.
              - Sid: AnswerHooks
                Effect: Allow
                Action: [autoscaling:CompleteLifecycleAction, autoscaling:RecordLifecycleActionHeartbeat]
                Resource: !Sub "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*"
                Condition:
                  StringEquals:
                    autoscaling:ResourceTag/Name: !Sub "${AWS::StackName}-voter"
              - Sid: SignalTheStack
                Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Ref AWS::StackId

  VoterProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref VoterRole]

  VoterTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref ImageId
        InstanceType: !Ref InstanceType
        IamInstanceProfile:
          Arn: !GetAtt VoterProfile.Arn
        SecurityGroupIds: [!Ref VoterSecurityGroup]
        MetadataOptions:
          HttpTokens: required
          HttpPutResponseHopLimit: 1  # keeps the role's credentials from bridged containers
        BlockDeviceMappings:
          - DeviceName: /dev/sdf
            Ebs:
              VolumeType: gp3
              VolumeSize: !Ref VolumeSize
              Encrypted: true
              DeleteOnTermination: true
        UserData:
          Fn::Base64: !Sub |
            #muster
            [Node]
            Timeout=15min
            ReportTo=s3://${Bucket}/reports

            [Cluster]
            Type=etcd
            Name=${AWS::StackName}
            Size=${VoterCount}
            Peers=group
            Store=s3://${Bucket}/cluster
            TerminationHook=leave

            [Volume data]
            Device=aws:/dev/sdf
            Where=/var/lib/etcd

            [Signal hook]
            Type=lifecycle-hook
            Hook=join

            [Signal stack]
            Type=cloudformation
            Stack=${AWS::StackId}
            Resource=Voters

  Voters:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: [MemberIngress]
    CreationPolicy:
      ResourceSignal:
        Count: !Ref VoterCount
        Timeout: PT25M
    UpdatePolicy:
      AutoScalingRollingUpdate:
        MaxBatchSize: 1
        MinInstancesInService: !Ref VoterCount  # so a new instance must join before an old one goes
        WaitOnResourceSignals: true
        PauseTime: PT25M
        SuspendProcesses: [HealthCheck, ReplaceUnhealthy, AZRebalance, AlarmNotification, ScheduledActions]
    Properties:
      MinSize: !Ref VoterCount
      DesiredCapacity: !Ref VoterCount
      MaxSize: "8"
      VPCZoneIdentifier: !Ref SubnetIds
      LaunchTemplate:
        LaunchTemplateId: !Ref VoterTemplate
        Version: !GetAtt VoterTemplate.LatestVersionNumber
      LifecycleHookSpecificationList:
        - LifecycleHookName: join
          LifecycleTransition: autoscaling:EC2_INSTANCE_LAUNCHING
          HeartbeatTimeout: 600
          DefaultResult: ABANDON
        - LifecycleHookName: leave
          LifecycleTransition: autoscaling:EC2_INSTANCE_TERMINATING
          HeartbeatTimeout: 300
          DefaultResult: CONTINUE
      Tags:
        - Key: Name
          Value: !Sub "${AWS::StackName}-voter"
          PropagateAtLaunch: true

Outputs:
  Store:
    Description: The value for muster's --store option.
    Value: !Sub "s3://${Bucket}/cluster"
  VoterGroup:
    Value: !Ref Voters
  ClientSecurityGroup:
    Value: !Ref ClientSecurityGroup
