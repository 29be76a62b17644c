//! `demo`: an upgrade that a check stops, with the real plan and the real server on loopback.

use std::{fmt::Write, sync::Arc, time::Duration};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, ensure};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Outcome, print};
use crate::{
    admission::{Mode, Options},
    files::{self, Objects},
    model::{OperatorVersion, Route, annotation, operator},
    ops::plan::{self, Outlook, Request, summary},
    pki,
    server::{Offline, Server, Shutdown},
    telemetry::Metrics,
};

const CLUSTER: &str = include_str!("../../examples/demo/upgrade.yaml");
const TARGET: &str = "2.19.1";

const WIDTH: usize = 100;
const INDENT: &str = "   ";
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default();

pub async fn run() -> anyhow::Result<Outcome> {
    let mut demo = Demo { documents: files::parse("upgrade.yaml", CLUSTER.as_bytes())?, page: String::new() };
    let played = demo.play().await;
    print(&demo.page)?;
    played.map(|()| Outcome::Fine)
}

/// A cluster made of files, whose first object is the AWX.
struct Demo {
    documents: Vec<files::Document>,
    page: String,
}

impl Demo {
    async fn play(&mut self) -> anyhow::Result<()> {
        self.say(Style::new(), "The real checks and webhook, with files in place of a cluster.")?;

        self.scene("1. A plan", "The AWX prod is pinned, under operator 2.12.2.")?;
        self.say(DIM, "$ awx-guard plan prod --to 2.19.1")?;
        let Outlook { plan, forecast, .. } = self.plan()?;
        summary::short(&plan).iter().try_for_each(|line| self.say(Style::new(), line))?;
        ensure!(!plan.denied_by().is_empty(), "no check has denied the upgrade");

        self.scene("2. A check stops the upgrade", "Someone upgrades the operator anyway, and approves.")?;
        self.edit(&json!({"metadata": {"annotations": {annotation::APPROVE: TARGET}}}))?;
        ensure!(!self.knock().await?, "the operator was let in");
        self.say(Style::new(), "Nothing has changed, and AWX is up.")?;

        self.scene("3. The fix", "The AWX gets the field that the plan names.")?;
        self.say(GREEN, "+ postgres_data_volume_init: true")?;
        self.edit(&json!({"spec": {"postgres_data_volume_init": true}}))?;
        ensure!(self.plan()?.plan.findings.is_empty(), "the fix has not helped");
        self.say(Style::new(), "The checks pass, and the upgrade is approved again.")?;

        self.scene("4. The release", "The operator tries again.")?;
        ensure!(self.knock().await?, "the operator was not let in");
        self.say(
            Style::new(),
            &format!("In a cluster the guard takes these steps: {}.", forecast.steps.join(", ")),
        )?;

        Ok(writeln!(self.page, "\nTo plan your own: awx-guard plan -A --to {TARGET}")?)
    }

    fn awx(&mut self) -> anyhow::Result<&mut Value> {
        Ok(&mut self.documents.first_mut().context("the demo has no AWX")?.value)
    }

    fn edit(&mut self, patch: &Value) -> anyhow::Result<()> {
        self.awx().map(|awx| json_patch::merge(awx, patch))
    }

    fn plan(&self) -> anyhow::Result<Outlook> {
        let request = Request { to: Some(OperatorVersion::new(TARGET)), running: None };
        let mut plans = plan::from_files(&Objects::from_documents(self.documents.clone())?, &[], &request)?;
        plans.pop().and_then(|planned| planned.upgrade).context("there is no plan")
    }

    /// Sends the new operator's first write, as the API server would. Returns whether it is allowed.
    async fn knock(&mut self) -> anyhow::Result<bool> {
        let old = self.awx()?.clone();
        let mut new = old.clone();
        new["metadata"]["labels"][operator::VERSION_LABEL] = TARGET.into();
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": "demo", "kind": {"group": operator::GROUP, "kind": "AWX"}, "operation": "UPDATE",
            "userInfo": {"username": "system:serviceaccount:awx:awx-operator-controller-manager"},
            "object": new, "oldObject": old,
        }});
        let answer = ask_the_webhook(Objects::from_documents(self.documents.clone())?, &review).await?;
        self.say(DIM, &format!("> POST /validate: operator {TARGET} starts on awx/prod"))?;
        let is_allowed = answer["response"]["allowed"] == true;
        match answer["response"]["status"]["message"].as_str() {
            _ if is_allowed => self.say(GREEN, "< allowed")?,
            message => self.say(RED, &format!("< 403 Forbidden: {}", message.unwrap_or_default()))?,
        }
        Ok(is_allowed)
    }

    fn scene(&mut self, title: &str, story: &str) -> std::fmt::Result {
        writeln!(self.page, "\n{BOLD}{title}{BOLD:#}")?;
        self.say(Style::new(), story)
    }

    /// Indented, and broken between words.
    fn say(&mut self, style: Style, text: &str) -> std::fmt::Result {
        let indent = " ".repeat(text.len() - text.trim_start().len());
        let mut lines = Vec::<String>::new();
        for word in text.split_whitespace() {
            match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
                Some(line) => write!(line, " {word}")?,
                None => lines.push(format!("{indent}{word}")),
            }
        }
        lines.iter().try_for_each(|line| writeln!(self.page, "{INDENT}{style}{line}{style:#}"))
    }
}

/// Serves for this one request, over HTTPS.
async fn ask_the_webhook(objects: Objects, review: &Value) -> anyhow::Result<Value> {
    let metrics = Metrics::new();
    let options = Options { mode: Mode::Enforce, operator_users: Vec::new(), ipv6_disabled: false };
    let webhook = Arc::new(Offline::new(objects, options, metrics.clone()));
    let (certificate, ca) = pki::ephemeral(metrics.clone())?;
    let loopback = "127.0.0.1:0".parse().map_err(anyhow::Error::msg)?;
    let server = Server::bind(&loopback, &loopback)?;
    let url = format!("https://{}", server.address());

    let stop = CancellationToken::new();
    let shutdown = Shutdown { signal: stop.clone(), delay: Duration::ZERO };
    let ask = async {
        let _stop = stop.drop_guard();
        let mut config = kube::Config::new(url.parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(ca.as_bytes())?.to_vec()]);
        let request = hyper::Request::post(Route::Validate.path()).body(review.to_string().into_bytes())?;
        anyhow::Ok(kube::Client::try_from(config)?.request(request).await?)
    };
    Ok(tokio::try_join!(server.serve(webhook, certificate, metrics, shutdown), ask)?.1)
}
