//! Loading a folder: its settings, its schema and every tool that can be served.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use apollo_compiler::collections::IndexMap;
use mcpweave_registry_core::config::{Diagnostic, Parsed};
use serde::Serialize;

use crate::{
    ForgeError, ForgeOptions,
    api::Api,
    error::run_blocking,
    explore::Explorer,
    files::{self, Kind},
    inputs::InputTypes,
    operation::{Operation, Origin, SharedFragments, Text},
    schema::{self, Schema, SchemaSource},
    settings::{Explore, Settings},
    tool::{Compiler, Tool, ToolFile},
};

const MAX_TOOL_FILE_BYTES: u64 = 8 * files::MIB;

/// What [`check`] found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The names of the tools that would be served.
    pub tools: Vec<String>,
    /// Whether there was a schema to check the operations against.
    pub has_schema: bool,
    /// What is wrong. A tool with an error is not served.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks every file of a folder, and every operation against the schema.
///
/// This contacts the API, and runs `token_command`, only for `schema: introspect`.
pub async fn check(folder: impl AsRef<Path>, options: &ForgeOptions) -> Result<Report, ForgeError> {
    let folder = Base::load(folder.as_ref(), options, None).await?.compile().await?;
    let tools =
        folder.tools.keys().cloned().chain(folder.exploring_tools().map(Into::into)).collect();
    Ok(Report {
        tools,
        has_schema: folder.settings.schema.is_some(),
        diagnostics: folder.diagnostics,
    })
}

/// A folder's settings and schema, before its tool files are read.
pub(crate) struct Base {
    path: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) schema: Option<Schema>,
    api: Arc<Api>,
    diagnostics: Vec<Diagnostic>,
}

pub(crate) struct Folder {
    pub(crate) settings: Settings,
    pub(crate) api: Arc<Api>,
    pub(crate) tools: IndexMap<String, Tool>,
    pub(crate) explorer: Option<Explorer>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Folder {
    /// Returns the names of the exploring tools that no tool file has taken.
    pub(crate) fn exploring_tools(&self) -> impl Iterator<Item = &'static str> {
        let names = self.explorer.iter().flat_map(Explorer::names);
        names.copied().filter(|name| !self.tools.contains_key(*name))
    }
}

/// Like [`check`], but skips a schema that would have to be fetched by introspection.
pub(crate) async fn check_offline(
    path: PathBuf,
    options: &ForgeOptions,
) -> Result<Vec<Diagnostic>, ForgeError> {
    let mut base = Base::read(&path, options, None).await?;
    base.settings.schema.take_if(|source| matches!(source, SchemaSource::Introspect));
    Ok(base.with_schema().await?.compile().await?.diagnostics)
}

impl Base {
    /// Loads the settings and schema. The token and connections of an `earlier` load are reused if
    /// the API's settings are unchanged.
    pub(crate) async fn load(
        path: &Path,
        options: &ForgeOptions,
        earlier: Option<&Folder>,
    ) -> Result<Self, ForgeError> {
        Self::read(path, options, earlier).await?.with_schema().await
    }

    async fn read(
        path: &Path,
        options: &ForgeOptions,
        earlier: Option<&Folder>,
    ) -> Result<Self, ForgeError> {
        let (folder, own_options) = (path.to_owned(), options.clone());
        let (settings, diagnostics) =
            run_blocking(move || Settings::read(&folder, &own_options)).await?;
        let api = match earlier.filter(|earlier| earlier.settings.access == settings.access) {
            Some(earlier) => earlier.api.clone(),
            None => Arc::new(Api::new(settings.access.clone(), options)),
        };
        Ok(Self { path: path.to_owned(), settings, schema: None, api, diagnostics })
    }

    async fn with_schema(mut self) -> Result<Self, ForgeError> {
        if let Some(source) = &self.settings.schema {
            self.schema = Some(schema::load(source, &self.api).await?);
        }
        Ok(self)
    }

