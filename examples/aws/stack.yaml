# A module that is fetched from S3 and keeps its state in S3, and a second workspace that uses its
# bucket. `furrow demo --aws` runs a copy against moto, after it has made the buckets `modules`
# and `states` and put ./bucket in the first as a tarball.
apiVersion: furrow/v1
kind: Profile
metadata:
  name: moto
spec:
  backend:
    s3: {bucket: states, region: us-east-1, endpoint: "http://127.0.0.1:5000"}
  env:
    AWS_ENDPOINT_URL: "http://127.0.0.1:5000"
    AWS_EC2_METADATA_DISABLED: "true"
  providers: |
    provider "aws" {
      region                      = "us-east-1"
      s3_use_path_style           = true
      skip_credentials_validation = true
      skip_metadata_api_check     = true
      skip_requesting_account_id  = true
    }
---
apiVersion: furrow/v1
kind: Stack
metadata:
  name: storage
spec:
  workspaces:
    - name: bucket
      spec:
        source: s3://modules/bucket.tar.gz
        profiles: [moto]
        vars:
          prefix: furrow-demo-

    - name: report
      spec:
        profiles: [moto]
        varsFrom:
          bucket: {workspace: bucket, output: name}
        module: |
          variable "bucket" { type = string }

          resource "aws_s3_object" "report" {
            bucket  = var.bucket
            key     = "report.txt"
            content = "Another workspace made the bucket ${var.bucket}.\n"
          }

          output "object" {
            value = "s3://${var.bucket}/${aws_s3_object.report.key}"
          }
