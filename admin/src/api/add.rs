//! Adds services.

use mcpweave_registry_core::{
    self as core, Change, NewServices,
    config::{PastedCommand, Reader, check_name},
};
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
    /// The command line of a local server, or a client's `mcp add` command. `config` takes those too.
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
    fn services(&self, reader: &Reader) -> Result<(NewServices, &'static str)> {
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
        name.map(check_name).transpose().map_err(|it| Failure::invalid("name", it))?;
        let is_command = |text: &str| {
            (!text.contains(['{', '[']) || text.contains(" mcp add"))
                && reader.parse(&text.into()).is_err()
        };
        match (&self.config, &given[..]) {
            (Some(Value::String(text)), []) if is_command(text) => {
                self.command(name, "config", text)
            }
            (Some(_), [])
                if !self.env.trim().is_empty() || self.writes || self.base_url.is_some() =>
            {
                Err(Failure::invalid(
                    "config",
                    "`env`, `writes` and `base_url` belong in the config",
                ))
            }
            (Some(config), []) => Ok((
                name.map_or_else(
                    || config.clone().into(),
                    |name| NewServices::named(name, config.clone()),
                ),
                "config",
            )),
            (None, &[("command", text)]) => self.command(name, "command", text),
            (None, &[(key, value)]) => {
                self.one(name, key, Map::from_iter([(key.to_owned(), value.into())]))
            }
            _ => Err(Failure::invalid(
                "config",
                "give exactly one of `config`, `command`, `url`, `openapi` and `graphql`",
            )),
        }
    }

    fn command(
        &self,
        name: Option<&str>,
        field: &'static str,
        text: &str,
    ) -> Result<(NewServices, &'static str)> {
        let pasted = PastedCommand::read(text).map_err(|it| Failure::invalid(field, it))?;
        self.one(name.or(pasted.name.as_deref()), field, pasted.entry)
    }

    fn one(
        &self,
        name: Option<&str>,
        field: &'static str,
        mut entry: Map<String, Value>,
    ) -> Result<(NewServices, &'static str)> {
        let name = name.ok_or_else(|| Failure::invalid("name", "give the service a name"))?;
        entry.extend(self.base_url.as_deref().map(|url| ("base_url".into(), url.trim().into())));
        entry.extend(self.writes.then(|| ("writes".into(), true.into())));
        for (variable, value) in pairs("env", &self.env, '=')? {
            if let Value::Object(all) = entry.entry("env").or_insert(Map::new().into()) {
                all.insert(variable.into(), value.into());
            }
        }
        Ok((NewServices::named(name, Value::from(entry)), field))
    }
}

/// Add every service of a config, or one from its command or address
#[utoipa::path(post, path = "/services", request_body = Addition, responses((status = OK, body = Added)))]
pub(crate) async fn add_services(app: App, Body(addition): Body<Addition>) -> Reply<Added> {
    app.check_writable()?;
    let scope = InScope::named(addition.scope.as_deref().unwrap_or(GLOBAL)).open(&app)?;
    let ((new, field), dry_run) =
        (addition.services(&app.parts.registry.reader())?, addition.dry_run);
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
