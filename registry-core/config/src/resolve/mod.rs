//! Resolves a declared entry for use: expands variables, loads dotenv files and makes paths
//! absolute.

mod dotenv;
mod environment;
mod error;
mod expander;
mod naming;

use std::{
    collections::BTreeMap,
    path::{self, Path},
};

use crate::{
    Endpoint, Entry, Local, OpenApi, Remote, Secret, command_line, fields::check,
    folder::has_folder,
};
pub use environment::Environment;
use error::Cause;
pub use error::ResolveError;
use expander::Expander;
pub use naming::secrets_named_in;

/// The variable in which an editor that starts a gateway outside its open folder names that folder.
pub const WORKSPACE_VARIABLE: &str = "MCPWEAVE_WORKSPACE";

/// The variable that holds the key to a store's credentials. No entry can read it.
pub const KEY_VARIABLE: &str = "MCPWEAVE_KEY";

impl Entry {
    /// Returns the entry to connect with: each reference is replaced once, `env_file` and
    /// `env_vars` are merged into `env`, and `cwd` and a `command` with a folder are made absolute.
    ///
    /// This reads the files that the entry names. The result holds secrets and is not for storing.
    pub fn resolve(&self, environment: &Environment) -> Result<Entry, ResolveError> {
        let base_dir = self.base_dir.as_deref().unwrap_or(Path::new("."));
        let base_dir = path::absolute(base_dir).unwrap_or_else(|_| base_dir.to_owned());
        let mut expander = Expander::new(self, environment, &base_dir);
        let endpoint = match &self.endpoint {
            Endpoint::Local(local) => Endpoint::Local(local.resolve(&mut expander, &base_dir)),
            Endpoint::Remote(remote) => {
                // Goose lets a remote entry's headers use the entry's own variables.
                expander.own = expand_all(&mut expander, "env", self.remote_env());
                let url = address(&mut expander, "url", &remote.url);
                Endpoint::Remote(remote.resolve(url, &mut expander, &base_dir))
            }
            Endpoint::OpenApi(api) => {
                let mut spec = expander.path(OpenApi::KIND, &api.spec);
                if !spec.contains("://") {
                    spec = joined(&base_dir, &spec);
                }
                let url = api.base_url().map(|url| address(&mut expander, "base_url", url));
                let remote = api.remote.resolve(url.unwrap_or_default(), &mut expander, &base_dir);
                Endpoint::OpenApi(OpenApi { spec, remote, ..api.clone() })
            }
            Endpoint::Other { kind, source } => {
                Endpoint::Other { kind: kind.clone(), source: expander.path(kind, source) }
            }
        };
        if !expander.faults.is_empty() {
            return Err(ResolveError { faults: expander.faults });
        }
        let (expanded_secrets, expanded_credentials) = (expander.secrets, expander.credentials);
        Ok(Entry { endpoint, expanded_secrets, expanded_credentials, ..self.clone() })
    }
}

impl Local {
    fn resolve(&self, expander: &mut Expander<'_>, base_dir: &Path) -> Self {
        let forwarded = self.env_vars.iter();
        expander.own = forwarded
            .filter_map(|name| Some((name.clone(), expander.variable(name)?.into())))
            .collect();
        if let Some(text) = self.env_file.as_ref().and_then(|path| expander.file("env_file", path))
        {
            match dotenv::parse(&text) {
                Ok(pairs) => expander.own.extend(pairs.into_iter().map(|(n, v)| (n, v.into()))),
                Err(line) => {
                    let reason = format!("names a file whose line {line} is not `NAME=value`");
                    expander.fail("env_file", Cause::Other(reason));
                }
            }
        }
        let env = expand_all(expander, "env", exposed(&self.env));
        expander.own.extend(env);

        let cwd = self.cwd.as_ref().map_or_else(String::new, |cwd| expander.path("cwd", cwd));
        let cwd = joined(base_dir, &cwd);
        let mut command = expander.path("command", &self.command);
        if command.is_empty() && expander.faults.is_empty() {
            expander.fail("command", Cause::Other("expands to nothing".into()));
        }
        let mut args = Vec::new();
        if has_folder(&command) {
            (command, args) = locate(&command, [Path::new(&cwd), base_dir]);
        }
        args.extend(self.args.iter().map(|arg| expander.argument(arg)));
        Self {
            command,
            args,
            env: std::mem::take(&mut expander.own),
            env_file: None,
            inherit_env: self.inherit_env,
            inherits_credentials: self.inherits_credentials,
            env_vars: Vec::new(),
            cwd: Some(cwd),
        }
    }
}

