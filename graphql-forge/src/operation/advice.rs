//! Suggests a fix for each of the validator's errors.
//!
//! apollo-compiler keeps its error kinds private, so they are recognised here by their messages.
//! The tests of `check` verify each pattern against the version in use.

use apollo_compiler::{Name, Node, ast::VariableDefinition, schema::ExtendedType};
use mcpweave_registry_core::config::Diagnostic;

use crate::schema::{self, Schema};

const MAX_LISTED: usize = 12;

const FIXES: &[(&str, &str)] = &[
    ("the required argument", "pass it, from a variable or as a value"),
    ("the required field", "give it a value"),
    ("unused variable", "use it, or remove it"),
    ("is not defined", "declare it after the operation's name"),
    ("must have a subselection", "choose its fields, in braces"),
    ("must not have subselections", "remove its braces"),
    ("cannot be used for argument", "give the variable the argument's type"),
    ("multiple times", "keep one"),
    ("same alias", "give one of them an alias"),
    ("same name", "give one of them an alias"),
];

/// With no schema the validator knows no directive, not even `@include`.
pub(super) fn needs_schema(message: &str) -> bool {
    message.starts_with("cannot find directive")
}

pub(super) fn finding(
    message: &str,
    variables: &[Node<VariableDefinition>],
    schema: Option<&Schema>,
) -> Diagnostic {
    let mut finding = Diagnostic::error(format!("{message:.400}"));
    if let Some((_, fix)) = FIXES.iter().find(|(words, _)| message.contains(words)) {
        finding = finding.with_fix(*fix);
    }
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    if let [variable] = quoted[..]
        && let Some(typed) = variable.strip_prefix('$').filter(|_| message.ends_with("not defined"))
    {
        return finding.suggesting(typed, variables.iter().map(|it| &*it.name));
    }
    let Some((typed, known)) = schema.and_then(|schema| choices(message, &quoted, schema)) else {
        return finding;
    };
    finding = match known.len() {
        0 => finding.with_fix("remove it"),
        1..=MAX_LISTED => finding.with_fix(format!("use one of `{}`", known.join("`, `"))),
        _ => finding.with_fix("look its name up in the schema"),
    };
    finding.suggesting(typed, known)
}

/// Returns the invalid name in the message, and the valid names that could replace it.
fn choices<'a>(
    message: &str,
    quoted: &[&'a str],
    schema: &'a Schema,
) -> Option<(&'a str, Vec<&'a str>)> {
    let members = |ty: &str| -> Option<Vec<&'a Name>> {
        Some(match schema.types.get(ty)? {
            ExtendedType::Enum(it) => it.values.keys().collect(),
            ExtendedType::InputObject(it) => it.fields.keys().collect(),
            other => schema::fields(other).map(|field| &field.name).collect(),
        })
    };
    let (typed, known) = match *quoted {
        [ty, field] if message.contains("does not have a field") => (field, members(ty)?),
        [member, ty] if message.contains("does not exist on") => (member, members(ty)?),
        [argument, field] if message.contains("is not supported by") => {
            let (ty, field) = field.split_once('.')?;
            let field = schema.type_field(ty, field).ok()?;
            (argument, field.arguments.iter().map(|argument| &argument.name).collect())
        }
        [ty, ..]
            if message.starts_with("cannot find type") || message.contains("is not a type") =>
        {
            (ty, schema.types.keys().collect())
        }
        _ => return None,
    };
    Some((typed, known.into_iter().map(Name::as_str).collect()))
}
