//! `demo`: the real server on loopback, and four requests to it over HTTPS.

use std::{fmt::Write, sync::Arc, time::Duration};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use tokio_util::sync::CancellationToken;
use wildmatch::WildMatch;

use super::{Outcome, print};
use crate::{
    admission::{Mode, Options},
    files::{self, Objects},
    model::Route,
    pki,
    server::{Offline, Server, Shutdown},
    telemetry::Metrics,
};

const CLUSTER: &str = include_str!("../../examples/demo/cluster.yaml");

const SCENES: [Scene; 4] = [
    Scene {
        title: "A default",
        story: "Alice scales the AWX prod with a manifest that leaves out ipv6_disabled. On a cluster without \
                IPv6, losing that field stops nginx from starting.",
        review: include_str!("../../examples/demo/default.json"),
        expected: Expected::Mutated { shown: "/spec", field: "/ipv6_disabled" },
    },
    Scene {
        title: "An overlay",
        story: "The operator creates the task Deployment of lab, whose task_pod_template asks for a label, a \
                proxy and a sidecar.",
        review: include_str!("../../examples/demo/overlay.json"),
        expected: Expected::Mutated { shown: "/spec/template", field: "/spec/containers/2" },
    },
    Scene {
        title: "A hold",
        story: "The operator is upgraded from 2.18.0 to 2.19.1 and starts on prod, which is pinned. Its first \
                write puts its version on the AWX, so a run that is refused here has changed nothing.",
        review: include_str!("../../examples/demo/hold.json"),
        expected: Expected::Refused,
    },
    Scene {
        title: "A release",
        story: "Alice annotates prod with awx-guard.dev/approve=2.19.1, and the operator tries again.",
        review: include_str!("../../examples/demo/release.json"),
        expected: Expected::Allowed,
    },
];

const WIDTH: usize = 76;
const INDENT: &str = "   ";
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

struct Scene {
    title: &'static str,
    story: &'static str,
    review: &'static str,
    expected: Expected,
}

enum Expected {
    /// The part of the object at `shown` gains `field`. Both are JSON pointers.
    Mutated {
        shown: &'static str,
        field: &'static str,
    },
    Refused,
    Allowed,
}

pub async fn run() -> anyhow::Result<Outcome> {
    let metrics = Metrics::new();
    let objects = Objects::from_documents(files::parse("cluster.yaml", CLUSTER.as_bytes())?)?;
    let operator_users = vec![WildMatch::new("*:awx-operator-controller-manager")];
    let options = Options { mode: Mode::Enforce, operator_users, ipv6_disabled: false };
    let webhook = Arc::new(Offline::new(objects, options, metrics.clone()));
    let (certificate, ca) = pki::ephemeral(metrics.clone())?;
    let loopback = "127.0.0.1:0".parse().map_err(anyhow::Error::msg)?;
    let server = Server::bind(&loopback, &loopback)?;
    let url = format!("https://{}", server.address());

    let stop = CancellationToken::new();
    let shutdown = Shutdown { signal: stop.clone(), delay: Duration::ZERO };
    let play = async {
        let _stop = stop.drop_guard();
        let ca = reqwest::Certificate::from_pem(ca.as_bytes())?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build()?;
        print(&format!(
            "awx-guard is listening on {url}, with no cluster.\nThis demo plays the API server.\n"
        ))?;
        for (number, scene) in (1..).zip(&SCENES) {
            scene
                .play(number, &client, &url)
                .await
                .with_context(|| format!("scene {number}, {}", scene.title))?;
        }
        anyhow::Ok(print(
            "\nAll four answers were as expected. To check your own manifests: awx-guard audit PATH\n",
        )?)
    };
    tokio::try_join!(server.serve(webhook, certificate, metrics, shutdown), play)?;
    Ok(Outcome::Fine)
}

impl Scene {
    async fn play(&self, number: usize, client: &reqwest::Client, url: &str) -> anyhow::Result<()> {
        let route =
            if matches!(self.expected, Expected::Mutated { .. }) { Route::Mutate } else { Route::Validate };
        let review: Value = serde_json::from_str(self.review)?;
        let sent = client.post(format!("{url}{}", route.path())).json(&review).send().await?;
        let answer: Value = sent.error_for_status()?.json().await?;
        let (request, response) = (&review["request"], &answer["response"]);
        let (before, after) = (&request["object"], patched(&request["object"], response)?);
        let is_allowed = response["allowed"] == true;

        let mut page = format!("\n{BOLD}{number}. {}{BOLD:#}\n", self.title);
        paragraph(&mut page, Style::new(), self.story)?;
        let [operation, kind, namespace, name] =
            ["/operation", "/kind/kind", "/namespace", "/name"].map(|field| text(request.pointer(field)));
        writeln!(
            page,
            "\n{INDENT}{DIM}> POST {}: {operation} {kind} {namespace}/{name}{DIM:#}",
            route.path()
        )?;
        let (style, verdict) = match is_allowed {
            true if *before == after => (GREEN, "allowed"),
            true => (GREEN, "allowed, with a patch"),
            false => (RED, "403 Forbidden"),
        };
        writeln!(page, "{INDENT}{style}< {verdict}{style:#}")?;
        paragraph(&mut page, RED, text(response.pointer("/status/message")))?;
        for warning in response["warnings"].as_array().into_iter().flatten() {
            paragraph(&mut page, YELLOW, &format!("Warning: {}", text(Some(warning))))?;
        }
        let is_as_expected = match self.expected {
            Expected::Mutated { shown, field } => {
                let [before, after] = [before, &after].map(|object| json!(object.pointer(shown)));
                diff(&mut page, &before, &after)?;
                is_allowed && before.pointer(field).is_none() && after.pointer(field).is_some()
            }
            Expected::Refused => response["status"]["code"] == 403,
            Expected::Allowed => is_allowed,
        };
        print(&page)?;
        ensure!(is_as_expected, "this is not the expected answer");
        Ok(())
    }
}

fn text(value: Option<&Value>) -> &str {
    value.and_then(Value::as_str).unwrap_or_default()
}

fn patched(object: &Value, response: &Value) -> anyhow::Result<Value> {
    let mut object = object.clone();
    if let Some(patch) = response["patch"].as_str() {
        let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(patch)?)?;
        json_patch::patch(&mut object, &patch)?;
    }
    Ok(object)
}

/// Indented, and broken between words.
fn paragraph(page: &mut String, style: Style, text: &str) -> std::fmt::Result {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => write!(line, " {word}")?,
            None => lines.push(word.to_owned()),
        }
    }
    lines.iter().try_for_each(|line| writeln!(page, "{INDENT}{style}{line}{style:#}"))
}

fn diff(page: &mut String, before: &Value, after: &Value) -> anyhow::Result<()> {
    let (before, after) = (serde_saphyr::to_string(before)?, serde_saphyr::to_string(after)?);
    page.push('\n');
    for change in TextDiff::from_lines(&before, &after).iter_all_changes() {
        let style = match change.tag() {
            ChangeTag::Equal => DIM,
            ChangeTag::Insert => GREEN,
            ChangeTag::Delete => RED,
        };
        writeln!(page, "{INDENT}{style}{} {}{style:#}", change.tag(), change.value().trim_end())?;
    }
    Ok(())
}
