resource "aws_vpc" "this" {
  cidr_block = "10.8.0.0/16"
}

resource "aws_subnet" "this" {
  count             = 2
  vpc_id            = aws_vpc.this.id
  cidr_block        = "10.8.${count.index}.0/24"
  availability_zone = "us-east-1${["a", "b"][count.index]}"
}

resource "aws_security_group" "bare" {
  name   = "platform-bare"
  vpc_id = aws_vpc.this.id
}

resource "aws_security_group" "team" {
  for_each = local.teams
  name     = "platform-${each.key}"
  vpc_id   = aws_vpc.this.id
}

resource "aws_security_group_rule" "in" {
  for_each          = { for pair in setproduct(local.teams, local.ports) : join("-", pair) => pair }
  type              = "ingress"
  security_group_id = aws_security_group.team[each.value[0]].id
  protocol          = "tcp"
  from_port         = each.value[1]
  to_port           = each.value[1]
  cidr_blocks       = ["0.0.0.0/0"]
}

resource "aws_security_group_rule" "out" {
  for_each          = local.staffed
  type              = "egress"
  security_group_id = aws_security_group.team[each.key].id
  protocol          = each.key == "web" ? "all" : "-1"
  from_port         = each.key == "web" ? 0 : -1
  to_port           = each.key == "web" ? 65535 : -1
  cidr_blocks       = ["0.0.0.0/0"]
}

resource "aws_lb" "this" {
  name                       = "platform"
  subnets                    = aws_subnet.this[*].id
  security_groups            = [aws_security_group.team["web"].id]
  enable_deletion_protection = true
}

resource "aws_lb_target_group" "this" {
  name     = "platform"
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.this.id
}

resource "aws_lb_listener" "this" {
  load_balancer_arn = aws_lb.this.arn
  port              = 80
  protocol          = "HTTP"

  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this.arn
  }
}

resource "aws_lb_listener_rule" "this" {
  count        = local.second
  listener_arn = aws_lb_listener.this.arn
  priority     = 10

  action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.this.arn
  }

  condition {
    path_pattern {
      values = ["/api/*"]
    }
  }
}

resource "aws_route53_zone" "this" {
  name    = "platform.example"
  comment = "canary-Zq81xK2-zone"
}

resource "aws_route53_record" "this" {
  for_each = var.step >= 2 ? toset(["WWW", "*.apps", "api.platform.example."]) : toset([])
  zone_id  = aws_route53_zone.this.zone_id
  name     = each.key
  type     = "TXT"
  ttl      = 60
  records  = ["canary-Zq81xK2-record"]
}
