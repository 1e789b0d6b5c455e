//! Turns a spec's schemas into the JSON Schemas of tools.

mod convert;
mod keywords;

use std::collections::{HashMap, HashSet, VecDeque};

use mcpweave_registry_core::{Json, Object};

use crate::{
    names::{UniqueNames, identifier},
    spec::{Documents, Target, address_of},
};

/// The size of the definitions that one tool gets. In some APIs, every type leads to every other.
const DEFINITIONS_BUDGET: usize = 32 * 1024;
/// A schema up to this size that has no references is written out where it is used.
const MAX_INLINED_BYTES: usize = 400;
const NOT_DESCRIBED: &str = r#"{"description":"See the API's documentation."}"#;

/// A converted schema, and the definitions that it refers to.
#[derive(Clone, Default)]
pub(crate) struct Converted {
    pub(crate) schema: Object,
    pub(crate) uses: Vec<usize>,
}

/// A schema that some reference leads to. It is converted once, when a tool first needs it.
struct Definition {
    target: Target,
    name: String,
    is_read_only: bool,
    is_inlined: bool,
    converted: Option<Result<Converted, String>>,
}

pub(crate) struct Schemas {
    pub(crate) documents: Documents,
    definitions: Vec<Definition>,
    by_address: HashMap<usize, usize>,
    names: UniqueNames,
}

impl Schemas {
    pub(crate) fn new(documents: Documents) -> Self {
        let (definitions, by_address, names) = Default::default();
        Self { documents, definitions, by_address, names }
    }

    /// Converts the schema of an argument. It is never a bare reference, since some clients then
    /// send the argument as text.
    pub(crate) fn of_argument(
        &mut self,
        document: usize,
        schema: &Json,
    ) -> Result<Converted, String> {
        let mut uses = Vec::new();
        let schema = self.convert(document, schema, 0, &mut uses)?;
        Ok(Converted { schema, uses })
    }

    /// Returns the `$defs` of a tool that `uses` these definitions. The nearest come first, and those
    /// past the budget accept any value.
    pub(crate) fn definitions(&mut self, uses: Vec<usize>) -> Result<Option<Json>, String> {
        let (mut pending, mut seen) = (VecDeque::from(uses), HashSet::new());
        let (mut members, mut bytes_left) = (Vec::new(), DEFINITIONS_BUDGET);
        while let Some(id) = pending.pop_front() {
            if !seen.insert(id) {
                continue;
            }
            let Converted { schema, uses } = self.converted(id)?;
            let text = match bytes_left.checked_sub(schema.text_len()) {
                Some(rest) => {
                    bytes_left = rest;
                    pending.extend(uses);
                    schema.to_string()
                }
                None => NOT_DESCRIBED.to_owned(),
            };
            members.push(format!(r#""{}":{text}"#, self.definitions[id].name));
        }
        Ok((!members.is_empty()).then(|| object_of(&members)))
    }

    fn converted(&mut self, id: usize) -> Result<&Converted, String> {
        let converted = match self.definitions[id].converted.take() {
            Some(known) => known,
            None => {
                let (Target { document, value, .. }, mut uses) =
                    (self.definitions[id].target.clone(), Vec::new());
                self.convert(document, &value, 1, &mut uses)
                    .map(|schema| Converted { schema, uses })
            }
        };
        self.definitions[id].converted.insert(converted).as_ref().map_err(Clone::clone)
    }

    /// Returns the id of the definition that `reference` leads to.
    fn definition(&mut self, document: usize, reference: &str) -> Result<usize, String> {
        let target = self.documents.resolve(document, reference)?;
        let address = address_of(&target.value);
        if let Some(&id) = self.by_address.get(&address) {
            return Ok(id);
        }
        let text = target.value.text();
        // White space is not counted, so that a spec gives the same tools as JSON and as YAML.
        let mut visible = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
        // A key can also be spelled with escapes.
        let may_refer = text.contains("$ref") || text.contains("\\u00");
        let is_inlined = visible.nth(MAX_INLINED_BYTES).is_none() && !may_refer;
        self.definitions.push(Definition {
            name: self.names.claim(&identifier(&target.name, "schema")),
            is_read_only: self.documents.node(&target).flag("readOnly") == Some(true),
            is_inlined,
            target,
            converted: None,
        });
        self.by_address.insert(address, self.definitions.len() - 1);
        Ok(self.definitions.len() - 1)
    }
}

/// Joins members that are written `"key":value`. Setting them one by one would take quadratic time.
pub(crate) fn object_of(members: &[String]) -> Json {
    Json::parse(format!("{{{}}}", members.join(","))).unwrap_or_else(|_| (&Object::new()).into())
}
