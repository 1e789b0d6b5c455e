//! The documents of a spec, and the references between their parts.

use std::collections::HashMap;

use mcpweave_registry_core::{Json, Object, config::Diagnostic};
use percent_encoding::percent_decode_str;

use super::{Location, MAX_BYTES, Node, members, text};
use crate::SpecError;

const MAX_DOCUMENTS: usize = 10_000;
/// A longer chain of references that only lead to further references is taken for a cycle.
const MAX_HOPS: usize = 32;

/// Gets a document of at most the given size.
pub(crate) type Fetch = Box<dyn FnMut(&Location, usize) -> Result<Vec<u8>, SpecError> + Send>;

/// Identifies a part of a document by where its text is in memory.
pub(crate) fn address_of(part: &Json) -> usize {
    part.text().as_ptr().addr()
}

/// What a reference leads to.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) document: usize,
    pub(crate) value: Json,
    /// The last word of the reference.
    pub(crate) name: String,
}

pub(crate) struct Documents {
    fetch: Fetch,
    loaded: Vec<(Location, Json)>,
    by_location: HashMap<Location, Result<usize, String>>,
    bytes_left: usize,
    /// The members of each part that a reference has passed through, by the part's address.
    indexes: HashMap<usize, HashMap<String, Json>>,
    /// Each part that a reference has led to, by its address.
    objects: HashMap<usize, Object>,
    /// Why a document could not be had, if a later attempt might get it.
    pub(crate) outage: Option<SpecError>,
}

impl Documents {
    /// Reads the main document, and returns it with the rest, which are read when they are needed.
    pub(crate) fn open(location: Location, fetch: Fetch) -> Result<(Node, Self), SpecError> {
        let (loaded, by_location, indexes, objects) = Default::default();
        let mut documents = Self {
            fetch,
            loaded,
            by_location,
            bytes_left: MAX_BYTES,
            indexes,
            objects,
            outage: None,
        };
        documents.read(&location)?;
        documents.by_location.insert(location, Ok(0));
        Ok((Node::default().beside(&documents.loaded[0].1), documents))
    }

    /// Returns the location of every document that was asked for, even in vain.
    pub(crate) fn locations(&self) -> impl Iterator<Item = &Location> {
        self.by_location.keys()
    }

    /// Returns the object `value` of `document`, or the one that it refers to.
    pub(crate) fn follow(&mut self, document: usize, value: &Json) -> Result<Node, String> {
        let own = Node { document, members: value.to_object().ok_or("a part is not an object")? };
        let Some(reference) = own.text("$ref") else { return Ok(own) };
        let target = self.resolve(document, &reference)?;
        let mut found = self.node(&target);
        if let Some(description) = own.get("description") {
            found.members.set("description", description.clone());
        }
        Ok(found)
    }

    /// Returns what `reference` leads to, past any parts that are nothing but another reference.
    pub(crate) fn resolve(&mut self, document: usize, reference: &str) -> Result<Target, String> {
        let broken = |cause: &str| format!("the `$ref` to `{reference:.200}` {cause}");
        let mut target = self.step(document, reference).map_err(|cause| broken(&cause))?;
        for _ in 0..MAX_HOPS {
            let node = self.node(&target);
            let has_own_rules = node.get("properties").is_some() || node.get("required").is_some();
            match node.members.get_str("$ref").filter(|_| !has_own_rules) {
                Some(next) => {
                    target = self.step(target.document, &next).map_err(|it| broken(&it))?
                }
                None => return Ok(target),
            }
        }
        Err(broken("leads only to itself"))
    }

    pub(crate) fn node(&mut self, target: &Target) -> Node {
        let known = self.objects.entry(address_of(&target.value));
        let members = known.or_insert_with(|| target.value.to_object().unwrap_or_default());
        Node { document: target.document, members: members.clone() }
    }

    fn step(&mut self, from: usize, reference: &str) -> Result<Target, String> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let document = if file.is_empty() { from } else { self.neighbour(from, file)? };
        let (location, root) = &self.loaded[document];
        let (mut value, mut name) = (root.clone(), location.name());
        name.truncate(name.rfind('.').unwrap_or(name.len()));
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err("is not a JSON pointer".into());
        }
        for word in pointer.split('/').skip(1) {
            let index = self.indexes.entry(address_of(&value)).or_insert_with(|| index(&value));
            name = word.replace("~1", "/").replace("~0", "~");
            // A pointer should be percent-encoded, and many are not.
            let decoded = percent_decode_str(&name).decode_utf8_lossy();
            value = index.get(&*decoded).or(index.get(&name)).ok_or("leads nowhere")?.clone();
        }
        Ok(Target { document, value, name })
    }

    fn neighbour(&mut self, from: usize, file: &str) -> Result<usize, String> {
        let location = self.loaded[from].0.neighbour(file)?;
        if let Some(known) = self.by_location.get(&location) {
            return known.clone();
        } else if self.by_location.len() >= MAX_DOCUMENTS || self.outage.is_some() {
            return Err("is past the limit of 10,000 documents".into());
        }
        let read = self.read(&location).map_err(|error| {
            let cause = format!("cannot be followed: {error}");
            self.outage = matches!(error, SpecError::Unavailable(_)).then_some(error);
            cause
        });
        self.by_location.insert(location, read.clone());
        read
    }

    fn read(&mut self, location: &Location) -> Result<usize, SpecError> {
        let bytes = (self.fetch)(location, self.bytes_left)?;
        let size = bytes.len();
        let root = text::parse(bytes, location)?;
        // YAML's aliases can make a document larger than its file.
        self.bytes_left = self.bytes_left.saturating_sub(size.max(root.text().len()));
        if !root.text().starts_with(['{', '[']) {
            return Err(location.place(Diagnostic::error("the spec has no keys")).into());
        }
        self.loaded.push((location.clone(), root));
        Ok(self.loaded.len() - 1)
    }
}

fn index(part: &Json) -> HashMap<String, Json> {
    match part.items() {
        Some(items) => items.enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        None => members(&part.to_object().unwrap_or_default())
            .map(|(key, value)| (key.into_owned(), value.clone()))
            .collect(),
    }
}
