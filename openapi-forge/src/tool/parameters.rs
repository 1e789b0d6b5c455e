//! Turns an operation's parameters into arguments.

use std::collections::{HashMap, HashSet};

use mcpweave_registry_core::Json;
use reqwest::header::HeaderName;
use serde_json::json;

use super::{Compiler, definition::Input};
use crate::{
    credentials::Placement,
    names::{UniqueNames, identifier, is_identifier},
    request::{Kind, Parameter, Part, PathTemplate, Style},
    schema::Converted,
    spec::{Node, Operation, Slot, members},
};

/// Headers that no argument sets, since they describe the request itself or say who makes it.
const RESERVED_HEADERS: [&str; 17] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "cookie",
    "expect",
    "host",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// A parameter as the spec has it.
pub(super) struct Declared {
    pub(super) name: String,
    pub(super) location: String,
    pub(super) node: Node,
}

impl Compiler<'_> {
    /// Returns the path's parameters and the operation's own, which override those.
    pub(super) fn declared_parameters(
        &mut self,
        operation: &Operation,
    ) -> Result<Vec<Declared>, String> {
        let (mut all, mut places) = (Vec::new(), HashMap::new());
        for holder in [&*operation.path_item, &operation.node] {
            let Some(list) = holder.get("parameters") else { continue };
            for item in list.items().ok_or("its `parameters` are not a list")? {
                let node = self.schemas.documents.follow(holder.document, &item)?;
                let location = node.text("in").ok_or("a parameter has no `in`")?.to_lowercase();
                let name = node.text("name").map(String::from);
                let name = name
                    .or((location == "body").then(String::new))
                    .ok_or("a parameter has no `name`")?;
                let key = if location == "header" { name.to_lowercase() } else { name.clone() };
                let at = *places.entry((location.clone(), key)).or_insert(all.len());
                let declared = Declared { name, location, node };
                if at == all.len() { all.push(declared) } else { all[at] = declared }
            }
        }
        Ok(all)
    }

    pub(super) fn parameters(
        &mut self,
        declared: &[Declared],
        path: &PathTemplate,
        placement: &Placement,
        has_body: bool,
    ) -> Result<(Vec<Parameter>, Vec<Input>), String> {
        let mut in_path: HashSet<_> = path.names().collect();
        let mut found = Vec::new();
        for Declared { name, location, node } in declared {
            let (part, slot) = match location.as_str() {
                "body" | "formdata" => continue,
                "path" if in_path.remove(PathTemplate::plain_name(name)) => (Part::Path, None),
                "path" => continue,
                "query" => (Part::Query, Some(Slot::Query(name.clone()))),
                "cookie" => (Part::Cookie, Some(Slot::Cookie(name.clone()))),
                "header" if RESERVED_HEADERS.contains(&&*name.to_lowercase()) => continue,
                "header" if HeaderName::try_from(name.trim()).is_ok() => {
                    (Part::Header, Some(Slot::Header(name.trim().into())))
                }
                "header" if node.flag("required") != Some(true) => continue,
                "header" => return Err(format!("`{name:.80}` cannot be the name of a header")),
                other => return Err(format!("the parameter `{name:.80}` is in `{other:.20}`")),
            };
            if slot.is_none_or(|slot| !placement.fills(&slot)) {
                found.push(self.parameter(name, part, node)?);
            }
        }
        // A spec may leave out a parameter that its path needs.
        for name in path.names().filter(|name| in_path.remove(name)) {
            let schema = json!({"type": "string"}).into();
            let mut node = Node::default();
            node.members.set("schema", schema);
            found.push(self.parameter(name, Part::Path, &node)?);
        }
        Ok(named(found, has_body))
    }

    fn parameter(
        &mut self,
        name: &str,
        part: Part,
        node: &Node,
    ) -> Result<(Parameter, Converted), String> {
        let content = node.child("content");
        let content = members(&content.members)
            .next()
            .map(|(kind, it)| (kind.contains("json"), node.beside(it)));
        let holder = content.as_ref().map_or(node, |(_, media)| media);
        let converted = self.schema_of_parameter(node, holder.get("schema"))?;
        let style = match content {
            Some((true, _)) => Style::Json,
            _ => Style::of(node, part, self.spec.is_swagger)?,
        };
        let parameter = Parameter {
            argument: String::new(),
            name: if part == Part::Header { name.trim() } else { name }.to_owned(),
            is_required: part == Part::Path || node.flag("required") == Some(true),
            kind: Kind::of(&converted.schema),
            part,
            style,
        };
        Ok((parameter, converted))
    }

    pub(super) fn schema_of_parameter(
        &mut self,
        node: &Node,
        schema: Option<&Json>,
    ) -> Result<Converted, String> {
        // In Swagger, a parameter is its own schema.
        let own = || Json::from(&node.members);
        let mut converted =
            self.schemas.of_argument(node.document, &schema.cloned().unwrap_or_else(own))?;
        if let Some(description) = node.text("description") {
            converted.schema.set("description", Json::string(description.trim()));
        }
        if node.flag("deprecated") == Some(true) {
            converted.schema.set("deprecated", json!(true).into());
        }
        Ok(converted)
    }
}

/// Gives each parameter its argument's name. Where names clash, the later gets its part as a suffix.
fn named(mut found: Vec<(Parameter, Converted)>, has_body: bool) -> (Vec<Parameter>, Vec<Input>) {
    let mut names = UniqueNames::default();
    if has_body {
        names.claim("body");
    }
    let mut order: Vec<_> = found.iter_mut().map(|(parameter, _)| parameter).collect();
    order.sort_by_key(|parameter| (!is_identifier(&parameter.name), parameter.part));
    for may_change in [false, true] {
        for parameter in order.iter_mut().filter(|parameter| parameter.argument.is_empty()) {
            let plain = identifier(&parameter.name, "parameter");
            if !names.is_taken(&plain) {
                parameter.argument = names.claim(&plain);
            } else if may_change {
                parameter.argument = names.claim(&format!("{plain:.52}_{}", parameter.part.name()));
            }
        }
    }
    let with_input = |(parameter, converted): (Parameter, _)| {
        let input = Input {
            name: parameter.argument.clone(),
            is_required: parameter.is_required,
            converted,
        };
        (parameter, input)
    };
    found.into_iter().map(with_input).unzip()
}
