terraform {
  required_providers {
    null   = { source = "hashicorp/null" }
    random = { source = "hashicorp/random" }
  }
}

resource "terraform_data" "updated" {
  input = { big = 12345678901234567890124, list = ["a", "b", "c"], same = "x", tags = { Seen = "<now>" } }
}

resource "terraform_data" "scalars" {
  triggers_replace = {
    flag      = sensitive(false)
    same_flag = sensitive(true)
    number    = sensitive(8675310)
    same      = sensitive("s3cr3t-same")
    text      = sensitive("s3cr3t-new")
    gains     = sensitive("once plain")
    loses     = "now plain"
    shifted   = [sensitive("s3cr3t-first"), "plain", sensitive("s3cr3t-item")]
    object    = sensitive({ s3cr3t-other-key = ["s3cr3t-deep"] })
  }
}

resource "null_resource" "map" {
  triggers = sensitive({ s3cr3t-key = "s3cr3t-new" })
}

resource "random_password" "replaced" {
  length  = 21
  special = false

  lifecycle {
    create_before_destroy = true
  }
}

resource "null_resource" "created" {
  for_each = toset(["a"])
  triggers = { plain = "shown", secret = sensitive("s3cr3t-new") }
}

data "null_data_source" "later" {
  inputs = { id = null_resource.created["a"].id }
}

resource "random_integer" "imported" {
  min = 1
  max = 9
}

import {
  to = random_integer.imported
  id = "5,1,9"
}

resource "terraform_data" "new_name" {}

moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}

removed {
  from = terraform_data.forgotten

  lifecycle {
    destroy = false
  }
}

output "changed" { value = { a = 2, b = "same" } }

output "created" { value = null_resource.map.id }

output "same" { value = "same" }

output "secret" {
  value     = { s3cr3t-key = "s3cr3t-new" }
  sensitive = true
}

output "same_secret" {
  value     = "s3cr3t-same"
  sensitive = true
}
