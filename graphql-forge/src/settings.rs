//! Reads and validates `forge.yaml`.

use std::{collections::BTreeMap, path::Path, time::Duration};

use mcpweave_forge_common::{
    MAX_REPLY_BYTES, RETRIES, TOKEN_TTL, TokenCommand, certificates, header_map,
};
use mcpweave_http_client::Certificates;
use mcpweave_registry_core::config::{
    Diagnostic, Endpoint, Entry, Environment, Parsed, Redactor, Remote, Secret, SecretValues,
};
use reqwest::{Url, header::HeaderMap};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    ForgeError,
    api::access::Access,
    files,
    inputs::JsonType,
    reply::Format,
    schema::{Schema, SchemaSource},
};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct SettingsFile {
    /// The server's name.
    name: Option<String>,
    /// The GraphQL endpoint. It takes variables.
    url: String,
    /// A shell command that prints a bearer token.
    token_command: Option<String>,
    /// That command's environment.
    #[serde(default)]
    #[schemars(schema_with = "crate::field_schemas::scalars_by_name")]
    env: BTreeMap<String, String>,
    /// Whether our environment is added to it.
    #[serde(default)]
    env_passthrough: bool,
    /// How long a token is kept; `5m` by default.
    token_ttl: Option<Time>,
    /// Sent with each request. They take variables.
    #[serde(default)]
    #[schemars(schema_with = "crate::field_schemas::scalars_by_name")]
    headers: BTreeMap<String, String>,
    /// A PEM file of certificate authorities to trust besides the system's.
    ca_file: Option<String>,
    /// A PEM file with the certificate to present to the API.
    client_cert: Option<String>,
    /// A PEM file with that certificate's private key.
    client_key: Option<String>,
    /// For the token command, and for each request; `30s` by default.
    timeout: Option<Time>,
    /// For a reply, and for all the pages of a call.
    max_reply_bytes: Option<u64>,
    /// For a query that gets 429 or 503 with `Retry-After`.
    retries: Option<u32>,
    /// A file of SDL or introspection JSON, or `introspect`.
    schema: Option<String>,
    /// For each custom scalar, a JSON type or a JSON Schema.
    #[serde(default)]
    scalars: Map<String, Value>,
    /// How replies are spelled, for tools that do not say.
    #[schemars(schema_with = "crate::field_schemas::output", default)]
    output: Option<String>,
    /// `true` lets a model search the schema and write queries; `writes` allows mutations too.
    #[serde(default)]
    explore: Explore,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("enum" = [true, false, "writes"]))]
pub(crate) enum Explore {
    #[default]
    No,
    Reads,
    Writes,
}

impl TryFrom<Value> for Explore {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(is_on), _) => Ok(if is_on { Self::Reads } else { Self::No }),
            (_, Some("writes")) => Ok(Self::Writes),
            _ => Err("must be `true`, `false` or `writes`"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["number", "string"]))]
struct Time(Duration);

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = match text.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text).ok(),
        };
        time.map(Self).ok_or("must be a number of seconds, or a time such as `500ms` or `5m`")
    }
}

pub(crate) struct Settings {
    pub(crate) file: Parsed,
    pub(crate) name: Option<String>,
    pub(crate) access: Access,
    pub(crate) schema: Option<SchemaSource>,
    /// The JSON Schema of each custom scalar that has one.
    pub(crate) scalars: Map<String, Value>,
    pub(crate) output: Format,
    pub(crate) explore: Explore,
}

impl Settings {
    /// Returns the settings of `folder`, and warnings about them.
    pub(crate) fn read(
        folder: &Path,
        options: &crate::ForgeOptions,
    ) -> Result<(Self, Vec<Diagnostic>), ForgeError> {
        let parsed = Parsed::read(&files::settings(folder)?.as_path().into())?;
        let (file, mut findings) = parsed.decode::<SettingsFile>();
        let Some(file) = file else { return Err(ForgeError::Invalid(findings)) };

        let address = address(&file, folder, &parsed, &options.secrets)
            .map_err(|problem| findings.push(problem));
        let output = Format::named(file.output.as_deref(), Format::Raw, &parsed, &mut findings);
        let scalars = scalars(file.scalars, &parsed, &mut findings);
        let timeout = file.timeout.map_or(Duration::from_secs(30), |time| time.0);
        if timeout.is_zero() {
            findings.push(parsed.place("timeout", Diagnostic::error("`timeout` must be above 0")));
        }
        let (Ok((url, headers, credentials, certificates)), false) =
            (address, findings.iter().any(Diagnostic::is_error))
        else {
            return Err(ForgeError::Invalid(findings));
        };

        let line = file.token_command.filter(|line| !line.trim().is_empty());
        let token_command = line.map(|line| TokenCommand {
            line: line.into(),
            env: secret_values(&file.env),
            passthrough: file.env_passthrough,
            folder: options.command_folder.clone(),
            ttl: file.token_ttl.map_or(TOKEN_TTL, |time| time.0),
        });
        let max_reply_bytes = file.max_reply_bytes.unwrap_or(MAX_REPLY_BYTES as u64);
        let access = Access {
            url,
            headers,
            credentials,
            certificates,
            token_command,
            timeout,
            max_reply_bytes: max_reply_bytes.try_into().unwrap_or(usize::MAX),
            retries: file.retries.unwrap_or(RETRIES),
        };
        let schema = file.schema.filter(|it| !it.is_empty()).map(|schema| match schema.as_str() {
            "introspect" => SchemaSource::Introspect,
            path => SchemaSource::File(folder.join(path)),
        });
        let explore = file.explore;
        let schema = schema.or((explore != Explore::No).then_some(SchemaSource::Introspect));
        let name = file.name.filter(|name| !name.is_empty());
        Ok((Self { file: parsed, name, access, schema, scalars, output, explore }, findings))
    }

