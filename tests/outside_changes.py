"""Changes by hand to estates/reverts: one for each path on the allow-list, and one for each kind of extra child."""

import json

from support import ADMIN, SSH, allowing

TAGS = [{"Key": "team", "Value": "web"}, {"Key": "owner", "Value": "other"}]
TAG_MAP = {tag["Key"]: tag["Value"] for tag in TAGS}


class Estate:
    def __init__(self, cloud, state):
        self.cloud, self.state = cloud, state

    def __call__(self, type_name, name="this", attribute="id"):
        [resource] = [
            one for one in self.state["resources"] if (one["type"], one["name"]) == (f"aws_{type_name}", name)
        ]
        return resource["instances"][0]["attributes"][attribute]

    def do(self, call, **arguments):
        service, operation = call.split(".")
        return getattr(self.cloud.client(service), operation)(**arguments)


def change_the_network(of):
    do, vpc, inline = of.do, of("vpc"), of("security_group", "inline")
    for one in (vpc, inline, of("route_table"), of("subnet"), of("internet_gateway"), of("instance")):
        do("ec2.create_tags", Resources=[one], Tags=TAGS)
    do("ec2.authorize_security_group_ingress", GroupId=inline, IpPermissions=SSH)
    office = [SSH[0] | {"FromPort": 5432, "ToPort": 5432, "IpRanges": [{"CidrIp": "10.2.0.0/16"}]}]
    do("ec2.revoke_security_group_ingress", GroupId=inline, IpPermissions=office)
    rule = {"IpProtocol": "tcp", "FromPort": 1, "ToPort": 1000, "CidrIpv4": "0.0.0.0/0", "Description": "for now"}
    rules = [{"SecurityGroupRuleId": of("vpc_security_group_ingress_rule"), "SecurityGroupRule": rule}]
    do("ec2.modify_security_group_rules", GroupId=of("security_group"), SecurityGroupRules=rules)
    do("ec2.modify_vpc_attribute", VpcId=vpc, EnableDnsHostnames={"Value": False})
    do("ec2.modify_vpc_attribute", VpcId=vpc, EnableDnsSupport={"Value": False})
    do("ec2.modify_subnet_attribute", SubnetId=of("subnet"), MapPublicIpOnLaunch={"Value": True})
    optional = {"MetadataOptions": {"HttpTokens": "optional"}}
    do("ec2.create_launch_template_version", LaunchTemplateId=of("launch_template"), LaunchTemplateData=optional)
    attributes = {"deletion_protection.enabled": "false", "idle_timeout.timeout_seconds": "5"}
    attributes = [{"Key": key, "Value": value} for key, value in attributes.items()]
    do("elbv2.modify_load_balancer_attributes", LoadBalancerArn=of("lb"), Attributes=attributes)
    change_record(of, "UPSERT", "www", TTL=5, ResourceRecords=[{"Value": "192.0.2.9"}])
    target = {"DNSName": "more.reverts.example.", "HostedZoneId": of("route53_zone"), "EvaluateTargetHealth": False}
    change_record(of, "UPSERT", "app", SetIdentifier="blue", Weight=90, AliasTarget=target)
    check = {"FailureThreshold": 9, "ResourcePath": "/", "Port": 8080, "Disabled": True}
    do("route53.update_health_check", HealthCheckId=of("route53_health_check"), **check)
    group = {"TargetGroupArn": of("lb_target_group")}
    do("elbv2.modify_target_group", **group, HealthCheckPath="/", HealthCheckIntervalSeconds=60)
    delay = [{"Key": "deregistration_delay.timeout_seconds", "Value": "5"}]
    do("elbv2.modify_target_group_attributes", **group, Attributes=delay)
    route = {"RouteTableId": of("route_table"), "DestinationCidrBlock": "192.0.2.0/24"}
    do("ec2.replace_route", **route, NatGatewayId=of("nat_gateway"))
    open_up(of, of("default_security_group"), of("default_network_acl"), of("default_route_table"))
    sizes = {"MinSize": 1, "MaxSize": 9, "DesiredCapacity": 1, "DefaultCooldown": 5}
    health = {"HealthCheckType": "ELB", "HealthCheckGracePeriod": 5}
    do("autoscaling.update_auto_scaling_group", AutoScalingGroupName="this", **sizes, **health)
    do("ecs.update_service", cluster="this", service="this", desiredCount=1)


