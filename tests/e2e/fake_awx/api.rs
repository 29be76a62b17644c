//! The fake AWX's endpoints.

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{Method, Request, body::Bytes};
use serde_json::{Value, json};

use super::{ADMIN_ID, Fault, Node, READ_TOKEN, WRITE_TOKEN, World, answers::*};

/// nginx's limit.
const LONGEST_REQUEST_LINE: usize = 8192;

struct Account {
    name: String,
    may_write: bool,
}

/// `None` if it hangs.
pub fn answer(world: &mut World, request: &Request<Bytes>) -> Option<Answer> {
    world.requests += usize::from(!request.uri().path().ends_with("/ping/"));
    let Some(path) = request.uri().path().strip_prefix(&format!("{}/api/v2/", world.prefix)) else {
        return Some(html(404));
    };
    let is_write = request.method() != Method::GET;
    Some(match world.fault {
        _ if request.uri().to_string().len() > LONGEST_REQUEST_LINE => html(414),
        Some(Fault::Hang) => return None,
        Some(Fault::HangBeforeWrite) if is_write && !request.body().ends_with(br#""probe"}"#) => {
            world.fault = Some(Fault::Hang);
            return None;
        }
        Some(Fault::HangAfterWrite) if is_write => {
            let refusal =
                Some(route(world, path, request)).filter(|answer| answer.status().is_client_error());
            world.fault = world.fault.filter(|_| refusal.is_some()).or(Some(Fault::Hang));
            return refusal;
        }
        Some(Fault::BackendDown) => html(502),
        Some(Fault::DatabaseDown) => detail(500, "A server error has occurred."),
        Some(Fault::SingleSignOn) => redirect(302, "https://sso.example.test/login?state=a-secret-state"),
        Some(Fault::Migrating) if world.prefix.is_empty() => redirect(302, "/migrations_notran/"),
        Some(Fault::Migrating) => html(404),
        Some(Fault::HangAfterWrite | Fault::HangBeforeWrite) | None => route(world, path, request),
    })
}

fn route(world: &mut World, path: &str, request: &Request<Bytes>) -> Answer {
    if path == "ping/" {
        return ping(world);
    }
    let Some(account) = authenticate(world, request) else {
        world.failed_logins += 1;
        return detail(
            401,
            "Authentication credentials were not provided. To establish a login session, visit /api/login/.",
        );
    };
    // A list is never refused: it leaves out what the account may not see.
    let visible =
        |rows: Value, to: &[&str]| if to.contains(&account.name.as_str()) { rows } else { json!([]) };
    match Vec::from_iter(path.split('/')).as_slice() {
        ["me", ""] => {
            let is_admin = account.name == "admin";
            let id = if is_admin { ADMIN_ID } else { 2 };
            list(json!([{"id": id, "username": account.name, "is_superuser": is_admin}]), request)
        }
        ["instances", ""] => list(visible(json!(world.nodes), &["admin", "auditor", "igadmin"]), request),
        ["instances", id] | ["instances", id, ""] => instance(world, id, &account, request),
        ["instance_groups", ""] => {
            let policy = json!({"policy_instance_list": world.listed, "policy_instance_percentage": 100});
            let mut group = json!({"id": 1, "name": "controlplane", "instances": world.members.len()});
            json_patch::merge(&mut group, &policy);
            list(json!([group]), request)
        }
        ["instance_groups", "1", "instances", ""] if request.method() == Method::GET => list(
            world.nodes.iter().filter(|n| world.members.contains(&n.hostname)).map(|n| json!(n)).collect(),
            request,
        ),
        ["instance_groups", "1", "instances", ""] => json(400, json!({})),
        ["unified_jobs", ""] => list(visible(json!(world.jobs), &["admin", "auditor"]), request),
        ["jobs", id, ""] => match world.jobs.iter().find(|job| id.parse() == Ok(job.id)) {
            Some(job) => ok(json!({"id": job.id, "type": job.kind, "status": job.status})),
            None => detail(404, "No Job matches the given query."),
        },
        ["job_templates", ""] => list(json!(world.templates), request),
        ["job_templates", id, "launch", ""] => launch(world, id, &account, request),
        ["hosts", ""] => {
            if world.hand_over_task() {
                json(201, json!({"type": "host"}))
            } else {
                html(500)
            }
        }
        [_] => {
            redirect(301, &format!("{}/?{}", request.uri().path(), request.uri().query().unwrap_or_default()))
        }
        _ => html(404),
    }
}

