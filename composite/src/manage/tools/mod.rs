//! The management tools, and the levels at which they are served.

mod arguments;
mod composite_tools;
mod specs;
mod surface;
mod workflow_tools;

use std::{fmt, str::FromStr, sync::Arc};

use mcpweave_registry_core::{CallContext, Object, Provider, Request, config::Diagnostic};
use serde_json::{Value, json};

use self::{arguments::Arguments, specs::Spec, surface::ManagedProvider};
use crate::{Composites, Error, results};

/// Which management tools a surface has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Manage {
    /// No management tools.
    Off,
    /// Three read-only tools. On a composite, they show only that composite.
    Read,
    /// All tools, limited to services that are already registered.
    Edit,
    /// All tools. They accept new commands and URLs, which lets a model run programs.
    Full,
}

/// The error for text that is not a [`Manage`] level.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a level; use off, read, edit or full")]
pub struct UnknownLevel(String);

impl FromStr for Manage {
    type Err = UnknownLevel;

    fn from_str(text: &str) -> Result<Self, UnknownLevel> {
        let mut levels = [Self::Off, Self::Read, Self::Edit, Self::Full].into_iter();
        let found = levels.find(|level| level.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| UnknownLevel(text.to_owned()))
    }
}

impl fmt::Display for Manage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Off => "off",
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Full => "full",
        })
    }
}

impl Composites {
    /// Adds management tools to `surface`. `composite` is its name, if it is a composite.
    ///
    /// The default `level` is `Read` for a composite, and `Off` for any other surface.
    pub fn manage(
        &self,
        surface: Arc<dyn Provider>,
        composite: Option<&str>,
        level: Option<Manage>,
    ) -> Arc<dyn Provider> {
        let level = level.unwrap_or(if composite.is_some() { Manage::Read } else { Manage::Off });
        if level == Manage::Off {
            return surface;
        }
        let composites = Self { is_confined: level < Manage::Full, ..self.clone() };
        ManagedProvider::new(
            surface,
            Manager { composites, level, composite: composite.map(str::to_owned) },
        )
    }
}

/// The management tools of one surface.
struct Manager {
    composites: Composites,
    level: Manage,
    /// The composite's name, if the surface is a composite.
    composite: Option<String>,
}

impl Manager {
    /// Returns the only visible composite, or `None` if all are visible.
    fn only(&self) -> Option<&str> {
        if self.level == Manage::Read { self.composite.as_deref() } else { None }
    }

    fn specs(&self) -> impl Iterator<Item = &'static Spec> + use<> {
        let level = self.level;
        specs::ALL.iter().filter(move |spec| spec.level <= level)
    }

    async fn call(&self, spec: &Spec, request: &Request, context: &CallContext) -> Object {
        let outcome = async {
            let arguments = Arguments::check(spec, request)?;
            match spec.name.starts_with("workflow_") {
                true => self.call_workflow_tool(spec.name, &arguments, context).await,
                false => self.call_composite_tool(spec.name, &arguments).await.map(succeeded),
            }
        };
        outcome.await.unwrap_or_else(|error: Error| {
            if error.is_storage() {
                tracing::error!("{}: {error}", spec.name);
            }
            let error = error.to_string();
            Object::text_result(&error, true)
                .with("structuredContent", json!({"error": error}).into())
        })
    }
}

fn succeeded(content: Value) -> Object {
    results::structured(content.into(), false)
}

fn with_warnings(mut content: Value, diagnostics: &[Diagnostic]) -> Value {
    if !diagnostics.is_empty() {
        content["warnings"] = diagnostics.iter().map(Diagnostic::to_string).collect();
    }
    content
}