    /// Returns a warning for each of `scalars` that `schema` does not have.
    pub(crate) fn unknown_scalars(&self, schema: &Schema) -> Vec<Diagnostic> {
        let known = schema.types.iter().filter(|(_, ty)| ty.is_scalar());
        let known = known.map(|(name, _)| name.as_str());
        let unknown = self.scalars.keys().filter(|name| schema.get_scalar(name).is_none());
        let warning = |name: &String| {
            let problem = Diagnostic::warning(format!("the schema has no scalar `{name:.80}`"));
            let problem = problem.with_fix("remove it").suggesting(name, known.clone());
            self.file.place(&format!("scalars/{name}"), problem)
        };
        unknown.map(warning).collect()
    }

    pub(crate) fn schema_file(&self) -> Option<&Path> {
        match &self.schema {
            Some(SchemaSource::File(path)) => Some(path),
            _ => None,
        }
    }
}

fn secret_values(map: &BTreeMap<String, String>) -> BTreeMap<String, Secret> {
    map.iter().map(|(name, value)| (name.clone(), value.into())).collect()
}

/// Resolves the URL, headers and certificate files, expanding variables as in a remote server's entry.
fn address(
    file: &SettingsFile,
    folder: &Path,
    parsed: &Parsed,
    secrets: &SecretValues,
) -> Result<(Url, HeaderMap, Redactor, Certificates), Diagnostic> {
    let problem = |key: &str, message: String| parsed.place(key, Diagnostic::error(message));
    let mut remote = Remote::new(&file.url);
    remote.headers = secret_values(&file.headers);
    [remote.ca_file, remote.client_cert, remote.client_key] =
        [&file.ca_file, &file.client_cert, &file.client_key].map(Clone::clone);
    let mut entry = Entry::new(Endpoint::Remote(remote));
    entry.base_dir = Some(folder.to_owned());
    let resolved =
        entry.resolve(&Environment::current().with_secrets(secrets.clone())).map_err(|error| {
            let message = error.to_string();
            let key = message.split(['`', '.']).nth(1).unwrap_or("url").to_owned();
            problem(&key, message)
        })?;
    let credentials = resolved.redactor();
    let Endpoint::Remote(remote) = resolved.endpoint else {
        return Err(problem("url", "`url` is not an address".into()));
    };
    let url = Url::parse(&remote.url)
        .map_err(|error| problem("url", format!("`url` is not an address: {error}")))?;
    let headers = header_map(&remote)
        .map_err(|invalid| parsed.place(&format!("headers/{}", invalid.0), invalid.into()))?;
    let certificates = certificates(&remote).map_err(|invalid| parsed.place("url", invalid))?;
    Ok((url, headers, credentials, certificates))
}

fn scalars(
    given: Map<String, Value>,
    parsed: &Parsed,
    findings: &mut Vec<Diagnostic>,
) -> Map<String, Value> {
    let is_type = |name: &str| JsonType::named(name).is_some();
    let as_schema = |(name, value): (String, Value)| match value.as_str().and_then(JsonType::named)
    {
        Some(json_type) => Some((name, json_type.schema().into())),
        None if value.is_object() && value["type"].as_str().is_none_or(is_type) => {
            Some((name, value))
        }
        None => {
            let problem = Diagnostic::error(format!("the scalar `{name}` has no usable type"))
                .with_fix(format!("give a JSON Schema, or one of {}", JsonType::listed()));
            findings.push(parsed.place(&format!("scalars/{name}"), problem));
            None
        }
    };
    given.into_iter().filter_map(as_schema).collect()
}
