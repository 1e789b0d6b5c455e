//! Which spellings of a variable an entry expands. By default all do, but each client has its own.

use serde_json::Value;

use crate::{
    Client, Endpoint, Entry, Secret,
    variable::{self, Piece, Reference},
};

/// Where in an entry a text stands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// The value of a variable or a header.
    Setting,
    Other,
}

impl Client {
    /// Whether the client expands `reference`, which is spelled `typed`.
    #[doc(hidden)]
    pub fn expands(self, reference: Reference<'_>, typed: &str) -> bool {
        let starts = |start| typed.starts_with(start);
        match (self, reference) {
            (Self::Opencode, _) => starts("{"),
            _ if starts("{") => false,
            (Self::ClaudeCode | Self::Gemini, Reference::Variable { name, .. }) => {
                typed[2..].starts_with(name) && !starts("${env:")
            }
            (Self::Gemini, Reference::Bare(_)) => true,
            (
                Self::Cursor | Self::VsCode | Self::Windsurf | Self::Cline | Self::Roo,
                Reference::Variable { .. },
            ) => starts("${env:"),
            (Self::Cursor | Self::VsCode | Self::Roo, Reference::BaseDir) => true,
            (
                Self::Cursor | Self::VsCode,
                Reference::BaseDirName | Reference::Home | Reference::Separator,
            ) => true,
            (Self::VsCode, Reference::EditorOnly) => true,
            (Self::VsCode, Reference::Input(_)) => starts("${input:"),
            (Self::Continue, Reference::Input(_)) => starts("${{"),
            (Self::Windsurf, Reference::File(_)) => true,
            _ => false,
        }
    }

    /// Whether the client is known to pass on all else just as it is typed. For the others, a
    /// leading `~` and a value that is only a reference are expanded, as their author surely meant.
    pub(crate) fn is_exact(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Gemini | Self::Opencode)
    }

    /// Whether a variable that is not set becomes empty. Otherwise it stays as it is typed.
    pub(crate) fn empties_unset(self, place: Place) -> bool {
        match self {
            Self::Gemini => place == Place::Setting,
            _ => matches!(self, Self::Opencode | Self::VsCode | Self::Windsurf | Self::Cursor),
        }
    }
}

