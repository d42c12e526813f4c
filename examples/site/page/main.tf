variable "directory" { type = string }
variable "greeting" { type = string }
variable "motto" { type = string }
variable "logo" { type = string }
variable "style" { type = string }

resource "local_file" "index" {
  filename        = "${var.directory}/index.html"
  file_permission = "0644"
  content = templatefile("${path.module}/index.html.tftpl", {
    greeting = var.greeting
    motto    = var.motto
    logo     = var.logo
    style    = var.style
  })
}

output "url" {
  value = "file://${local_file.index.filename}"
}
