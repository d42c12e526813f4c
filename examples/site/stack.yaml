# Three workspaces. Two pick a name and a color; the third waits for both and writes a web page.
# `furrow demo` applies a copy of this file. Any other worker needs FURROW_SANDBOX_ALLOW=/tmp/furrow-site.
apiVersion: furrow/v1
kind: Stack
metadata:
  name: site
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

    - name: theme
      spec:
        module: |
          resource "random_integer" "hue" {
            min = 0
            max = 359
          }

          output "color" {
            value = "hsl(${random_integer.hue.result} 60% 40%)"
          }

    - name: page
      spec:
        source: ./page
        vars:
          directory: "/tmp/furrow-site"
          greeting: Hello
        varsFrom:
          name: {workspace: pet, output: name}
          color: {workspace: theme, output: color}
        # A new greeting replaces the file, which by default would wait for `furrow approve`.
        approval: auto
        # Check every ten seconds, and repair what has drifted.
        sync: {enabled: true, period: 10s, policy: apply}
