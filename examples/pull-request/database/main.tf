data "terraform_remote_state" "network" {
  backend = "remote"
  config = {
    hostname     = "localterraform.com"
    organization = "default"
    workspaces   = { name = "network" }
  }
}

resource "terraform_data" "firewall_rule" {
  input = {
    allow  = data.terraform_remote_state.network.outputs.subnet.cidr
    subnet = data.terraform_remote_state.network.outputs.subnet.id
  }
}