def change_record(of, action, name, **record):
    record |= {"Name": f"{name}.reverts.example.", "Type": "A"}
    changes = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
    of.do("route53.change_resource_record_sets", HostedZoneId=of("route53_zone"), ChangeBatch=changes)


def open_up(of, group, acl, route_table):
    of.do("ec2.authorize_security_group_ingress", GroupId=group, IpPermissions=SSH)
    of.do("ec2.authorize_security_group_egress", GroupId=group, IpPermissions=SSH)
    for egress in (False, True):
        entry = {"RuleNumber": 7, "Protocol": "6", "RuleAction": "allow", "PortRange": {"From": 22, "To": 22}}
        of.do("ec2.create_network_acl_entry", NetworkAclId=acl, Egress=egress, CidrBlock="0.0.0.0/0", **entry)
    route = {"DestinationCidrBlock": "0.0.0.0/0", "GatewayId": of("internet_gateway")}
    of.do("ec2.create_route", RouteTableId=route_table, **route)


def change_access(of):
    do, everything = of.do, allowing("*", None)
    do("iam.update_assume_role_policy", RoleName="this", PolicyDocument=allowing("sts:AssumeRole"))
    do("iam.delete_role_permissions_boundary", RoleName="this")
    do("iam.update_role", RoleName="this", MaxSessionDuration=7200, Description="for now")
    do("iam.tag_role", RoleName="this", Tags=TAGS)
    do("iam.delete_user_permissions_boundary", UserName="this")
    do("iam.tag_user", UserName="this", Tags=TAGS)
    do("iam.create_policy_version", PolicyArn=of("iam_policy"), PolicyDocument=everything, SetAsDefault=True)
    for role in ("this", "inline"):
        do("iam.put_role_policy", RoleName=role, PolicyName="read", PolicyDocument=everything)
    do("iam.put_user_policy", UserName="this", PolicyName="read", PolicyDocument=everything)
    do("iam.put_group_policy", GroupName="this", PolicyName="read", PolicyDocument=everything)
    do("iam.add_user_to_group", GroupName="other", UserName="other")
    do("iam.update_access_key", UserName="this", AccessKeyId=of("iam_access_key"), Status="Active")
    do("kms.put_key_policy", KeyId=of("kms_key"), PolicyName="default", Policy=allowing("kms:*"))
    do("kms.disable_key_rotation", KeyId=of("kms_key"))
    do("kms.disable_key", KeyId=of("kms_key"))
    do("secretsmanager.put_resource_policy", SecretId="other", ResourcePolicy=allowing("secretsmanager:*"))
    do("cloudtrail.stop_logging", Name="this")
    do("cloudtrail.update_trail", Name="this", EnableLogFileValidation=False)


