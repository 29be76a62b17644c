//! How `--wait` shows one rollout: on a terminal its checklist in place, and otherwise a line for whatever changes.

use std::{collections::BTreeSet, time::Duration};

use indicatif::{MultiProgress, ProgressBar};
use jiff::Timestamp;

use crate::{
    model::{Drain, InstanceKey, StepState, StepStatus, printable},
    ops::{checklist, say, trouble::Trouble, words},
};

const SPINNER_INTERVAL: Duration = Duration::from_millis(120);

pub struct Display {
    key: InstanceKey,
    screen: MultiProgress,
    spinner: ProgressBar,
    /// What it last waited for.
    pub awaited: String,
    /// The steps as they were last shown, each with the jobs that were left.
    steps: Vec<(StepStatus, Option<u64>)>,
    /// The causes of trouble that it has shown.
    causes: BTreeSet<String>,
}

impl Display {
    pub fn new(key: InstanceKey, screen: &MultiProgress) -> Self {
        let spinner = screen.add(ProgressBar::new_spinner());
        spinner.enable_steady_tick(SPINNER_INTERVAL);
        Self {
            key,
            screen: screen.clone(),
            spinner,
            awaited: String::new(),
            steps: Vec::new(),
            causes: BTreeSet::new(),
        }
    }

    pub fn show_wait(&mut self, awaited: String, steps: &[StepStatus], drain: Option<&Drain>) {
        // A step that runs says so itself.
        let is_at_work = steps.iter().any(|step| step.state == StepState::Running);
        let headline = match is_at_work {
            true => self.key.to_string(),
            false => format!("{} waits for {}", self.key, words::in_local_time(&awaited)),
        };
        if self.spinner.is_hidden() {
            self.log(steps, drain);
            if !is_at_work && awaited != self.awaited {
                say(headline);
            }
        } else {
            // A fleet that waits for its turn takes a line each.
            let lines = steps
                .iter()
                .filter(|_| is_at_work)
                .map(|it| format!("\n  {}", checklist::line(it, drain, Timestamp::now())));
            self.spinner
                .set_message(String::from_iter([printable(&headline).into_owned()].into_iter().chain(lines)));
        }
        self.awaited = awaited;
    }

    /// A rollout stalls only after its timeout, and nobody should have to sit through that.
    pub fn show_trouble(&mut self, trouble: Trouble) {
        let news = Vec::from_iter(
            trouble
                .causes
                .into_iter()
                .map(|cause| cause.text)
                .filter(|text| self.causes.insert(text.clone())),
        );
        let lines = trouble.failures.iter().take(1).chain(&news).filter(|_| !news.is_empty());
        self.screen.suspend(|| {
            lines.for_each(|line| say(format!("{}  ! {}", self.key, words::in_local_time(line))))
        });
    }

    /// Leaves the steps on the screen. The message of one that has failed is the command's error.
    pub fn show_end(&mut self, steps: &[StepStatus], headline: Option<String>) {
        let plain = |step: &StepStatus| checklist::unrepeated(step, step.state == StepState::Failed);
        let steps = Vec::from_iter(steps.iter().map(plain));
        self.spinner.finish_and_clear();
        self.screen.clone().suspend(|| {
            self.log(&steps, None);
            headline.into_iter().for_each(say);
        });
    }

    fn log(&mut self, steps: &[StepStatus], drain: Option<&Drain>) {
        for step in steps.iter().filter(|step| step.state != StepState::Pending) {
            let jobs = drain.and_then(|drain| drain.jobs).filter(|_| step.state == StepState::Running);
            let is_shown = |(shown, shown_jobs): &(StepStatus, _)| {
                (&shown.name, &shown.state, &shown.message, *shown_jobs)
                    == (&step.name, &step.state, &step.message, jobs)
            };
            if !self.steps.iter().any(is_shown) {
                say(format!("{}  {}", self.key, checklist::line(step, drain, Timestamp::now())));
                self.steps.retain(|(shown, _)| shown.name != step.name);
                self.steps.push((step.clone(), jobs));
            }
        }
    }
}
