//! Works out the address that each operation's path is added to.

use mcpweave_registry_core::config::Diagnostic;
use reqwest::Url;

use super::{Location, Node, Operation, Spec, members};

/// Where one operation is served.
pub(crate) enum Server {
    Common,
    Own(Url),
    /// It has this server of its own, and `base_url` is used instead.
    Replaced(Url),
    Unknown,
}

pub(crate) struct Servers {
    /// The API's address.
    pub(crate) base: Url,
    /// The address in the spec, which differs from `base` if the entry has a `base_url`.
    stated: Option<Url>,
    is_overridden: bool,
    spec_url: Option<Url>,
}

impl Servers {
    pub(crate) fn of(
        spec: &Spec,
        operations: &[Operation],
        location: &Location,
        base_url: Option<&Url>,
    ) -> Result<Self, Diagnostic> {
        let spec_url = location.url();
        let written = match spec.is_swagger {
            true => Some(swagger_address(&spec.root, spec_url)),
            false => first_server(&spec.root),
        };
        let stated = parse(written.as_deref().unwrap_or("/"), spec_url);
        let borrowed = || operations.iter().find_map(|it| parse(&own_server(it)?, None));
        let Some(base) = base_url.or(stated.as_ref()).cloned().or_else(borrowed) else {
            let message = match written.filter(|it| !it.is_empty()) {
                Some(written) => format!("the spec's server, `{written:.200}`, is not a full URL"),
                None => "the spec names no server".to_owned(),
            };
            return Err(Diagnostic::error(message).with_fix("set `base_url` (--base-url)"));
        };
        let (is_overridden, spec_url) = (base_url.is_some(), spec_url.cloned());
        Ok(Self { base, stated, is_overridden, spec_url })
    }

    pub(crate) fn of_operation(&self, operation: &Operation) -> Server {
        let relative_to = self.spec_url.as_ref().or(self.stated.as_ref());
        match own_server(operation).and_then(|own| parse(&own, relative_to)) {
            // The spec has no common server, so `base` is only that of some other operations.
            None if !self.is_overridden && self.stated.is_none() => Server::Unknown,
            None => Server::Common,
            Some(own) if !self.is_overridden || own == self.base => Server::Own(own),
            Some(own) => self.under_base_url(&own).map_or(Server::Replaced(own), Server::Own),
        }
    }

    /// Keeps an operation's other path, such as `/v2` where the rest has `/v1`.
    fn under_base_url(&self, own: &Url) -> Option<Url> {
        let stated = self.stated.as_ref().filter(|stated| stated.origin() == own.origin())?;
        let [base, stated, own] =
            [&self.base, stated, own].map(|url| url.path().trim_end_matches('/'));
        let mut moved = self.base.clone();
        if own != stated {
            moved.set_path(&format!("{}{own}", base.strip_suffix(stated)?));
        }
        Some(moved)
    }

    /// Returns the part of an operation's address that the spec decides, before its own path.
    pub(crate) fn stated_path<'s>(&'s self, server: &'s Server) -> &'s str {
        match server {
            _ if self.is_overridden => "",
            Server::Own(own) => own.path().trim_end_matches('/'),
            _ => self.base.path().trim_end_matches('/'),
        }
    }
}

fn own_server(operation: &Operation) -> Option<String> {
    first_server(&operation.node).or_else(|| first_server(&operation.path_item))
}

/// Returns the first of `servers`, with the default of each variable.
fn first_server(holder: &Node) -> Option<String> {
    let server = holder.beside(&holder.get("servers")?.items()?.next()?);
    let mut url = server.text("url")?.trim().to_owned();
    // The limit keeps variables that hold one another from growing without end.
    for (name, variable) in members(&server.child("variables").members) {
        if let Some(default) = server.beside(variable).get("default").filter(|_| url.len() < 2_048)
        {
            url = url.replace(&format!("{{{name}}}"), &format!("{:.256}", default.as_text()));
        }
    }
    Some(url)
}

fn swagger_address(root: &Node, spec_url: Option<&Url>) -> String {
    let path = format!("/{}", root.text("basePath").unwrap_or_default().trim_start_matches('/'));
    let Some(host) = root.text("host") else { return path };
    let schemes = root.texts("schemes");
    let has = |scheme: &str| schemes.iter().any(|it| it == scheme);
    let scheme = match spec_url {
        _ if has("https") => "https",
        _ if has("http") => "http",
        Some(url) => url.scheme(),
        None => "https",
    };
    format!("{scheme}://{host}{path}")
}

fn parse(address: &str, relative_to: Option<&Url>) -> Option<Url> {
    let mut url = Url::options().base_url(relative_to).parse(address).ok()?;
    // A relative address would inherit the password and the query that are meant for the spec.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    let has_variable = address.contains('{');
    (matches!(url.scheme(), "http" | "https") && !has_variable).then_some(url)
}
