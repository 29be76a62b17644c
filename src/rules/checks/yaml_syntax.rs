//! The text is indented and pasted into a manifest, so `---` breaks it. Pod annotations, service labels,
//! volumes, mounts and most variables follow entries of the operator's own: they must be in block style and
//! start in column 0. The template indents the first line of `postgres_extra_volume_mounts` twice, so that
//! line must be blank or a comment.

use crate::{
    model::{Level, yaml::Cause},
    rules::{
        Mistake, Rule, Subject,
        reading::pasted::{Company, Failure, MAX_BYTES, POSTGRES_MOUNTS, Pasted},
    },
};

pub const RULE: Rule = Rule {
    id: "yaml-syntax",
    level: Level::Deny,
    summary: "The YAML in a string field does not parse where the operator pastes it.",
    check,
};

fn check(subject: &Subject) -> Vec<Mistake> {
    subject
        .pasted()
        .iter()
        .filter_map(|pasted| {
            Some(match pasted.parsed.as_ref().err()? {
                Failure::TooLarge => Mistake::new(
                    pasted.field,
                    format!(
                        "the text is larger than {} KiB and cannot be checked; shorten it",
                        MAX_BYTES >> 10
                    ),
                ),
                Failure::At { cause: Cause::Disputed(_), .. } => return None,
                Failure::At { line, cause } => {
                    Mistake::new(pasted.field, message(pasted, *line, cause)).on_line(*line)
                }
            })
        })
        .collect()
}

fn message(pasted: &Pasted, line: usize, cause: &Cause) -> String {
    if !matches!(cause, Cause::Syntax(_)) {
        return format!("the text cannot be checked ({cause}); simplify it");
    }
    let fix = match (line, pasted.company) {
        (1, _) if pasted.field == POSTGRES_MOUNTS => {
            "the operator indents the first line twice, so start with a comment line"
        }
        (1, Company::Joined) => {
            "it joins the operator's own entries, so write it in block style from column 0, without `---`"
        }
        _ => "check its indentation and quotes, and leave out `---`",
    };
    format!("the operator's run will fail on this YAML ({cause}); {fix}")
}
