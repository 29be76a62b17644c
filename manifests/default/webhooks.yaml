# The guard fills in each caBundle. Match conditions need Kubernetes 1.28; on an older cluster use the chart.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: awx-guard
  labels: {app.kubernetes.io/name: awx-guard}
webhooks:
  - name: awxs.awx-guard.dev
    rules:
      - apiGroups: [awx.ansible.com]
        apiVersions: [v1beta1]
        resources: [awxs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    failurePolicy: Fail
    matchConditions:
      - &not-a-controller
        name: not-a-kube-system-controller
        expression: >-
          !request.userInfo.username.matches('^system:(kube-controller-manager|serviceaccount:kube-system:(generic-garbage-collector|.+-controller))$')
      - &not-being-deleted
        name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    <<: &common
      clientConfig:
        service: {name: awx-guard, namespace: awx-guard, port: 10250, path: /mutate}
      # A later webhook may change a write back to what is stored, or away from it.
      reinvocationPolicy: IfNeeded
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      timeoutSeconds: 10

  - name: crd.awx-guard.dev
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [CREATE, UPDATE]
        scope: Cluster
    failurePolicy: Fail
    matchConditions:
      - name: the-awx-crd
        expression: "(object == null ? oldObject : object).metadata.name == 'awxs.awx.ansible.com'"
      - *not-a-controller
      - *not-being-deleted
    <<: *common

  - name: deployments.awx-guard.dev
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
    failurePolicy: Fail
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # Fails open: when this write fails, the operator scales AWX and its database to zero.
  - name: statefulsets.awx-guard.dev
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: database}
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # On an update too: a Job is immutable, so the overlay must be put back when the operator applies it again.
  - name: jobs.awx-guard.dev
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
    failurePolicy: Fail
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # Notes who asks for a rollback. Approvals and cancellations do not need the guard.
  - name: awxrollouts.awx-guard.dev
    rules:
      - apiGroups: [awx-guard.dev]
        apiVersions: [v1alpha1]
        resources: [awxrollouts]
        operations: [UPDATE]
        scope: Namespaced
    failurePolicy: Fail
    matchConditions:
      - name: asks-for-a-rollback
        expression: >-
          has(object.spec) && has(object.spec.rollback) &&
          !(has(oldObject.spec) && has(oldObject.spec.rollback) && oldObject.spec.rollback == object.spec.rollback)
    <<: *common

  # Fails open: the metrics are not worth a failed run of the operator.
  - name: cronjobs.awx-guard.dev
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # The pods of backups, which unlike AWX's have no version. Fails open and fast: no backup waits for the guard.
  - name: pods.awx-guard.dev
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
      matchExpressions: [{key: app.kubernetes.io/version, operator: DoesNotExist}]
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common
    # A second call would take away the tolerations that the API server adds after the first.
    reinvocationPolicy: Never
    timeoutSeconds: 3

  # The same for the pods of AWX's jobs, whose creation is never tried again.
  - name: job-pods.awx-guard.dev
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    objectSelector:
      matchExpressions: [{key: ansible-awx, operator: Exists}, {key: ansible-awx-job-id, operator: Exists}]
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common
    reinvocationPolicy: Never
    timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: awx-guard
  labels: {app.kubernetes.io/name: awx-guard}
webhooks:
  - name: awxs.awx-guard.dev
    rules:
      - apiGroups: [awx.ansible.com]
        apiVersions: [v1beta1]
        resources: [awxs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    failurePolicy: Fail
    matchConditions:
      - &not-a-controller
        name: not-a-kube-system-controller
        expression: >-
          !request.userInfo.username.matches('^system:(kube-controller-manager|serviceaccount:kube-system:(generic-garbage-collector|.+-controller))$')
      - &not-being-deleted
        name: not-being-deleted
        expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    <<: &common
      clientConfig:
        service: {name: awx-guard, namespace: awx-guard, port: 10250, path: /validate}
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      timeoutSeconds: 10

  - name: crd.awx-guard.dev
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    failurePolicy: Fail
    matchConditions:
      # The guard's own only when they are deleted, so that it can be installed and upgraded while it is down.
      - name: a-guarded-crd
        expression: >-
          (object == null ? oldObject : object).metadata.name == 'awxs.awx.ansible.com' ||
          request.operation == 'DELETE' &&
          oldObject.metadata.name in ['awxpolicies.awx-guard.dev', 'awxrollouts.awx-guard.dev'] &&
          !(has(oldObject.metadata.annotations) && 'awx-guard.dev/allow-delete' in oldObject.metadata.annotations &&
          oldObject.metadata.annotations['awx-guard.dev/allow-delete'] == 'true')
      - *not-a-controller
      - *not-being-deleted
    <<: *common

  - name: deployments.awx-guard.dev
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
    failurePolicy: Fail
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # Fails open: when this write fails, the operator scales AWX and its database to zero.
  - name: statefulsets.awx-guard.dev
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: database}
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  - name: jobs.awx-guard.dev
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: awx-operator, app.kubernetes.io/component: awx}
    failurePolicy: Fail
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  # Only those with the verb `rollback` may ask for one.
  - name: awxrollouts.awx-guard.dev
    rules:
      - apiGroups: [awx-guard.dev]
        apiVersions: [v1alpha1]
        resources: [awxrollouts]
        operations: [UPDATE]
        scope: Namespaced
    failurePolicy: Fail
    matchConditions:
      - name: asks-for-a-rollback
        expression: >-
          has(object.spec) && has(object.spec.rollback) &&
          !(has(oldObject.spec) && has(oldObject.spec.rollback) && oldObject.spec.rollback == object.spec.rollback)
    <<: *common

  # Keeps AWX stopped during a restore. A Scale has no labels, so this goes by the name. Fails open and fast.
  - name: scale.awx-guard.dev
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale]
        operations: [UPDATE]
        scope: Namespaced
    failurePolicy: Ignore
    matchConditions:
      - name: awx-from-zero
        expression: >-
          request.name.matches('-(web|task)$') && has(object.spec.replicas) && !has(oldObject.spec.replicas)
      - *not-a-controller
      - *not-being-deleted
    <<: *common
    timeoutSeconds: 3

  # Fails open: a restore is needed most when things are down.
  - name: awxrestores.awx-guard.dev
    rules:
      - apiGroups: [awx.ansible.com]
        apiVersions: [v1beta1]
        resources: [awxrestores]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    failurePolicy: Ignore
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common

  - name: awxpolicies.awx-guard.dev
    rules:
      - apiGroups: [awx-guard.dev]
        apiVersions: [v1alpha1]
        resources: [awxpolicies]
        operations: [CREATE, UPDATE]
        scope: Cluster
    failurePolicy: Fail
    matchConditions: [*not-a-controller, *not-being-deleted]
    <<: *common
