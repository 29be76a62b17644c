apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../chart/crds
  - namespace.yaml
  - rbac.yaml
  - rbac-people.yaml
  - server.yaml
  - webhooks.yaml

# Name the image that you pushed here, or in an overlay.
images:
  - name: localhost/awx-guard
    newTag: 0.1.0
