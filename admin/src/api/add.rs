//! Adds services.

use mcpweave_registry_core::{self as core, Change, NewServices, config::Source};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{
    common::{Body, Remark, Reply, remarks, reply},
    scope::{GLOBAL, InScope, owner_of},
};
use crate::{
    failure::{Failure, Result},
    state::App,
};

/// Give exactly one of `config`, `command`, `url`, `openapi` and `graphql`. All but `config` need a `name`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Addition {
    name: Option<String>,
    /// Any client's config or a README's snippet, as an object or as text.
    config: Option<Value>,
    /// The command line of a local server.
    command: Option<String>,
    /// The address of a remote server.
    url: Option<String>,
    /// The address or path of a REST API's OpenAPI spec.
    openapi: Option<String>,
    /// The path of a folder of GraphQL operations.
    graphql: Option<String>,
    /// The REST API's address, if not the one in its spec.
    base_url: Option<String>,
    /// Whether the REST API's operations that write are served.
    writes: bool,
    /// Lines of `Name: value`, for a remote server or a REST API.
    headers: String,
    /// Lines of `NAME=value`, for a `command`.
    env: String,
    /// `global`, which is the default, `agent:ID` or `project:FOLDER`.
    scope: Option<String>,
    /// Whether to overwrite a service of the same name.
    replace: bool,
    /// Whether only to report what would happen.
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Added {
    pub(crate) dry_run: bool,
    pub(crate) services: Vec<AddedService>,
    pub(crate) remarks: Vec<Remark>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct AddedService {
    pub(crate) name: String,
    pub(crate) owner: String,
    /// `added`, `attached`, `replaced` or `unchanged`.
    pub(crate) outcome: &'static str,
    pub(crate) target: String,
}

/// Splits each line of `text` in two. An error does not quote the line, which may hold a secret.
fn pairs<'t>(field: &'static str, text: &'t str, between: char) -> Result<Vec<(&'t str, &'t str)>> {
    let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    let pair = |(index, line): (usize, &'t str)| {
        let pair = line.split_once(between).map(|(name, value)| (name.trim(), value.trim()));
        let problem = || {
            Failure::invalid(
                field,
                format!("line {} needs a name, then `{between}`, then a value", index + 1),
            )
        };
        pair.filter(|(name, _)| !name.is_empty()).ok_or_else(problem)
    };
    lines.map(pair).collect()
}

impl Addition {
    /// Returns the services, and the field that they come from.
    fn services(&self) -> Result<(NewServices, &'static str)> {
        let sources = [
            ("command", &self.command),
            ("url", &self.url),
            ("openapi", &self.openapi),
            ("graphql", &self.graphql),
        ];
        let given: Vec<_> = sources
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_deref()?.trim())))
            .collect();
        let name = self.name.as_deref().map(str::trim).filter(|it| !it.is_empty());
        name.map(core::config::check_name)
            .transpose()
            .map_err(|it| Failure::invalid("name", it))?;
        let env = pairs("env", &self.env, '=')?;
        match (&self.config, &given[..], name) {
            (Some(_), [], _) if !env.is_empty() || self.writes || self.base_url.is_some() => Err(
                Failure::invalid("config", "`env`, `writes` and `base_url` belong in the config"),
            ),
            (Some(config), [], None) => Ok((NewServices::new(config.clone()), "config")),
            (Some(config), [], Some(name)) => {
                Ok((NewServices::named(name, Source::Value(config.clone())), "config"))
            }
            (None, [_], None) => Err(Failure::invalid("name", "give the service a name")),
            (None, &[(key, value)], Some(name)) => {
                let mut entry = Map::from_iter([(key.to_owned(), value.into())]);
                entry.extend(
                    self.base_url.as_deref().map(|url| ("base_url".into(), url.trim().into())),
                );
                entry.extend(self.writes.then(|| ("writes".into(), true.into())));
                entry.extend((!env.is_empty()).then(|| ("env".into(), Value::from_iter(env))));
                Ok((NewServices::named(name, Value::from(entry)), key))
            }
            _ => Err(Failure::invalid(
                "config",
                "give exactly one of `config`, `command`, `url`, `openapi` and `graphql`",
            )),
        }
    }
}

/// Add every service of a config, or one from its command or address
#[utoipa::path(post, path = "/services", request_body = Addition, responses((status = OK, body = Added)))]
pub(crate) async fn add_services(app: App, Body(addition): Body<Addition>) -> Reply<Added> {
    app.check_writable()?;
    let scope = InScope::named(addition.scope.as_deref().unwrap_or(GLOBAL)).open(&app)?;
    let ((new, field), dry_run) = (addition.services()?, addition.dry_run);
    let new = new.headers(pairs("headers", &addition.headers, ':')?).replace(addition.replace);
    let add = async |dry_run| {
        scope.add_service(new.clone().dry_run(dry_run)).await.map_err(|error| match error {
            core::Error::Differs(_) => Failure::from(error).at("replace"),
            _ => Failure::from(error).at(field),
        })
    };
    // A spec that is wrong is refused before anything is stored.
    let about_apis = app.parts.host.inspect_apis(&add(true).await?, dry_run).await;
    if let Some(error) = about_apis.iter().find(|it| it.is_error()) {
        return Err(Failure::invalid(field, error));
    }
    let added = add(dry_run).await?;
    let services = added.services.iter().map(|(info, change)| AddedService {
        name: info.name().to_owned(),
        owner: owner_of(info.id()),
        outcome: match change {
            Change::Attached => "attached",
            Change::Replaced => "replaced",
            Change::Unchanged => "unchanged",
            _ => "added",
        },
        target: info.target(false),
    });
    reply(Added {
        dry_run,
        services: services.collect(),
        remarks: remarks(added.diagnostics.into_iter().chain(about_apis)),
    })
}
