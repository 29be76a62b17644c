//! Requests as a superuser. AWX does not refuse a weaker account a list: it leaves out the rows.

use hyper::{
    Method,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use super::{Connection, Error, Result};

pub struct Client {
    pub(super) connection: Connection,
    pub(super) authorization: HeaderValue,
    pub(super) user_id: u64,
}

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub count: u64,
    pub next: Option<IgnoredAny>,
    pub results: Vec<T>,
}

#[derive(Deserialize)]
pub(super) struct User {
    id: u64,
    is_superuser: bool,
}

impl Client {
    /// Costs credentials that are wrong exactly one failed login.
    pub(super) async fn log_in(connection: Connection, authorization: HeaderValue) -> Result<Self> {
        let request = connection.request(Method::GET, "me/").header(AUTHORIZATION, &authorization);
        let me: Page<User> = connection.send(request, None).await?;
        let user = me.results.first().filter(|user| user.is_superuser).ok_or(Error::NotSuperuser)?;
        Ok(Self { connection, authorization, user_id: user.id })
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let target = if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
        self.send(Method::GET, &target, None).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        target: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let request = self.connection.request(method, target).header(AUTHORIZATION, &self.authorization);
        self.connection.send(request, body).await
    }
}
