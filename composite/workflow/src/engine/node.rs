//! JSON that is parsed lazily: only as deep as references go, and only once.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use mcpweave_registry_core::Json;

use crate::model::Segment;

#[derive(Clone)]
pub(super) struct Node(Arc<Inner>);

struct Inner {
    json: Json,
    opened: OnceLock<Opened>,
}

enum Opened {
    Items(Vec<Node>),
    Members(HashMap<Box<str>, Node>),
    /// A string whose text is JSON.
    Text(Node),
    Leaf,
}

impl Node {
    pub(super) fn new(json: Json) -> Self {
        Self(Arc::new(Inner { json, opened: OnceLock::new() }))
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

    pub(super) fn child(&self, segment: &Segment) -> Option<&Self> {
        match self.content().open() {
            Opened::Members(members) => members.get(segment.key.as_str()),
            Opened::Items(items) => match segment.index? {
                from_end @ ..0 => items.get(items.len().checked_add_signed(from_end)?),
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
            Opened::Items(items) => items.is_empty() || segment.index.is_some(),
            Opened::Text(_) | Opened::Leaf => matches!(content.json().text(), "null" | "false"),
        }
    }

    /// Describes the value for a message. Values may be secret, so only keys are named.
    pub(super) fn describe(&self) -> String {
        const SHOWN_KEYS: usize = 20;
        let content = self.content();
        match (content.open(), content.json().text().as_bytes()) {
            (Opened::Items(items), _) => format!("a list of {}", items.len()),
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
                Some(b'[') => json
                    .to_items()
                    .map(|items| Opened::Items(items.into_iter().map(Self::new).collect())),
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
