# Generated from src/model by `UPDATE_CRDS=1 cargo test --lib crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: awxpolicies.awx-guard.dev
spec:
  group: awx-guard.dev
  names:
    kind: AWXPolicy
    plural: awxpolicies
    singular: awxpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.rollout.pin
      name: Pin
      type: string
    - jsonPath: .spec.rollout.approve
      name: Approve
      type: string
    - jsonPath: .status.instances
      name: Instances
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Pins, defaults, pod templates and rule levels for a group of AWX instances.
        properties:
          spec:
            description: Pins, defaults, pod templates and rule levels for a group of AWX instances.
            properties:
              allowOverrides:
                description: "If false, an instance cannot loosen the pin, drain or backup, waive rules or approve itself. Default: true."
                nullable: true
                type: boolean
              defaults:
                description: Values for AWX spec fields that a user leaves out.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              imageMirrors:
                description: >-
                  Where the pods' images are pulled from. The longest matching prefix wins, among
                  those of all policies.
                items:
                  description: Images whose name begins with one prefix are pulled from another.
                  properties:
                    from:
                      description: A registry, with or without a path, such as quay.io or docker.io/library.
                      type: string
                    to:
                      description: What takes its place, such as registry.example.com/quay.
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 100
                nullable: true
                type: array
              namespaceSelector:
                description: Selects namespaces by their labels. Absent selects all.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              podTemplates:
                description: Partial pod templates, merged into the operator's before the instance's own.
                nullable: true
                properties:
                  backup:
                    description: For the pods of backups, restores and rollbacks.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  job:
                    description: For the pods that run AWX's jobs.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  metrics:
                    description: For the CronJobs of metrics-utility.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  migration:
                    description: For the schema migration Job.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  postgres:
                    description: For the managed database.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  task:
                    description: For the task pods.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  web:
                    description: For the web pods.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              priority:
                description: >-
                  The higher priority wins, setting by setting; then the name that sorts first.
                  The instance wins last.
                nullable: true
                type: integer
              rollout:
                description: When and how restarts are let through.
                nullable: true
                properties:
                  after:
                    description: Other policies, whose instances must be on the operator version first.
                    items:
                      type: string
                    nullable: true
                    type: array
                  approve:
                    description: >-
                      An operator version that every selected instance may move up to, or `automatic`
                      to approve everything.
                    nullable: true
                    type: string
                  backup:
                    description: If present, even empty, an AWXBackup is made before each upgrade.
                    nullable: true
                    properties:
                      keep:
                        description: "How many of the guard's own backups of an instance are kept. Default: 3."
                        minimum: 1
                        nullable: true
                        type: integer
                      spec:
                        description: More fields for the AWXBackup's spec, such as backup_storage_class.
                        nullable: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      timeout:
                        description: "How long it may take. Default: 1h."
                        nullable: true
                        type: string
                    type: object
                  drainOn:
                    description: "What waits for running jobs: an upgrade, or any restart of the task pods. Default: upgrade."
                    enum:
                    - upgrade
                    - restart
                    type: string
                  drainTimeout:
                    description: >-
                      How long to wait for running jobs before an upgrade, where the instance sets no
                      upgrade_drain_timeout.
                    nullable: true
                    type: string
                  freezes:
                    description: >-
                      No held rollout starts during these. Those of every policy that selects an
                      instance count.
                    items:
                      description: A time in which no held rollout starts.
                      properties:
                        from:
                          description: Its first day, such as "2027-12-20", or a time such as "2027-12-20T18:00+01:00".
                          type: string
                        reason:
                          description: Why, for whoever it holds up.
                          maxLength: 500
                          nullable: true
                          type: string
                        timeZone:
                          description: "The IANA time zone of a day, and of a time without an offset. Default: UTC."
                          nullable: true
                          type: string
                        until:
                          description: Its last day, which is frozen too, or the time at which it ends.
                          type: string
                      required:
                      - from
                      - until
                      type: object
                    maxItems: 100
                    nullable: true
                    type: array
                  maxConcurrent:
                    description: How many of the selected instances may drain, roll or be stalled at once.
                    minimum: 1
                    nullable: true
                    type: integer
                  pin:
                    description: "What happens to a change that would restart pods: defer, reject or \"off\"."
                    enum:
                    - "off"
                    - defer
                    - reject
                    type: string
                  soak:
                    description: How long the instances of the `after` policies must have been healthy.
                    nullable: true
                    type: string
                  stallTimeout:
                    description: "How long a rollout may make no progress before it is Stalled. Default: 30m."
                    nullable: true
                    type: string
                  verifyJobTemplate:
                    description: "The name of a job template in AWX that must succeed after an upgrade. Empty: none."
                    maxLength: 512
                    nullable: true
                    type: string
                  windows:
                    description: "A rollout starts only while one of these is open. Absent or empty: at any time."
                    items:
                      description: A recurring maintenance window.
                      properties:
                        duration:
                          description: How long it stays open, such as 4h.
                          type: string
                        schedule:
                          description: When it opens, as five cron fields, such as "0 2 * * SAT".
                          type: string
                        timeZone:
                          description: "The schedule's IANA time zone, such as Europe/Berlin. Default: UTC."
                          nullable: true
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    nullable: true
                    type: array
                type: object
              rules:
                additionalProperties:
                  description: What a rule's finding does to a write.
                  enum:
                  - "off"
                  - warn
                  - deny
                  type: string
                description: "Levels for rules, by rule id: deny, warn or \"off\"."
                nullable: true
                type: object
              selector:
                description: >-
                  Selects AWX resources by their labels, which their owners can change. Absent
                  selects all.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
            type: object
          status:
            description: What the policy applies to.
            nullable: true
            properties:
              error:
                description: >-
                  Why the stored policy cannot be used. Its instances start no rollout until it
                  is fixed.
                nullable: true
                type: string
              instances:
                description: How many AWX instances it selects.
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        title: AwxPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
