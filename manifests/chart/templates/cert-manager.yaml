{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "awx-guard.metadata" . | nindent 2 }}
spec:
  secretName: awx-guard-cert-manager-tls
  dnsNames: [awx-guard.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "awx-guard") | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
# A lasting authority: with a self-signed leaf, requests would fail at each renewal until the pods had reloaded it.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "awx-guard.metadata" . | nindent 2 }}
spec:
  ca: {secretName: awx-guard-cert-manager-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: awx-guard-ca
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "awx-guard.labels" . }}
spec:
  isCA: true
  commonName: awx-guard
  duration: 87600h0m0s
  secretName: awx-guard-cert-manager-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: awx-guard-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: awx-guard-self-signed
  namespace: {{ quote .Release.Namespace }}
  labels: {{ include "awx-guard.labels" . }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
