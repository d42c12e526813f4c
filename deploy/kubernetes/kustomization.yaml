# The Secrets furrow-key, furrow-database and furrow-worker are yours to make; see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: furrow
resources:
  - namespace.yaml
  - server.yaml
  - worker.yaml
  - autoscaler.yaml
images:
  - name: furrow
    newName: registry.example.com/furrow
    newTag: local
configMapGenerator:
  - name: furrow-server
    literals:
      - FURROW_EXTERNAL_URL=https://furrow.example.com
      - FURROW_LOG_FORMAT=json
  - name: furrow-worker
    literals:
      - FURROW_URL=http://furrow:8080
      - FURROW_LOG_FORMAT=json
