# awx-guard, a policy, awx-operator and an AWX, in the order of their sync waves. See docs/gitops.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - guard
  - policy.yaml
  - operator
  - awx.yaml

images:
  # The image that you built and pushed.
  - name: localhost/awx-guard
    newName: registry.example.com/awx-guard
