resource "aws_cloudwatch_log_group" "replaced" {
  name = terraform_data.replaced.id
}

resource "aws_cloudwatch_log_stream" "replaced_in_turn" {
  name           = "main"
  log_group_name = aws_cloudwatch_log_group.replaced.id
}

resource "terraform_data" "last_in_the_chain" {
  input = aws_cloudwatch_log_stream.replaced_in_turn.arn
}

resource "aws_security_group" "replaced" {
  name = terraform_data.replaced.id
}

resource "aws_vpc_security_group_ingress_rule" "replaced_in_turn" {
  security_group_id = aws_security_group.replaced.id
  cidr_ipv4         = "10.0.0.0/8"
  ip_protocol       = "-1"
}

resource "aws_security_group" "updated_within_a_set" {
  name = "knock-on"

  ingress {
    from_port       = 443
    to_port         = 443
    protocol        = "tcp"
    security_groups = [aws_security_group.replaced.id]
  }
}

resource "aws_cloudwatch_metric_alarm" "updated_within_a_map" {
  alarm_name          = "knock-on"
  namespace           = "AWS/Logs"
  metric_name         = "IncomingBytes"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  dimensions          = { LogGroupName = aws_cloudwatch_log_group.replaced.id }
  tags                = { group = aws_cloudwatch_log_group.replaced.id }
}

resource "terraform_data" "beside_an_update" {
  input = aws_cloudwatch_metric_alarm.updated_within_a_map.arn
}
