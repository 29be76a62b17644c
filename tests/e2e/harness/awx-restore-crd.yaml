# The fields of the AWXRestore resource that the tests use.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxrestores.awx.ansible.com
spec:
  group: awx.ansible.com
  names: {kind: AWXRestore, plural: awxrestores}
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                deployment_name: {type: string}
                backup_name: {type: string}
                backup_pvc: {type: string}
                backup_dir: {type: string}
                force_drop_db: {type: boolean}
                spec_overrides: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                restoreComplete: {type: boolean}
