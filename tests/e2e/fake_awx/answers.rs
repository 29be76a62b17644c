//! The forms that AWX's answers take.

use std::collections::BTreeMap;

use hyper::{Request, Response, body::Bytes};
use serde_json::{Value, json};

pub type Answer = Response<String>;

/// What the fake can filter by. The real one knows many more, and answers 400 to the rest.
const FIELDS: &str = "id name type node_type status launch_type unified_job_template created_by controller_node execution_node";

pub fn list(rows: Value, request: &Request<Bytes>) -> Answer {
    let query = request.uri().query().unwrap_or_default();
    let query: BTreeMap<String, String> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let mut rows = match filter(rows, &query) {
        Ok(rows) => rows,
        Err(problem) => return json(400, problem),
    };
    rows.sort_by_key(|row| row["id"].as_u64());
    if query.get("order_by").is_some_and(|order| order == "-id") {
        rows.reverse();
    }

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
    // Rows are found by these fields and do not show them.
    for row in results.iter_mut().filter_map(Value::as_object_mut) {
        let shows_nodes = row.get("type").is_some_and(|kind| kind == "job");
        row.retain(|field, _| field != "created_by" && (shows_nodes || !field.ends_with("_node")));
    }
    ok(json!({"count": rows.len(), "next": next, "results": results}))
}

/// A row must match every plain filter, and one of those that start with `or__`.
fn filter(rows: Value, query: &BTreeMap<String, String>) -> Result<Vec<Value>, Value> {
    let (mut all, mut any) = (Vec::new(), Vec::new());
    for (name, value) in
        query.iter().filter(|(name, _)| !["order_by", "page", "page_size"].contains(&name.as_str()))
    {
        let field = name.trim_start_matches("or__").trim_end_matches("__in").trim_end_matches("__gt");
        if !FIELDS.split(' ').any(|known| known == field) {
            return Err(json!({}));
        }
        if name.ends_with("__in") && value.is_empty() {
            return Err(json!({"detail": "cannot provide empty value for __in"}));
        }
        let group = if name.starts_with("or__") { &mut any } else { &mut all };
        group.push(move |row: &Value| {
            let text = row[field].as_str().map_or_else(|| row[field].to_string(), str::to_owned);
            match name.rsplit_once("__") {
                Some((_, "in")) => value.split(',').any(|wanted| text == wanted),
                Some((_, "gt")) => row[field].as_u64() > value.parse().ok(),
                _ => text == *value,
            }
        });
    }
    let matches = |row: &&Value| {
        all.iter().all(|test| test(row)) && (any.is_empty() || any.iter().any(|test| test(row)))
    };
    Ok(rows.as_array().unwrap().iter().filter(matches).cloned().collect())
}

pub fn json(status: u16, body: Value) -> Answer {
    Response::builder()
        .status(status)
        .header("content-type", "application/json")
        .body(body.to_string())
        .unwrap()
}

pub fn ok(body: Value) -> Answer {
    json(200, body)
}

pub fn detail(status: u16, text: &str) -> Answer {
    json(status, json!({"detail": text}))
}

pub fn html(status: u16) -> Answer {
    Response::builder()
        .status(status)
        .header("content-type", "text/html")
        .body("<html></html>".into())
        .unwrap()
}

pub fn redirect(status: u16, location: &str) -> Answer {
    let mut answer = html(status);
    answer.headers_mut().insert("location", location.parse().unwrap());
    answer
}
