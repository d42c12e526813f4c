variable "directory" { type = string }
variable "greeting" { type = string }
variable "name" { type = string }
variable "color" { type = string }

resource "local_file" "index" {
  filename        = "${var.directory}/index.html"
  file_permission = "0644"
  content = templatefile("${path.module}/index.html.tftpl", {
    greeting = var.greeting
    name     = var.name
    color    = var.color
  })
}

output "url" {
  value = "file://${local_file.index.filename}"
}
