# A Repository with `documents: furrow/` follows this file. `make demo-pr` sets that up on a local Gitea.
apiVersion: furrow/v1
kind: Stack
metadata: {name: shop}
spec:
  defaults: {approval: auto}
  workspaces:
    - name: network
      spec:
        source: ../network
        shareState: {workspaces: [database]}
    - name: app
      spec:
        source: ../app
        varsFrom:
          subnet: {workspace: network, output: subnet}
    # This one reads the network's state, which Furrow learns from its plan.
    - name: database
      spec:
        source: ../database
