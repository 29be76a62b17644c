- id: awx-guard-audit
  name: awx-guard audit
  description: Check AWX resources for mistakes that their CRD accepts. Builds awx-guard with `cargo build --locked`.
  # `language: rust` would ignore Cargo.lock.
  entry: .ci/pre-commit-hook
  language: script
  types_or: [yaml, json]
  # One process, so that an AWX is judged with the policies and Secrets beside it.
  require_serial: true
  # Warnings do not fail the hook, and would otherwise not be shown.
  verbose: true

- id: awx-guard-audit-system
  name: awx-guard audit
  description: The same, with the awx-guard that is on the PATH.
  entry: awx-guard audit
  language: system
  types_or: [yaml, json]
  require_serial: true
  verbose: true
