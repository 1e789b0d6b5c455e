//! Writes a service's settings in a client's own dialect.

use std::{path::Path, time::Duration};

use mcpweave_config::{
    Client, Endpoint, Entry, Local, OAuth, Remote, RemoteTransport, Secret,
    variable::{self, Piece, Reference},
};
use serde_json::{Value, json};

use crate::{Machine, files::Keys};

/// An error is the reason why the client cannot express the settings.
pub(super) struct Renderer<'a> {
    pub(super) machine: &'a Machine,
    pub(super) client: Client,
    /// The client's entry from before the install, with its keys.
    pub(super) original: Option<(&'a Entry, &'a Keys)>,
}

/// Fails if `client` would expand a part of `text` that is meant literally.
pub(super) fn check_literal(client: Client, text: &str) -> Result<(), String> {
    let is_expanded = |at| {
        variable::reference_at(&text[at..])
            .is_some_and(|(it, length)| client.expands(it, &text[at..at + length]))
    };
    match text.match_indices(['$', '{']).any(|(at, _)| is_expanded(at)) {
        true => Err(format!("{client} would take a part of its settings for a variable")),
        false => Ok(()),
    }
}

/// Returns the key and value that limit a call in `client`, if it has such a key.
pub(super) fn call_timeout_key(client: Client, timeout: Duration) -> Option<(String, Value)> {
    let seconds = timeout.as_secs() + u64::from(timeout.subsec_millis() > 0);
    let (key, value) = match client {
        Client::Codex => ("tool_timeout_sec", json!(seconds)),
        Client::Zed => ("timeout", json!(seconds)),
        Client::ClaudeCode | Client::Gemini => ("timeout", json!(timeout.as_millis() as u64)),
        _ => return None,
    };
    Some((key.into(), value))
}

/// Returns how long `client` waits for a call by default.
pub(super) fn usual_call_timeout(client: Client) -> Duration {
    Duration::from_secs(match client {
        Client::ClaudeCode => 100_000,
        Client::Gemini => 600,
        Client::Codex => 300,
        _ => 60,
    })
}

