//! The lock's record of one upstream.

use std::{
    collections::{BTreeMap, HashSet},
    env,
};

use mcpweave_registry_core::{
    Catalog, Definition, Json, ListKind,
    config::{self, Endpoint, Entry, Environment, Secret},
};
use mcpweave_workflow::model::secrets;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::canonical::compact;

/// Shorter values are not masked: they are settings, and would match unrelated text.
const SHORTEST_SECRET: usize = 6;
/// Nor are plain words up to this length, such as `postgres`: masking one would give it away.
const LONGEST_WORD: usize = 12;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The name of the config file that defines the upstream. Files in one folder share a lock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) config: Option<String>,
    /// The upstream's command, URL or folder, as written and with credentials masked.
    pub(crate) source: Canonical,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) instructions: Option<String>,
    pub(super) tools: BTreeMap<String, Canonical>,
}

/// JSON in canonical form, so that equivalent texts compare equal.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Canonical(pub(super) Json);

impl Canonical {
    fn of(json: &Json) -> Self {
        Self(Json::parse(compact(json)).unwrap_or_else(|_| json.clone()))
    }
}

impl<'de> Deserialize<'de> for Canonical {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::of(&Json::deserialize(deserializer)?))
    }
}

impl Record {
    pub(crate) fn of(entry: &Entry, catalog: &Catalog) -> Self {
        let hidden = quotable_credentials(entry);
        let tool =
            |tool: &Definition| (tool.key().to_owned(), scrubbed(&tool.body().into(), &hidden));
        let instructions = catalog.instructions.clone().filter(|text| !text.is_empty());
        let hide = |text: String, it: &Secret| text.replace(it.expose(), Secret::MASK);
        Self {
            config: None,
            source: source(entry),
            instructions: instructions.map(|text| hidden.iter().fold(text, hide)),
            tools: catalog.list(ListKind::Tools).iter().map(tool).collect(),
        }
    }

    /// Returns this record as the current release would have written it for the same upstream.
    ///
    /// Earlier releases repaired and masked less, and let GraphQL tools take additional properties.
    pub(crate) fn migrated(&self, entry: &Entry) -> Self {
        let mut catalog = self.catalog();
        let migrate = |tool: &Definition| {
            let mut body = tool.mended(ListKind::Tools, &mut Vec::new())?.body().clone();
            let schema = body.get_object("inputSchema")?;
            if entry.endpoint.kind() == "graphql" && schema.get("additionalProperties").is_none() {
                let closed = schema.with("additionalProperties", json!(false).into());
                body.set("inputSchema", Json::from(&closed));
            }
            Some(tool.with_body(body))
        };
        let tools = catalog.list_mut(ListKind::Tools);
        *tools = tools.iter().filter_map(migrate).collect();
        let masked = config::masked(self.source.0.to().unwrap_or_default());
        let source = scrubbed(&masked.into(), &credentials(entry, entry));
        let source = if source == self::source(entry) { source } else { self.source.clone() };
        Self { config: self.config.clone(), source, ..Self::of(entry, &catalog) }
    }

    /// Returns what the upstream listed when it was locked.
    pub(crate) fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        catalog.instructions = self.instructions.clone();
        // Restore the name, since masking may have changed it inside the definition.
        let tool = |(name, tool): (&String, &Canonical)| {
            Definition::new(ListKind::Tools, tool.0.to_object()?.with("name", Json::string(name)))
        };
        catalog.list_mut(ListKind::Tools).extend(self.tools.iter().filter_map(tool));
        catalog
    }
}

pub(crate) fn source(entry: &Entry) -> Canonical {
    let is_source = |key: &str| {
        matches!(key, "command" | "args" | "cwd" | "url" | "base_url")
            || key == entry.endpoint.kind()
    };
    let mut alone = Entry::new(entry.endpoint.clone());
    alone.bare_variables = entry.bare_variables;
    let mut settings: Map<_, _> = alone.to_masked_value().as_object().cloned().unwrap_or_default();
    settings.retain(|key, _| is_source(key));
    scrubbed(&Value::from(settings).into(), &credentials(entry, entry))
}

/// Returns the credentials that a server might repeat, for example in a parameter's default.
fn quotable_credentials(entry: &Entry) -> Vec<Secret> {
    let resolved = entry.resolve(&Environment::current()).unwrap_or(entry.clone());
    let mut hidden = credentials(entry, &resolved);
    if matches!(entry.endpoint, Endpoint::Local(_)) {
        hidden.extend(inherited_credentials());
    }
    // These come last, so that masking an earlier release's record again gives the same text.
    hidden.extend(resolved.redactor().distinct());
    hidden
}

/// Returns an entry's secrets, except variables such as `NODE_ENV` whose name, value and origin do
/// not suggest a secret.
fn credentials(declared: &Entry, resolved: &Entry) -> Vec<Secret> {
    let (mut plain, mut secret) = (HashSet::new(), HashSet::new());
    if let (Endpoint::Local(declared), Endpoint::Local(resolved)) =
        (&declared.endpoint, &resolved.endpoint)
    {
        for (name, value) in &resolved.env {
            let is_expanded =
                declared.env.get(name).is_some_and(|it| it.expose() != value.expose());
            let is_secret = is_expanded || secrets::has_secret(&json!({name: value.expose()}));
            if is_secret { &mut secret } else { &mut plain }.insert(value.expose());
        }
    }
    let is_plain = |text: &str| plain.contains(text) && !secret.contains(text);
    let mut all = resolved.secrets();
    all.retain(|it| is_distinctive(it.expose()) && !is_plain(it.expose()));
    all
}

/// Returns the credentials in this process's environment, which a local server inherits.
fn inherited_credentials() -> impl Iterator<Item = Secret> {
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    variables
        .filter(|(name, value)| {
            name != "PWD" && is_distinctive(value) && secrets::has_secret(&json!({name: value}))
        })
        .map(|(_, value)| value.into())
}

fn is_distinctive(secret: &str) -> bool {
    let is_word =
        secret.len() <= LONGEST_WORD && secret.bytes().skip(1).all(|it| it.is_ascii_lowercase());
    secret.len() >= SHORTEST_SECRET && !is_word
}

fn scrubbed(json: &Json, hidden: &[Secret]) -> Canonical {
    let whole = Canonical::of(json);
    let hide = |text: String, it: &Secret| match text.contains(&secrets::escaped(it.expose())) {
        // A numeric secret may appear outside a string, where a mask would break the JSON.
        true => Json::parse(text.replace(&secrets::escaped(it.expose()), Secret::MASK))
            .map_or(text, |it| it.to_string()),
        false => text,
    };
    match hidden.iter().fold(whole.0.to_string(), hide) {
        text if text == whole.0.text() => whole,
        text => Json::parse(text).map_or(whole, |json| Canonical::of(&json)),
    }
}
