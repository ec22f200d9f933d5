module "inner" {
  source = "../reader"
}
