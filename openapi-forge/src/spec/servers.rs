//! Works out the address that each operation's path is added to.

use mcpweave_registry_core::config::Diagnostic;
use reqwest::Url;

use super::{Location, Node, Operation, Spec, members};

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
            false => first_server(&spec.root).or_else(|| own_server(operations.first()?)),
        };
        let stated = parse(written.as_deref().unwrap_or("/"), spec_url);
        let Some(base) = base_url.or(stated.as_ref()).cloned() else {
            let message = match written.filter(|it| !it.is_empty()) {
                Some(written) => format!("the spec's server, `{written:.200}`, is not a full URL"),
                None => "the spec names no server".to_owned(),
            };
            return Err(Diagnostic::error(message).with_fix("set `base_url` (--base-url)"));
        };
        Ok(Self { base, stated, is_overridden: base_url.is_some(), spec_url: spec_url.cloned() })
    }

    /// Returns the address of `operation`, if it has one of its own.
    pub(crate) fn of_operation(&self, operation: &Operation) -> Option<Url> {
        let own = parse(&own_server(operation)?, self.spec_url.as_ref().or(self.stated.as_ref()))?;
        if !self.is_overridden {
            return Some(own);
        }
        // Under `base_url`, an operation keeps another path, such as `/v2` where the rest has `/v1`.
        let stated = self.stated.as_ref().filter(|stated| stated.origin() == own.origin())?;
        let [base, stated] = [&self.base, stated].map(|url| url.path().trim_end_matches('/'));
        let mut moved = self.base.clone();
        moved.set_path(&format!("{}{}", base.strip_suffix(stated)?, own.path()));
        Some(moved)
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
