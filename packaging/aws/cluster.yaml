AWSTemplateFormatVersion: "2010-09-09"
Description: A cluster of etcd, Docker Swarm, Nomad or Kubernetes that muster forms, heals, backs up and updates.

Parameters:
  Engine:
    Type: String
    Default: etcd
    AllowedValues: [etcd, swarm, nomad, kubernetes]
  ClusterName:
    Type: String
    Description: It cannot be changed later.
    AllowedPattern: "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
  ImageId:
    Type: AWS::EC2::Image::Id
    Description: An image with muster and the engine installed. Changing it starts a rolling update.
  VpcId:
    Type: AWS::EC2::VPC::Id
  SubnetA:
    Type: AWS::EC2::Subnet::Id
    Description: The three subnets must be in three zones, and reach S3, EC2, Auto Scaling and CloudFormation.
  SubnetB:
    Type: AWS::EC2::Subnet::Id
  SubnetC:
    Type: AWS::EC2::Subnet::Id
  KeyName:
    Type: AWS::EC2::KeyPair::KeyName
    Description: The key pair with which you log in.
  AdminCidr:
    Type: String
    Description: The addresses that may reach SSH, the metrics and the load balancer, such as 10.0.0.0/16.
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}/\d{1,2}'
  VoterCount:
    Type: Number
    Default: 3
    AllowedValues: [3, 5, 7]
  InstanceType:
    Type: String
    Default: m6i.large
  VolumeSize:
    Type: Number
    Description: GiB of data volume on each voter.
    Default: 20
    MinValue: 1
  VoterSettings:
    Type: String
    Description: More of muster's configuration, beginning with a section's name. It cannot repeat a key of the template.
    Default: ""
  VoterPolicyArn:
    Type: String
    Description: A managed policy that the voters get too, such as one for SnapshotStore= or Session Manager.
    Default: ""
  WorkerCount:
    Type: Number
    Description: etcd has no workers, whatever this says.
    Default: 2
    MinValue: 0
    MaxValue: 100
  WorkerInstanceType:
    Type: String
    Default: m6i.large
  WorkerVolumeSize:
    Type: Number
    Default: 50
    MinValue: 1
  WorkerSettings:
    Type: String
    Default: ""
  WorkerPolicyArn:
    Type: String
    Default: ""
  SwarmPort:
    Type: Number
    Description: For Swarm, the published port that the load balancer serves.
    Default: 80
    MinValue: 1
    MaxValue: 65535

# The same as packaging/engines.json, which a template cannot load.
Mappings:
  Engines:
    etcd:
      ClientPort: 2379
      WorkerPort1: 0
      WorkerPort2: 0
      VoterVolume: "Where=/var/lib/etcd"
      WorkerVolume: "none"
    swarm:
      ClientPort: 80
      WorkerPort1: 2377
      WorkerPort2: 7946
      VoterVolume: "Where=/srv/data\nBind=docker:/var/lib/docker containerd:/var/lib/containerd"
      WorkerVolume: "Where=/srv/data\nBind=docker:/var/lib/docker containerd:/var/lib/containerd"
    nomad:
      ClientPort: 4646
      WorkerPort1: 4646
      WorkerPort2: 4647
      VoterVolume: "Where=/var/lib/nomad"
      WorkerVolume: "Where=/var/lib/nomad"
    kubernetes:
      ClientPort: 6443
      WorkerPort1: 6443
      WorkerPort2: 10250
      VoterVolume: "Where=/var/lib/muster-etcd"
      WorkerVolume: "Where=/srv/data\nBind=containerd:/var/lib/containerd"

Conditions:
  IsEtcd: !Equals [!Ref Engine, etcd]
  IsSwarm: !Equals [!Ref Engine, swarm]
  IsNomad: !Equals [!Ref Engine, nomad]
  IsKubernetes: !Equals [!Ref Engine, kubernetes]
  HasWorkers: !Not [!Condition IsEtcd]
  HasVoterPolicy: !Not [!Equals [!Ref VoterPolicyArn, ""]]
  HasWorkerPolicy: !Not [!Equals [!Ref WorkerPolicyArn, ""]]

