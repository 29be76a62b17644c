//! One run of the operator's playbook.

use std::{thread::sleep, time::Duration};

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Operator, Outcome, Step,
    apply::{apply, read},
    objects::Objects,
};
use crate::harness::{
    Kind,
    api::{Reply, id_of, split},
};

const STEPS: [Step; 11] = [
    Step::Start,
    Step::DeleteLegacyDeployment,
    Step::Door,
    Step::Secrets,
    Step::Database,
    Step::ConfigMap,
    Step::Service,
    Step::Deployments,
    Step::Migration,
    Step::Metrics,
    Step::Status,
];

#[must_use]
pub struct Run {
    operator: Operator,
    instance: String,
    /// The AWX as it was at the start.
    awx: Value,
    done: Option<Step>,
    outcome: Option<Outcome>,
}

impl Run {
    pub(super) fn new(operator: Operator, instance: &str) -> Self {
        Self { operator, instance: instance.to_owned(), awx: Value::Null, done: None, outcome: None }
    }

    /// How it ended, if it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// Goes on, up to and including `last`.
    pub fn advance(&mut self, last: Step) {
        for step in STEPS {
            if self.outcome.is_some() || Some(step) <= self.done || step > last {
                continue;
            }
            self.done = Some(step);
            let result = if step == Step::Start { self.start() } else { self.take(step).map(|()| false) };
            match result {
                Err(reply) => self.end(Outcome::Refused { step, code: reply.code, message: reply.message() }),
                Ok(true) => self.end(Outcome::Skipped),
                Ok(false) if step == Step::Status => self.end(Outcome::Completed),
                Ok(false) => {}
            }
        }
    }

    pub fn finish(mut self) -> Outcome {
        self.advance(Step::Status);
        self.outcome.unwrap()
    }

