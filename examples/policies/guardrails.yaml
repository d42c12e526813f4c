# furrow apply -f examples/policies --wait   applies the workspace, with a warning that it has no owner.
# furrow delete workspace ledger --wait      stops, because that would delete something in production.
# furrow override ledger --wait              lets it go on.
apiVersion: furrow/v1
kind: PolicySet
metadata: {name: guardrails}
spec:
  scope: {labels: {env: prod}}
  overridable: true
  files: [./rego]
  policies:
    - name: no-deletes
      description: Nothing in production is deleted without a second look.
      query: data.guardrails.deletes
    - name: has-owner
      query: data.guardrails.unowned
      enforcement: advisory
---
apiVersion: furrow/v1
kind: Workspace
metadata: {name: ledger, labels: {env: prod}}
spec:
  module: |
    resource "terraform_data" "accounts" {}
