//! Finds the next page by the `Link` header (RFC 8288), and joins pages.

use std::collections::HashMap;

use mcpweave_registry_core::Json;
use reqwest::{
    Url,
    header::{HeaderMap, LINK},
};

use crate::schema::object_of;

const MAX_DEPTH: usize = 8;

/// Returns the link with the relation `next` in the reply to a request for `url`.
pub(crate) fn next_link(headers: &HeaderMap, url: &Url) -> Option<Url> {
    let all = headers.get_all(LINK).iter().filter_map(|header| header.to_str().ok());
    // A target may hold commas and semicolons, but no angle brackets.
    let mut links =
        all.flat_map(|header| header.split('<').skip(1)).filter_map(|it| it.split_once('>'));
    let is_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, value)| {
            let mut relations = value.split([' ', '"', ',']);
            name.trim().eq_ignore_ascii_case("rel")
                && relations.any(|it| it.eq_ignore_ascii_case("next"))
        })
    };
    url.join(links.find(|(_, parameters)| parameters.split(';').any(is_next))?.0).ok()
}

/// Joins pages into what one long page would be. If they have no list to join, they are listed.
pub(crate) fn joined(pages: &[Json]) -> Json {
    let mut has_list = pages.len() == 1;
    let whole = join(pages, 0, &mut has_list);
    if has_list { whole } else { pages.iter().cloned().collect() }
}

fn join(values: &[Json], depth: usize, has_list: &mut bool) -> Json {
    let set: Vec<_> = values.iter().filter(|value| !value.is_null()).collect();
    let last = values.last().cloned().unwrap_or(serde_json::Value::Null.into());
    // A list that is equal on every page, such as facets, describes the whole result.
    let is_constant = depth > 0 && set.len() == values.len() && set.iter().all(|it| **it == last);
    if is_constant || set.is_empty() {
        *has_list |= values.len() == 1 && last.items().is_some();
        return last;
    } else if let Some(lists) = set.iter().map(|it| it.items()).collect::<Option<Vec<_>>>() {
        *has_list = true;
        return lists.into_iter().flatten().collect();
    }
    let objects = set.iter().map(|it| it.to_object()).collect::<Option<Vec<_>>>();
    let Some(objects) = objects.filter(|_| depth < MAX_DEPTH) else { return last };
    let (mut keys, mut by_key) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for (key, value) in objects.iter().flat_map(|object| object.iter()) {
        let known = by_key.entry(key).or_default();
        keys.extend(known.is_empty().then_some(key));
        known.push(value.clone());
    }
    // The pointer to a next page no longer holds if the last page lacks it.
    let is_current = |key: &&str| {
        !key.to_lowercase().starts_with("next")
            || by_key[key].iter().any(|it| it.text().starts_with('['))
            || objects.last().is_some_and(|last| last.get(key).is_some())
    };
    let keys: Vec<_> = keys.into_iter().filter(is_current).collect();
    let members =
        keys.iter().map(|key| format!(r#""{key}":{}"#, join(&by_key[key], depth + 1, has_list)));
    object_of(&members.collect::<Vec<_>>())
}