def change_the_services(of):
    do, bucket, queue, topic = of.do, of("s3_bucket"), of("sqs_queue"), of("sns_topic")
    do("s3.put_bucket_tagging", Bucket=bucket, Tagging={"TagSet": TAGS})
    do(
        "s3.put_bucket_policy",
        Bucket=of("s3_bucket", "other"),
        Policy=allowing("s3:Get*", "arn:aws:iam::999999999999:root"),
    )
    flags = ["BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets"]
    do("s3.put_public_access_block", Bucket=bucket, PublicAccessBlockConfiguration=dict.fromkeys(flags, False))
    do("s3.put_bucket_versioning", Bucket=bucket, VersioningConfiguration={"Status": "Suspended"})
    weaker = {"Rules": [{"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}}]}
    do("s3.put_bucket_encryption", Bucket=bucket, ServerSideEncryptionConfiguration=weaker)
    rule = {"ID": "logs", "Status": "Disabled", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 30}}
    do("s3.put_bucket_lifecycle_configuration", Bucket=bucket, LifecycleConfiguration={"Rules": [rule]})
    anyone = {"CORSRules": [{"AllowedMethods": ["GET"], "AllowedOrigins": ["*"]}]}
    do("s3.put_bucket_cors", Bucket=bucket, CORSConfiguration=anyone)
    settings = {"VisibilityTimeout": "99", "MessageRetentionPeriod": "999", "SqsManagedSseEnabled": "false"}
    settings |= {"DelaySeconds": "9", "ReceiveMessageWaitTimeSeconds": "9"}
    do("sqs.set_queue_attributes", QueueUrl=queue, Attributes=settings | {"Policy": allowing("sqs:*")})
    do("sqs.tag_queue", QueueUrl=queue, Tags=TAG_MAP)
    do("sqs.set_queue_attributes", QueueUrl=of("sqs_queue", "other"), Attributes={"Policy": allowing("sqs:*")})
    for name, value in {"Policy": allowing("sns:*"), "DisplayName": "other", "KmsMasterKeyId": ""}.items():
        do("sns.set_topic_attributes", TopicArn=topic, AttributeName=name, AttributeValue=value)
    do("sns.tag_resource", ResourceArn=topic, Tags=TAGS)
    other = of("sns_topic", "other")
    do("sns.set_topic_attributes", TopicArn=other, AttributeName="Policy", AttributeValue=allowing("sns:*"))
    do("ecr.put_image_tag_mutability", repositoryName="this", imageTagMutability="MUTABLE")
    do("ecr.put_image_scanning_configuration", repositoryName="this", imageScanningConfiguration={"scanOnPush": False})
    do("ecr.set_repository_policy", repositoryName="other", policyText=allowing("ecr:*"))
    do("logs.put_retention_policy", logGroupName="this", retentionInDays=1)
    do("logs.tag_resource", resourceArn=of("cloudwatch_log_group", attribute="arn"), tags=TAG_MAP)
    alarm = {"AlarmName": "this", "Namespace": "this", "MetricName": "errors", "Statistic": "Sum", "Period": 300}
    alarm |= {"EvaluationPeriods": 9, "ComparisonOperator": "GreaterThanThreshold", "TreatMissingData": "missing"}
    do("cloudwatch.put_metric_alarm", **alarm, Threshold=500, ActionsEnabled=False, AlarmActions=[other])
    do("events.put_rule", Name="this", ScheduleExpression="rate(8 days)", State="DISABLED")
    do("dynamodb.update_table", TableName="this", DeletionProtectionEnabled=False)
    no_backups = {"PointInTimeRecoveryEnabled": False}
    do("dynamodb.update_continuous_backups", TableName="this", PointInTimeRecoverySpecification=no_backups)
    do("dynamodb.tag_resource", ResourceArn=of("dynamodb_table", attribute="arn"), Tags=TAGS)
    exposed = {"PubliclyAccessible": True, "DeletionProtection": False, "ApplyImmediately": True}
    do("rds.modify_db_instance", DBInstanceIdentifier="this", **exposed)
    do("rds.modify_db_cluster", DBClusterIdentifier="this", DeletionProtection=False, ApplyImmediately=True)
    capacity = {"ReadCapacityUnits": 1, "WriteCapacityUnits": 1}
    do("dynamodb.update_table", TableName="provisioned", ProvisionedThroughput=capacity)
    do("cloudwatch.put_dashboard", DashboardName="this", DashboardBody=json.dumps({"widgets": []}))
    schedule = do("scheduler.get_schedule", Name="this")
    kept = {name: schedule[name] for name in ("Name", "Target", "FlexibleTimeWindow", "ScheduleExpressionTimezone")}
    do("scheduler.update_schedule", **kept, State="DISABLED", ScheduleExpression="rate(8 days)")
    slower = of("sfn_state_machine", attribute="definition").replace(":5", ":50")
    do("stepfunctions.update_state_machine", stateMachineArn=of("sfn_state_machine"), definition=slower)
    for name, value in {"mode": "green", "level": "debug"}.items():
        do("ssm.put_parameter", Name=f"/reverts/{name}", Value=value, Type="String", Overwrite=True)
    empty_zip = b"PK\x05\x06" + bytes(18)
    layer = do("lambda.publish_layer_version", LayerName="more", Content={"ZipFile": empty_zip})
    variables = {"LEVEL": "debug", "DB_PASSWORD": "canary-variable", "TRACE": "1"}
    function = {"Timeout": 99, "MemorySize": 512, "Description": "for now", "Layers": [layer["LayerVersionArn"]]}
    do("lambda.update_function_configuration", FunctionName="other", Environment={"Variables": variables}, **function)
    do("lambda.put_function_concurrency", FunctionName="other", ReservedConcurrentExecutions=0)
    do("lambda.update_event_source_mapping", UUID=of("lambda_event_source_mapping"), Enabled=False, BatchSize=1)
    do("lambda.tag_resource", Resource=of("lambda_function", attribute="arn"), Tags=TAG_MAP)
    do("lambda.update_function_url_config", FunctionName="other", AuthType="NONE")


def delete_settings(of):
    do = of.do
    for setting in ("bucket_policy", "public_access_block", "bucket_lifecycle", "bucket_cors"):
        do(f"s3.delete_{setting}", Bucket="reverts-gone")
    rule = SSH[0] | {"FromPort": 8080, "ToPort": 8080, "IpRanges": [{"CidrIp": "10.0.0.0/8"}]}
    do("ec2.revoke_security_group_ingress", GroupId=of("security_group"), IpPermissions=[rule])
    do("ec2.delete_route", RouteTableId=of("route_table"), DestinationCidrBlock="198.51.100.0/24")
    change_record(of, "DELETE", "gone", TTL=60, ResourceRecords=[{"Value": "192.0.2.2"}])
    do("iam.delete_role_policy", RoleName="gone", PolicyName="read")
    do("iam.detach_role_policy", RoleName="gone", PolicyArn=of("iam_policy"))
    do("secretsmanager.delete_resource_policy", SecretId="gone")
    do("ecr.delete_repository_policy", repositoryName="gone")
    do("ecr.delete_lifecycle_policy", repositoryName="gone")
    do("events.remove_targets", Rule="this", Ids=["gone"])
    do("lambda.remove_permission", FunctionName="other", StatementId="gone")


def add_children(of):
    do, everything = of.do, allowing("*", None)
    open_up(of, of("security_group"), of("network_acl"), of("route_table"))
    for kind in ("role", "user", "group"):
        name = {f"{kind.title()}Name": "this"}
        do(f"iam.attach_{kind}_policy", PolicyArn=ADMIN, **name)
        do(f"iam.put_{kind}_policy", PolicyName="more", PolicyDocument=everything, **name)
    do("iam.add_user_to_group", GroupName="this", UserName="other")
    do("iam.create_access_key", UserName="this")
    do("s3.put_bucket_policy", Bucket=of("s3_bucket"), Policy=allowing("s3:Get*", "arn:aws:iam::999999999999:root"))
    do("sqs.set_queue_attributes", QueueUrl=of("sqs_queue", "bare"), Attributes={"Policy": allowing("sqs:*")})
    do("secretsmanager.put_resource_policy", SecretId="this", ResourcePolicy=allowing("secretsmanager:*"))
    do("ecr.set_repository_policy", repositoryName="this", policyText=allowing("ecr:*"))
    do("efs.put_file_system_policy", FileSystemId=of("efs_file_system"), Policy=allowing("elasticfilesystem:*"))
    do("lambda.add_permission", FunctionName="this", Principal="*", Action="lambda:InvokeFunction", StatementId="more")
    do("lambda.create_function_url_config", FunctionName="this", AuthType="NONE")
    reply = [{"Type": "fixed-response", "FixedResponseConfig": {"StatusCode": "200", "ContentType": "text/plain"}}]
    do("elbv2.create_listener", LoadBalancerArn=of("lb"), Port=8080, Protocol="HTTP", DefaultActions=reply)
    path = [{"Field": "path-pattern", "PathPatternConfig": {"Values": ["/admin"]}}]
    do("elbv2.create_rule", ListenerArn=of("lb_listener"), Priority=5, Conditions=path, Actions=reply)
    queue = of("sqs_queue", attribute="arn")
    do("sns.subscribe", TopicArn=of("sns_topic"), Protocol="sqs", Endpoint=queue)
    do("events.put_targets", Rule="this", Targets=[{"Id": "more", "Arn": queue}])
    for name in ("more", r"\052"):
        change_record(of, "CREATE", name, TTL=60, ResourceRecords=[{"Value": "192.0.2.7"}])
