//! The extractors and the types that many handlers share.

use std::time::{Duration, SystemTime};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::request::Parts,
};
use mcpweave_registry_core::config::Diagnostic;
use serde::{Serialize, Serializer, de::DeserializeOwned};
use utoipa::ToSchema;

use crate::failure::{Failure, Result};

/// How many rows a page has.
pub(crate) const PAGE_SIZE: usize = 50;
/// How many records the newest page of a history is drawn from. This keeps its cost the same, however many there are.
pub(crate) const RECENT_RECORDS: usize = 5_000;
/// How many records are searched for each older page.
pub(crate) const OLDER_RECORDS: usize = 250_000;

pub(crate) type Reply<T> = Result<axum::Json<T>>;

pub(crate) fn reply<T>(value: T) -> Reply<T> {
    Ok(axum::Json(value))
}

/// A JSON body. A form on another site cannot send one, since it cannot set that content type.
pub(crate) struct Body<T>(pub(crate) T);

/// The query of the address.
#[derive(Clone)]
pub(crate) struct Params<T>(pub(crate) T);

/// The one variable part of the path.
#[derive(Clone)]
pub(crate) struct Name(pub(crate) String);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let read = axum::Json::from_request(request, state).await;
        read.map(|json| Self(json.0)).map_err(|it| Failure::new(it.status(), it.body_text()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|it| Failure::new(it.status(), it.body_text()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let read = Path::from_request_parts(parts, state).await;
        let Path::<String>(name) = read.map_err(|it| Failure::new(it.status(), it.body_text()))?;
        let dots =
            name.strip_prefix('~').filter(|it| matches!(it.trim_start_matches('~'), "." | ".."));
        Ok(Self(dots.map_or(name.clone(), str::to_owned)))
    }
}

/// A time in RFC 3339 format, in UTC.
#[derive(Clone, Copy, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(pub(crate) SystemTime);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_rfc3339(self.0))
    }
}

/// Reads either a time in RFC 3339 format, or how long ago it was, such as `15m`.
pub(crate) fn past_time(field: &'static str, text: Option<&str>) -> Result<Option<SystemTime>> {
    let read = |text: &str| {
        let ago = |span| SystemTime::now().checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH);
        let time = humantime::parse_rfc3339_weak(text)
            .ok()
            .or(humantime::parse_duration(text).ok().map(ago));
        time.ok_or_else(|| {
            Failure::invalid(
                field,
                format!(
                    "`{field}` must be a span such as 15m, or a time such as 2026-03-01T12:00:00Z"
                ),
            )
        })
    };
    text.map(read).transpose()
}

pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1_000.0
}

/// A warning or a note.
#[derive(Serialize, ToSchema)]
pub(crate) struct Remark {
    /// `error`, `warning` or `note`.
    pub(crate) severity: String,
    pub(crate) message: String,
}

pub(crate) fn remarks(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Vec<Remark> {
    diagnostics
        .into_iter()
        .map(|it| Remark { severity: it.severity.to_string(), message: it.to_string() })
        .collect()
}

/// The change has been made.
#[derive(Serialize, ToSchema)]
pub(crate) struct Done {
    pub(crate) remarks: Vec<Remark>,
}

pub(crate) fn done() -> Reply<Done> {
    done_with(Vec::new())
}

pub(crate) fn done_with(diagnostics: Vec<Diagnostic>) -> Reply<Done> {
    reply(Done { remarks: remarks(diagnostics) })
}
