//! The introspection query, and its result as SDL, which is all that apollo-compiler reads.

use std::fmt::{self, Display, Formatter};

use apollo_compiler::ast::Document;
use graphql_client::{QueryBody, Response};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Api, Effect};

macro_rules! introspection {
    (with_deprecated: $all:literal, of_types: $ty:literal, of_inputs: $input:literal) => {
        concat!(
            "query IntrospectionQuery { __schema { ",
            "queryType { name } mutationType { name } ",
            "directives { name locations args { ...Input } } ",
            "types { kind name description ",
            $ty,
            " fields(includeDeprecated: true) { ",
            "name description isDeprecated type { ...Type } args",
            $all,
            " { ...Input } } ",
            "inputFields",
            $all,
            " { ...Input } ",
            "enumValues(includeDeprecated: true) { name description isDeprecated } ",
            "interfaces { name } possibleTypes { name } } } } ",
            "fragment Input on __InputValue { name description defaultValue type { ...Type } ",
            $input,
            " } ",
            "fragment Type on __Type { kind name ofType { kind name ofType { kind name ofType { ",
            "kind name ofType { kind name ofType { kind name ofType { kind name ofType { ",
            "kind name } } } } } } } }",
        )
    };
}

/// The queries to try, newest first. A server rejects a whole query over one unknown field.
const QUERIES: [&str; 3] = [
    introspection!(with_deprecated: "(includeDeprecated: true)", of_types: "isOneOf", of_inputs: "isDeprecated"),
    introspection!(with_deprecated: "(includeDeprecated: true)", of_types: "", of_inputs: "isDeprecated"),
    introspection!(with_deprecated: "", of_types: "", of_inputs: ""),
];

pub(super) async fn fetch(api: &Api) -> Result<Introspection, String> {
    let mut refusal = String::new();
    for query in QUERIES {
        let variables = serde_json::Map::new();
        let body = QueryBody { query, variables, operation_name: "IntrospectionQuery" };
        let body = serde_json::to_vec(&body).map_err(|error| error.to_string())?;
        let reply = api.send(body.into(), Effect::Reads, None).await.map_err(|e| e.to_string())?;
        match serde_json::from_str::<Response<Data>>(reply.body.trim_start_matches('\u{feff}')) {
            Ok(Response { data: Some(data), .. }) => return Ok(data.schema),
            _ if reply.status == StatusCode::UNAUTHORIZED => {
                return Err(format!(
                    "it answered HTTP {}; check `token_command` and `headers`",
                    reply.status
                ));
            }
            _ if [429, 502, 503, 504].contains(&reply.status.as_u16()) => {
                return Err(format!("it answered HTTP {}; try again later", reply.status));
            }
            Ok(Response { errors: Some(errors), .. }) if !errors.is_empty() => {
                refusal = format!("it answered {:.300?}", errors[0].message);
            }
            _ if reply.status.is_success() => return Err("its reply is not a schema".into()),
            _ => refusal = format!("it answered HTTP {}", reply.status),
        }
    }
    Err(refusal + "; if it allows no introspection, set `schema` to a file")
}

/// Parses a saved introspection reply, or its `data` alone.
pub(super) fn read(text: &str) -> Result<Introspection, String> {
    #[derive(Deserialize)]
    struct Saved {
        data: Option<Data>,
        #[serde(rename = "__schema")]
        schema: Option<Introspection>,
    }
    let wrong = |why: &dyn Display| format!("this is not the result of an introspection: {why}");
    let saved: Saved = serde_json::from_str(text).map_err(|error| wrong(&error))?;
    saved
        .schema
        .or(saved.data.map(|data| data.schema))
        .ok_or_else(|| wrong(&"it has no `__schema`"))
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "__schema")]
    schema: Introspection,
}

/// An introspection result, which `Display` prints as SDL.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Introspection {
    query_type: Item,
    mutation_type: Option<Item>,
    types: Vec<Item>,
    directives: Option<Vec<Item>>,
}

