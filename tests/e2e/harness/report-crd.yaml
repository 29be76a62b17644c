# The fields of OpenReports' Report that an audit writes, with their types and choices.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.openreports.io
spec:
  group: openreports.io
  names: {kind: Report, plural: reports}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            source: &text {type: string}
            scope:
              type: object
              properties: {apiVersion: *text, kind: *text, name: *text, namespace: *text, uid: *text}
            summary:
              type: object
              properties: {pass: &count {type: integer}, fail: *count, warn: *count, error: *count, skip: *count}
            results:
              type: array
              items:
                type: object
                required: [policy]
                properties:
                  source: *text
                  policy: *text
                  rule: *text
                  message: *text
                  result: {type: string, enum: [pass, fail, warn, error, skip]}
                  severity: {type: string, enum: [critical, high, medium, low, info]}
                  properties: {type: object, additionalProperties: *text}
