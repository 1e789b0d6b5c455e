//! The tree that every syntax is read into.
//!
//! `serde_json::Value` would lose locations, repeated keys and the digits of numbers.

use std::collections::HashSet;

use serde_json::Value;

use super::{MAX_BYTES, MAX_DEPTH, too_deep, too_large};
use crate::{
    problem::{Problem, quoted},
    spelling,
};

#[derive(Clone)]
pub(crate) struct Node {
    /// Where it starts in the text; for a map's member, where its key does.
    pub offset: Option<usize>,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Null,
    Bool(bool),
    /// A number's digits, as typed.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn from_value(value: &Value) -> Result<Self, Problem> {
        let node = Self::from_nested_value(value, 0)?;
        if node.size(1) > MAX_BYTES { Err(too_large()) } else { Ok(node) }
    }

    fn from_nested_value(value: &Value, depth: usize) -> Result<Self, Problem> {
        let child = |value| Self::from_nested_value(value, depth + 1);
        let kind = match value {
            Value::Null => Kind::Null,
            Value::Bool(flag) => Kind::Bool(*flag),
            Value::Number(number) => Kind::Number(number.to_string()),
            Value::String(text) => Kind::Text(text.clone()),
            _ if depth == MAX_DEPTH => return Err(too_deep(None)),
            Value::Array(items) => Kind::List(items.iter().map(child).collect::<Result<_, _>>()?),
            Value::Object(map) => {
                let members = map.iter().map(|(key, value)| Ok((key.clone(), child(value)?)));
                Kind::Map(members.collect::<Result<_, Problem>>()?)
            }
        };
        Ok(Self { offset: None, kind })
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Bool(flag) => Value::Bool(*flag),
            Kind::Number(digits) => number(digits).unwrap_or_else(|| digits.as_str().into()),
            Kind::Text(text) => text.as_str().into(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(members) => {
                members.iter().map(|(key, node)| (key.clone(), node.to_member_value(key))).collect()
            }
        }
    }

    /// Arguments, variables and headers end up as text, so in a patch `3.10` must not become 3.1.
    fn to_member_value(&self, key: &str) -> Value {
        let exact = |node: &Self| match (&node.kind, node.to_value()) {
            (Kind::Number(digits), Value::Number(number)) if number.to_string() != *digits => {
                digits.as_str().into()
            }
            (_, value) => value,
        };
        match (key, &self.kind) {
            ("args", Kind::List(items)) => items.iter().map(exact).collect(),
            ("env" | "headers", Kind::Map(members)) => {
                members.iter().map(|(key, node)| (key.clone(), exact(node))).collect()
            }
            _ => self.to_value(),
        }
    }

    /// Returns a map's members, or an empty slice for any other node.
    pub(crate) fn members(&self) -> &[(String, Node)] {
        if let Kind::Map(members) = &self.kind { members } else { &[] }
    }

    /// Returns a list's items, or an empty slice for any other node.
    pub(crate) fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    /// Returns the member with this key in any naming style, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        let member = self.members().iter().find(|(name, _)| spelling::same(name, key));
        member.map(|(_, node)| node).filter(|node| !matches!(node.kind, Kind::Null))
    }

    /// Returns the text of a string, number or boolean.
    pub(crate) fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Number(text) => Some(text),
            Kind::Bool(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    pub(crate) fn scalar_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.scalar()
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.kind, Kind::List(_))
    }

    /// Whether it is null or empty, which is how many clients write "not set".
    pub(crate) fn is_blank(&self) -> bool {
        match &self.kind {
            Kind::Null => true,
            Kind::Bool(_) | Kind::Number(_) => false,
            Kind::Text(text) => text.trim().is_empty(),
            Kind::List(items) => items.is_empty(),
            Kind::Map(members) => members.is_empty(),
        }
    }

    /// Names the node's type, for a message that must not show its value.
    pub(crate) fn describe(&self) -> &'static str {
        match self.kind {
            Kind::Null => "null",
            Kind::Bool(_) => "a boolean",
            Kind::Number(_) => "a number",
            Kind::Text(_) => "text",
            Kind::List(_) => "a list",
            Kind::Map(_) => "an object",
        }
    }

    /// Returns roughly how many bytes a copy of the node takes.
    pub(crate) fn weight(&self) -> usize {
        self.size(size_of::<Self>())
    }

    fn size(&self, per_node: usize) -> usize {
        let items = self.items().iter().map(|node| node.size(per_node));
        let members = self.members().iter().map(|(key, node)| key.len() + node.size(per_node));
        per_node + self.scalar().map_or(0, str::len) + items.chain(members).sum::<usize>()
    }

    /// Returns how many levels of lists and maps the node has.
    pub(super) fn height(&self) -> usize {
        let children = self.items().iter().chain(self.members().iter().map(|(_, node)| node));
        let below = children.map(Self::height).max().unwrap_or(0);
        below + usize::from(self.is_map() || self.is_list())
    }

    pub(super) fn move_offsets(&mut self, by: usize) {
        self.offset = self.offset.map(|offset| offset + by);
        match &mut self.kind {
            Kind::List(items) => items.iter_mut().for_each(|node| node.move_offsets(by)),
            Kind::Map(members) => members.iter_mut().for_each(|(_, node)| node.move_offsets(by)),
            _ => {}
        }
    }

    /// Fails on the first key that a map has twice, at any depth.
    pub(crate) fn check_unique_keys(&self) -> Result<(), Problem> {
        let mut seen = HashSet::new();
        for (key, node) in self.members().iter().filter(|(key, _)| !key.starts_with("//")) {
            if !seen.insert(key) {
                let message = format!("{} is given twice", quoted(key));
                return Err(Problem::error(node.offset, message).fix("keep one"));
            }
            node.check_unique_keys()?;
        }
        self.items().iter().try_for_each(Self::check_unique_keys)
    }
}

/// Parses `digits` as a JSON number. An integer that would be rounded, or that has a leading zero,
/// is more likely an identifier, and is left as text.
fn number(digits: &str) -> Option<Value> {
    let digits = digits.strip_prefix('+').unwrap_or(digits);
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix) {
            return u64::from_str_radix(digits, radix).ok().map(Value::from);
        }
    }
    if digits.contains(['.', 'e', 'E']) {
        return serde_json::Number::from_f64(digits.parse().ok()?).map(Value::Number);
    }
    digits.parse().ok().filter(|number: &serde_json::Number| !number.is_f64()).map(Value::Number)
}
