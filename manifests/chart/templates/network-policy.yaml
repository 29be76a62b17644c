{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "awx-guard.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "awx-guard.labels" . }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port := list "webhook" "admin" }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with get $.Values.networkPolicy (print $port "From") }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  egress: {{ toJson .Values.networkPolicy.egress }}
{{- end }}