impl Renderer<'_> {
    /// Returns the keys that make the client start or reach the server, in `folder` if that is set.
    pub(super) fn launch_keys(&self, entry: &Entry, folder: Option<&Path>) -> Result<Keys, String> {
        let mut keys = match &entry.endpoint {
            Endpoint::Local(local) => self.local(entry, local, folder)?,
            Endpoint::Remote(remote)
                if remote.token_command.is_none()
                    && !remote.oauth.client_credentials
                    && remote.certificate_files().iter().all(|(_, path)| path.is_none()) =>
            {
                self.remote(entry, remote)?
            }
            _ => return Err("only mcpweave can run it".into()),
        };
        let is_empty =
            |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
        // Zed refuses an entry without `args`.
        keys.retain(|key, value| !is_empty(value) || key == "args" && self.client == Client::Zed);
        Ok(keys)
    }

    fn local(&self, entry: &Entry, local: &Local, folder: Option<&Path>) -> Result<Keys, String> {
        let client = self.client;
        let command = self.text(entry, &local.command, false, folder)?;
        let args = local
            .args
            .iter()
            .map(|it| self.text(entry, it, false, folder))
            .collect::<Result<Vec<_>, _>>()?;
        let (mut env, mut forwarded) = (Keys::new(), local.env_vars.clone());
        for (name, value) in &local.env {
            match only_variable(entry, value.expose()) {
                Some(own) if client == Client::Codex && own == name => forwarded.push(name.clone()),
                _ => {
                    _ = env.insert(
                        name.clone(),
                        self.text(entry, value.expose(), true, folder)?.into(),
                    )
                }
            }
        }
        let path = |it: &Option<String>| {
            it.as_ref().map(|it| self.text(entry, it, false, folder)).transpose()
        };
        let cwd = match (folder, path(&local.cwd)?) {
            (Some(folder), cwd) => Some(
                cwd.map_or(folder.to_owned(), |it| folder.join(it)).to_string_lossy().into_owned(),
            ),
            (None, cwd) => cwd,
        };
        let had = |key| self.original.is_some_and(|(_, keys)| keys.contains_key(key));
        let lacks_cwd = matches!(
            client,
            Client::ClaudeCode | Client::ClaudeDesktop | Client::Windsurf | Client::Zed
        );
        if cwd.is_some() && lacks_cwd && !had("cwd") {
            return Err(format!("{client} has no key for a working folder"));
        } else if local.env_file.is_some() && !matches!(client, Client::Cursor | Client::VsCode) {
            return Err(format!("{client} has no key for a dotenv file"));
        } else if !local.inherit_env && client != Client::Codex {
            return Err(format!("{client} has no key for a minimal environment"));
        }
        let states_type = had("type")
            || self.original.is_none() && matches!(client, Client::ClaudeCode | Client::VsCode);
        Ok(object(match client {
            Client::Opencode => {
                json!({"type": "local", "command": ([vec![command], args].concat()), "environment": env, "cwd": cwd})
            }
            Client::Codex => {
                json!({"command": command, "args": args, "env": env, "env_vars": forwarded, "cwd": cwd})
            }
            _ => json!({
                "type": states_type.then_some("stdio"), "command": command, "args": args, "env": env,
                "envFile": path(&local.env_file)?, "cwd": cwd,
            }),
        }))
    }

    fn remote(&self, entry: &Entry, remote: &Remote) -> Result<Keys, String> {
        let (client, url) = (self.client, self.text(entry, &remote.url, false, None)?);
        let is_sse = remote.transport.map_or_else(
            || url.split(['/', '?']).any(|it| it == "sse"),
            |it| it == RemoteTransport::Sse,
        );
        let (mut headers, mut from_variables, mut bearer) = (Keys::new(), Keys::new(), None);
        for (name, value) in &remote.headers {
            let token = value
                .expose()
                .strip_prefix("Bearer ")
                .filter(|_| name.eq_ignore_ascii_case("authorization"));
            match (
                client,
                token.and_then(|it| only_variable(entry, it)),
                only_variable(entry, value.expose()),
            ) {
                (Client::Codex, Some(variable), _) => bearer = Some(variable),
                (Client::Codex, _, Some(variable)) => {
                    _ = from_variables.insert(name.clone(), variable.into())
                }
                _ => {
                    _ = headers
                        .insert(name.clone(), self.text(entry, value.expose(), true, None)?.into())
                }
            }
        }
        let kind = if is_sse { "sse" } else { "http" };
        let mut keys = object(match client {
            Client::ClaudeDesktop => return Err(format!("{client} takes no URL in its file")),
            Client::Codex if is_sse => return Err(format!("{client} does not speak HTTP+SSE")),
            Client::Codex => {
                json!({"url": url, "http_headers": headers, "env_http_headers": from_variables, "bearer_token_env_var": bearer})
            }
            Client::ClaudeCode | Client::VsCode => {
                json!({"type": kind, "url": url, "headers": headers})
            }
            Client::Gemini if is_sse => json!({"type": kind, "url": url, "headers": headers}),
            Client::Gemini => json!({"httpUrl": url, "headers": headers}),
            Client::Windsurf => json!({"serverUrl": url, "headers": headers}),
            Client::Opencode => json!({"type": "remote", "url": url, "headers": headers}),
            _ => json!({"url": url, "headers": headers}),
        });
        keys.extend(self.oauth(entry, &remote.oauth)?);
        Ok(keys)
    }

    fn oauth(&self, entry: &Entry, oauth: &OAuth) -> Result<Keys, String> {
        if let Some((Entry { endpoint: Endpoint::Remote(before), .. }, keys)) = self.original
            && before.oauth == *oauth
        {
            let is_oauth = |key: &str| ["auth", "oauth", "oauth_resource", "scopes"].contains(&key);
            return Ok(keys.clone().into_iter().filter(|(key, _)| is_oauth(key)).collect());
        }
        let text = |it: Option<&str>| it.map(|it| self.text(entry, it, true, None)).transpose();
        let (id, secret) = (
            text(oauth.client_id.as_deref())?,
            text(oauth.client_secret.as_ref().map(Secret::expose))?,
        );
        let (scopes, redirect) =
            (Some(&oauth.scopes).filter(|it| !it.is_empty()), &oauth.redirect_uri);
        let scope = scopes.map(|it| it.join(" "));
        let (key, settings) = match self.client {
            Client::Cursor => {
                ("auth", json!({"CLIENT_ID": id, "CLIENT_SECRET": secret, "scopes": scopes}))
            }
            Client::Gemini => (
                "oauth",
                json!({"clientId": id, "clientSecret": secret, "scopes": scopes, "redirectUri": redirect,
                    "issuer": oauth.issuer, "authorizationUrl": oauth.authorization_url, "tokenUrl": oauth.token_url}),
            ),
            Client::Opencode => (
                "oauth",
                json!({"clientId": id, "clientSecret": secret, "scope": scope, "redirectUri": redirect}),
            ),
            Client::Codex | Client::Zed => {
                ("oauth", json!({"client_id": id, "client_secret": secret}))
            }
            // These ask for the secret, and keep it in a store of their own.
            Client::ClaudeCode => ("oauth", json!({"clientId": id, "scopes": scope})),
            _ => ("oauth", json!({"clientId": id})),
        };
        let mut settings = object(settings);
        settings.retain(|_, value| !value.is_null());
        Ok(object(
            json!({key: settings, "scopes": scopes.filter(|_| self.client == Client::Codex)}),
        ))
    }

    /// Spells `text` so that the client makes of it what mcpweave does.
    fn text(
        &self,
        entry: &Entry,
        text: &str,
        is_setting: bool,
        folder: Option<&Path>,
    ) -> Result<String, String> {
        let client = self.client;
        // What the client's own entry had means the same there as before.
        let original = self
            .original
            .map(|(_, keys)| Value::from(keys.clone()).to_string())
            .unwrap_or_default();
        if original.contains(&json!(text).to_string()) {
            return Ok(text.to_owned());
        }
        let home = self.machine.home.to_string_lossy();
        let spell = |piece| match piece {
            Piece::Literal(text) => check_literal(client, text).map(|()| text.to_owned()),
            Piece::Reference(reference, typed) if client.expands(reference, typed) => {
                Ok(typed.to_owned())
            }
            Piece::Reference(Reference::Home, _) => Ok(home.to_string()),
            Piece::Reference(Reference::Separator, _) => Ok(std::path::MAIN_SEPARATOR_STR.into()),
            Piece::Reference(Reference::BaseDir, _) => {
                Ok(folder.map_or(".".into(), |it| it.to_string_lossy().into()))
            }
            Piece::Reference(reference, typed) => spelled(client, reference)
                .ok_or_else(|| format!("{client} has no way to write `{typed}`")),
        };
        let spelled =
            entry.pieces(text, is_setting).into_iter().map(spell).collect::<Result<String, _>>()?;
        Ok(match spelled.strip_prefix("~/").filter(|_| entry.variable_syntax.is_none()) {
            Some(rest) => format!("{home}/{rest}"),
            None => spelled,
        })
    }
}