    fn objects(&self) -> Objects<'_> {
        Objects { operator: &self.operator, awx: &self.awx }
    }

    /// Returns whether the rest of the run is skipped.
    fn start(&mut self) -> Result<bool, Reply> {
        self.awx = self.update_conditions(|conditions| {
            lower(conditions, "Successful");
            set(conditions, "Running", "True", "Running");
        })?;
        if self.awx["spec"]["auto_upgrade"] != false || !self.operator.is_at_least(0, 24) {
            return Ok(false);
        }
        let exists = |suffix| self.deployment(suffix).map(|deployment| deployment.is_some());
        Ok(exists("")? || (exists("-web")? && exists("-task")?))
    }

    fn take(&self, step: Step) -> Result<(), Reply> {
        let (operator, objects) = (&self.operator, self.objects());
        let api = &operator.api;
        let apply = |object| apply(api, object, &objects.owner()).map(drop);
        let admin_secret = objects.secret_name("admin_password_secret", "-admin-password");
        let database_secret = objects.secret_name("postgres_configuration_secret", "-postgres-configuration");
        match step {
            Step::DeleteLegacyDeployment if operator.is_at_least(2, 0) && self.deployment("")?.is_some() => {
                api.delete(Kind::Deployment, &self.instance).into_result()?;
            }
            Step::Door if *objects.field("set_self_labels") != false || !operator.is_at_least(0, 26) => {
                api.patch(Kind::Awx, &self.instance, json!({"metadata": {"labels": objects.labels()}}))
                    .into_result()?;
            }
            Step::Secrets => {
                for secret in objects.secrets(&admin_secret, &database_secret) {
                    if read(api, Kind::Secret, &id_of(&secret))?.is_none() {
                        api.create(&secret).into_result()?;
                    }
                }
            }
            Step::Database if objects.field("postgres_configuration_secret").is_null() => self.database()?,
            Step::ConfigMap => apply(objects.config_map())?,
            Step::Service => apply(objects.service())?,
            Step::Deployments => {
                let secret = read(api, Kind::Secret, &objects.id(&database_secret))?.unwrap_or_default();
                for suffix in objects.deployment_suffixes() {
                    apply(objects.deployment(suffix, &secret))?;
                }
            }
            Step::Migration
                if operator.is_at_least(2, 13)
                    && (operator.finds_old_schema || self.awx["status"]["version"] != objects.version()) =>
            {
                let job = objects.migration_job();
                if read(api, Kind::Job, &id_of(&job))?.is_none() {
                    apply(job)?;
                }
            }
            Step::Metrics if *objects.field("metrics_utility_enabled") == true => {
                apply(objects.metrics_cron_job())?
            }
            Step::Status => {
                let status = json!({
                    "version": objects.version(),
                    "image": objects.image(),
                    "adminUser": objects.field("admin_user"),
                    "adminPasswordSecret": admin_secret,
                });
                api.patch_status(Kind::Awx, &self.instance, status).into_result()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn database(&self) -> Result<(), Reply> {
        let (api, objects) = (&self.operator.api, self.objects());
        let stateful_set = objects.stateful_set();
        let id = id_of(&stateful_set);
        match apply(api, stateful_set, &objects.owner()) {
            Ok(false) => return Ok(()),
            Ok(true) => self.scale_down()?,
            Err(refusal) => {
                self.scale_down()?;
                let _ = self.scale_to_zero(Kind::StatefulSet, &id);
                return Err(refusal);
            }
        }
        for suffix in ["-postgres", "-postgres-13"] {
            let older = objects.id(&objects.name(suffix));
            if older < id && read(api, Kind::StatefulSet, &older)?.is_some() {
                api.delete(Kind::StatefulSet, &older).into_result()?;
            }
        }
        Ok(())
    }

    fn scale_down(&self) -> Result<(), Reply> {
        for suffix in ["", "-task", "-web"] {
            let Some(deployment) = self.deployment(suffix)? else { continue };
            self.scale_to_zero(Kind::Deployment, &id_of(&deployment))?;
            // The real one waits 20 seconds for the pods to go.
            for _ in 0..100 {
                if self.deployment(suffix)?.is_none_or(|now| now["status"]["replicas"].is_null()) {
                    break;
                }
                sleep(Duration::from_millis(200));
            }
        }
        Ok(())
    }

    fn scale_to_zero(&self, kind: Kind, id: &str) -> Result<Value, Reply> {
        let path = kind.path(id) + "/scale";
        self.operator.api.send(Method::PATCH, &path, &json!({"spec": {"replicas": 0}})).into_result()
    }

    fn deployment(&self, suffix: &str) -> Result<Option<Value>, Reply> {
        let (namespace, name) = split(&self.instance);
        read(&self.operator.api, Kind::Deployment, &format!("{namespace}/{name}{suffix}"))
    }

    fn end(&mut self, outcome: Outcome) {
        // The AWX may be gone by now.
        let _ = self.update_conditions(|conditions| {
            if let Outcome::Refused { .. } = outcome {
                lower(conditions, "Running");
                set(conditions, "Failure", "True", "Failed");
                set(conditions, "Successful", "False", "");
            } else {
                set(conditions, "Running", "True", "Successful");
                set(conditions, "Successful", "True", "Successful");
                set(conditions, "Failure", "False", "");
            }
        });
        self.outcome = Some(outcome);
    }

    /// Replaces the status, as ansible-operator does, and returns the stored AWX.
    fn update_conditions(&self, update: impl Fn(&mut Vec<Value>)) -> Result<Value, Reply> {
        let (api, path) = (&self.operator.api, Kind::Awx.path(&self.instance));
        loop {
            let mut awx = api.read(&path).into_result()?;
            let mut conditions = awx["status"]["conditions"].as_array().cloned().unwrap_or_default();
            update(&mut conditions);
            awx["status"]["conditions"] = conditions.into();
            let reply = api.send(Method::PUT, &format!("{path}/status"), &awx);
            if reply.code != 409 {
                return reply.into_result();
            }
        }
    }
}

/// The transition time moves only with the status.
fn set(conditions: &mut Vec<Value>, kind: &str, status: &str, reason: &str) {
    let old =
        conditions.iter().position(|condition| condition["type"] == kind).map(|at| conditions.remove(at));
    let since = match old {
        Some(old) if old["status"] == status => old["lastTransitionTime"].clone(),
        _ => format!("{:.0}", Timestamp::now()).into(),
    };
    conditions.push(json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": since}));
}

/// Makes a condition false and keeps its reason and time, as ansible-operator does.
fn lower(conditions: &mut [Value], kind: &str) {
    for condition in conditions.iter_mut().filter(|condition| condition["type"] == kind) {
        condition["status"] = "False".into();
    }
}
