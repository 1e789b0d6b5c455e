//! YAML, built from the parser's events: through serde, `1.10` would come out as 1.1.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::{Kind, MAX_BYTES, MAX_DEPTH, NO_BREAK_SPACE, Node, no_break_space, too_deep};
use crate::problem::Problem;

pub(super) fn parse(text: &str) -> Result<Node, Problem> {
    let mut builder = Builder::default();
    for step in Parser::new_from_str(text) {
        let (event, span) = step.map_err(|error| explain(&error))?;
        builder.take(event, span.start.byte_offset())?;
    }
    Ok(builder.root.unwrap_or(Node { offset: None, kind: Kind::Null }))
}

fn explain(error: &ScanError) -> Problem {
    let (offset, cause) = (error.marker().byte_offset(), error.info());
    if cause.contains("recursion") || cause.contains("nesting") {
        return too_deep(offset);
    }
    Problem::error(offset, format!("invalid YAML: {cause}"))
}

#[derive(Default)]
struct Builder {
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    /// The approximate size in bytes of all copies made for anchors and aliases.
    copied: usize,
    root: Option<Node>,
}

struct Collection {
    offset: Option<usize>,
    anchor: usize,
    is_map: bool,
    /// For a map, its keys and values in turn.
    children: Vec<Node>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, offset: Option<usize>) -> Result<(), Problem> {
        if event.tag().is_some_and(Tag::is_custom) {
            return Err(Problem::error(offset, "YAML tags are not supported")
                .fix("put a value that starts with `!` in quotes; write a variable as `${NAME}`"));
        }
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                // As indentation it would silently move a key, such as `disabled`, out of its entry.
                if !is_text && value.starts_with(NO_BREAK_SPACE) {
                    return Err(no_break_space(offset));
                }
                let kind = if is_text { Kind::Text(value.into_owned()) } else { plain(&value) };
                self.add(Node { offset, kind }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() == MAX_DEPTH {
                    return Err(too_deep(offset));
                }
                self.open.push(Collection { offset, anchor: anchor_id, is_map, children: vec![] });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection { offset, anchor, is_map, children }) = self.open.pop() else {
                    return Ok(());
                };
                let kind =
                    if is_map { Kind::Map(members(children)?) } else { Kind::List(children) };
                self.add(Node { offset, kind }, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let Some(node) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(Problem::error(offset, "a YAML alias is inside its own anchor"));
                };
                self.count_copy(&node, offset)?;
                if self.open.len() + node.height() > MAX_DEPTH {
                    return Err(too_deep(offset));
                }
                self.add(Node { offset, ..node }, 0)
            }
            _ => Ok(()),
        }
    }

    /// Adds a finished node. An `anchor` of 0 means that it has none.
    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Problem> {
        if anchor != 0 {
            self.count_copy(&node, node.offset)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.kind, Kind::Null) => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                return Err(Problem::error(node.offset, "a second YAML document starts here")
                    .fix("merge the two"));
            }
        }
        Ok(())
    }

    fn count_copy(&mut self, copy: &Node, offset: Option<usize>) -> Result<(), Problem> {
        self.copied += copy.weight();
        if self.copied > MAX_BYTES {
            return Err(Problem::error(offset, "YAML aliases expand past the limit of 8 MiB"));
        }
        Ok(())
    }
}

/// Types an unquoted scalar by the core schema of YAML 1.2: `no` and `on` stay text.
fn plain(text: &str) -> Kind {
    let is_number = || {
        let hex = text.strip_prefix("0x").is_some_and(|hex| u64::from_str_radix(hex, 16).is_ok());
        hex || text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "true" | "True" | "TRUE" => Kind::Bool(true),
        "false" | "False" | "FALSE" => Kind::Bool(false),
        _ if is_number() => Kind::Number(text.to_owned()),
        _ => Kind::Text(text.to_owned()),
    }
}

/// Pairs keys with values, and applies `<<` merges, which yield to the map's own keys.
fn members(children: Vec<Node>) -> Result<Vec<(String, Node)>, Problem> {
    let (mut own, mut merged) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let Some(name) = key.scalar() else {
            let message = format!("a YAML key is {}, not text", key.describe());
            return Err(Problem::error(key.offset, message)
                .fix("put the key, or a value that starts with `{`, in quotes"));
        };
        match (name, value.kind) {
            ("<<", Kind::Map(members)) => merged.extend(members),
            ("<<", Kind::List(maps)) => merged.extend(maps.iter().flat_map(Node::members).cloned()),
            (_, kind) => own.push((name.to_owned(), Node { offset: key.offset, kind })),
        }
    }
    if !merged.is_empty() {
        let mut seen: HashSet<String> = own.iter().map(|(key, _)| key.clone()).collect();
        own.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.clone())));
    }
    Ok(own)
}
