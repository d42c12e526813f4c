terraform {
  required_providers {
    null   = { source = "hashicorp/null" }
    random = { source = "hashicorp/random" }
  }
}

resource "terraform_data" "updated" {
  input = { big = 12345678901234567890123, list = ["a", "b"], same = "x", tags = null }
}

resource "terraform_data" "scalars" {
  triggers_replace = {
    flag      = sensitive(true)
    same_flag = sensitive(true)
    number    = sensitive(8675309)
    same      = sensitive("s3cr3t-same")
    text      = sensitive("s3cr3t-old")
    gains     = "once plain"
    loses     = sensitive("now plain")
    shifted   = ["plain", sensitive("s3cr3t-item")]
    object    = sensitive({ s3cr3t-key = ["s3cr3t-deep"] })
  }
}

resource "null_resource" "map" {
  triggers = sensitive({ s3cr3t-key = "s3cr3t-old" })
}

resource "random_password" "replaced" {
  length  = 20
  special = false
}

resource "terraform_data" "deleted" {}

resource "terraform_data" "old_name" {}

resource "terraform_data" "forgotten" {}

output "changed" { value = { a = 1, b = "same" } }

output "deleted" { value = "gone" }

output "same" { value = "same" }

output "secret" {
  value     = { s3cr3t-key = "s3cr3t-old" }
  sensitive = true
}

output "same_secret" {
  value     = "s3cr3t-same"
  sensitive = true
}
