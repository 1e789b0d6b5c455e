//! Shows an entry without its credentials.

mod line;
mod names;
mod redactor;
mod restore;
mod values;

use std::fmt;

use serde_json::Value;

use crate::{
    Endpoint, Entry, Local, OpenApi, Remote, Secret, spelling,
    variable::{self, Piece, Reference},
};
pub(crate) use names::is_secret_name;
pub use redactor::Redactor;
pub use values::{is_credential, is_plain};
pub(crate) use values::{is_secret_variable, may_be_password};

impl Entry {
    /// [`to_value`](Self::to_value), with [`Secret::MASK`] in place of the values of variables and
    /// headers, and of credentials in URLs, arguments and unknown keys. A value that only refers
    /// to a variable stays visible.
    pub fn to_masked_value(&self) -> Value {
        self.masked().0
    }

    /// Returns the values that masking hides, longest first. Call this on the
    /// [resolved](Self::resolve) entry to include the values of its variables.
    ///
    /// Every variable's value is included, even one as common as `1`.
    pub fn secrets(&self) -> Vec<Secret> {
        let mut hidden = self.masked().1.hidden;
        hidden.sort_by(|left, right| right.len().cmp(&left.len()).then(left.cmp(right)));
        hidden.dedup();
        hidden.into_iter().map(Secret::from).collect()
    }

    /// Returns a redactor that masks the entry's credentials, but not its plain settings. Call this
    /// on the [resolved](Self::resolve) entry to include the values of its variables.
    pub fn redactor(&self) -> Redactor {
        let mut masker = self.masked().1;
        self.expanded_credentials.iter().for_each(|it| masker.note_credential(it.expose()));
        let mut redactor = Redactor::default();
        masker.credentials.iter().for_each(|credential| redactor.add_spellings(credential));
        redactor
    }

    fn masked(&self) -> (Value, Masker<'_>) {
        let known = &self.expanded_secrets;
        let hidden = known.iter().map(|secret| secret.expose().to_owned()).collect();
        let mut masker = Masker { known, hidden, ..Masker::default() };
        let mut value = self.to_value();
        masker.mask(&mut value, Suspicion::None);
        (value, masker)
    }
}

/// Returns the parts of `value` that look like credentials, by their key or their shape.
pub fn credentials_in(mut value: Value) -> Vec<Secret> {
    let mut masker = Masker::default();
    masker.mask(&mut value, Suspicion::None);
    masker.credentials.into_iter().map(Secret::from).collect()
}

/// Returns `value` with [`Secret::MASK`] in place of whatever looks like a credential, by its key
/// or its shape.
pub fn masked(mut value: Value) -> Value {
    Masker::default().mask(&mut value, Suspicion::None);
    value
}

/// How likely a value is to be secret, judging by the keys above it.
#[derive(Clone, Copy, PartialEq)]
enum Suspicion {
    None,
    /// Under a key such as `auth`: secret, unless its own key says otherwise.
    Likely,
    /// A variable or a header.
    Always,
}

#[derive(Default)]
struct Masker<'e> {
    known: &'e [Secret],
    hidden: Vec<String>,
    /// The hidden values that are credentials, rather than settings hidden as a precaution.
    credentials: Vec<String>,
    is_in_json_text: bool,
    /// The nesting depth of the search for credentials inside hidden values.
    depth: usize,
}

