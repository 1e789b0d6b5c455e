//! Arguments that a manifest fixes: hidden from the schema, and set on every call.

use std::{cell::OnceCell, collections::HashSet, sync::Arc};

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Json, Object, Provider, Request,
    config::{Diagnostic, Secret, closest},
    routing::Offer,
};
use mcpweave_workflow::model::secrets;
use tokio::sync::watch;

use crate::{manifest::Rule, results};

/// Applies fixed arguments to one upstream's tools.
pub(super) struct ArgumentFixer<'a> {
    tools: &'a [Definition],
    provider: &'a Arc<dyn Provider>,
    /// The names of the arguments of all the tools.
    known: OnceCell<HashSet<String>>,
}

impl<'a> ArgumentFixer<'a> {
    pub(super) fn new(tools: &'a [Definition], provider: &'a Arc<dyn Provider>) -> Self {
        Self { tools, provider, known: OnceCell::new() }
    }

    /// Applies the fixed arguments, and returns whether `offer` may be served. It may not if one
    /// looks misspelled or cannot be sent, since the caller could then set the intended argument.
    pub(super) fn apply(
        &self,
        offer: &mut Offer,
        rules: &[&Rule],
        warn: &mut impl FnMut(&Rule, Diagnostic),
    ) -> bool {
        if rules.iter().all(|rule| rule.arguments.is_empty()) {
            return true;
        }
        let tool = offer.definition.key();
        let schema = offer.definition.body().get_object("inputSchema").unwrap_or_default();
        let properties = schema.get_object("properties").unwrap_or_default();
        let is_closed = schema.get("additionalProperties").is_some_and(|it| it.text() == "false");
        let mut fixed = FixedArgumentsProvider {
            provider: self.provider.clone(),
            names: Vec::new(),
            secrets: Vec::new(),
            values: Object::new(),
        };
        for (rule, (name, value)) in
            rules.iter().flat_map(|it| std::iter::repeat(it).zip(&it.arguments))
        {
            let is_declared = properties.get(name).is_some();
            // A glob's argument does not have to exist in every tool that the glob matches.
            if !(is_declared || rule.is_glob() && self.known().contains(name)) {
                let problem = Diagnostic::warning(format!("`{tool}` has no argument `{name}`"));
                if let Some(meant) = closest(name, properties.iter().map(|(key, _)| key)) {
                    warn(
                        rule,
                        problem.with_fix(format!("did you mean `{meant}`? It is left out for now")),
                    );
                    return false;
                } else if is_closed {
                    warn(
                        rule,
                        problem.with_fix("correct or remove it. The tool is left out for now"),
                    );
                    return false;
                } else if !properties.is_empty() {
                    warn(rule, problem);
                }
            }
            fixed.names.push(name.clone());
            if is_declared || !is_closed && (!rule.is_glob() || schema.get("properties").is_none())
            {
                fixed.values.set(name, value.clone().into());
                fixed.secrets.extend(secrets::within(&serde_json::json!({name: value})));
            }
        }
        let schema = Json::from(&without(schema, &fixed.names));
        let body = offer.definition.body().clone().with("inputSchema", schema);
        (offer.definition, offer.via) =
            (offer.definition.with_body(body), Some(Arc::new(fixed) as _));
        true
    }

    fn known(&self) -> &HashSet<String> {
        self.known.get_or_init(|| {
            let schemas =
                self.tools.iter().filter_map(|tool| tool.body().get_object("inputSchema"));
            let properties: Vec<_> = schemas.filter_map(|it| it.get_object("properties")).collect();
            properties.iter().flat_map(Object::iter).map(|(key, _)| key.to_owned()).collect()
        })
    }
}

fn without(mut schema: Object, names: &[String]) -> Object {
    if let Some(mut properties) = schema.get_object("properties") {
        for name in names {
            properties.remove(name);
        }
        schema.set("properties", Json::from(&properties));
    }
    if let Some(required) = schema.get("required").and_then(Json::to_items) {
        let is_open =
            |name: &Json| name.as_str().is_none_or(|name| !names.iter().any(|it| *it == name));
        schema.set("required", required.into_iter().filter(is_open).collect());
    }
    schema
}

/// One tool, with some of its arguments set.
struct FixedArgumentsProvider {
    provider: Arc<dyn Provider>,
    /// The arguments that a caller cannot set. Those that the tool lacks are not in `values`.
    names: Vec<String>,
    values: Object,
    secrets: Vec<Secret>,
}

#[async_trait]
impl Provider for FixedArgumentsProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.provider.catalog()
    }

    async fn request(
        &self,
        mut request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let mut arguments = match results::arguments(&request) {
            Ok(arguments) => arguments,
            Err(reason) => return Ok(Object::text_result(&reason, true)),
        };
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        if let Some(key) = arguments.ambiguous_key(&names) {
            let reason =
                format!("the argument `{key}` is repeated, or stands for one that is fixed");
            return Ok(Object::text_result(&reason, true));
        }
        for name in names {
            match self.values.get(name) {
                Some(value) => arguments.set(name, value.clone()),
                None => drop(arguments.remove(name)),
            }
        }
        request.params.set("arguments", Json::from(&arguments));
        request.secrets.extend_from_slice(&self.secrets);
        // A server's error may quote the call, including secrets that the caller must not see.
        let scrubbed = |message: Object| {
            let redactor = secrets::redactor(&Json::from(&self.values));
            Object::parse(redactor.json(&message.to_string()))
                .map_err(|_| CallError::Unavailable("the tool failed".into()))
        };
        match self.provider.request(request, context).await {
            Ok(result) if result.is_error() => scrubbed(result),
            Err(CallError::Refused(error)) => Err(CallError::Refused(scrubbed(error)?)),
            outcome => outcome,
        }
    }
}
