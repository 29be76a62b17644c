//! One kind's objects in memory, in their slim form, kept current by a watch.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use kube::{
    core::DynamicObject,
    runtime::watcher::{self, Event},
};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::watch;

use super::{
    Cluster, Kind,
    api::{PAGE_SIZE, plain},
    read::key_of,
};
use crate::model::InstanceKey;

/// Short, because a missing CRD can appear and an API server can be back at any moment.
const RETRY: Duration = Duration::from_secs(2);

/// The waits before each new list after a CRD has changed, or is first seen. By the first, an API server has usually
/// taken up the new schema. By the second, it has ended the watches that began under the old one.
const RELISTS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(9)];

pub struct Store<T> {
    /// By namespace and name.
    objects: RwLock<BTreeMap<InstanceKey, Arc<T>>>,
    new_schemas: watch::Sender<()>,
}

/// What a store is filled from.
pub struct Source<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    pub filter: watcher::Config,
    /// Counted down at the end of the first list.
    pub unsynced: &'a watch::Sender<usize>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { objects: RwLock::default(), new_schemas: watch::Sender::default() }
    }
}

impl<T: PartialEq> Store<T> {
    pub fn get(&self, key: &InstanceKey) -> Option<Arc<T>> {
        self.objects.read().get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        self.objects.read().values().cloned().collect()
    }

    /// The objects in the key's namespace whose names start with its name.
    pub fn starting_with(&self, prefix: &InstanceKey) -> Vec<Arc<T>> {
        let matches =
            |key: &InstanceKey| key.namespace == prefix.namespace && key.name.starts_with(&prefix.name);
        let objects = self.objects.read();
        objects
            .range(prefix..)
            .take_while(|(key, _)| matches(key))
            .map(|(_, object)| object.clone())
            .collect()
    }

    /// For some seconds after a CRD gains a field, a watch still sends objects without it, and it never sends them again.
    pub fn note_new_schema(&self) {
        self.new_schemas.send_replace(());
    }

    /// Watches for ever. `read` also gets the object that is replaced. `changed` hears of each object that
    /// came, went or differs.
    pub async fn follow(
        &self,
        source: Source<'_>,
        read: impl Fn(&Value, Option<&T>) -> Option<T>,
        changed: impl Fn(&InstanceKey, &T),
    ) {
        let (resource, api) = (source.kind.resource(), source.cluster.api(source.kind, source.namespace).api);
        let start = || watcher::watcher(api.clone(), source.filter.clone().page_size(PAGE_SIZE)).boxed();
        let new_schemas = stream::unfold(self.new_schemas.subscribe(), |mut news| async {
            news.changed().await.ok().map(|()| (stream::iter(RELISTS), news))
        });
        let (mut events, mut relists) = (start(), new_schemas.flatten().then(tokio::time::sleep).boxed());
        let (mut is_synced, mut listed) = (false, BTreeSet::new());
        let apply = |mut object: DynamicObject, exists: bool| {
            object.metadata.managed_fields = None;
            let object = plain(object);
            let key = key_of(&object);
            let slim = if exists { read(&object, self.get(&key).as_deref()) } else { None };
            self.replace(&key, slim, &changed);
            key
        };
        loop {
            let event = tokio::select! {
                Some(event) = events.next() => event,
                // A large fleet's first list is not cut short.
                Some(()) = relists.next(), if is_synced => {
                    events = start();
                    continue;
                }
                else => return,
            };
            match &event {
                Err(error) if !is_missing_crd(error) => {
                    tracing::warn!(resource = resource.plural, %error, "a watch failed and will be retried");
                }
                // A kind without a CRD has no objects, and readiness does not wait for it.
                Ok(Event::InitDone) | Err(_) => {
                    self.keep_only(&std::mem::take(&mut listed), source.namespace, &changed);
                    if !std::mem::replace(&mut is_synced, true) {
                        source.unsynced.send_modify(|left| *left -= 1);
                    }
                }
                Ok(_) => {}
            }
            match event {
                Ok(Event::Init | Event::InitDone) => listed.clear(),
                Ok(Event::InitApply(object)) => drop(listed.insert(apply(object, true))),
                Ok(Event::Apply(object)) => drop(apply(object, true)),
                Ok(Event::Delete(object)) => drop(apply(object, false)),
                // Every change of a CRD expires its watches, and the new list is wanted at once.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    fn keep_only(
        &self,
        listed: &BTreeSet<InstanceKey>,
        namespace: Option<&str>,
        changed: &impl Fn(&InstanceKey, &T),
    ) {
        let is_gone =
            |key: &&InstanceKey| namespace.is_none_or(|n| n == key.namespace) && !listed.contains(key);
        let gone: Vec<_> = self.objects.read().keys().filter(is_gone).cloned().collect();
        gone.iter().for_each(|key| self.replace(key, None, changed));
    }

    fn replace(&self, key: &InstanceKey, object: Option<T>, changed: &impl Fn(&InstanceKey, &T)) {
        let new = object.map(Arc::new);
        // A new list repeats nearly every object, and swapping them for their equals scatters the heap.
        if new == self.get(key) {
            return;
        }
        let old = match &new {
            Some(new) => self.objects.write().insert(key.clone(), new.clone()),
            None => self.objects.write().remove(key),
        };
        if let Some(object) = new.or(old) {
            changed(key, &object);
        }
    }
}

fn is_missing_crd(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    matches!(error, InitialListFailed(kube::Error::Api(status)) | WatchStartFailed(kube::Error::Api(status))
        if status.code == 404)
}
