# For each type with a critical change on the allow-list: the calls that read it, and those that undo the change.

locals {
  actions_by_type = {
    aws_security_group = formatlist("ec2:%s", ["DescribeSecurityGroups", "DescribeSecurityGroupRules", "RevokeSecurityGroupIngress", "AuthorizeSecurityGroupIngress"])

    aws_default_security_group = formatlist("ec2:%s", ["DescribeSecurityGroups", "DescribeSecurityGroupRules", "RevokeSecurityGroupIngress", "AuthorizeSecurityGroupIngress"])

    aws_vpc_security_group_ingress_rule = formatlist("ec2:%s", ["DescribeSecurityGroupRules", "ModifySecurityGroupRules"])

    aws_network_acl = formatlist("ec2:%s", ["DescribeNetworkAcls", "CreateNetworkAclEntry", "DeleteNetworkAclEntry"])

    aws_default_network_acl = formatlist("ec2:%s", ["DescribeNetworkAcls", "CreateNetworkAclEntry", "DeleteNetworkAclEntry"])

    aws_launch_template = formatlist("ec2:%s", ["DescribeLaunchTemplate*", "CreateLaunchTemplateVersion", "DescribeInstanceTypes"])

    aws_iam_role = formatlist("iam:%s", ["GetRole", "GetRolePolicy", "ListRolePolicies", "ListAttachedRolePolicies", "GetPolicy", "GetPolicyVersion", "UpdateAssumeRolePolicy", "PutRolePermissionsBoundary", "DetachRolePolicy", "PutRolePolicy", "DeleteRolePolicy"])

    aws_iam_user = formatlist("iam:%s", ["GetUser", "GetUserPolicy", "ListUserPolicies", "ListAttachedUserPolicies", "GetPolicy", "GetPolicyVersion", "ListAccessKeys", "PutUserPermissionsBoundary", "DetachUserPolicy", "DeleteUserPolicy"])

    aws_iam_group = formatlist("iam:%s", ["GetGroup", "GetGroupPolicy", "ListGroupPolicies", "ListAttachedGroupPolicies", "GetPolicy", "GetPolicyVersion", "ListGroupsForUser", "DetachGroupPolicy", "DeleteGroupPolicy", "RemoveUserFromGroup"])

    aws_iam_policy = formatlist("iam:%s", ["GetPolicy", "GetPolicyVersion", "ListPolicyVersions", "CreatePolicyVersion", "DeletePolicyVersion", "SetDefaultPolicyVersion"])

    aws_iam_role_policy = formatlist("iam:%s", ["GetRolePolicy", "PutRolePolicy"])

    aws_iam_user_policy = formatlist("iam:%s", ["GetUserPolicy", "PutUserPolicy"])

    aws_iam_group_policy = formatlist("iam:%s", ["GetGroupPolicy", "PutGroupPolicy"])

    aws_iam_group_membership = formatlist("iam:%s", ["GetGroup", "RemoveUserFromGroup"])

    aws_s3_bucket = formatlist("s3:%s", ["ListBucket", "ListTagsForResource", "GetBucket*", "Get*Configuration", "DeleteBucketPolicy"])

    aws_s3_bucket_policy = formatlist("s3:%s", ["GetBucketPolicy", "PutBucketPolicy"])

    aws_s3_bucket_public_access_block = formatlist("s3:%s", ["ListBucket", "GetBucketPublicAccessBlock", "PutBucketPublicAccessBlock"])

    aws_s3_bucket_versioning = formatlist("s3:%s", ["GetBucketVersioning", "PutBucketVersioning"])

    aws_s3_bucket_server_side_encryption_configuration = formatlist("s3:%s", ["GetEncryptionConfiguration", "PutEncryptionConfiguration"])

    aws_sqs_queue = formatlist("sqs:%s", ["GetQueueAttributes", "ListQueueTags", "SetQueueAttributes"])

    aws_sqs_queue_policy = formatlist("sqs:%s", ["GetQueueAttributes", "SetQueueAttributes"])

    aws_sns_topic = formatlist("sns:%s", ["GetTopicAttributes", "ListTagsForResource", "ListSubscriptionsByTopic", "GetSubscriptionAttributes", "SetTopicAttributes", "Unsubscribe"])

    aws_sns_topic_policy = formatlist("sns:%s", ["GetTopicAttributes", "SetTopicAttributes"])

    aws_kms_key = formatlist("kms:%s", ["DescribeKey", "GetKeyPolicy", "GetKeyRotationStatus", "ListResourceTags", "PutKeyPolicy", "EnableKey", "EnableKeyRotation"])

    aws_secretsmanager_secret = formatlist("secretsmanager:%s", ["DescribeSecret", "GetResourcePolicy", "DeleteResourcePolicy"])

    aws_secretsmanager_secret_policy = formatlist("secretsmanager:%s", ["DescribeSecret", "GetResourcePolicy", "PutResourcePolicy"])

    aws_ecr_repository = formatlist("ecr:%s", ["DescribeRepositories", "ListTagsForResource", "GetRepositoryPolicy", "DeleteRepositoryPolicy"])

    aws_ecr_repository_policy = formatlist("ecr:%s", ["GetRepositoryPolicy", "SetRepositoryPolicy"])

    aws_efs_file_system = formatlist("elasticfilesystem:%s", ["Describe*", "DeleteFileSystemPolicy"])

    aws_cloudwatch_event_rule = formatlist("events:%s", ["DescribeRule", "ListTagsForResource", "ListTargetsByRule", "RemoveTargets"])

    aws_cloudtrail = formatlist("cloudtrail:%s", ["DescribeTrails", "GetTrailStatus", "GetEventSelectors", "GetInsightSelectors", "ListTags", "StartLogging", "UpdateTrail"])

    aws_dynamodb_table = formatlist("dynamodb:%s", ["DescribeTable", "DescribeContinuousBackups", "DescribeTimeToLive", "ListTagsOfResource", "UpdateTable", "UpdateContinuousBackups"])

    aws_db_instance = formatlist("rds:%s", ["DescribeDBInstances", "ListTagsForResource", "ModifyDBInstance"])

    aws_rds_cluster = formatlist("rds:%s", ["DescribeDBClusters", "DescribeGlobalClusters", "ListTagsForResource", "ModifyDBCluster"])

    aws_lb = formatlist("elasticloadbalancing:%s", ["Describe*", "ModifyLoadBalancerAttributes"])

    aws_lambda_function = formatlist("lambda:%s", ["GetFunction", "GetFunctionCodeSigningConfig", "GetFunctionUrlConfig", "GetPolicy", "ListVersionsByFunction", "ListTags", "RemovePermission", "DeleteFunctionUrlConfig"])

    aws_lambda_function_url = formatlist("lambda:%s", ["GetFunctionUrlConfig", "UpdateFunctionUrlConfig"])
  }
}