Resources:
  # Holds the roster, the cluster's secrets and its snapshots: whoever can read it owns the cluster.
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

  ClientSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Give this to the instances that use the cluster
      VpcId: !Ref VpcId

  BalancerSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: The load balancer
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - Description: Clients
          SourceSecurityGroupId: !Ref ClientSecurityGroup
          IpProtocol: tcp
          FromPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
          ToPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
        - Description: Operators
          CidrIp: !Ref AdminCidr
          IpProtocol: tcp
          FromPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
          ToPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]

  VoterSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Voters
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - Description: The load balancer
          SourceSecurityGroupId: !Ref BalancerSecurityGroup
          IpProtocol: tcp
          FromPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
          ToPort: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
        - Description: Its health checks
          SourceSecurityGroupId: !Ref BalancerSecurityGroup
          IpProtocol: tcp
          FromPort: 8080
          ToPort: 8080
        - Description: SSH
          CidrIp: !Ref AdminCidr
          IpProtocol: tcp
          FromPort: 22
          ToPort: 22
        - Description: Health and metrics
          CidrIp: !Ref AdminCidr
          IpProtocol: tcp
          FromPort: 8080
          ToPort: 8080

  WorkerSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: HasWorkers
    Properties:
      GroupDescription: Workers
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - Description: SSH
          CidrIp: !Ref AdminCidr
          IpProtocol: tcp
          FromPort: 22
          ToPort: 22
        - Description: Health and metrics
          CidrIp: !Ref AdminCidr
          IpProtocol: tcp
          FromPort: 8080
          ToPort: 8080

  VotersToVoters:
    Type: AWS::EC2::SecurityGroupIngress
    Properties:
      Description: Voters trust each other
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref VoterSecurityGroup
      IpProtocol: "-1"

  VotersToWorkers:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: Workloads and their networks
      GroupId: !Ref WorkerSecurityGroup
      SourceSecurityGroupId: !Ref VoterSecurityGroup
      IpProtocol: "-1"

  WorkersToWorkers:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: Workloads and their networks
      GroupId: !Ref WorkerSecurityGroup
      SourceSecurityGroupId: !Ref WorkerSecurityGroup
      IpProtocol: "-1"

  WorkersToVoters1:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: The engine
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref WorkerSecurityGroup
      IpProtocol: tcp
      FromPort: !FindInMap [Engines, !Ref Engine, WorkerPort1]
      ToPort: !FindInMap [Engines, !Ref Engine, WorkerPort1]

  WorkersToVoters2:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: The engine
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref WorkerSecurityGroup
      IpProtocol: tcp
      FromPort: !FindInMap [Engines, !Ref Engine, WorkerPort2]
      ToPort: !FindInMap [Engines, !Ref Engine, WorkerPort2]

  WorkersToVotersUdp:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: Gossip and overlay networks
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref WorkerSecurityGroup
      IpProtocol: udp
      FromPort: 1
      ToPort: 65535

  WorkersToVotersEsp:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasWorkers
    Properties:
      Description: Encrypted overlay networks
      GroupId: !Ref VoterSecurityGroup
      SourceSecurityGroupId: !Ref WorkerSecurityGroup
      IpProtocol: "50"

  # It refuses two subnets in one zone, which keeps the voters apart.
  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Metadata:
      cfn-lint:
        config:
          ignore_checks: [E2503]  # cfn-lint 0.x predates security groups for network load balancers
    Properties:
      # The name that CloudFormation would give has capitals, which kubeadm refuses in a host name.
      Name: !Sub
        - muster-${Tag}
        - Tag: !Select [4, !Split ["-", !Select [2, !Split [/, !Ref AWS::StackId]]]]
      Type: network
      Scheme: internal
      Subnets: [!Ref SubnetA, !Ref SubnetB, !Ref SubnetC]
      SecurityGroups: [!Ref BalancerSecurityGroup]
      LoadBalancerAttributes:
        - Key: load_balancing.cross_zone.enabled
          Value: "true"

  Targets:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties:
      VpcId: !Ref VpcId
      Protocol: TCP
      Port: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
      HealthCheckProtocol: HTTP
      HealthCheckPort: "8080"
      HealthCheckPath: /ready
      HealthCheckIntervalSeconds: 10
      HealthyThresholdCount: 2
      UnhealthyThresholdCount: 2
      TargetGroupAttributes:
        - Key: preserve_client_ip.enabled  # or a voter cannot reach itself through the balancer
          Value: "false"
        - Key: deregistration_delay.timeout_seconds
          Value: "30"

  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Properties:
      LoadBalancerArn: !Ref Balancer
      Protocol: TCP
      Port: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
      DefaultActions:
        - Type: forward
          TargetGroupArn: !Ref Targets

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
      ManagedPolicyArns: !If [HasVoterPolicy, [!Ref VoterPolicyArn], !Ref AWS::NoValue]
      Policies:
        - PolicyName: muster
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: KeepRosterSecretsAndSnapshots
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
                Resource: !Sub "${Bucket.Arn}/reports/voters/*"
              - Sid: FindPeersAndSeeWhoIsGone
                Effect: Allow
                Action: [ec2:DescribeInstances, ec2:DescribeVolumes, autoscaling:DescribeAutoScalingInstances]
                Resource: "*"
              - Sid: TellMissingFromDenied
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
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
        KeyName: !Ref KeyName
        DisableApiStop: true  # the group would terminate a stopped voter, and delete its volume
        IamInstanceProfile:
          Arn: !GetAtt VoterProfile.Arn
        SecurityGroupIds: [!Ref VoterSecurityGroup, !Ref ClientSecurityGroup]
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
          Fn::Base64: !Sub
            - |
              #muster
              [Node]
              HealthPort=8080
              ReportTo=s3://${Bucket}/reports/voters

              [Cluster]
              Type=${Engine}
              Name=${ClusterName}
              Size=${VoterCount}
              Peers=group
              Store=s3://${Bucket}/cluster
              TerminationHook=leave

              [Volume data]
              Device=aws:/dev/sdf
              ${Volume}

              [Signal hook]
              Type=lifecycle-hook
              Hook=join
              # Time to keep this instance for a restore.
              FailureDelay=15min

              [Signal stack]
              Type=cloudformation
              Stack=${AWS::StackId}
              Resource=Voters

              ${Endpoint}
              ${VoterSettings}
            - Volume: !FindInMap [Engines, !Ref Engine, VoterVolume]
              Endpoint: !If
                - IsEtcd
                - !Sub "[Etcd]\nServerNames=${Balancer.DNSName}\n"
                - !If
                  - IsNomad
                  - !Sub "[Nomad]\nServerNames=${Balancer.DNSName}\n"
                  - !If [IsKubernetes, !Sub "[Kubernetes]\nEndpoint=${Balancer.DNSName}:6443\n", ""]

  Voters:
    Type: AWS::AutoScaling::AutoScalingGroup
    DependsOn: [VotersToVoters, Listener]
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
      VPCZoneIdentifier: [!Ref SubnetA, !Ref SubnetB, !Ref SubnetC]
      TargetGroupARNs: [!Ref Targets]
      HealthCheckType: EC2  # never ELB: /ready fails on every voter when quorum is lost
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
    Condition: HasWorkers
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: ec2.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: !If [HasWorkerPolicy, [!Ref WorkerPolicyArn], !Ref AWS::NoValue]
      Policies:
        - PolicyName: muster
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadRosterAndOwnSecrets
                Effect: Allow
                Action: s3:GetObject
                Resource:
                  - !Sub "${Bucket.Arn}/cluster/roster.json"
                  - !Sub "${Bucket.Arn}/cluster/secrets/workers/*"
              - Sid: LeaveReports
                Effect: Allow
                Action: s3:PutObject
                Resource: !Sub "${Bucket.Arn}/reports/workers/*"
              - Sid: FindOwnGroupAndVolume
                Effect: Allow
                Action: [ec2:DescribeVolumes, autoscaling:DescribeAutoScalingInstances]
                Resource: "*"
              - Sid: TellMissingFromDenied
                Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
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
    Condition: HasWorkers
    Properties:
      Roles: [!Ref WorkerRole]

  WorkerTemplate:
    Type: AWS::EC2::LaunchTemplate
    Condition: HasWorkers
    Properties:
      LaunchTemplateData:
        ImageId: !Ref ImageId
        InstanceType: !Ref WorkerInstanceType
        KeyName: !Ref KeyName
        IamInstanceProfile:
          Arn: !GetAtt WorkerProfile.Arn
        SecurityGroupIds: [!Ref WorkerSecurityGroup, !Ref ClientSecurityGroup]
        MetadataOptions:
          HttpTokens: required
          HttpPutResponseHopLimit: 1  # keeps the role's credentials from bridged containers
        BlockDeviceMappings:
          - DeviceName: /dev/sdf
            Ebs:
              VolumeType: gp3
              VolumeSize: !Ref WorkerVolumeSize
              Encrypted: true
              DeleteOnTermination: true
        UserData:
          Fn::Base64: !Sub
            - |
              #muster
              [Node]
              HealthPort=8080
              ReportTo=s3://${Bucket}/reports/workers

              [Cluster]
              Type=${Engine}
              Name=${ClusterName}
              Role=worker
              Store=s3://${Bucket}/cluster
              TerminationHook=leave

              [Volume data]
              Device=aws:/dev/sdf
              ${Volume}

              [Signal hook]
              Type=lifecycle-hook
              Hook=join

              [Signal stack]
              Type=cloudformation
              Stack=${AWS::StackId}
              Resource=Workers

              ${Endpoint}
              ${WorkerSettings}
            - Volume: !FindInMap [Engines, !Ref Engine, WorkerVolume]
              Endpoint: !If
                - IsNomad
                - !Sub "[Nomad]\nServerNames=${Balancer.DNSName}\n"
                - !If [IsKubernetes, !Sub "[Kubernetes]\nEndpoint=${Balancer.DNSName}:6443\n", ""]

  Workers:
    Type: AWS::AutoScaling::AutoScalingGroup
    Condition: HasWorkers
    DependsOn: [Voters, WorkersToVoters1, WorkersToVoters2, WorkersToVotersUdp, VotersToWorkers, WorkersToWorkers]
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
      VPCZoneIdentifier: [!Ref SubnetA, !Ref SubnetB, !Ref SubnetC]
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
  Endpoint:
    Description: The load balancer, which routes to the voters that are ready.
    Value: !Sub
      - ${Balancer.DNSName}:${Port}
      - Port: !If [IsSwarm, !Ref SwarmPort, !FindInMap [Engines, !Ref Engine, ClientPort]]
  Connect:
    Value: !If
      - IsEtcd
      - !Sub "muster client-cert me --out . --store s3://${Bucket}/cluster && etcdctl --endpoints https://${Balancer.DNSName}:2379 --cacert ca.crt --cert me.crt --key me.key member list"
      - !If
        - IsSwarm
        - !Sub "Log in to a voter, and run: sudo docker node ls. Services are served at ${Balancer.DNSName}."
        - !If
          - IsKubernetes
          - !Sub "(umask 077 && muster kubeconfig --store s3://${Bucket}/cluster >kubeconfig) && kubectl --kubeconfig kubeconfig get nodes"
          - !Sub "muster client-cert me --out . --store s3://${Bucket}/cluster && NOMAD_TOKEN=$(muster secrets export --store s3://${Bucket}/cluster | jq -r .voters.acl_token) nomad status -address https://${Balancer.DNSName}:4646 -ca-cert ca.crt -client-cert me.crt -client-key me.key"
  ListVoters:
    Description: Prints the addresses at which to log in, and to scrape /metrics on port 8080.
    Value: !Sub >-
      aws ec2 describe-instances --region ${AWS::Region} --filters Name=tag:aws:autoscaling:groupName,Values=${Voters}
      Name=instance-state-name,Values=running --query 'Reservations[].Instances[].[InstanceId,PrivateIpAddress]' --output text
  Store:
    Description: The value for muster's --store option.
    Value: !Sub "s3://${Bucket}/cluster"
  VoterGroup:
    Value: !Ref Voters
  WorkerGroup:
    Condition: HasWorkers
    Value: !Ref Workers
  ClientSecurityGroup:
    Description: Instances that have it may reach the load balancer.
    Value: !Ref ClientSecurityGroup
  VoterSecurityGroup:
    Value: !Ref VoterSecurityGroup
  WorkerSecurityGroup:
    Condition: HasWorkers
    Description: Add ingress rules to this for the ports of your workloads.
    Value: !Ref WorkerSecurityGroup
