# Lets manifests/default use the chart's CRDs. Helm skips this file: see ../.helmignore.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - awxpolicies.awx-guard.dev.yaml
  - awxrollouts.awx-guard.dev.yaml