fn address(expander: &mut Expander<'_>, key: &str, url: &str) -> String {
    let url = expander.text(key, url).trim().to_owned();
    if expander.faults.is_empty()
        && let Err(reason) = check::url(&url)
    {
        expander.fail(key, Cause::Other(format!("{reason} once its variables are expanded")));
    }
    url
}

impl Remote {
    fn resolve(&self, url: String, expander: &mut Expander<'_>, base_dir: &Path) -> Self {
        let mut headers = expand_all(expander, "headers", exposed(&self.headers));
        // This makes `${NAME:-}` an optional header.
        headers.retain(|name, value| !value.expose().is_empty() || self.headers[name] == *value);
        for (name, _) in exposed(&headers).filter(|(_, value)| !check::is_header_value(value)) {
            let reason = "has a line break or a control character once its variables are expanded";
            expander.fail(&format!("headers.{name}"), Cause::Other(reason.into()));
        }
        let mut oauth = self.oauth.clone();
        oauth.client_id = oauth.client_id.map(|id| expander.setting("oauth.client_id", &id));
        let secret = |it: Secret| expander.setting("oauth.client_secret", it.expose()).into();
        oauth.client_secret = oauth.client_secret.map(secret);
        for (key, address) in [
            ("oauth.issuer", &mut oauth.issuer),
            ("oauth.authorization_url", &mut oauth.authorization_url),
            ("oauth.token_url", &mut oauth.token_url),
            ("oauth.revocation_url", &mut oauth.revocation_url),
        ] {
            *address = address.take().map(|it| expander.setting(key, &it));
        }
        let [ca_file, client_cert, client_key] = self
            .certificate_files()
            .map(|(key, path)| path.map(|path| joined(base_dir, &expander.path(key, path))));
        // `token_command` is left for the shell to expand.
        Self { url, headers, oauth, ca_file, client_cert, client_key, ..self.clone() }
    }
}

fn exposed(values: &BTreeMap<String, Secret>) -> impl Iterator<Item = (&String, &str)> {
    values.iter().map(|(name, value)| (name, value.expose()))
}

fn expand_all<'v>(
    expander: &mut Expander<'_>,
    field: &str,
    values: impl Iterator<Item = (&'v String, &'v str)>,
) -> BTreeMap<String, Secret> {
    let mut expand = |name, value| expander.setting(&format!("{field}.{name:.80}"), value).into();
    values.map(|(name, value)| (name.clone(), expand(name, value))).collect()
}

/// Returns the absolute path of a program, in the first of `folders` that has it.
///
/// Only the disk can tell `/opt/tool serve` from a path with a space, so any arguments that turn
/// out to be part of `command` are returned too.
fn locate(command: &str, folders: [&Path; 2]) -> (String, Vec<String>) {
    let find = |program: &str| {
        let mut paths = folders.iter().map(|folder| joined(folder, program));
        paths.find(|path| Path::new(path).is_file())
    };
    let with_arguments = || {
        let (program, arguments) = command.split_once(' ')?;
        Some((find(program)?, command_line::words(arguments).ok()?))
    };
    let whole = find(command).map(|path| (path, Vec::new()));
    whole.or_else(with_arguments).unwrap_or_else(|| (joined(folders[0], command), Vec::new()))
}

fn joined(folder: &Path, path: &str) -> String {
    let path: path::PathBuf = folder.join(path).components().collect();
    path.to_string_lossy().into_owned()
}
