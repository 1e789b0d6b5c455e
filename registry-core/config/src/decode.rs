//! Deserializes a tree into any type, with errors that give a location and never show a value.

use std::{cell::RefCell, fmt, iter::Peekable};

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, IntoDeserializer, MapAccess,
    SeqAccess, Unexpected, Visitor,
};

use crate::{
    fields::flag,
    problem::{Problem, Problems, quoted},
    spelling,
    syntax::{Kind, Node},
};

pub(crate) fn decode<T: DeserializeOwned>(node: &Node, problems: &mut Problems) -> Option<T> {
    let problems = RefCell::new(problems);
    let decoded = T::deserialize(Decoder { node, key: "", problems: &problems });
    problems.into_inner().keep(decoded.map_err(|mismatch| {
        let (offset, key) = mismatch.place.unwrap_or((node.offset, String::new()));
        let subject = if key.is_empty() { "it".to_owned() } else { quoted(&key) };
        let problem = Problem::error(offset, format!("{subject} {}", mismatch.complaint));
        mismatch.fix.into_iter().fold(problem, Problem::fix)
    }))
}

#[derive(Debug, thiserror::Error)]
#[error("{complaint}")]
struct Mismatch {
    /// The text that follows the key in the message, such as "must be text".
    complaint: String,
    fix: Option<String>,
    place: Option<(Option<usize>, String)>,
}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(complaint: T) -> Self {
        Self { complaint: complaint.to_string(), fix: None, place: None }
    }

    fn invalid_type(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }

    fn invalid_value(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(unexpected, expected)
    }

    fn unknown_variant(typed: &str, known: &'static [&'static str]) -> Self {
        let fix = Some(suggestion(typed, known));
        Self { fix, ..Self::custom(format_args!("cannot be {}", quoted(typed))) }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("has no `{key}`"))
    }
}

fn suggestion(typed: &str, known: &[&str]) -> String {
    match spelling::nearest(typed, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("use `{}`", known.join("`, `")),
    }
}

#[derive(Clone, Copy)]
struct Decoder<'t, 'p> {
    node: &'t Node,
    key: &'t str,
    problems: &'t RefCell<&'p mut Problems>,
}

type Decoded<'t, V> = Result<<V as Visitor<'t>>::Value, Mismatch>;
type Next<'t, S> = Result<Option<<S as DeserializeSeed<'t>>::Value>, Mismatch>;

impl<'t> Decoder<'t, '_> {
    /// Locates an error at the innermost node, even if it comes from a later conversion.
    fn decode<S: DeserializeSeed<'t>>(self, seed: S) -> Result<S::Value, Mismatch> {
        seed.deserialize(self).map_err(|mut mismatch| {
            mismatch.place.get_or_insert_with(|| (self.node.offset, self.key.to_owned()));
            mismatch
        })
    }

    fn must_be<T>(self, wanted: &str) -> Result<T, Mismatch> {
        let found = self.node.describe();
        Err(de::Error::custom(format_args!("must be {wanted}, not {found}")))
    }

    fn members<V: Visitor<'t>>(self, keep: impl Fn(&str, &Node) -> bool, to: V) -> Decoded<'t, V> {
        if !self.node.is_map() {
            return self.must_be("an object");
        }
        // Check every key before decoding any value, so that an error hides no unknown key.
        let kept: Vec<_> = self.node.members().iter().filter(|(k, node)| keep(k, node)).collect();
        let members = kept.into_iter().map(|(key, node)| Self { node, key, ..self });
        to.visit_map(Children(members.peekable()))
    }
}

/// The members of a map, or the items of a list.
struct Children<I: Iterator>(Peekable<I>);

impl<'t, 'p: 't, I: Iterator<Item = Decoder<'t, 'p>>> MapAccess<'t> for Children<I> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Next<'t, S> {
        self.0.peek().map(|member| seed.deserialize(member.key.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        self.next_element_seed(seed)?.ok_or_else(|| de::Error::custom("has no value"))
    }
}

impl<'t, 'p: 't, I: Iterator<Item = Decoder<'t, 'p>>> SeqAccess<'t> for Children<I> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'t>>(&mut self, seed: S) -> Next<'t, S> {
        self.0.next().map(|child| child.decode(seed)).transpose()
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
            match self.node.scalar().and_then(|digits| digits.parse().ok()) {
                Some(number) => to.visit_u64(number),
                None => Err(de::Error::custom("must be a whole number, 0 or more")),
            }
        }
    )*};
}

impl<'t> Deserializer<'t> for Decoder<'t, '_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        match &self.node.kind {
            Kind::List(_) => self.deserialize_seq(to),
            Kind::Map(_) => self.deserialize_map(to),
            _ => match self.node.to_value() {
                serde_json::Value::Number(number) => {
                    number.deserialize_any(to).map_err(de::Error::custom)
                }
                serde_json::Value::String(text) => to.visit_string(text),
                serde_json::Value::Bool(flag) => to.visit_bool(flag),
                _ => to.visit_unit(),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        flag(self.node).map_or_else(|| self.must_be("true or false"), |flag| to.visit_bool(flag))
    }

    fn deserialize_str<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        match (&self.node.kind, self.node.scalar()) {
            (_, Some(text)) => to.visit_str(text),
            (Kind::Null, _) => to.visit_str(""),
            _ => self.must_be("text"),
        }
    }

    fn deserialize_string<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        self.deserialize_str(to)
    }

    fn deserialize_option<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        if matches!(self.node.kind, Kind::Null) { to.visit_none() } else { to.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'t>>(self, _: &str, to: V) -> Decoded<'t, V> {
        to.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        if !self.node.is_list() {
            return self.must_be("a list");
        }
        let items = self.node.items().iter().map(|node| Self { node, key: "", ..self });
        to.visit_seq(Children(items.peekable()))
    }

    fn deserialize_map<V: Visitor<'t>>(self, to: V) -> Decoded<'t, V> {
        self.members(|_, _| true, to)
    }

    fn deserialize_struct<V: Visitor<'t>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        to: V,
    ) -> Decoded<'t, V> {
        let keep = |key: &str, node: &Node| {
            // `$schema` is for editors, and an `x-` key may hold YAML anchors.
            let known = fields.contains(&key);
            if !known && key != "$schema" && !key.starts_with("x-") {
                let message = format!("the key {} is not known", quoted(key));
                let problem = Problem::warning(node.offset, message).fix(suggestion(key, fields));
                self.problems.borrow_mut().push(problem);
            }
            known && !matches!(node.kind, Kind::Null)
        };
        self.members(keep, to)
    }

    fn deserialize_enum<V: Visitor<'t>>(
        self,
        _: &str,
        _: &'static [&'static str],
        to: V,
    ) -> Decoded<'t, V> {
        match self.node.scalar() {
            Some(word) => to.visit_enum(word.into_deserializer()),
            None => self.must_be("text"),
        }
    }

    whole_numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        <W: Visitor<'t>>
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}
