//! Cron takes that to mean either. `0 2 1-7 * SAT` opens on each of the first seven days and on every Saturday, not on the
//! first Saturday, which is `0 2 * * SAT#1`.

use crate::{
    model::Level,
    rules::{
        Mistake, Rule,
        policies::{PolicyRule, PolicySubject},
    },
};

pub const RULE: PolicyRule = Rule {
    id: "schedule-both-days",
    level: Level::Warn,
    summary: "A window's schedule has both a day of the month and a day of the week.",
    check,
};

fn check(subject: &PolicySubject) -> Vec<Mistake> {
    let windows = subject.policy.windows().iter().enumerate();
    let message = "with both day fields this opens on either day; make one of them *, as in \"0 2 * * SAT#1\" for the first Saturday";
    windows
        .filter(|(_, window)| has_both_days(&window.schedule))
        .map(|(index, _)| Mistake::new(format!("rollout.windows[{index}].schedule"), message))
        .collect()
}

fn has_both_days(schedule: &str) -> bool {
    let is_any = |field| matches!(field, "*" | "?");
    // A plus sign asks for both at once.
    matches!(
        schedule.split_whitespace().collect::<Vec<_>>()[..],
        [_, _, of_month, _, of_week] if !is_any(of_month) && !is_any(of_week) && !of_week.starts_with('+')
    )
}
