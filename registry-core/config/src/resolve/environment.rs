use std::{collections::HashMap, fmt};

use crate::SecretValues;

/// The variables that references are looked up in.
#[derive(Clone, Default)]
pub struct Environment {
    variables: HashMap<String, String>,
    pub(super) secrets: SecretValues,
}

impl Environment {
    /// Returns this process's variables, except any that are not Unicode.
    pub fn current() -> Self {
        let unicode = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        unicode.collect()
    }

    /// Sets what `${secret:NAME}` refers to.
    #[must_use]
    pub fn with_secrets(self, secrets: SecretValues) -> Self {
        Self { secrets, ..self }
    }

    /// Returns the value of the variable `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(&key(name)).map(String::as_str)
    }

    /// Returns the stored spelling of the name `typed`, if that variable is set.
    pub(super) fn name_of(&self, typed: &str) -> Option<String> {
        Some(key(typed)).filter(|name| self.variables.contains_key(name))
    }

    #[doc(hidden)]
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn home(&self) -> Option<&str> {
        self.get("HOME").or_else(|| self.get("USERPROFILE"))
    }
}

/// Windows ignores the case of a variable's name.
fn key(name: &str) -> String {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

impl<N: AsRef<str>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter().map(|(name, value)| (key(name.as_ref()), value.into()));
        Self { variables: pairs.collect(), secrets: SecretValues::new() }
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