impl Masker<'_> {
    fn mask(&mut self, value: &mut Value, suspicion: Suspicion) {
        match value {
            Value::Object(map) => {
                for (key, value) in map {
                    match (suspicion_under(key, value, suspicion), &*value) {
                        (Some(Suspicion::Always), Value::String(text)) => {
                            *value = self.hide_setting(key, text).into();
                        }
                        (Some(suspicion), _) => self.mask(value, suspicion),
                        (None, _) => {}
                    }
                }
            }
            Value::Array(items) => {
                let mut previous = String::new();
                for item in items {
                    let flag = std::mem::replace(&mut previous, item.as_str().unwrap_or("").into());
                    match item {
                        Value::String(text) if suspicion == Suspicion::None => {
                            *text = self.argument(text, &flag);
                        }
                        _ => self.mask(item, suspicion),
                    }
                }
            }
            Value::String(text) if suspicion == Suspicion::None => *text = self.argument(text, ""),
            Value::String(text) => *text = self.hide(text),
            Value::Number(number) if suspicion != Suspicion::None => {
                *value = self.hide(&number.to_string()).into();
            }
            _ => {}
        }
    }

    fn argument(&mut self, text: &str, previous: &str) -> String {
        let mut masked = line::mask(self, text, previous);
        for secret in self.known {
            masked = masked.replace(secret.expose(), Secret::MASK);
        }
        masked
    }

    /// Records `text` as a credential and returns its mask, unless there is nothing to hide.
    fn hide(&mut self, text: &str) -> String {
        if !is_only_references(text) && !values::is_plain(text) {
            self.note_credential(text);
        }
        self.conceal(text)
    }

    /// Like `hide`, for the value of a variable or header, which may be or contain a credential.
    fn hide_setting(&mut self, name: &str, text: &str) -> String {
        self.note_variable(name, text);
        self.conceal(text)
    }

    fn note_variable(&mut self, name: &str, value: &str) {
        if name.eq_ignore_ascii_case("cookie") {
            let cookies = value.split(';').filter_map(|cookie| cookie.split_once('='));
            cookies.for_each(|(_, value)| self.note_credential(value.trim()));
        }
        self.credentials.extend(values::generated_parts(name, value).map(str::to_owned));
        match is_secret_variable(name, value) {
            true => self.note_credential(value),
            false => self.note_credentials_within(value),
        }
    }

    fn note_credential(&mut self, text: &str) {
        // A server that logs the token leaves out the `Bearer`.
        let is_scheme = |word: &str| word.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-');
        let bare =
            text.split_once(' ').filter(|(word, rest)| is_scheme(word) && !rest.contains(' '));
        self.credentials.extend([text, bare.map_or(text, |(_, rest)| rest)].map(str::to_owned));
        self.note_credentials_within(text);
    }

    /// Records the credentials inside a URL, a connection string or JSON text.
    fn note_credentials_within(&mut self, text: &str) {
        const MAX_DEPTH: usize = 3;
        if self.depth < MAX_DEPTH {
            let mut inner = Masker { depth: self.depth + 1, ..Masker::default() };
            line::mask_as_script(&mut inner, text);
            self.credentials.append(&mut inner.credentials);
        }
    }

    fn conceal(&mut self, text: &str) -> String {
        if is_only_references(text) {
            return text.to_owned();
        }
        self.hidden.extend([text.to_owned(), variable::without_scheme(text).to_owned()]);
        if let Some(password) = line::password_in_url(text) {
            self.hidden.push(password.to_owned());
        }
        Secret::MASK.to_owned()
    }
}

/// Returns the suspicion for the value under `key`, or `None` if that value is never masked.
fn suspicion_under(key: &str, value: &Value, above: Suspicion) -> Option<Suspicion> {
    let folded = spelling::fold(key);
    Some(match folded.as_str() {
        _ if above == Suspicion::Always => above,
        "basedir" | "description" | "includetools" | "excludetools" | "deniedbyclients"
        | "envvars" | "envkeys" | "includetags" | "excludetags" | "includepaths"
        | "excludepaths"
            if above == Suspicion::None =>
        {
            return None;
        }
        "env" | "envs" | "environment" => Suspicion::Always,
        _ if folded.ends_with("headers") => Suspicion::Always,
        _ if is_secret_name(key) => Suspicion::Likely,
        _ if names::is_descriptive(key) && !value.is_object() => Suspicion::None,
        _ => above,
    })
}

fn is_only_references(text: &str) -> bool {
    let is_harmless = |piece| match piece {
        Piece::Literal(text) => text == ":",
        Piece::Reference(Reference::Variable { default, .. }, _) => {
            default.is_none_or(is_only_references)
        }
        Piece::Reference(reference, _) => !matches!(reference, Reference::Bare(_)),
    };
    variable::is_only_bare_variable(text)
        || variable::pieces(variable::without_scheme(text)).all(is_harmless)
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Entry({})", self.to_masked_value())
    }
}

macro_rules! debug_masked {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), masked(self.to_map().into()))
            }
        }
    )*};
}

debug_masked!(Endpoint, Local, OpenApi, Remote);