    pub(crate) async fn compile(mut self) -> Result<Folder, ForgeError> {
        run_blocking(move || {
            let mut diagnostics = std::mem::take(&mut self.diagnostics);
            let types =
                Arc::new(InputTypes::new(self.schema.as_ref(), self.settings.scalars.clone()));
            let tools = self.tools(types.clone(), &mut diagnostics)?;
            let explore = self.settings.explore;
            let explorer = self.schema.filter(|_| explore != Explore::No);
            let explorer =
                explorer.map(|schema| Explorer::new(schema, types, explore == Explore::Writes));
            for name in
                explorer.iter().flat_map(Explorer::names).filter(|it| tools.contains_key(**it))
            {
                let problem = Diagnostic::warning(format!(
                    "a tool file takes the name `{name}` from `explore`"
                ));
                diagnostics.push(
                    self.settings.file.place("explore", problem.with_fix("rename that tool")),
                );
            }
            diagnostics
                .sort_by(|a, b| (&a.file, a.line, a.column).cmp(&(&b.file, b.line, b.column)));
            // A fault in a shared fragment is found through each operation that uses it.
            diagnostics.dedup();
            Ok(Folder { settings: self.settings, api: self.api, tools, explorer, diagnostics })
        })
        .await
    }

    fn tools(
        &self,
        types: Arc<InputTypes>,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<IndexMap<String, Tool>, Diagnostic> {
        let schema_file = self.settings.schema_file();
        let paths =
            files::tools(&self.path)?.into_iter().filter(|(it, _)| Some(&**it) != schema_file);
        let read = |(path, kind): (PathBuf, Kind)| {
            let read = read(&path, kind, findings);
            read.map_err(|problem| findings.push(problem)).ok()?.map(|read| (path, read))
        };
        let (files, texts): (Vec<_>, Vec<_>) =
            paths.filter_map(read).map(|(path, (file, text))| ((path, file), text)).unzip();
        let mut shared = SharedFragments::default();
        let plain = files.iter().zip(&texts).filter(|((_, yaml), _)| yaml.is_none());
        plain.for_each(|(_, text)| shared.add(text));

        let schema = self.schema.as_ref();
        if let Some(schema) = schema {
            findings.extend(self.settings.unknown_scalars(schema));
            findings.extend(texts.iter().flat_map(|text| text.check_fragments(schema)));
        }
        let compiler = Compiler { settings: &self.settings, schema, types };
        let mut tools = Tools::default();
        for ((path, mut yaml), text) in files.into_iter().zip(&texts) {
            for definition in text.operations() {
                let file = yaml.take().unwrap_or_else(|| {
                    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into();
                    ToolFile::named(definition.name.as_ref().map_or_else(stem, ToString::to_string))
                });
                match Operation::assemble(text, definition, &shared) {
                    Ok(operation) => {
                        let tool = compiler.compile(file, &operation, findings);
                        let clashes = tool.into_iter().flat_map(|tool| tools.add(tool, &path));
                        findings.extend(clashes.map(|clash| operation.place(None, clash)));
                    }
                    Err(problem) => findings.push(problem),
                }
            }
        }
        Ok(tools.by_name)
    }
}

/// Reads a file's GraphQL, and its other keys if it is YAML. Returns `None` if the file is invalid
/// and the reason has been added to `findings`.
fn read(
    path: &Path,
    kind: Kind,
    findings: &mut Vec<Diagnostic>,
) -> Result<Option<(Option<ToolFile>, Text)>, Diagnostic> {
    if kind == Kind::Graphql {
        let written = files::read_text(path, MAX_TOOL_FILE_BYTES)?;
        return Ok(Some((None, Text::parse(&written, Origin::File(path.to_owned()))?)));
    }
    let parsed = Parsed::read(&path.into())?;
    let Some(file) = ToolFile::decode(&parsed, findings) else { return Ok(None) };
    let text = Text::parse(&file.query, Origin::Query(parsed.clone()))?;
    match text.operations().count() {
        1 => Ok(Some((Some(file), text))),
        count => {
            let problem = Diagnostic::error(format!("`query` holds {count} operations"));
            Err(parsed.place("query", problem.with_fix("give each tool file exactly one")))
        }
    }
}

#[derive(Default)]
struct Tools {
    by_name: IndexMap<String, Tool>,
    /// The file that defines each name and each URI, for reporting clashes.
    taken: HashMap<(&'static str, String), PathBuf>,
}

impl Tools {
    /// The later of two tools with one name is served, as in mcp-graphql-forge.
    fn add(&mut self, tool: Tool, file: &Path) -> Vec<Diagnostic> {
        let claims = [("name", Some(tool.name.as_str())), ("URI", tool.uri())];
        let clash = |(what, key): (&'static str, Option<&str>)| {
            let other = self.taken.insert((what, key?.to_owned()), file.to_owned())?;
            let message = format!("this takes the {what} `{:.80}` from {}", key?, other.display());
            Some(Diagnostic::warning(message).with_fix("change one of them"))
        };
        let clashes = claims.into_iter().filter_map(clash).collect();
        self.by_name.insert(tool.name.clone(), tool);
        clashes
    }
}
