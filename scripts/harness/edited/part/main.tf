variable "value" {}

resource "terraform_data" "given" { input = var.value }
resource "terraform_data" "read" { input = file("${path.module}/text.txt") }

output "result" { value = terraform_data.given.output }
