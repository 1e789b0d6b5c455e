//! The error of every handler, and the status that each of the libraries' errors gets.

use axum::{
    Extension, Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use mcpweave_composite as composite;
use mcpweave_registry_core::{
    self as core, CallError, approvals::ApprovalError, config::Diagnostic, storage::StorageError,
};
use mcpweave_secrets::SecretError;
use mcpweave_transport::{GrantError, LoginError, TokenError};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a request failed.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct Failure {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    /// The cause, and what to do about it.
    pub(crate) error: String,
    /// The field of the request that is at fault, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<&'static str>,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string(), field: None }
    }

    pub(crate) fn invalid(field: &'static str, error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error).at(field)
    }

    pub(crate) fn not_found(error: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }

    pub(crate) fn conflict(error: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, error)
    }

    pub(crate) fn internal(error: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    /// Blames `field`, unless the fault is not the request's.
    pub(crate) fn at(self, field: &'static str) -> Self {
        Self { field: self.field.or(self.status.is_client_error().then_some(field)), ..self }
    }
}

/// Returns a function for `map_err` that blames `field`.
pub(crate) fn at<E: Into<Failure>>(field: &'static str) -> impl Fn(E) -> Failure {
    move |error| error.into().at(field)
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), Json(self)).into_response()
    }
}

impl From<StorageError> for Failure {
    fn from(error: StorageError) -> Self {
        match error {
            StorageError::Conflict => Self::conflict(error),
            _ => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        let status = match error {
            CallError::NotFound { .. } => StatusCode::NOT_FOUND,
            CallError::Denied { .. } => StatusCode::FORBIDDEN,
            CallError::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, error)
    }
}

impl From<core::Error> for Failure {
    fn from(error: core::Error) -> Self {
        use core::Error::*;
        match error {
            Storage(error) => error.into(),
            Call(error) => error.into(),
            UnknownService { .. } | UnknownAgent(_) => Self::not_found(error),
            Differs(_) | InUse { .. } | Outdated(_) => Self::conflict(error),
            _ => Self::new(StatusCode::BAD_REQUEST, error),
        }
    }
}

impl From<composite::Error> for Failure {
    fn from(error: composite::Error) -> Self {
        use composite::Error::*;
        match error {
            Registry(error) => error.into(),
            Unknown { .. } => Self::not_found(error),
            Exists { .. } | NotPaused { .. } | ReadOnly(_) => Self::conflict(error),
            _ => Self::new(StatusCode::BAD_REQUEST, error),
        }
    }
}

impl From<SecretError> for Failure {
    fn from(error: SecretError) -> Self {
        match error {
            SecretError::Storage(error) => error.into(),
            SecretError::Unknown(..) => Self::not_found(error),
            SecretError::InUse(..) => Self::conflict(error),
            SecretError::Outdated(_) => Self::conflict(error).at("name"),
            SecretError::InvalidName => Self::invalid("name", error),
            _ => Self::invalid("value", error),
        }
    }
}

impl From<TokenError> for Failure {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Storage(error) => error.into(),
            TokenError::Unknown(_) => Self::not_found(error),
            TokenError::Exists(_) => Self::conflict(error).at("name"),
            TokenError::InvalidName => Self::invalid("name", error),
            TokenError::InvalidLifetime => Self::invalid("expires", error),
            TokenError::InvalidSurface => Self::invalid("reach", error),
            _ => Self::internal(error),
        }
    }
}

impl From<GrantError> for Failure {
    fn from(error: GrantError) -> Self {
        match error {
            GrantError::Storage(error) => error.into(),
            GrantError::Unknown(_) | GrantError::NotBlocked(_) => Self::not_found(error),
            GrantError::InvalidReach => Self::invalid("reach", error),
            _ => Self::invalid("who", error),
        }
    }
}

impl From<LoginError> for Failure {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Storage(error) => error.into(),
            LoginError::Unsuitable(_) => Self::new(StatusCode::BAD_REQUEST, error),
            _ => Self::new(StatusCode::BAD_GATEWAY, error),
        }
    }
}

impl From<ApprovalError> for Failure {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::Storage(error) => error.into(),
            _ => Self::conflict(error),
        }
    }
}
