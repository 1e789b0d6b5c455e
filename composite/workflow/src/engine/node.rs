//! JSON that is parsed lazily: only as deep as references go, and only once.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use mcpweave_registry_core::{Items, Json};

use crate::model::Segment;

/// Scanning more than this would delay other calls on the same thread.
pub(super) const QUICK_TO_SCAN_BYTES: usize = 256 * 1024;
/// The most of a list that is scanned to find one item.
const SEGMENT_BYTES: usize = 2 * 1024;
/// Each level scans its part again, so large parts are opened in advance only to this depth.
const MAX_PREPARED_DEPTH: usize = 8;

#[derive(Clone)]
pub(super) struct Node(Arc<Inner>);

struct Inner {
    json: Json,
    opened: OnceLock<Opened>,
}

enum Opened {
    Items(List),
    Members(HashMap<Box<str>, Node>),
    /// A string whose text is JSON.
    Text(Node),
    Leaf,
}

/// A sparse index of a list. A node for each small item would take many times the list's size.
#[derive(Default)]
struct List {
    len: usize,
    /// The places from which a scan can start, each with the index of its item.
    starts: Vec<(usize, Items)>,
    large_items: HashMap<usize, Node>,
}

impl List {
    fn new(mut items: Items) -> Self {
        let (mut list, mut scanned) = (Self::default(), SEGMENT_BYTES);
        loop {
            if scanned >= SEGMENT_BYTES {
                list.starts.push((list.len, items.clone()));
                scanned = 0;
            }
            let Some(item) = items.next() else { return list };
            scanned += item.text().len() + 1;
            if item.text().len() >= SEGMENT_BYTES {
                list.large_items.insert(list.len, Node::new(item));
            }
            list.len += 1;
        }
    }

    fn get(&self, index: usize) -> Option<Node> {
        self.large_items.get(&index).cloned().or_else(|| {
            let (first, items) =
                self.starts[..self.starts.partition_point(|it| it.0 <= index)].last()?;
            items.clone().nth(index - first).map(Node::new)
        })
    }
}

impl Node {
    pub(super) fn new(json: Json) -> Self {
        Self(Arc::new(Inner { json, opened: OnceLock::new() }))
    }

    /// Like [`new`](Self::new), but a large value is indexed on another thread, so that references
    /// into it are quick.
    pub(super) async fn prepared(json: Json) -> Self {
        let node = Self::new(json);
        if node.json().text().len() > QUICK_TO_SCAN_BYTES {
            let large = node.clone();
            let _ = tokio::task::spawn_blocking(move || large.open_large_parts(0)).await;
        }
        node
    }

    fn open_large_parts(&self, depth: usize) {
        if self.json().text().len() <= QUICK_TO_SCAN_BYTES || depth > MAX_PREPARED_DEPTH {
            return;
        }
        let open = |part: &Self| part.open_large_parts(depth + 1);
        match self.open() {
            Opened::Items(list) => list.large_items.values().for_each(open),
            Opened::Members(members) => members.values().for_each(open),
            Opened::Text(content) => open(content),
            Opened::Leaf => {}
        }
    }

    /// Returns the number of items, if this is a list.
    pub(super) fn list_len(&self) -> Option<usize> {
        if let Opened::Items(list) = self.open() { Some(list.len) } else { None }
    }

    pub(super) fn json(&self) -> &Json {
        &self.0.json
    }

    /// Returns the parsed JSON if this is a string that contains JSON, and otherwise `self`.
    pub(super) fn content(&self) -> &Self {
        match self.json().text().starts_with('"').then(|| self.open()) {
            Some(Opened::Text(content)) => content,
            _ => self,
        }
    }

    pub(super) fn child(&self, segment: &Segment) -> Option<Self> {
        match self.content().open() {
            Opened::Members(members) => members.get(segment.key.as_str()).cloned(),
            Opened::Items(items) => match segment.index? {
                from_end @ ..0 => items.get(items.len.checked_add_signed(from_end)?),
                index => items.get(index.unsigned_abs()),
            },
            Opened::Text(_) | Opened::Leaf => None,
        }
    }

    /// Checks whether this kind of value could contain `segment`. For example, a string or a
    /// non-empty list cannot have a key.
    pub(super) fn could_have(&self, segment: &Segment) -> bool {
        let content = self.content();
        match content.open() {
            Opened::Members(_) => true,
            Opened::Items(items) => items.len == 0 || segment.index.is_some(),
            Opened::Text(_) | Opened::Leaf => matches!(content.json().text(), "null" | "false"),
        }
    }

    /// Describes the value for a message. Values may be secret, so only keys are named.
    pub(super) fn describe(&self) -> String {
        const SHOWN_KEYS: usize = 20;
        let content = self.content();
        match (content.open(), content.json().text().as_bytes()) {
            (Opened::Items(items), _) => format!("a list of {}", items.len),
            (Opened::Members(members), _) if members.is_empty() => "an empty object".into(),
            (Opened::Members(members), _) if members.len() > SHOWN_KEYS => {
                format!("an object of {} keys", members.len())
            }
            (Opened::Members(members), _) => {
                let mut keys: Vec<&str> = members.keys().map(|key| &**key).collect();
                keys.sort_unstable();
                format!("an object with `{}`", keys.join("`, `"))
            }
            (_, [b'"', ..]) => "text that is not JSON".into(),
            (_, b"null") => "null".into(),
            (_, b"true" | b"false") => "true or false".into(),
            _ => "a number".into(),
        }
    }

    fn open(&self) -> &Opened {
        self.0.opened.get_or_init(|| {
            let json = self.json();
            let opened = match json.text().as_bytes().first() {
                Some(b'[') => json.items().map(List::new).map(Opened::Items),
                Some(b'{') => json.to_object().map(|object| {
                    let members =
                        object.iter().map(|(key, it)| (key.into(), Self::new(it.clone())));
                    Opened::Members(members.collect())
                }),
                _ => json
                    .as_str()
                    .and_then(|text| Json::parse(text).ok())
                    .map(Self::new)
                    .map(Opened::Text),
            };
            opened.unwrap_or(Opened::Leaf)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_of_a_list_with_small_and_large_items_is_found() {
        let item = |index: usize| {
            Json::string(&index.to_string().repeat(if index % 97 < 2 { 3_000 } else { 1 }))
        };
        let list = List::new((0..3_000).map(item).collect::<Json>().items().unwrap());
        assert!((0..3_000).all(|index| *list.get(index).unwrap().json() == item(index)));
        assert!(list.get(3_000).is_none() && list.len == 3_000 && list.starts.len() < 100);
    }
}
