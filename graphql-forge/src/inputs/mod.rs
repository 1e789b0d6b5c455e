//! A tool's arguments: the operation's variables, as the file's `inputs` amend them.

mod check;
mod declared;
mod json_schema;
mod json_type;
mod types;

use std::sync::Arc;

use apollo_compiler::{
    Node,
    ast::{Type, Value},
};
use mcpweave_registry_core::{Json, Object};

pub(crate) use self::{
    declared::{Declared, Merger},
    json_type::JsonType,
    types::InputTypes,
};

pub(crate) struct Inputs {
    list: Vec<Input>,
    types: Arc<InputTypes>,
}

pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) required: bool,
    description: Option<String>,
    default: Option<Node<Value>>,
    /// The variable's type, unless the file declares one that contradicts it.
    ty: Option<Type>,
    /// The type to advertise in the input schema in place of `ty`.
    served_as: Option<JsonType>,
    /// The type to check values against where `ty` is missing or not specific enough.
    checked_as: Option<JsonType>,
}

impl Inputs {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Input> + Clone {
        self.list.iter()
    }

    pub(crate) fn json_schema(&self) -> Json {
        json_schema::of(&self.list, &self.types).into()
    }

    /// Returns the variables to send, or what is wrong with `arguments`.
    pub(crate) fn variables(&self, arguments: &Object) -> Result<Object, String> {
        check::variables(&self.list, &self.types, arguments)
    }

    /// Converts an argument from a resource URI to JSON. `given` has one item for each time that
    /// the URI names it, split at its commas.
    pub(crate) fn argument_from_uri(&self, name: &str, given: &[Vec<String>]) -> Json {
        let input = self.list.iter().find(|input| input.name == name);
        let ty = input.and_then(|input| input.ty.as_ref());
        let wanted = input.and_then(|it| it.served_as.or(self.types.json_type(ty?)));
        if let [pieces] = given {
            let whole = from_text(&pieces.join(","), wanted);
            if wanted != Some(JsonType::Array) || JsonType::of(&whole) == wanted {
                return whole;
            }
        }
        let item = ty.and_then(|ty| self.types.json_type(ty.item_type()));
        given.iter().flatten().map(|piece| from_text(piece, item)).collect()
    }
}

/// Converts `text` to the `wanted` type. If the type is unknown, only a list or an object is read
/// as JSON: `007` may well be a string.
fn from_text(text: &str, wanted: Option<JsonType>) -> Json {
    let is_meant = |found| match wanted {
        Some(wanted) => wanted != JsonType::String && wanted.includes(found),
        None => matches!(found, JsonType::Array | JsonType::Object),
    };
    let as_json = Json::parse(text).ok().filter(|json| JsonType::of(json).is_some_and(is_meant));
    as_json.unwrap_or_else(|| Json::string(text))
}
