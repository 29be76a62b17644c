//! Writes `docs/rules.md` from the rules: their comments, their first examples and what they say about those.

use std::{env, fmt::Write, fs, path::Path};

use super::{
    RULES, Rule,
    example::{Example, source},
};

const INTRODUCTION: &str = "\
# Rules

<!-- Generated from src/rules. To update: UPDATE_DOCS=1 cargo test --lib rules::manual -->

Each rule finds a mistake that the AWX CRD accepts. The webhook applies them to every write, [`audit`](audit.md) to
files or a cluster, and the controller lists each instance's findings in its `AWXRollout`. The reference is
awx-operator 2.19.1.

- **deny** refuses the write: it would certainly fail, or put data at risk. **warn** lets it through with a warning.
- On an update, a finding that the stored object has too only warns.
- A string that holds `{{`, `{%` or `{#` is an Ansible template. It counts as set, and its content is not judged.
- The database counts as external only if its Secret can be read and lacks `type: managed`.

A policy sets a rule's level, and an annotation lowers rules to warnings for one instance, unless the policy has
`allowOverrides: false`:

```yaml
kind: AWXPolicy
spec:
  rules: {floating-tag: deny, deprecated-field: \"off\"}
---
kind: AWX
metadata:
  annotations:
    awx-guard.dev/waive: awx-downgrade,secret-key-change
```

In the examples, `old` is the stored spec and `secrets` are those of the namespace.

| Rule | Level | Finds |
|---|---|---|
";

fn manual() -> String {
    let mut page = INTRODUCTION.to_owned();
    for Rule { id, level, summary, .. } in RULES {
        writeln!(page, "| [`{id}`](#{id}) | {level} | {summary} |").unwrap();
    }
    for rule in RULES {
        let code = source(&format!("checks/{}.rs", rule.id.replace('-', "_")));
        let reason: Vec<_> = code.lines().map_while(|line| line.strip_prefix("//! ")).collect();
        assert!(!reason.is_empty(), "{} gives no reason", rule.id);
        let fixtures = source(&format!("fixtures/{}.yaml", rule.id));
        let example: Vec<_> = fixtures.lines().skip(1).take_while(|line| *line != "---").collect();
        let finding = &Example::of(rule)[0].audit()[0];
        let (reason, example) = (reason.join("\n"), example.join("\n"));
        write!(page, "\n## {}\n\n{reason}\n\n```yaml\n{example}\n```\n\n", rule.id).unwrap();
        writeln!(page, "> `{}`: {}", finding.field, finding.message).unwrap();
    }
    page
}

#[test]
fn the_manual_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/rules.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, manual()).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == manual();
    assert!(is_current, "docs/rules.md is out of date: run UPDATE_DOCS=1 cargo test --lib rules::manual");
}
