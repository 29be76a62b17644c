# Prometheus rules. They expect the guard's pods to be scraped as the job awx-guard.
groups:
  - name: awx-guard
    rules:
      - alert: AWXGuardDown
        expr: absent(up{job="awx-guard"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of awx-guard is up. AWX keeps running, but nobody can change it, not even its operator.

      - alert: AWXGuardFailingRequests
        expr: >-
          sum(rate(awx_guard_http_failures_total{cause!~"handshake|malformed"}[10m])) > 0
          or sum(rate(awx_guard_admission_requests_total{outcome="error"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: awx-guard keeps failing to decide admission requests. Its log says why.

      - alert: AWXGuardNoLeader
        expr: max(awx_guard_leader) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No replica of awx-guard runs the controller, so no rollout is released.

      - alert: AWXGuardCertificateExpiring
        expr: min by (certificate) (awx_guard_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate of awx-guard expires within 14 days and has not been renewed.

      - alert: AWXRolloutStalled
        expr: max by (awx_namespace, awx_name) (awx_guard_stalled) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The rollout of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} makes no progress. AWX may be down.

      - alert: AWXBackupFailed
        expr: max by (awx_namespace, awx_name) (awx_guard_backup_failed) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backup of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} has failed, so its upgrade stays held.

      - alert: AWXUpgradeCheckFailed
        expr: max by (awx_namespace, awx_name, rule) (awx_guard_check_failed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The upgrade of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} fails the check {{ $labels.rule }}.

      - alert: AWXRolloutAwaitingApproval
        expr: time() - min by (awx_namespace, awx_name) (awx_guard_held_since_timestamp_seconds{reason="Approval"}) > 7 * 86400
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A rollout of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} has waited a week for approval.

      - alert: AWXNodesLeftDisabled
        expr: max by (awx_namespace, awx_name) (awx_guard_nodes_disabled{needed="false"}) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A drain has ended, but control nodes of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} still take no jobs.

      - alert: AWXUnprotected
        expr: max by (awx_namespace, awx_name) (awx_guard_unprotected) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The pin or drain of {{ $labels.awx_namespace }}/{{ $labels.awx_name }} cannot work. Its AWXRollout says why.