/// A type, field, argument, enum value or directive. They have most of their keys in common.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    name: String,
    description: Option<String>,
    kind: Option<String>,
    #[serde(rename = "type")]
    ty: Option<TypeRef>,
    default_value: Option<String>,
    is_deprecated: Option<bool>,
    is_one_of: Option<bool>,
    args: Option<Vec<Item>>,
    fields: Option<Vec<Item>>,
    input_fields: Option<Vec<Item>>,
    enum_values: Option<Vec<Item>>,
    interfaces: Option<Vec<Item>>,
    possible_types: Option<Vec<Item>>,
    locations: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TypeRef {
    kind: String,
    name: Option<String>,
    of_type: Option<Box<TypeRef>>,
}

impl Display for Introspection {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "schema {{ query: {}", self.query_type.name)?;
        self.mutation_type.iter().try_for_each(|root| write!(f, " mutation: {}", root.name))?;
        writeln!(f, " }}")?;
        for directive in self.directives.iter().flatten() {
            // We do not query whether a directive is repeatable, so allow it and let the API judge.
            let locations = directive.locations.iter().flatten().map(String::as_str);
            let locations: Vec<_> = locations.filter(|it| IN_OPERATIONS.contains(it)).collect();
            if !locations.is_empty() {
                write!(f, "directive @{}", directive.name)?;
                members(f, &directive.args, ["(", ")"])?;
                writeln!(f, " repeatable on {}", locations.join(" | "))?;
            }
        }
        self.types.iter().filter(|ty| !ty.name.starts_with("__")).try_for_each(|ty| ty.as_type(f))
    }
}

const IN_OPERATIONS: &[&str] = &[
    "QUERY",
    "MUTATION",
    "FIELD",
    "FRAGMENT_DEFINITION",
    "FRAGMENT_SPREAD",
    "INLINE_FRAGMENT",
    "VARIABLE_DEFINITION",
];

impl Item {
    fn as_type(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (keyword, body, (lead, between, others)) = match self.kind.as_deref() {
            Some("OBJECT") => ("type", &self.fields, ("implements", " & ", &self.interfaces)),
            Some("INTERFACE") => {
                ("interface", &self.fields, ("implements", " & ", &self.interfaces))
            }
            Some("UNION") => ("union", &None, ("=", " | ", &self.possible_types)),
            Some("ENUM") => ("enum", &self.enum_values, ("", "", &None)),
            Some("INPUT_OBJECT") => ("input", &self.input_fields, ("", "", &None)),
            _ => ("scalar", &None, ("", "", &None)),
        };
        self.describe(f)?;
        write!(f, "{keyword} {}", self.name)?;
        let others: Vec<_> = others.iter().flatten().map(|other| other.name.as_str()).collect();
        if !others.is_empty() {
            write!(f, " {lead} {}", others.join(between))?;
        }
        if self.is_one_of == Some(true) {
            f.write_str(" @oneOf")?;
        }
        members(f, body, [" {\n", "}"])?;
        writeln!(f)
    }

    fn as_member(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.describe(f)?;
        f.write_str(&self.name)?;
        members(f, &self.args, ["(", ")"])?;
        self.ty.iter().try_for_each(|ty| write!(f, ": {ty}"))?;
        if let Some(value) = &self.default_value {
            // Some servers print a default as JSON. It still makes the input optional.
            let is_graphql = Document::parse(format!("input I {{ f: S = {value}\n}}"), "").is_ok();
            writeln!(f, " = {}", if is_graphql { value } else { "null" })?;
        }
        writeln!(f, "{}", if self.is_deprecated == Some(true) { " @deprecated" } else { "" })
    }

    /// A JSON string is a GraphQL string too.
    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.description.iter().try_for_each(|text| write!(f, "{} ", Value::from(text.as_str())))
    }
}

fn members(f: &mut Formatter<'_>, items: &Option<Vec<Item>>, around: [&str; 2]) -> fmt::Result {
    let Some(items) = items.as_ref().filter(|items| !items.is_empty()) else { return Ok(()) };
    f.write_str(around[0])?;
    items.iter().try_for_each(|item| item.as_member(f))?;
    f.write_str(around[1])
}

impl Display for TypeRef {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.kind.as_str(), &self.of_type) {
            ("NON_NULL", Some(inner)) => write!(f, "{inner}!"),
            ("LIST", Some(inner)) => write!(f, "[{inner}]"),
            _ => f.write_str(self.name.as_deref().unwrap_or_default()),
        }
    }
}
