//! Writes a first tool file for a field of the schema.

mod selection;

use std::{
    collections::HashSet,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use apollo_compiler::ast::{FieldDefinition, InputValueDefinition, OperationType};
use mcpweave_registry_core::config::Diagnostic;
use serde_json::Value;

use self::selection::Selector;
use crate::{
    ForgeError, ForgeOptions,
    error::run_blocking,
    folder::Base,
    schema::{self, Schema},
};

const PAGE_SIZE: u32 = 20;
const MAX_OPTIONAL_ARGUMENTS: usize = 8;

/// What [`scaffold`] does about a file that is there already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Write nothing at all.
    Refuse,
    /// Replace it.
    Overwrite,
}

/// Writes a tool file into `folder` for each of `fields`, and returns their paths.
///
/// A field is one of the query or mutation type: `user`, or `mutation.user` where both have it.
pub async fn scaffold(
    folder: impl AsRef<Path>,
    fields: &[String],
    existing: Existing,
    options: &ForgeOptions,
) -> Result<Vec<PathBuf>, ForgeError> {
    let (folder, fields) = (folder.as_ref().to_owned(), fields.to_vec());
    let base = Base::load(&folder, options, None).await?;
    let schema = base.schema.ok_or_else(|| {
        let problem = Diagnostic::error("there is no schema to scaffold from");
        let fix = "set `schema` to an SDL or introspection file, or to `introspect`";
        base.settings.file.place("schema", problem.with_fix(fix))
    })?;
    run_blocking(move || {
        let (mut roots, mut unknown) = (Vec::new(), Vec::new());
        for field in &fields {
            Root::find(field, &schema).map_or_else(|it| unknown.push(it), |it| roots.push(it));
        }
        if !unknown.is_empty() {
            return Err(ForgeError::Invalid(unknown));
        }
        let mut seen = HashSet::new();
        roots.retain(|root| seen.insert(root.tool.clone()));
        let paths: Vec<_> = roots.iter().map(|root| folder.join(root.file_name())).collect();
        if let Some(path) = paths.iter().find(|it| existing == Existing::Refuse && it.exists()) {
            return Err(ForgeError::Exists(path.clone()));
        }
        for (root, path) in roots.iter().zip(&paths) {
            let file = if existing == Existing::Refuse {
                File::create_new(path)
            } else {
                File::create(path)
            };
            let written = file.and_then(|mut file| file.write_all(root.yaml(&schema).as_bytes()));
            written.map_err(|source| ForgeError::Write { path: path.clone(), source })?;
        }
        Ok(paths)
    })
    .await
}

struct Root<'a> {
    operation: OperationType,
    field: &'a FieldDefinition,
    tool: String,
}

impl<'a> Root<'a> {
    fn find(asked: &str, schema: &'a Schema) -> Result<Self, Diagnostic> {
        let (prefix, name) =
            asked.split_once('.').map_or((None, asked), |(it, name)| (Some(it), name));
        let fields_of = |operation: OperationType| {
            let ty = schema.root_operation(operation).and_then(|name| schema.types.get(name));
            ty.into_iter().flat_map(schema::fields).map(move |field| (operation, field))
        };
        let is_meant = |operation: &OperationType| {
            prefix.is_none_or(|prefix| {
                prefix.eq_ignore_ascii_case(operation.name())
                    || schema.root_operation(*operation).is_some_and(|ty| ty == prefix)
            })
        };
        let operations =
            [OperationType::Query, OperationType::Mutation].into_iter().filter(is_meant);
        let fields = operations.flat_map(fields_of);
        let Some((operation, field)) = fields.clone().find(|(_, field)| field.name == name) else {
            let problem =
                Diagnostic::error(format!("the schema has no query or mutation `{asked:.80}`"));
            return Err(problem.suggesting(name, fields.map(|(_, field)| field.name.as_str())));
        };
        let is_shared = operation.is_mutation()
            && fields_of(OperationType::Query).any(|(_, it)| it.name == name);
        let suffix = if is_shared { "_mutation" } else { "" };
        Ok(Self {
            operation,
            field,
            tool: format!("{name:.width$}{suffix}", width = 64 - suffix.len()),
        })
    }

    fn file_name(&self) -> String {
        let is_reserved = self.tool.eq_ignore_ascii_case("forge");
        format!("{}{}.yaml", self.tool, if is_reserved { "_tool" } else { "" })
    }

    fn yaml(&self, schema: &Schema) -> String {
        let selector = Selector(schema);
        let is_connection = selector.is_connection(&self.field.ty);
        let arguments = self.arguments(is_connection);
        let listed = |each: &dyn Fn(&InputValueDefinition) -> String| match arguments.len() {
            0 => String::new(),
            _ => {
                format!("({})", arguments.iter().map(|it| each(it)).collect::<Vec<_>>().join(", "))
            }
        };
        let variables = listed(&|argument| variable(argument, is_connection));
        let field = format!("{}{}", self.field.name, listed(&|it| format!("{0}: ${0}", it.name)));
        let head = format!("{} {}{variables}", self.operation.name(), self.field.name);
        let body = selector.select(&self.field.ty).under(field);

        // A JSON string is a YAML string too.
        let mut yaml = format!("name: {}\n", Value::from(self.tool.as_str()));
        yaml.extend(
            self.summary().map(|summary| format!("description: {}\n", Value::from(summary))),
        );
        yaml.push_str("query: |\n");
        body.under(head).lines().for_each(|line| yaml.extend(["  ", line, "\n"]));
        if self.operation.is_query() {
            yaml.push_str("annotations:\n  readOnlyHint: true\n");
        }
        yaml + if is_connection { "output: auto\nunwrap: true\n" } else { "output: auto\n" }
    }

    /// Returns the required arguments and the first few optional ones. A connection is paged
    /// forwards.
    fn arguments(&self, is_connection: bool) -> Vec<&'a InputValueDefinition> {
        let goes_forwards = is_connection && self.field.argument_by_name("first").is_some();
        let mut optional_left = MAX_OPTIONAL_ARGUMENTS;
        let is_kept = |argument: &&InputValueDefinition| match argument.name.as_str() {
            _ if argument.is_required() => true,
            "first" | "after" if goes_forwards => true,
            "last" | "before" if goes_forwards => false,
            _ if argument.directives.has("deprecated") || optional_left == 0 => false,
            _ => {
                optional_left -= 1;
                true
            }
        };
        self.field.arguments.iter().map(|argument| &**argument).filter(is_kept).collect()
    }

    /// Returns the first paragraph of the field's description, on one line.
    fn summary(&self) -> Option<String> {
        let paragraph = self.field.description.as_ref()?.trim().split("\n\n").next()?;
        let words = paragraph.split(|c: char| c.is_whitespace() || c.is_control());
        Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
            .filter(|it| !it.is_empty())
    }
}

fn variable(argument: &InputValueDefinition, is_connection: bool) -> String {
    let (name, ty) = (&argument.name, (*argument.ty).clone());
    match &argument.default_value {
        // If the variable is omitted, the argument takes the schema's default.
        Some(_) => format!("${name}: {}", ty.nullable()),
        None if is_connection
            && name == "first"
            && ty.is_named()
            && ty.inner_named_type() == "Int" =>
        {
            format!("${name}: {ty} = {PAGE_SIZE}")
        }
        None => format!("${name}: {ty}"),
    }
}
