variable "subnet" {
  type = object({ id = string, cidr = string })
}

resource "terraform_data" "server" {
  triggers_replace = var.subnet.id
  input            = { address = cidrhost(var.subnet.cidr, 10) }
}

# This uses nothing of the network, so the preview leaves it alone.
resource "terraform_data" "bucket" {
  input = { name = "shop-assets" }
}
