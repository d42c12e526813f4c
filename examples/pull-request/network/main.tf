# terraform_data stands in for a cloud's resources, so the example needs no provider and no account.
locals {
  cidr = "10.0.1.0/24"
}

resource "terraform_data" "subnet" {
  triggers_replace = local.cidr
}

# A plan that replaces the subnet knows the new range, but not the new ID.
output "subnet" {
  value = { id = terraform_data.subnet.id, cidr = local.cidr }
}
