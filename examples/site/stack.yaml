# Two stacks. One makes up a brand, and the other writes a web site from the brand's outputs.
# `furrow demo` applies a copy of this file.
apiVersion: furrow/v1
kind: Stack
metadata:
  name: brand
spec:
  workspaces:
    - name: pet
      spec:
        module: |
          resource "random_pet" "this" {
            separator = " "
          }

          output "name" {
            value = title(random_pet.this.id)
          }

    - name: hue
      spec:
        module: |
          variable "degrees" { type = number }

          output "degrees" {
            value = var.degrees % 360
          }
        vars:
          degrees: 160

    - name: motto
      spec:
        module: |
          variable "name" { type = string }

          resource "random_shuffle" "virtue" {
            input        = ["calm", "steady", "patient", "tidy"]
            result_count = 1
          }

          output "text" {
            value = "${var.name} is always ${random_shuffle.virtue.result[0]}."
          }
        varsFrom:
          name: {workspace: pet, output: name}

    - name: theme
      spec:
        module: |
          variable "hue" { type = number }

          output "color" {
            value = "hsl(${var.hue} 60% 32%)"
          }

          output "paper" {
            value = "hsl(${var.hue} 40% 95%)"
          }
        varsFrom:
          hue: {workspace: hue, output: degrees}
---
apiVersion: furrow/v1
kind: Stack
metadata:
  name: site
spec:
  workspaces:
    - name: logo
      spec:
        module: |
          variable "directory" { type = string }
          variable "name" { type = string }
          variable "color" { type = string }

          resource "local_file" "logo" {
            filename        = "${var.directory}/logo.svg"
            file_permission = "0644"
            content         = <<-SVG
              <svg xmlns="http://www.w3.org/2000/svg" width="64" height="64">
                <circle cx="32" cy="32" r="32" fill="${var.color}"/>
                <text x="32" y="43" font-size="32" text-anchor="middle" fill="white">${substr(var.name, 0, 1)}</text>
              </svg>
            SVG
          }

          output "file" {
            value = basename(local_file.logo.filename)
          }
        vars:
          directory: "/tmp/furrow-site"
        varsFrom:
          name: {workspace: pet, output: name}
          color: {workspace: theme, output: color}
        # A new color replaces the file, which by default would wait for approval.
        approval: auto
        # Check every ten seconds, and only report what has drifted.
        sync: {enabled: true, period: 10s}

    - name: style
      spec:
        module: |
          variable "directory" { type = string }
          variable "color" { type = string }
          variable "paper" { type = string }

          resource "local_file" "style" {
            filename        = "${var.directory}/style.css"
            file_permission = "0644"
            content         = <<-CSS
              body {
                margin: 4em;
                font-family: sans-serif;
                color: ${var.color};
                background: ${var.paper};
              }
            CSS
          }

          output "file" {
            value = basename(local_file.style.filename)
          }
        vars:
          directory: "/tmp/furrow-site"
        varsFrom:
          color: {workspace: theme, output: color}
          paper: {workspace: theme, output: paper}

    - name: page
      spec:
        source: ./page
        vars:
          directory: "/tmp/furrow-site"
          greeting: Hello
        varsFrom:
          motto: {workspace: motto, output: text}
          logo: {workspace: logo, output: file}
          style: {workspace: style, output: file}
        approval: auto
        # Check every ten seconds, and repair what has drifted.
        sync: {enabled: true, period: 10s, policy: apply}
