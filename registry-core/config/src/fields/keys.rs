//! Every client's keys for an entry's settings.

use std::{collections::HashMap, sync::LazyLock};

use crate::spelling::{self, Dictionary};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Field {
    Command,
    Args,
    Env,
    EnvFile,
    EnvKeys,
    EnvVars,
    InheritEnv,
    Cwd,
    Url,
    Headers,
    EnvHeaders,
    ForwardHeaders,
    RequireForwarded,
    Approve,
    Approver,
    Rate,
    OAuth,
    Scopes,
    TokenCommand,
    BearerToken,
    BearerVariable,
    CaFile,
    ClientCert,
    ClientKey,
    Transport,
    Enabled,
    Disabled,
    Lazy,
    Isolation,
    Era,
    Description,
    Include,
    Exclude,
    Denied,
    Timeout,
    StartTimeout,
    CallTimeout,
    IdleTimeout,
    BareVariables,
    VariableSyntax,
    BaseDir,
    FollowSession,
    /// A key that only an OpenAPI entry has. Those are listed in `openapi.rs`.
    OpenApi,
    /// Read with the document around the entry, and not kept.
    Placement,
}

/// The first key of a field is the one to suggest. Case, `_` and `-` make no difference.
const KEYS: &[(Field, &[&str])] = &[
    (Field::Command, &["command", "cmd"]),
    (Field::Args, &["args", "arguments"]),
    (Field::Env, &["env", "envs", "environment"]),
    (Field::EnvFile, &["envFile"]),
    (Field::EnvKeys, &["env_keys"]),
    (Field::EnvVars, &["env_vars"]),
    (Field::InheritEnv, &["inherit_env"]),
    (Field::Cwd, &["cwd", "workingDir", "workingDirectory"]),
    (Field::Url, &["url", "uri", "serverUrl", "baseUrl", "httpUrl"]),
    (Field::Headers, &["headers", "http_headers"]),
    (Field::EnvHeaders, &["env_http_headers"]),
    (Field::ForwardHeaders, &["forward_headers"]),
    (Field::RequireForwarded, &["require_forwarded"]),
    (Field::Approve, &["approve"]),
    (Field::Approver, &["approver"]),
    (Field::Rate, &["rate"]),
    (Field::OAuth, &["oauth", "auth"]),
    (Field::Scopes, &["scopes"]),
    (Field::TokenCommand, &["token_command"]),
    (Field::BearerToken, &["bearer_token"]),
    (Field::BearerVariable, &["bearer_token_env_var"]),
    (Field::CaFile, &["ca_file"]),
    (Field::ClientCert, &["client_cert"]),
    (Field::ClientKey, &["client_key"]),
    (Field::Transport, &["transport", "type", "transportType"]),
    (Field::Enabled, &["enabled", "isActive"]),
    (Field::Disabled, &["disabled"]),
    (Field::Lazy, &["lazy"]),
    (Field::Isolation, &["isolation"]),
    (Field::Era, &["era"]),
    (Field::Description, &["description"]),
    (
        Field::Include,
        &["includeTools", "enabled_tools", "available_tools", "allowedTools", "tools"],
    ),
    (Field::Exclude, &["excludeTools", "disabledTools"]),
    (Field::Denied, &["denied_by_clients"]),
    (Field::Timeout, &["timeout"]),
    (
        Field::StartTimeout,
        &[
            "start_timeout_ms",
            "start_timeout_sec",
            "startup_timeout_sec",
            "startup_timeout_ms",
            "connectionTimeout",
        ],
    ),
    (
        Field::CallTimeout,
        &["call_timeout_ms", "call_timeout_sec", "tool_timeout_sec", "timeout_ms", "timeout_sec"],
    ),
    (Field::IdleTimeout, &["idle_timeout_ms", "idle_timeout_sec"]),
    (Field::BareVariables, &["bare_variables"]),
    (Field::VariableSyntax, &["variable_syntax"]),
    (Field::BaseDir, &["base_dir"]),
    (Field::FollowSession, &["follow_session"]),
    (Field::Placement, &["name", "_mcpstore"]),
];

/// A key as this table spells it, with its rank among its field's keys.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) field: Field,
    pub(super) key: &'static str,
    pub(super) rank: usize,
}

pub(super) fn all() -> impl Iterator<Item = Known> {
    KEYS.iter().flat_map(|&(field, keys)| {
        keys.iter().enumerate().map(move |(rank, key)| Known { field, key, rank })
    })
}

pub(super) fn find(key: &str) -> Option<Known> {
    static BY_KEY: LazyLock<HashMap<String, Known>> =
        LazyLock::new(|| all().map(|known| (spelling::fold(known.key), known)).collect());
    BY_KEY.get(&spelling::fold(key)).copied()
}

/// Whether `key` says how a server is started or reached. An entry's other keys are its client's.
pub fn is_launch_key(key: &str) -> bool {
    use Field::*;
    let is_launch = |known: Known| {
        matches!(known.field, Command | Args | Env | EnvFile | EnvKeys | EnvVars | InheritEnv | Cwd)
            || matches!(known.field, Url | Headers | EnvHeaders | Transport | BaseDir)
            || matches!(known.field, OAuth | Scopes | TokenCommand | BearerToken | BearerVariable)
    };
    find(key).is_some_and(is_launch) || key == "oauth_resource"
}

/// Returns the known key that `key` is probably a misspelling of.
pub(super) fn nearest(key: &str) -> Option<Known> {
    static DICTIONARY: LazyLock<Dictionary<'static>> =
        LazyLock::new(|| Dictionary::new(all().map(|known| known.key)));
    // `comment` is two typos away from `command`, but is never meant as it.
    if spelling::same(key, "comment") {
        return None;
    }
    DICTIONARY.nearest(key).and_then(find)
}
