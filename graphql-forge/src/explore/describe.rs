//! Writes a type in SDL, with a line for each field.

use apollo_compiler::{
    Node,
    ast::{DirectiveList, FieldDefinition, InputValueDefinition},
    schema::ExtendedType,
};
use mcpweave_registry_core::config::closest;

use crate::schema::{Schema, fields};

const MAX_COMMENT_CHARS: usize = 300;

pub(super) fn named(schema: &Schema, asked: &str) -> Result<String, String> {
    // A model may copy a field's whole type, such as `[Issue!]!`.
    let name = asked.trim_matches(['[', ']', '!', ' ']);
    let Some(ty) = schema.types.get(name) else {
        let known = schema.types.keys().map(|name| name.as_str());
        let fix = closest(name, known)
            .map_or("find it with `search_schema`".into(), |it| format!("did you mean `{it}`?"));
        return Err(format!("the schema has no type `{name:.80}`; {fix}"));
    };
    let lines: Vec<_> = match ty {
        ExtendedType::Enum(choices) => choices
            .values
            .values()
            .map(|it| line(it.value.to_string(), &it.description, &it.directives))
            .collect(),
        ExtendedType::InputObject(input) => input
            .fields
            .values()
            .map(|it| line(input_value(it), &it.description, &it.directives))
            .collect(),
        ExtendedType::Union(union) => {
            union.members.iter().map(|member| format!("... on {}", member.name)).collect()
        }
        _ => fields(ty).map(|it| line(signature(it), &it.description, &it.directives)).collect(),
    };
    let implementers =
        schema.types.keys().filter(|other| ty.is_interface() && schema.is_subtype(name, other));
    let lines: Vec<_> =
        lines.into_iter().chain(implementers.map(|it| format!("... on {it}"))).collect();
    Ok(match lines.is_empty() {
        true => heading(ty),
        false => format!("{}\n  {}", heading(ty), lines.join("\n  ")),
    })
}

pub(super) fn heading(ty: &ExtendedType) -> String {
    let keyword = match ty {
        ExtendedType::Scalar(_) => "scalar",
        ExtendedType::Object(_) => "type",
        ExtendedType::Interface(_) => "interface",
        ExtendedType::Union(_) => "union",
        ExtendedType::Enum(_) => "enum",
        ExtendedType::InputObject(_) => "input",
    };
    line(format!("{keyword} {}", ty.name()), &ty.description().cloned(), &DirectiveList::new())
}

pub(super) fn signature(field: &FieldDefinition) -> String {
    let arguments: Vec<_> = field.arguments.iter().map(|it| input_value(it)).collect();
    match arguments.is_empty() {
        true => format!("{}: {}", field.name, field.ty),
        false => format!("{}({}): {}", field.name, arguments.join(", "), field.ty),
    }
}

fn input_value(input: &InputValueDefinition) -> String {
    let default =
        input.default_value.as_ref().map(|it| format!(" = {}", it.serialize().no_indent()));
    format!("{}: {}{}", input.name, input.ty, default.unwrap_or_default())
}

/// Returns `code` with its description as a comment.
pub(super) fn line(
    mut code: String,
    description: &Option<Node<str>>,
    directives: &DirectiveList,
) -> String {
    if directives.has("deprecated") {
        code += " @deprecated";
    }
    let words: Vec<_> = description.iter().flat_map(|text| text.split_whitespace()).collect();
    if words.is_empty() {
        code
    } else {
        format!("{code} # {:.MAX_COMMENT_CHARS$}", words.join(" "))
    }
}