fn ping(world: &World) -> Answer {
    let mut nodes = Vec::from_iter(world.nodes.iter().filter(|node| node.node_type != "hop"));
    nodes.sort_by_key(|node| &node.hostname);
    let row = |node: &Node| {
        let capacity = if node.is_alive() { 40 } else { 0 };
        json!({"node": node.hostname, "node_type": node.node_type, "version": node.version, "capacity": capacity})
    };
    // The first task pod makes the groups.
    let groups =
        json!([{"name": "controlplane", "instances": world.members}, {"name": "default", "instances": []}]);
    ok(json!({
        "version": world.version,
        "install_uuid": world.install_uuid,
        "instances": nodes.into_iter().map(row).collect::<Value>(),
        "instance_groups": if world.nodes.is_empty() { json!([]) } else { groups },
    }))
}

fn authenticate(world: &World, request: &Request<Bytes>) -> Option<Account> {
    match request.headers().get("authorization")?.to_str().ok()?.split_once(' ')? {
        ("Bearer", token @ (WRITE_TOKEN | READ_TOKEN)) => {
            Some(Account { name: "admin".into(), may_write: token == WRITE_TOKEN })
        }
        ("Basic", encoded) => {
            let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
            let (name, password) = decoded.split_once(':')?;
            (password == world.password).then(|| Account { name: name.into(), may_write: name == "admin" })
        }
        _ => None,
    }
}

fn instance(world: &mut World, id: &str, account: &Account, request: &Request<Bytes>) -> Answer {
    let Some(node) = world.nodes.iter_mut().find(|node| id.parse() == Ok(node.id)) else {
        return detail(404, "No Instance matches the given query.");
    };
    match *request.method() {
        Method::GET => return ok(json!(node)),
        Method::PATCH if !account.may_write => return forbidden(),
        Method::PATCH => {}
        _ => return json(405, json!({})),
    }
    if request.headers().get("content-type").is_none_or(|media| media != "application/json") {
        return json(415, json!({}));
    }
    let Ok(body) = serde_json::from_slice::<Value>(request.body()) else { return json(400, json!({})) };
    let is_invalid = |name: &&str| !matches!(body[name], Value::Null | Value::Bool(_));
    if let Some(name) = ["enabled", "managed_by_policy"].into_iter().find(is_invalid) {
        return json(400, json!({name: ["Must be a valid boolean."]}));
    }
    let was_managed = node.managed_by_policy;
    node.enabled = body["enabled"].as_bool().unwrap_or(node.enabled);
    node.managed_by_policy = body["managed_by_policy"].as_bool().unwrap_or(was_managed);
    let node = node.clone();
    world.writes.push((node.hostname.clone(), body));
    if node.managed_by_policy != was_managed {
        if !world.hand_over_task() {
            return html(500);
        }
        match world.tasks_to_lose.checked_sub(1) {
            Some(left) => world.tasks_to_lose = left,
            None => world.apply_policy(),
        }
    }
    ok(json!(node))
}

/// No recording has the GET. It follows AWX's `JobLaunchSerializer`.
fn launch(world: &mut World, id: &str, account: &Account, request: &Request<Bytes>) -> Answer {
    let Some(template) = world.templates.iter().find(|template| id.parse() == Ok(template.id)).cloned()
    else {
        return detail(404, "No JobTemplate matches the given query.");
    };
    if request.method() == Method::GET {
        let can_start = !template.asks_for_input;
        return ok(json!({"can_start_without_user_input": can_start, "inventory_needed_to_start": false}));
    }
    if !account.may_write {
        return forbidden();
    }
    let id = world.launch(&template, ADMIN_ID).id;
    match world.hand_over_task() {
        true => json(201, json!({"job": id, "id": id, "type": "job", "status": "pending"})),
        false => html(500),
    }
}

fn forbidden() -> Answer {
    detail(403, "You do not have permission to perform this action.")
}
