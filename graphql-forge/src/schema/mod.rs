//! The API's schema, from SDL, an introspection file or the API itself.

mod introspection;

use std::path::{Path, PathBuf};

use apollo_compiler::{
    Name, Node,
    ast::Document,
    diagnostic::ToCliReport,
    schema::{ExtendedType, ScalarType},
    validation::Valid,
};
use mcpweave_registry_core::config::Diagnostic;

use crate::{ForgeError, api::Api, error::run_blocking, files};

const MAX_BYTES: u64 = 64 * files::MIB;

pub(crate) type Schema = Valid<apollo_compiler::Schema>;

#[derive(Clone)]
pub(crate) enum SchemaSource {
    File(PathBuf),
    Introspect,
}

pub(crate) async fn load(source: &SchemaSource, api: &Api) -> Result<Schema, ForgeError> {
    match source.clone() {
        SchemaSource::File(path) => run_blocking(move || Ok(from_file(&path)?)).await,
        SchemaSource::Introspect => {
            let introspected =
                introspection::fetch(api).await.map_err(ForgeError::Introspection)?;
            let schema = move || from_sdl(&introspected.to_string(), Path::new("introspection"));
            run_blocking(move || {
                schema().map_err(|problem| ForgeError::Introspection(problem.message))
            })
            .await
        }
    }
}

fn from_file(path: &Path) -> Result<Schema, Diagnostic> {
    let text = files::read_text(path, MAX_BYTES).map_err(|problem| match problem.fix {
        None if !path.exists() => {
            problem.with_fix("set `schema` to an SDL or introspection file, or to `introspect`")
        }
        _ => problem,
    })?;
    if path.extension().is_none_or(|it| it != "json") && !text.trim_start().starts_with('{') {
        return from_sdl(&text, path);
    }
    let in_file = |message| Diagnostic::error(message).in_file(path);
    let introspected = introspection::read(&text).map_err(in_file)?;
    from_sdl(&introspected.to_string(), path).map_err(|problem| in_file(problem.message))
}

/// The schema is the API's, not the user's, and real ones break rules that do not matter to a
/// client. So only its syntax is checked.
fn from_sdl(sdl: &str, path: &Path) -> Result<Schema, Diagnostic> {
    let problem = |message: String| Diagnostic::error(message).in_file(path);
    let document = Document::parse(sdl, path).map_err(|broken| {
        let Some(first) = broken.errors.iter().next() else { return problem(broken.to_string()) };
        let offset = first.error.location().map_or(0, |span| span.offset());
        files::at_offset(sdl, offset, problem(format!("{:.300}", first.error.to_string())))
    })?;
    let builder =
        apollo_compiler::Schema::builder().adopt_orphan_extensions().ignore_builtin_redefinitions();
    let mut schema = builder.add_ast(&document).build().unwrap_or_else(|flawed| flawed.partial);
    if schema.schema_definition.query.is_none() {
        return Err(problem("the schema has no `Query` type".into()));
    }
    // Hosted services leave their own scalars out of the SDL, as AppSync does `AWSDateTime`.
    for name in undefined_types(&schema) {
        let scalar = ScalarType { description: None, name, directives: Default::default() };
        schema.types.insert(scalar.name.clone(), Node::new(scalar).into());
    }
    Ok(Valid::assume_valid(schema))
}

fn undefined_types(schema: &apollo_compiler::Schema) -> Vec<Name> {
    let mut used = Vec::new();
    for defined in schema.types.values() {
        for field in fields(defined) {
            used.push(&field.ty);
            used.extend(field.arguments.iter().map(|argument| &*argument.ty));
        }
        let inputs = defined.as_input_object().into_iter().flat_map(|it| it.fields.values());
        used.extend(inputs.map(|input| &*input.ty));
    }
    let names = used.into_iter().map(|ty| ty.inner_named_type());
    names.filter(|name| !schema.types.contains_key(*name)).cloned().collect()
}

/// Returns the fields of an object or interface type. Other types have none.
pub(crate) fn fields(
    ty: &ExtendedType,
) -> impl Iterator<Item = &apollo_compiler::ast::FieldDefinition> + Clone {
    let fields = match ty {
        ExtendedType::Object(object) => Some(&object.fields),
        ExtendedType::Interface(interface) => Some(&interface.fields),
        _ => None,
    };
    fields.into_iter().flat_map(|fields| fields.values()).map(|field| &***field)
}
