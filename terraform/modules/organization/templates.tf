# The same resources as in reader-role and forward-events, for CloudFormation. Where the main module has made its own,
# a stack makes nothing.

locals {
  contents = flatten([for service, actions in yamldecode(file("${path.module}/contents.yaml")) : formatlist("${service}:%s", actions)])
  denied   = [for action in local.contents : action if !anytrue([for allowed in var.also_allow : can(regex("(?i)^${replace(allowed, "*", ".*")}$", action))])]

  # The provider reads settings with these, and ReadOnlyAccess lacks them.
  missing = ["glue:GetPartitionIndexes", "airflow:GetEnvironment"]

  reader_statements = concat(
    [for effect, actions in { Deny = local.denied, Allow = concat(local.missing, var.also_allow) } : { Effect = effect, Action = actions, Resource = "*" } if length(actions) > 0],
    [for _ in range(var.decrypt_lambda_variables ? 1 : 0) : {
      Effect = "Allow", Action = ["kms:Decrypt"], Resource = "*", Condition = { StringLike = { "kms:ViaService" = "lambda.*" } }
    }],
  )

  trusted = concat([var.scanner_role_arn], var.also_trust)
  bus     = try(var.forward_events.event_bus_arn, "arn::events:::")
  boundary = { for name in compact([var.permissions_boundary_name]) : "PermissionsBoundary" => {
    "Fn::Sub" = "arn:$${AWS::Partition}:iam::$${AWS::AccountId}:policy/${trimprefix(name, "/")}"
  } }

  reader_template = {
    AWSTemplateFormatVersion = "2010-09-09"
    Description              = "The role that tfwarden reads this account's settings with"
    Conditions = {
      Elsewhere = { "Fn::Not" = [{ "Fn::Equals" = [{ Ref = "AWS::AccountId" }, split(":", var.scanner_role_arn)[4]] }] }
    }
    Resources = {
      Reader = {
        Type      = "AWS::IAM::Role"
        Condition = "Elsewhere"
        Properties = merge(local.boundary, {
          RoleName = "${var.name}-reader"
          # A role that is named as the principal loses this trust if it is ever made again.
          AssumeRolePolicyDocument = {
            Version = "2012-10-17"
            Statement = [{
              Effect    = "Allow"
              Action    = "sts:AssumeRole"
              Principal = { AWS = distinct([for arn in local.trusted : "${join(":", slice(split(":", arn), 0, 5))}:root"]) }
              Condition = { ArnEquals = { "aws:PrincipalArn" = local.trusted } }
            }]
          }
          ManagedPolicyArns = [{ "Fn::Sub" = "arn:$${AWS::Partition}:iam::aws:policy/ReadOnlyAccess" }]
          Policies          = [{ PolicyName = "contents", PolicyDocument = { Version = "2012-10-17", Statement = local.reader_statements } }]
        })
      }
    }
  }

  rule_arn = "arn:$${AWS::Partition}:events:$${AWS::Region}:$${AWS::AccountId}:rule/${var.name}-write-calls"
  forwarder_roles = {
    Forward   = { service = "events", Action = "events:PutEvents", Resource = local.bus }
    Heartbeat = { service = "scheduler", Action = "events:TagResource", Resource = { "Fn::Sub" = local.rule_arn } }
  }
  forwarder_template = {
    AWSTemplateFormatVersion = "2010-09-09"
    Description              = "Sends this account and region's write calls to tfwarden, with a heartbeat"
    Conditions = {
      Elsewhere = { "Fn::Or" = [
        { "Fn::Not" = [{ "Fn::Equals" = [{ Ref = "AWS::AccountId" }, split(":", local.bus)[4]] }] },
        { "Fn::Not" = [{ "Fn::Equals" = [{ Ref = "AWS::Region" }, split(":", local.bus)[3]] }] },
      ] }
    }
    Resources = merge(
      { for name, role in local.forwarder_roles : "${name}Role" => {
        Type      = "AWS::IAM::Role"
        Condition = "Elsewhere"
        Properties = merge(local.boundary, {
          AssumeRolePolicyDocument = {
            Version = "2012-10-17"
            Statement = [{
              Effect    = "Allow"
              Action    = "sts:AssumeRole"
              Principal = { Service = "${role.service}.amazonaws.com" }
              Condition = { StringEquals = { "aws:SourceAccount" = { Ref = "AWS::AccountId" } } }
            }]
          }
          Policies = [{
            PolicyName     = lower(name)
            PolicyDocument = { Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = role.Action, Resource = role.Resource }] }
          }]
        })
      } },
      {
        Rule = {
          Type      = "AWS::Events::Rule"
          Condition = "Elsewhere"
          Properties = {
            Name         = "${var.name}-write-calls"
            EventPattern = yamldecode(file("${path.module}/write-calls.yaml"))
            Targets      = [{ Id = "tfwarden", Arn = local.bus, RoleArn = { "Fn::GetAtt" = ["ForwardRole", "Arn"] } }]
          }
        }
        Heartbeat = {
          Type      = "AWS::Scheduler::Schedule"
          Condition = "Elsewhere"
          DependsOn = "Rule"
          Properties = {
            Name               = "${var.name}-heartbeat"
            ScheduleExpression = "rate(5 minutes)"
            FlexibleTimeWindow = { Mode = "OFF" }
            Target = {
              Arn         = { "Fn::Sub" = "arn:$${AWS::Partition}:scheduler:::aws-sdk:eventbridge:tagResource" }
              RoleArn     = { "Fn::GetAtt" = ["HeartbeatRole", "Arn"] }
              Input       = { "Fn::Sub" = jsonencode({ ResourceARN = local.rule_arn, Tags = [{ Key = "tfwarden-heartbeat", Value = "on" }] }) }
              RetryPolicy = { MaximumRetryAttempts = 0 }
            }
          }
        }
      },
    )
  }
}
