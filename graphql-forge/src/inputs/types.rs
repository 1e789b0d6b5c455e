//! The named types that a variable can have.

use std::collections::{HashMap, HashSet};

use apollo_compiler::{
    Name,
    ast::Type,
    schema::{EnumType, ExtendedType, InputObjectType},
};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use serde_json::{Map, Value};

use super::JsonType;
use crate::schema::Schema;

/// The part of a schema that is kept while its tools are served.
pub(crate) struct InputTypes {
    pub(super) has_schema: bool,
    types: HashMap<Name, ExtendedType>,
    scalars: Map<String, Value>,
    recursive: HashSet<Name>,
}

pub(super) enum Named<'a> {
    Int,
    Id,
    Plain(JsonType),
    Enum(&'a EnumType),
    Object(&'a InputObjectType),
    /// A custom scalar, with its JSON Schema from the settings.
    Configured(&'a Map<String, Value>),
    /// A custom scalar, or any type at all if there is no schema.
    Unknown,
}

impl InputTypes {
    pub(crate) fn new(schema: Option<&Schema>, scalars: Map<String, Value>) -> Self {
        let all = schema.into_iter().flat_map(|schema| &schema.types);
        let inputs = all.filter(|(_, ty)| ty.is_input_type() && !ty.is_built_in());
        let types: HashMap<_, _> = inputs.map(|(name, ty)| (name.clone(), ty.clone())).collect();

        let objects = types.values().filter_map(ExtendedType::as_input_object);
        let uses = DiGraphMap::<_, ()>::from_edges(objects.flat_map(|object| {
            object.fields.values().map(|field| (&object.name, field.ty.inner_named_type()))
        }));
        let cycles = kosaraju_scc(&uses).into_iter().filter(|group| match group[..] {
            [only] => uses.contains_edge(only, only),
            _ => true,
        });
        let recursive = cycles.flatten().cloned().collect();
        Self { has_schema: schema.is_some(), types, scalars, recursive }
    }

    pub(super) fn named(&self, name: &str) -> Named<'_> {
        match (name, self.types.get(name)) {
            ("Int", _) => Named::Int,
            ("ID", _) => Named::Id,
            ("Float", _) => Named::Plain(JsonType::Number),
            ("String", _) => Named::Plain(JsonType::String),
            ("Boolean", _) => Named::Plain(JsonType::Boolean),
            (_, Some(ExtendedType::Enum(values))) => Named::Enum(values),
            (_, Some(ExtendedType::InputObject(object))) => Named::Object(object),
            _ => match self.scalars.get(name).and_then(Value::as_object) {
                Some(schema) => Named::Configured(schema),
                None => Named::Unknown,
            },
        }
    }

    /// Returns the JSON type for a GraphQL type, or `None` if it is not known.
    pub(super) fn json_type(&self, ty: &Type) -> Option<JsonType> {
        Some(match self.named(ty.inner_named_type()) {
            _ if ty.is_list() => JsonType::Array,
            Named::Int => JsonType::Integer,
            Named::Id | Named::Enum(_) => JsonType::String,
            Named::Plain(json_type) => json_type,
            Named::Object(_) => JsonType::Object,
            Named::Configured(schema) => JsonType::named(schema.get("type")?.as_str()?)?,
            Named::Unknown => return None,
        })
    }

    pub(super) fn description(&self, name: &str) -> Option<&str> {
        self.types.get(name)?.description().map(|text| text.as_str())
    }

    pub(super) fn is_recursive(&self, name: &Name) -> bool {
        self.recursive.contains(name)
    }
}