impl Entry {
    /// Splits one of the entry's texts into literal text and the references that are expanded.
    /// `is_setting` says that it is the value of a variable or a header.
    #[doc(hidden)]
    pub fn pieces<'t>(&self, text: &'t str, is_setting: bool) -> Vec<Piece<'t>> {
        let place = if is_setting { Place::Setting } else { Place::Other };
        self.pieces_as(self.variable_syntax, text, place)
    }

    fn pieces_as<'t>(&self, syntax: Option<Client>, text: &'t str, place: Place) -> Vec<Piece<'t>> {
        let mut value = variable::pieces(variable::without_scheme(text));
        let is_only_reference = place == Place::Setting
            && match (value.next(), value.next()) {
                (Some(Piece::Reference(Reference::Bare(_), _)), None) => {
                    variable::is_only_bare_variable(text)
                }
                (first, second) => matches!((first, second), (Some(Piece::Reference(..)), None)),
            };
        let is_expanded = |reference, typed| match (syntax, reference) {
            // No client has this spelling, so it cannot be meant for one.
            (_, Reference::Secret(_)) => true,
            (Some(client), _) => {
                client.expands(reference, typed) || is_only_reference && !client.is_exact()
            }
            (None, Reference::Bare(_)) => self.bare_variables || is_only_reference,
            (None, _) => true,
        };
        let pieces = variable::split(text, syntax.is_none()).map(|piece| match piece {
            Piece::Reference(reference, typed) if !is_expanded(reference, typed) => {
                Piece::Literal(typed)
            }
            piece => piece,
        });
        pieces.collect()
    }

    /// Whether `client` reads any of the entry's texts differently than mcpweave does by default.
    pub(crate) fn reads_differently_in(&self, client: Client) -> bool {
        // In these, mcpweave itself writes references for the keys that name a variable.
        if matches!((client, &self.endpoint), (Client::Codex | Client::Goose, Endpoint::Remote(_)))
        {
            return false;
        }
        let differs = |&(text, place): &(&str, Place)| {
            self.pieces_as(None, text, place) != self.pieces_as(Some(client), text, place)
        };
        let Endpoint::Local(local) = &self.endpoint else {
            return self.expandable().iter().any(differs);
        };
        let mut values =
            local.args.iter().map(String::as_str).chain(local.env.values().map(Secret::expose));
        // A client looks a variable up in its own environment, and never in the entry's `env`.
        let sets_itself =
            |name: &str| local.env.get(name).is_some_and(|value| !value.expose().contains(name));
        self.expandable().iter().any(differs)
            || client.is_exact() && values.any(|value| value == "~" || value.starts_with("~/"))
            || self.variables().into_iter().any(|name| sets_itself(&name))
    }

    /// Whether any value has a `$NAME`, so that `bare_variables` makes a difference.
    pub(crate) fn has_bare_reference(&self) -> bool {
        let mut all =
            self.expandable().into_iter().flat_map(|(text, _)| variable::references(text));
        all.any(|reference| matches!(reference, Reference::Bare(_)))
    }

    /// Returns the references that are expanded.
    #[doc(hidden)]
    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        let texts = self.expandable().into_iter();
        let pieces =
            texts.flat_map(|(text, place)| self.pieces_as(self.variable_syntax, text, place));
        pieces.filter_map(|piece| match piece {
            Piece::Reference(reference, _) => Some(reference),
            Piece::Literal(_) => None,
        })
    }

    /// Returns the names of the environment variables that the entry's references read.
    pub fn variables(&self) -> Vec<String> {
        let (mut names, mut pending) = (Vec::new(), Vec::from_iter(self.references()));
        while let Some(reference) = pending.pop() {
            match reference {
                Reference::Variable { name, default } => {
                    names.push(name.to_owned());
                    pending.extend(default.into_iter().flat_map(variable::references));
                }
                Reference::Bare(name) => names.push(name.to_owned()),
                Reference::Input(id) => names.push(variable::name_for(id)),
                _ => {}
            }
        }
        names.sort();
        names.dedup();
        names
    }

    /// Returns every value in which references are replaced.
    pub(crate) fn expandable(&self) -> Vec<(&str, Place)> {
        let (others, settings): (Vec<&str>, Vec<&str>) = match &self.endpoint {
            Endpoint::Local(local) => {
                let paths = [&local.command].into_iter().chain(&local.cwd).chain(&local.env_file);
                let others = paths.chain(&local.args).map(String::as_str);
                (others.collect(), local.env.values().map(Secret::expose).collect())
            }
            Endpoint::Remote(remote) | Endpoint::OpenApi(crate::OpenApi { remote, .. }) => {
                let spec = if let Endpoint::OpenApi(api) = &self.endpoint {
                    Some(&*api.spec)
                } else {
                    None
                };
                let values = remote.headers.values().chain(&remote.oauth.client_secret);
                let values = values.map(Secret::expose).chain(remote.oauth.client_id.as_deref());
                let values = values.chain(self.remote_env().map(|(_, it)| it));
                (spec.into_iter().chain([&*remote.url]).collect(), values.collect())
            }
            Endpoint::Other { source, .. } => (vec![source], Vec::new()),
        };
        let others = others.into_iter().map(|text| (text, Place::Other));
        others.chain(settings.into_iter().map(|text| (text, Place::Setting))).collect()
    }

    /// Returns the variables of a remote entry, which Goose lets its headers use.
    pub(crate) fn remote_env(&self) -> impl Iterator<Item = (&String, &str)> {
        let variables = self.extra.get("env").and_then(Value::as_object).into_iter().flatten();
        variables.filter_map(|(name, value)| Some((name, value.as_str()?)))
    }
}
