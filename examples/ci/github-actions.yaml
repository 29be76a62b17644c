# Audits the AWX manifests of a pull request as updates of those on its base branch, and shows the findings in
# the diff. Copy it to .github/workflows/, set MANIFESTS, and set the repository variables AWX_GUARD_REPOSITORY
# and AWX_GUARD_REVISION to a Git URL and a commit of awx-guard.
name: Audit AWX

on: pull_request

permissions:
  contents: read
  # In a private repository, the upload needs this to read its own run.
  actions: read
  security-events: write

env:
  MANIFESTS: clusters/production

jobs:
  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - name: Install awx-guard
        env:
          REPOSITORY: ${{ vars.AWX_GUARD_REPOSITORY }}
          REVISION: ${{ vars.AWX_GUARD_REVISION }}
        run: cargo install --locked --git "$REPOSITORY" --rev "$REVISION" awx-guard
      - name: Audit
        run: |
          # The checkout is the merge commit, whose first parent is the base branch.
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^
          mkdir -p "$RUNNER_TEMP/base/$MANIFESTS"
          audit() { awx-guard audit "$MANIFESTS" --old "$RUNNER_TEMP/base/$MANIFESTS" "$@"; }
          audit -o sarif > awx-guard.sarif || true
          audit
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('awx-guard.sarif') != '' }}
        with:
          sarif_file: awx-guard.sarif