fn spelled(client: Client, reference: Reference<'_>) -> Option<String> {
    use Client::{ClaudeCode, Cursor, Gemini, Opencode, VsCode, Windsurf};
    let (name, default) = match (reference, client) {
        (Reference::Variable { name, default }, _) => (name, default),
        (Reference::Bare(name), _) => (name, None),
        (Reference::File(path), Opencode) => return Some(format!("{{file:{path}}}")),
        (Reference::File(path), Windsurf) => return Some(format!("${{file:{path}}}")),
        _ => return None,
    };
    match (client, default) {
        (ClaudeCode | Gemini, None) => Some(format!("${{{name}}}")),
        (ClaudeCode | Gemini, Some(default)) => Some(format!("${{{name}:-{default}}}")),
        (Cursor | VsCode | Windsurf, None | Some("")) => Some(format!("${{env:{name}}}")),
        (Opencode, None | Some("")) => Some(format!("{{env:{name}}}")),
        _ => None,
    }
}

/// Returns the variable that `text` consists of, if it is nothing else.
fn only_variable<'t>(entry: &Entry, text: &'t str) -> Option<&'t str> {
    match entry.pieces(text, true)[..] {
        [
            Piece::Reference(
                Reference::Variable { name, default: None | Some("") } | Reference::Bare(name),
                _,
            ),
        ] => Some(name),
        _ => None,
    }
}

fn object(value: Value) -> Keys {
    if let Value::Object(keys) = value { keys } else { Keys::new() }
}
