//! Reads a spec's security schemes.

use super::{Documents, Spec, members};

/// Where a credential goes in a request.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Slot {
    Header(String),
    Query(String),
    Cookie(String),
    Bearer,
    Basic,
    Certificate,
}

impl Slot {
    /// Returns the name of the header, query parameter or cookie.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Header(name) | Self::Query(name) | Self::Cookie(name) => name,
            Self::Bearer | Self::Basic => "Authorization",
            Self::Certificate => "",
        }
    }
}

pub(crate) struct Scheme {
    pub(crate) name: String,
    pub(crate) slot: Slot,
    pub(crate) is_oauth: bool,
}

impl Spec {
    /// Returns the schemes that can be read. An API enforces its own rules, so the others only cost
    /// a hint.
    pub(crate) fn schemes(&self, documents: &mut Documents) -> Vec<Scheme> {
        let components = self.root.child("components");
        let all = self.root.get("securityDefinitions").or(components.get("securitySchemes"));
        let all = all.and_then(|all| documents.follow(0, all).ok()).unwrap_or_default();
        let read = |(name, scheme): (std::borrow::Cow<'_, str>, _)| {
            let scheme = documents.follow(all.document, scheme).ok()?;
            let word = |key| scheme.text(key).unwrap_or_default().to_lowercase();
            let key = || scheme.text("name").map(String::from);
            let is_oauth = matches!(&*word("type"), "oauth2" | "openidconnect");
            let slot = match (&*word("type"), &*word("scheme"), &*word("in")) {
                ("apikey", _, "header") => Slot::Header(key()?),
                ("apikey", _, "query") => Slot::Query(key()?),
                ("apikey", _, "cookie") => Slot::Cookie(key()?),
                ("basic", ..) | ("http", "basic", _) => Slot::Basic,
                ("http", "bearer", _) => Slot::Bearer,
                ("http", ..) => Slot::Header("Authorization".into()),
                ("mutualtls", ..) => Slot::Certificate,
                _ if is_oauth => Slot::Bearer,
                _ => return None,
            };
            Some(Scheme { name: name.into(), slot, is_oauth })
        };
        members(&all.members).filter_map(read).collect()
    }
}
