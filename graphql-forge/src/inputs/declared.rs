//! Joins what a file declares under `inputs` with the operation's variables.

use std::{collections::HashMap, sync::Arc};

use apollo_compiler::{
    Node,
    ast::{Type, VariableDefinition},
};
use mcpweave_registry_core::config::Diagnostic;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Input, InputTypes, Inputs, JsonType};
use crate::operation::{Operation, Usage};

/// An item of `inputs`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Declared {
    /// The variable, without its `$`.
    name: String,
    /// A JSON type, or the variable's own.
    #[serde(rename = "type")]
    ty: Option<String>,
    /// What a model should give.
    description: Option<String>,
    /// Whether a caller has to give it.
    #[serde(default)]
    required: bool,
}

impl Declared {
    /// Checks whether mcp-graphql-forge would accept this input's type.
    pub(crate) fn is_classic(&self) -> bool {
        matches!(self.ty.as_deref(), Some("string" | "number"))
    }
}

pub(crate) struct Merger<'a> {
    pub(crate) operation: &'a Operation<'a>,
    pub(crate) usage: &'a Usage,
    pub(crate) types: &'a Arc<InputTypes>,
    /// The pagination cursor's variable, which is an argument even if `inputs` in
    /// mcp-graphql-forge's form leaves it out.
    pub(crate) cursor: Option<&'a str>,
}

impl Merger<'_> {
    /// Returns the tool's inputs. Each finding goes to `report` with its path in the file.
    pub(crate) fn merge(
        &self,
        declared: Option<&[Declared]>,
        mut report: impl FnMut(&str, Diagnostic),
    ) -> Inputs {
        let variables = &self.operation.definition.variables;
        let mut unlisted: HashMap<_, _> =
            variables.iter().map(|it| (it.name.as_str(), it)).collect();
        let mut list = Vec::new();
        for (at, declared) in declared.unwrap_or_default().iter().enumerate() {
            let mut report = |key: &str, finding| report(&format!("inputs/{at}/{key}"), finding);
            let name = &declared.name;
            let variable = unlisted.remove(name.as_str());
            if variable.is_none() {
                if list.iter().any(|input: &Input| input.name == *name) {
                    let twice = Diagnostic::warning(format!("the input `{name}` is listed twice"));
                    report("name", twice.with_fix("keep one"));
                    continue;
                }
                let stray = Diagnostic::warning(format!("the operation has no variable `${name}`"));
                let known = variables.iter().map(|variable| variable.name.as_str());
                report("name", stray.with_fix("use it, or remove it").suggesting(name, known));
            }
            let mut input = self.input(name, variable);
            input.required |= declared.required;
            input.description =
                declared.description.clone().filter(|it| !it.is_empty()).or(input.description);
            if let Some(finding) = declared.ty.as_ref().and_then(|ty| self.retype(&mut input, ty)) {
                report("type", finding);
            }
            list.push(input);
        }

        // In mcp-graphql-forge, leaving a variable out is how its default is made a fixed value.
        let is_closed = declared.is_some_and(|all| all.iter().all(Declared::is_classic));
        let rest = variables.iter().filter(|it| unlisted.remove(it.name.as_str()).is_some());
        let rest = rest.map(|variable| self.input(&variable.name, Some(variable)));
        list.extend(rest.filter(|it| !is_closed || it.required || self.cursor == Some(&it.name)));
        Inputs { list, types: self.types.clone() }
    }

    fn input(&self, name: &str, variable: Option<&Node<VariableDefinition>>) -> Input {
        let filled = self.usage.variables.get(name);
        let own_default = variable.and_then(|variable| variable.default_value.clone());
        let required = variable.is_some_and(|it| it.ty.is_non_null() && own_default.is_none());
        let note = self.operation.note(variable.and_then(Node::location));
        Input {
            name: name.to_owned(),
            required,
            description: note.or_else(|| filled?.description.as_ref().map(String::from)),
            default: own_default.or_else(|| filled.filter(|_| !required)?.default_value.clone()),
            ty: variable.map(|variable| (*variable.ty).clone()),
            served_as: None,
            checked_as: None,
        }
    }

    /// Applies a declared `type`. The variable's own is more exact, and wins where the two agree.
    fn retype(&self, input: &mut Input, typed: &str) -> Option<Diagnostic> {
        let Some(declared) = JsonType::named(typed) else {
            let bare = |ty: &str| ty.replace(['!', ' '], "");
            let own = input.ty.as_ref().map(Type::to_string);
            if own.as_deref().is_some_and(|own| bare(own) == bare(typed)) {
                return None;
            }
            let or_own = own.map_or(String::new(), |own| format!(", or the variable's `{own}`"));
            let unknown = Diagnostic::error(format!("`type` cannot be `{typed:.80}`"));
            let fix = format!("leave it out, or use {}{or_own}", JsonType::listed());
            return Some(unknown.with_fix(fix).suggesting(typed, JsonType::names()));
        };
        let own = input.ty.as_ref().and_then(|ty| self.types.json_type(ty));
        let item = input.ty.as_ref().map(|ty| Type::Named(ty.inner_named_type().clone()));
        let is_id = item.as_ref().is_some_and(|item| item.inner_named_type() == "ID");
        let item = item.and_then(|item| self.types.json_type(&item));
        let fits = |ty| {
            declared.includes(ty)
                || ty.includes(declared)
                || is_id && JsonType::Number.includes(declared)
        };

        let agrees = own.is_some_and(|own| declared.includes(own));
        let stays_classic = !self.types.has_schema && declared == JsonType::Number;
        input.served_as = (!agrees || stays_classic).then_some(declared);
        match (own, item) {
            _ if agrees => None,
            (Some(own), Some(item)) if !fits(own) && !fits(item) => {
                input.checked_as = Some(declared);
                let message =
                    format!("`type` is `{typed}`, but the variable is `{}`", input.ty.take()?);
                Some(Diagnostic::warning(message).with_fix("leave `type` out"))
            }
            _ => {
                input.checked_as =
                    (own.is_none() || declared == JsonType::Integer).then_some(declared);
                None
            }
        }
    }
}
