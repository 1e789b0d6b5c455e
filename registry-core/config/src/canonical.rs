//! Writes an entry in its canonical form, which reads back unchanged.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Map, Value, json};

use crate::{
    Client, Endpoint, Entry, Isolation, Local, OAuth, OpenApi, Remote, ResultSettings, Secret,
    command_line,
};

impl Entry {
    /// Returns the entry as JSON, secrets included. Reading the result gives an equal entry.
    pub fn to_value(&self) -> Value {
        let mut object = Object(self.endpoint.to_map());
        object.set("enabled", (!self.enabled).then_some(false));
        object.set("lazy", (self.lazy || self.eager).then_some(self.lazy));
        let isolation = match self.isolation {
            Isolation::Auto => None,
            Isolation::Shared => Some("shared"),
            Isolation::PerClient => Some("per-client"),
        };
        object.set("isolation", isolation);
        object.set("era", self.legacy.then_some("legacy"));
        object.set("description", self.description.as_deref());
        object.set("include_tools", self.tools.include.as_deref());
        object.set_list("exclude_tools", &self.tools.exclude);
        object.set_list("denied_by_clients", &self.tools.denied);
        object.set_duration("start_timeout_ms", self.start_timeout);
        object.set_duration("call_timeout_ms", self.call_timeout);
        object.set_duration("idle_timeout_ms", self.idle_timeout);
        object.set_list("forward_headers", &self.forward_headers);
        object.set("require_forwarded", self.requires_forwarded.then_some(true));
        self.approval.to_keys().for_each(|(key, value)| object.set(key, Some(value)));
        object.set("rate", self.rate.map(u32::from));
        // Written even when false, or an unknown key could make the entry read as Gemini CLI's.
        object.set("bare_variables", self.has_bare_reference().then_some(self.bare_variables));
        object.set("variable_syntax", self.variable_syntax.map(Client::as_str));
        object.set("follow_session", self.follows_session.then_some(true));
        object.set("base_dir", self.base_dir.as_ref().map(|path| path.to_string_lossy()));
        for (key, value) in &self.extra {
            object.0.entry(key).or_insert_with(|| value.clone());
        }
        Value::Object(object.0)
    }
}

impl Endpoint {
    /// Returns the keys of an entry that say how its service is reached.
    #[doc(hidden)]
    pub fn to_map(&self) -> Map<String, Value> {
        match self {
            Self::Local(local) => local.to_map(),
            Self::Remote(remote) => remote.to_map(),
            Self::OpenApi(api) => api.to_map(),
            Self::Other { kind, source } => Map::from_iter([(kind.clone(), json!(source))]),
        }
    }
}

impl Local {
    pub(crate) fn to_map(&self) -> Map<String, Value> {
        let mut object = Object::default();
        // As text, a program whose name has a space might be taken for a whole command line.
        let words = command_line::split(&self.command, !self.args.is_empty());
        let stays_whole = words.is_ok_and(|words| words == [self.command.as_str()]);
        let command = if stays_whole { json!(self.command) } else { json!([self.command]) };
        object.set("command", Some(command));
        object.set_list("args", &self.args);
        object.set_secrets("env", &self.env);
        object.set("env_file", self.env_file.as_deref());
        let is_stated = !self.inherit_env || self.inherits_credentials;
        object.set("inherit_env", is_stated.then_some(self.inherit_env));
        object.set_list("env_vars", &self.env_vars);
        object.set("cwd", self.cwd.as_deref());
        object.0
    }
}

impl Remote {
    pub(crate) fn to_map(&self) -> Map<String, Value> {
        let mut object = Object::default();
        object.set("transport", self.transport.map(|transport| transport.as_str()));
        object.set("url", Some(self.url.as_str()));
        object.set_secrets("headers", &self.headers);
        object.set("oauth", Some(self.oauth.to_map()).filter(|oauth| !oauth.is_empty()));
        object.set("token_command", self.token_command.as_ref().map(Secret::expose));
        for (key, path) in self.certificate_files() {
            object.set(key, path);
        }
        object.0
    }
}

impl OpenApi {
    pub(crate) fn to_map(&self) -> Map<String, Value> {
        let mut object = Object::default();
        object.set(Self::KIND, Some(self.spec.as_str()));
        object.set("base_url", self.base_url());
        object.0.extend(self.remote.to_map().into_iter().filter(|(key, _)| key != "url"));
        object.set("writes", self.writes.then_some(true));
        for (noun, filter) in [("tags", &self.tags), ("paths", &self.paths)] {
            object.set(&format!("include_{noun}"), filter.include.as_deref());
            object.set_list(&format!("exclude_{noun}"), &filter.exclude);
        }
        self.results.add_to(&mut object);
        let rule = |(tool, settings): &(String, ResultSettings)| {
            let mut rule = Object(Map::from_iter([("tool".to_owned(), json!(tool))]));
            settings.add_to(&mut rule);
            rule.0
        };
        let rules: Vec<_> = self.operations.iter().map(rule).collect();
        object.set("operations", Some(rules).filter(|rules| !rules.is_empty()));
        object.set("max_reply_bytes", self.max_reply_bytes);
        object.0
    }
}

impl ResultSettings {
    fn add_to(&self, object: &mut Object) {
        object.set("output", self.output.map(|format| json!(format)));
        object.set("select", self.select.as_ref().map(|keys| keys.join(".")));
        object.set("max_bytes", self.max_bytes);
        object.set("paginate", self.paginate);
    }
}

impl OAuth {
    fn to_map(&self) -> Map<String, Value> {
        let mut object = Object::default();
        object.set("grant_type", self.client_credentials.then_some("client_credentials"));
        object.set("client_id", self.client_id.as_deref());
        object.set("client_secret", self.client_secret.as_ref().map(Secret::expose));
        object.set_list("scopes", &self.scopes);
        object.set("redirect_uri", self.redirect_uri.as_deref());
        object.set("private_issuer", self.private_issuer.then_some(true));
        for (key, address) in self.addresses() {
            object.set(key, address);
        }
        object.set("per_user", self.per_user.then_some(true));
        let params =
            self.authorization_params.clone().into_iter().map(|(name, value)| (name, value.into()));
        object
            .set("authorization_params", Some(Map::from_iter(params)).filter(|it| !it.is_empty()));
        let resource = |it: &str| if it.is_empty() { Value::Bool(false) } else { it.into() };
        object.set("resource", self.resource.as_deref().map(resource));
        object.0.extend(self.extra.0.clone());
        object.0
    }
}

/// An object that leaves out what is absent or empty.
#[derive(Default)]
struct Object(Map<String, Value>);

impl Object {
    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| (key.to_owned(), value.into())));
    }

    fn set_list(&mut self, key: &str, items: &[String]) {
        self.set(key, (!items.is_empty()).then_some(items));
    }

    fn set_secrets(&mut self, key: &str, secrets: &BTreeMap<String, Secret>) {
        self.set(key, (!secrets.is_empty()).then(|| exposed(secrets)));
    }

    fn set_duration(&mut self, key: &str, duration: Option<Duration>) {
        let millis = |duration: Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
        self.set(key, duration.map(millis));
    }
}

pub(crate) fn exposed(secrets: &BTreeMap<String, Secret>) -> Value {
    secrets.iter().map(|(name, value)| (name.as_str(), value.expose())).collect()
}
