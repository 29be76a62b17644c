//! The fake AWX's answers.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{Method, Request, Response, body::Bytes};
use serde_json::{Value, json};

use super::{Fault, READ_TOKEN, WRITE_TOKEN, World};

type Answer = Response<String>;

/// nginx's limit.
const LONGEST_REQUEST_LINE: usize = 8192;

struct Account {
    name: String,
    may_write: bool,
}

/// `None` if it hangs.
pub fn answer(world: &mut World, request: &Request<Bytes>) -> Option<Answer> {
    world.requests += 1;
    let Some(path) = request.uri().path().strip_prefix(&format!("{}/api/v2/", world.prefix)) else {
        return Some(html(404));
    };
    Some(match world.fault {
        _ if request.uri().to_string().len() > LONGEST_REQUEST_LINE => html(414),
        Some(Fault::Hang) => return None,
        Some(Fault::HangAfterWrite { answered }) if request.method() == Method::PATCH => {
            let (answer, left) = (route(world, path, request), answered.checked_sub(1));
            world.fault = Some(left.map_or(Fault::Hang, |answered| Fault::HangAfterWrite { answered }));
            return left.map(|_| answer);
        }
        Some(Fault::BackendDown) => html(502),
        Some(Fault::DatabaseDown) => detail(500, "A server error has occurred."),
        Some(Fault::Migrating) if world.prefix.is_empty() => redirect(302, "/migrations_notran/"),
        Some(Fault::Migrating) => html(404),
        Some(Fault::HangAfterWrite { .. }) | None => route(world, path, request),
    })
}

fn route(world: &mut World, path: &str, request: &Request<Bytes>) -> Answer {
    if path == "ping/" {
        let listed = world.nodes.iter().filter(|node| node.node_type != "hop");
        let instances: Value =
            listed.map(|node| json!({"node": node.hostname, "node_type": node.node_type})).collect();
        return ok(json!({"instances": instances}));
    }
    let Some(account) = authenticate(world, request) else {
        return detail(
            401,
            "Authentication credentials were not provided. To establish a login session, visit /api/login/.",
        );
    };
    // A list is never refused: it leaves out what the account may not see.
    let visible =
        |rows: Value, to: &[&str]| if to.contains(&account.name.as_str()) { rows } else { json!([]) };
    match path.split_once('/') {
        Some(("me", "")) => {
            list(json!([{"username": account.name, "is_superuser": account.name == "admin"}]), request)
        }
        Some(("instances", "")) => {
            list(visible(json!(world.nodes), &["admin", "auditor", "igadmin"]), request)
        }
        Some(("unified_jobs", "")) => list(visible(json!(world.jobs), &["admin", "auditor"]), request),
        Some(("instances", id)) => instance(world, id.trim_end_matches('/'), &account, request),
        None => {
            redirect(301, &format!("{}/?{}", request.uri().path(), request.uri().query().unwrap_or_default()))
        }
        Some(_) => html(404),
    }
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
    if request.method() == Method::PATCH {
        if !account.may_write {
            return detail(403, "You do not have permission to perform this action.");
        }
        if request.headers().get("content-type").is_none_or(|media| media != "application/json") {
            return json(415, json!({}));
        }
        let enabled =
            match serde_json::from_slice::<Value>(request.body()).map(|body| body["enabled"].clone()) {
                Ok(Value::Null) => None,
                Ok(Value::Bool(enabled)) => Some(enabled),
                Ok(_) => return json(400, json!({"enabled": ["Must be a valid boolean."]})),
                Err(_) => return json(400, json!({})),
            };
        node.enabled = enabled.unwrap_or(node.enabled);
        world.writes.push((node.hostname.clone(), enabled));
    } else if request.method() != Method::GET {
        return json(405, json!({}));
    }
    ok(json!(node))
}

fn list(rows: Value, request: &Request<Bytes>) -> Answer {
    let query = request.uri().query().unwrap_or_default();
    let query: BTreeMap<String, String> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let mut rows = match filter(rows, &query) {
        Ok(rows) => rows,
        Err(problem) => return json(400, problem),
    };
    rows.sort_by_key(|row| row["id"].as_u64());

    let number = |name: &str, default| query.get(name).map_or(default, |text| text.parse().unwrap());
    let (page, size): (usize, usize) = (number("page", 1), number("page_size", 25).min(200));
    if page > rows.len().div_ceil(size).max(1) {
        return detail(404, "Invalid page.");
    }
    let next = (page * size < rows.len()).then(|| {
        let mut query = query.clone();
        query.insert("page".into(), (page + 1).to_string());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        format!("{}?{query}", request.uri().path())
    });
    let mut results: Vec<_> = rows.iter().skip((page - 1) * size).take(size).cloned().collect();
    // Some kinds of job are found by these fields and do not show them.
    for row in results.iter_mut().filter(|row| row["type"] != "job").filter_map(Value::as_object_mut) {
        row.retain(|field, _| !field.ends_with("_node"));
    }
    ok(json!({"count": rows.len(), "next": next, "results": results}))
}

/// A row must match every plain filter, and one of those that start with `or__`.
fn filter(rows: Value, query: &BTreeMap<String, String>) -> Result<Vec<Value>, Value> {
    let (mut all, mut any) = (Vec::new(), Vec::new());
    for (name, value) in
        query.iter().filter(|(name, _)| !["order_by", "page", "page_size"].contains(&name.as_str()))
    {
        let field = name.trim_start_matches("or__").trim_end_matches("__in");
        if !["node_type", "type", "status", "controller_node", "execution_node"].contains(&field) {
            return Err(json!({}));
        }
        if name.ends_with("__in") && value.is_empty() {
            return Err(json!({"detail": "cannot provide empty value for __in"}));
        }
        let group = if name.starts_with("or__") { &mut any } else { &mut all };
        group.push(move |row: &Value| value.split(',').any(|wanted| row[field] == wanted));
    }
    let matches = |row: &&Value| {
        all.iter().all(|test| test(row)) && (any.is_empty() || any.iter().any(|test| test(row)))
    };
    Ok(rows.as_array().unwrap().iter().filter(matches).cloned().collect())
}

fn json(status: u16, body: Value) -> Answer {
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.to_string())
        .unwrap()
}

fn ok(body: Value) -> Answer {
    json(200, body)
}

fn detail(status: u16, text: &str) -> Answer {
    json(status, json!({"detail": text}))
}

fn html(status: u16) -> Answer {
    Response::builder()
        .status(status)
        .header("content-type", "text/html")
        .body("<html></html>".into())
        .unwrap()
}

fn redirect(status: u16, location: &str) -> Answer {
    let mut answer = html(status);
    answer.headers_mut().insert("location", location.parse().unwrap());
    answer
}
