variable "prefix" { type = string }

resource "aws_s3_bucket" "this" {
  bucket_prefix = var.prefix
}

resource "aws_s3_object" "greeting" {
  bucket  = aws_s3_bucket.this.bucket
  key     = "hello.txt"
  content = "Hello from Furrow.\n"
}

output "name" {
  value = aws_s3_bucket.this.bucket
}
