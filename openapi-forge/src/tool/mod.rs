//! Compiles one operation into a tool: its definition for clients, and how to make its request.

mod body;
mod definition;
mod parameters;

use std::sync::Arc;

use mcpweave_forge_common::Encoder;
use mcpweave_registry_core::{
    Definition,
    config::{ResultSettings, glob_matches},
};
use mcpweave_shaping::Shape;
use reqwest::{Url, header::HeaderValue};

use crate::{
    credentials::Placement,
    request::{PathTemplate, Template},
    schema::Schemas,
    setup::Setup,
    spec::{Media, Operation, Server, Servers, Spec, members},
};

pub(crate) struct Tool {
    pub(crate) template: Template,
    /// The operation's own address if it has one, or else the reason why it cannot be called.
    pub(crate) server: Result<Option<Box<Url>>, String>,
    pub(crate) placement: Arc<Placement>,
    pub(crate) shape: Shape,
    pub(crate) max_pages: u64,
}

pub(crate) struct Compiler<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) spec: &'a Spec,
    pub(crate) servers: &'a Servers,
    pub(crate) schemas: Schemas,
}

impl Compiler<'_> {
    /// Returns the tool and its definition, or the reason why the operation cannot be one.
    pub(crate) fn compile(
        &mut self,
        operation: &Operation,
        name: &str,
        placement: Arc<Placement>,
    ) -> Result<(Tool, Definition), String> {
        let path = PathTemplate::parse(&operation.path)?;
        let declared = self.declared_parameters(operation)?;
        let body = self.body(operation, &declared)?;
        let (parameters, mut inputs) =
            self.parameters(&declared, &path, &placement, body.is_some())?;
        let body = body.map(|(body, input)| {
            inputs.push(input);
            body
        });
        let server = self.servers.of_operation(operation);
        // With the whole path in the description, the lock notices when it changes.
        let route = format!(
            "{} {:.300}{:.300}",
            operation.method,
            self.servers.stated_path(&server),
            operation.path
        );
        let definition = definition::of(operation, name, &route, inputs, &mut self.schemas)?;
        let (method, accept) = (operation.method.clone(), self.accept(operation));
        let results = self.results(name);
        let mut shape = Shape::default();
        (shape.output, shape.max_bytes) =
            (results.output, results.max_bytes.filter(|&limit| limit > 0));
        shape.encoder = Some(Arc::new(Encoder::default()));
        shape.select = results.select.filter(|keys| !keys.is_empty());
        let tool = Tool {
            template: Template { method, path, parameters, body, accept },
            server: self.address(server),
            max_pages: results.paginate.filter(|_| operation.only_reads()).unwrap_or(0),
            placement,
            shape,
        };
        Ok((tool, definition))
    }

    fn address(&self, server: Server) -> Result<Option<Box<Url>>, String> {
        let is_elsewhere = |own: &Url| own.origin() != self.servers.base.origin();
        match server {
            Server::Own(own) if self.setup.is_confined_to_one_host() && is_elsewhere(&own) => {
                Err(format!(
                    "is not called, since it is on another host than the API; add a second service with \
                 `base_url` set to {own}"
                ))
            }
            Server::Own(own) => Ok(Some(own.into())),
            Server::Common | Server::Replaced(_) => Ok(None),
            Server::Unknown => {
                Err("is not called, since the spec names no server for it; set `base_url`".into())
            }
        }
    }

    /// Returns the entry's settings for the results of the tool `name`. Later rules win.
    fn results(&self, name: &str) -> ResultSettings {
        let settings = &self.setup.settings;
        let rules = settings.operations.iter().filter(|(pattern, _)| glob_matches(pattern, name));
        rules.fold(settings.results.clone(), |all, (_, rule)| all.overridden_by(rule))
    }

    /// Returns the `Accept` header: JSON if the operation offers it, and otherwise what it offers.
    fn accept(&mut self, operation: &Operation) -> Option<HeaderValue> {
        let mut offered = self.spec.media_types(operation, "produces");
        let responses = operation.node.child("responses");
        for (_, response) in
            members(&responses.members).filter(|(status, _)| status.starts_with('2'))
        {
            let response =
                self.schemas.documents.follow(responses.document, response).unwrap_or_default();
            offered
                .extend(members(&response.child("content").members).map(|(it, _)| it.into_owned()));
        }
        let json = offered.iter().filter(|it| Media::of(it) == Media::Json && !it.contains('*'));
        let wanted = json.min_by_key(|it| *it != "application/json").or(offered.first())?;
        HeaderValue::try_from(format!("{wanted}, */*;q=0.5")).ok()
    }
}
