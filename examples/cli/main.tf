# After `. DIR/env`, the stock tofu or terraform runs this on Furrow: `tofu init && tofu apply`.
terraform {
  cloud {
    workspaces { name = "hello" }
  }
}

resource "terraform_data" "greeting" {
  input = "Hello from a remote run"
}

output "greeting" {
  value = terraform_data.greeting.output
}
