//! Rewrites the URIs in results, so that each routes back to the mount that returned it.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    naming::{URI_SCHEME, qualified_uri},
    resources::Resources,
};
use crate::{CallContext, CallerChannel, Json, Notice, Object};

const MAX_REMEMBERED: usize = 10_000;
const MAX_REMEMBERED_URI_BYTES: usize = 2_000;

/// The URIs that appeared in results but in no list, each with the prefix of its mount.
#[derive(Default)]
pub(super) struct Links(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    prefixes: HashMap<Arc<str>, Arc<str>>,
    oldest_first: VecDeque<Arc<str>>,
}

impl Links {
    pub(super) fn linked_by(&self, uri: &str) -> Option<Arc<str>> {
        self.0.lock().prefixes.get(uri).cloned()
    }

    /// Returns whether `uri`, in a result from the mount with `prefix`, needs it to route back.
    pub(super) fn needs_prefix(&self, resources: &Resources, prefix: &Arc<str>, uri: &str) -> bool {
        let own = resources.is_own(prefix, uri);
        // A client opens a web address itself, unless the server lists it as a resource.
        if ["http://", "https://"].iter().any(|web| uri.starts_with(web)) {
            self.remember(uri, prefix);
            return own == Some(false) && resources.offers(prefix, uri);
        }
        uri.starts_with(URI_SCHEME) || !own.unwrap_or_else(|| self.remember(uri, prefix))
    }

    /// Assigns `uri` to the mount with `prefix`. Returns `false` if another mount already has it.
    fn remember(&self, uri: &str, prefix: &Arc<str>) -> bool {
        if uri.len() > MAX_REMEMBERED_URI_BYTES {
            // Such a long URI is typically a `data:` URI, which needs no server.
            return true;
        }
        let Remembered { prefixes, oldest_first } = &mut *self.0.lock();
        if let Some(first) = prefixes.get(uri) {
            return first == prefix;
        }
        if oldest_first.len() == MAX_REMEMBERED {
            oldest_first.pop_front().map(|oldest| prefixes.remove(&oldest));
        }
        let uri = Arc::<str>::from(uri);
        oldest_first.push_back(uri.clone());
        prefixes.insert(uri, prefix.clone());
        true
    }
}

/// Adds `prefix` to each URI in `result` for which `needs_it` holds, and changes nothing else.
pub(super) fn qualify(result: &mut Object, prefix: &str, needs_it: &dyn Fn(&str) -> bool) {
    for field in ["content", "contents", "messages"] {
        let Some(list) = result.get(field).filter(|list| list.text().contains(r#""uri""#)) else {
            continue;
        };
        let (mut items, mut changed) = (list.to_items().unwrap_or_default(), false);
        for item in &mut items {
            if let Some(qualified) = qualified(item, prefix, needs_it, 2) {
                (*item, changed) = (qualified, true);
            }
        }
        if changed {
            result.set(field, items.into_iter().collect());
        }
    }
}

/// Returns `item` with its URI prefixed, or `None` if nothing changes. The URI may be nested: a
/// message has a content block, which is a link or contains a resource.
fn qualified(
    item: &Json,
    prefix: &str,
    needs_it: &dyn Fn(&str) -> bool,
    depth: usize,
) -> Option<Json> {
    let item = item.to_object()?;
    let (field, value) = match item.get_str("uri") {
        Some(uri) => ("uri", needs_it(&uri).then(|| Json::string(&qualified_uri(prefix, &uri)))?),
        None => ["content", "resource"].into_iter().find_map(|field| {
            Some((field, qualified(item.get(field)?, prefix, needs_it, depth.checked_sub(1)?)?))
        })?,
    };
    Some(Json::from(&item.with(field, value)))
}

/// Strips `prefix` from the arguments that begin with it: a model may pass a link back to a server.
pub(super) fn unqualify(params: &mut Object, prefix: &str) {
    let Some(text) = params.get("arguments").map(Json::text).filter(|it| it.contains(prefix))
    else {
        return;
    };
    // Before a letter, a quote that is not escaped can only open a string.
    let mut plain = String::with_capacity(text.len());
    for (index, part) in text.split(prefix).enumerate() {
        if index > 0 && (!plain.ends_with('"') || plain.ends_with(r#"\""#)) {
            plain.push_str(prefix);
        }
        plain.push_str(part);
    }
    if let Ok(arguments) = Json::parse(plain) {
        params.set("arguments", arguments);
    }
}

/// Adds the mount's prefix to the updates of a resource that was subscribed to under that prefix.
pub(super) struct QualifiedUpdates {
    pub(super) caller: CallContext,
    pub(super) prefix: Arc<str>,
}

impl CallerChannel for QualifiedUpdates {
    fn wants_progress(&self) -> bool {
        false
    }

    fn progress(&self, _: Object) {}

    fn notify(&self, mut notice: Notice) {
        if let Notice::Updated(params) = &mut notice
            && let Some(uri) = params.get_str("uri").map(|uri| qualified_uri(&self.prefix, &uri))
        {
            params.set("uri", Json::string(&uri));
        }
        self.caller.notify(notice);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_argument_that_begins_with_the_prefix_loses_it() {
        let arguments =
            r#"{"a":["mcpweave://x/db:1"],"b":"see \"mcpweave://x/db:1\" mcpweave://x/"}"#;
        let mut params = Object::new().with("arguments", Json::parse(arguments).unwrap());
        unqualify(&mut params, "mcpweave://x/");
        assert_eq!(
            params.get("arguments").unwrap().text(),
            arguments.replacen("mcpweave://x/", "", 1)
        );
    }
}
