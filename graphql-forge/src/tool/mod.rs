//! A tool: an operation with its inputs, definition and output.

mod call;
mod file;
mod template;

use std::{borrow::Cow, sync::Arc};

use mcpweave_registry_core::{Definition, Json, ListKind, Object, config::Diagnostic};
use serde_json::Value;

pub(crate) use self::{call::Call, file::ToolFile};
use self::{file::Resource, template::Template};
use crate::{
    api::Effect,
    inputs::{InputTypes, Inputs, Merger},
    operation::Operation,
    reply::{self, Format, Paging, Presentation},
    schema::Schema,
    settings::Settings,
};

pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) inputs: Inputs,
    pub(crate) resource: Option<Template>,
    title: Option<String>,
    description: Option<String>,
    annotations: Value,
    query: Json,
    effect: Effect,
    presentation: Presentation,
    paging: Option<Paging>,
}

/// Compiles tools, using the settings and schema that all the tools of a folder share.
pub(crate) struct Compiler<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) schema: Option<&'a Schema>,
    pub(crate) types: Arc<InputTypes>,
}

impl Compiler<'_> {
    /// Compiles one tool. Returns `None` if it adds an error to `findings`.
    pub(crate) fn compile(
        &self,
        mut file: ToolFile,
        operation: &Operation<'_>,
        findings: &mut Vec<Diagnostic>,
    ) -> Option<Tool> {
        let earlier = findings.len();
        let usage = operation.validate(self.schema, findings);
        let format = file.parsed.as_ref().map_or(self.settings.output, |parsed| {
            Format::named(file.output.as_deref(), self.settings.output, parsed, findings)
        });
        let mut report = |key: &str, finding| {
            findings.push(match &file.parsed {
                Some(parsed) => parsed.place(key, finding),
                None => operation.place(None, finding),
            });
        };
        check_name(&file.name).into_iter().for_each(|finding| report("name", finding));

        let paging = file.paginate.0.map(|max_pages| Paging::find(operation, max_pages));
        let paging = paging.and_then(|found| found.map_err(|it| report("paginate", it)).ok());
        let select = file.select.as_ref().map(|select| reply::select_path(select, operation));
        let select = select.and_then(|found| found.map_err(|it| report("select", it)).ok());
        let cursor = paging.as_ref().map(|paging| paging.cursor_variable.as_str());
        let merger = Merger { operation, usage: &usage, types: &self.types, cursor };
        let inputs = merger.merge(file.inputs.as_deref(), &mut report);

        let definition = operation.definition;
        let is_query = definition.operation_type.is_query();
        if is_query && file.is_new_form(!definition.variables.is_empty()) {
            file.annotations.read_only_hint.get_or_insert(true);
        }
        let is_read_only = is_query && file.annotations.read_only_hint == Some(true);
        let resource = self.resource(&file, &inputs, is_read_only);
        let resource = resource.and_then(|found| found.map_err(|it| report("resource", it)).ok());

        if findings[earlier..].iter().any(Diagnostic::is_error) {
            return None;
        }
        let given = file.description.filter(|description| !description.is_empty());
        Some(Tool {
            name: file.name,
            inputs,
            resource,
            description: given
                .or_else(|| operation.note(definition.location()))
                .or(usage.description),
            annotations: serde_json::to_value(&file.annotations).unwrap_or_default(),
            title: file.annotations.title,
            query: Json::string(&operation.source()),
            effect: if is_query { Effect::Reads } else { Effect::Writes },
            presentation: Presentation { format, select, unwrap: file.unwrap },
            paging,
        })
    }

    fn resource(
        &self,
        file: &ToolFile,
        inputs: &Inputs,
        is_read_only: bool,
    ) -> Option<Result<Template, Diagnostic>> {
        let server = self.settings.name.as_deref().unwrap_or("forge");
        Some(match &file.resource {
            Resource::No => return None,
            _ if !is_read_only => {
                let problem = Diagnostic::error("only a read-only query can be a resource");
                Err(problem.with_fix("remove `resource`"))
            }
            Resource::Yes => {
                Template::parse(&Template::default_text(server, &file.name, inputs), inputs)
            }
            Resource::At(text) => Template::parse(text, inputs),
        })
    }
}

fn check_name(name: &str) -> Option<Diagnostic> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let finding = match name.len() {
        0 => Diagnostic::error("`name` is empty"),
        1..=64 if name.bytes().all(is_plain) => return None,
        _ => Diagnostic::warning(format!("some clients refuse a tool named {name:.80?}")),
    };
    Some(finding.with_fix("use up to 64 letters, digits, `_` and `-`"))
}

impl Tool {
    /// Returns the tool's definition, and its resource's if it has one, each with its list.
    pub(crate) fn definitions(&self) -> Vec<(ListKind, Definition)> {
        let mut common = Object::new().with("name", Json::string(&self.name));
        self.description.iter().for_each(|it| common.set("description", Json::string(it)));

        let mut tool = common.clone().with("inputSchema", self.inputs.json_schema());
        let mut annotations = self.annotations.as_object().cloned().unwrap_or_default();
        annotations.retain(|_, value| !value.is_null());
        if !annotations.is_empty() {
            tool.set("annotations", Value::from(annotations).into());
        }
        let tool = Definition::new(ListKind::Tools, tool).map(|tool| match self.effect {
            Effect::Reads => (ListKind::Tools, tool.that_only_reads()),
            Effect::Writes => (ListKind::Tools, tool),
        });
        let resource = self.resource.as_ref().and_then(|template| {
            let kind =
                if template.is_fixed() { ListKind::Resources } else { ListKind::ResourceTemplates };
            self.title.iter().for_each(|it| common.set("title", Json::string(it)));
            if matches!(self.presentation.format, Format::Raw | Format::Json) {
                common.set("mimeType", Json::string("application/json"));
            }
            let body = common.with(kind.key_field(), Json::string(&template.text));
            Some((kind, Definition::new(kind, body)?.backed_by(&self.name)))
        });
        tool.into_iter().chain(resource).collect()
    }

    /// Returns how to present a reply. A program that `wants_data` cannot read TOON, so gets JSON.
    pub(crate) fn presentation(&self, wants_data: bool) -> Cow<'_, Presentation> {
        match self.presentation.format {
            Format::Toon | Format::Auto if wants_data => {
                Cow::Owned(Presentation { format: Format::Json, ..self.presentation.clone() })
            }
            _ => Cow::Borrowed(&self.presentation),
        }
    }

    pub(crate) fn uri(&self) -> Option<&str> {
        self.resource.as_ref().map(|template| template.text.as_str())
    }
}
