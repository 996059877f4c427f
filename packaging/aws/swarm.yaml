AWSTemplateFormatVersion: "2010-09-09"
Description: A Docker Swarm that muster forms, heals and updates one instance at a time.

Parameters:
  ImageId:
    Type: AWS::EC2::Image::Id
    Description: An image with muster and Docker installed. Changing it starts a rolling update.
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
  WorkerCount:
    Type: Number
    Default: 2
    MinValue: 1
    MaxValue: 100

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

  NodeSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Every node of the swarm
      VpcId: !Ref VpcId

  VoterSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Managers of the swarm
      VpcId: !Ref VpcId

  ControlIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Nodes reach managers
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref NodeSecurityGroup
      IpProtocol: tcp
      FromPort: 2377
      ToPort: 2377

  GossipTcpIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Gossip
      GroupId: !Ref NodeSecurityGroup
      SourceSecurityGroupId: !Ref NodeSecurityGroup
      IpProtocol: tcp
      FromPort: 7946
      ToPort: 7946

  GossipUdpIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Gossip
      GroupId: !Ref NodeSecurityGroup
      SourceSecurityGroupId: !Ref NodeSecurityGroup
      IpProtocol: udp
      FromPort: 7946
      ToPort: 7946

  OverlayIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Overlay networks
      GroupId: !Ref NodeSecurityGroup
      SourceSecurityGroupId: !Ref NodeSecurityGroup
      IpProtocol: udp
      FromPort: 4789
      ToPort: 4789

  EncryptedOverlayIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Encrypted overlay networks
      GroupId: !Ref NodeSecurityGroup
      SourceSecurityGroupId: !Ref NodeSecurityGroup
      IpProtocol: "50"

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
        SecurityGroupIds: [!Ref NodeSecurityGroup, !Ref VoterSecurityGroup]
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
            Type=swarm
            Name=${AWS::StackName}
            Size=${VoterCount}
            Peers=group
            Store=s3://${Bucket}/cluster
            TerminationHook=leave

            [Volume data]
            Device=aws:/dev/sdf
            Where=/srv/docker
            Bind=docker:/var/lib/docker containerd:/var/lib/containerd

            [Signal hook]
            Type=lifecycle-hook
            Hook=join

            [Signal stack]
            Type=cloudformation
            Stack=${AWS::StackId}
            Resource=Voters

  Voters:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: [ControlIngress, GossipTcpIngress, GossipUdpIngress]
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

  WorkerRole:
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
              - Sid: ReadRosterAndJoinToken
                Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "${Bucket.Arn}/cluster/roster.json"
                  - !Sub "${Bucket.Arn}/cluster/secrets/workers/*"
              - Sid: TellMissingFromDenied
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Sid: FindOwnGroup
                Effect: Allow
                Action: autoscaling:DescribeAutoScalingInstances
                Resource: "*"
              # By tag, because the group refers to this role and so the role cannot refer to the group.
              - Sid: AnswerHooks
                Effect: Allow
                Action: [autoscaling:CompleteLifecycleAction, autoscaling:RecordLifecycleActionHeartbeat]
                Resource: !Sub "arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*"
                Condition:
                  StringEquals:
                    autoscaling:ResourceTag/Name: !Sub "${AWS::StackName}-worker"
              - Sid: SignalTheStack
                Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Ref AWS::StackId

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref WorkerRole]

  WorkerTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: !Ref ImageId
        InstanceType: !Ref InstanceType
        IamInstanceProfile:
          Arn: !GetAtt WorkerProfile.Arn
        SecurityGroupIds: [!Ref NodeSecurityGroup]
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

            [Cluster]
            Type=swarm
            Name=${AWS::StackName}
            Role=worker
            Store=s3://${Bucket}/cluster
            TerminationHook=leave

            [Volume data]
            Device=aws:/dev/sdf
            Where=/srv/docker
            Bind=docker:/var/lib/docker containerd:/var/lib/containerd

            [Signal hook]
            Type=lifecycle-hook
            Hook=join

            [Signal stack]
            Type=cloudformation
            Stack=${AWS::StackId}
            Resource=Workers

  Workers:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: [Voters]
    CreationPolicy:
      ResourceSignal:
        Count: !Ref WorkerCount
        Timeout: PT25M
    UpdatePolicy:
      AutoScalingRollingUpdate:
        MaxBatchSize: 1
        MinInstancesInService: !Ref WorkerCount  # so a new instance must join before an old one goes
        WaitOnResourceSignals: true
        PauseTime: PT25M
        SuspendProcesses: [HealthCheck, ReplaceUnhealthy, AZRebalance, AlarmNotification, ScheduledActions]
    Properties:
      MinSize: !Ref WorkerCount
      DesiredCapacity: !Ref WorkerCount
      MaxSize: "101"
      VPCZoneIdentifier: !Ref SubnetIds
      LaunchTemplate:
        LaunchTemplateId: !Ref WorkerTemplate
        Version: !GetAtt WorkerTemplate.LatestVersionNumber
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
          Value: !Sub "${AWS::StackName}-worker"
          PropagateAtLaunch: true

Outputs:
  Store:
    Description: The value for muster's --store option.
    Value: !Sub "s3://${Bucket}/cluster"
  VoterGroup:
    Value: !Ref Voters
  WorkerGroup:
    Value: !Ref Workers
  NodeSecurityGroup:
    Description: Add ingress rules to this for the ports that services publish.
    Value: !Ref NodeSecurityGroup
