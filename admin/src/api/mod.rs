//! The admin API. Its OpenAPI description is generated from these handlers and their types.

pub(crate) mod access;
pub(crate) mod activity;
pub(crate) mod add;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod calls;
pub(crate) mod clients;
pub(crate) mod common;
pub(crate) mod composites;
mod description;
pub(crate) mod lock;
pub(crate) mod logins;
pub(crate) mod logs;
pub(crate) mod pool;
pub(crate) mod runs;
pub(crate) mod scope;
pub(crate) mod secrets;
pub(crate) mod services;
pub(crate) mod tools;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::{any, get},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{failure::Failure, state::AdminState};

fn documented_routes() -> OpenApiRouter<Arc<AdminState>> {
    let routes = OpenApiRouter::new()
        .routes(routes!(services::list_services, add::add_services))
        .routes(routes!(services::get_service, services::edit_service, services::delete_service))
        .routes(routes!(services::restart_service))
        .routes(routes!(services::switch_service))
        .routes(routes!(services::switch_tool))
        .routes(routes!(
            logins::get_login,
            logins::begin_login,
            logins::complete_login,
            logins::log_out
        ))
        .routes(routes!(scope::list_scopes))
        .routes(routes!(logs::list_logs))
        .routes(routes!(pool::get_pool))
        .routes(routes!(clients::list_clients))
        .routes(routes!(clients::import))
        .routes(routes!(clients::install))
        .routes(routes!(clients::uninstall))
        .routes(routes!(secrets::list_secrets, secrets::set_secret))
        .routes(routes!(secrets::delete_secret))
        .routes(routes!(tools::list_tools))
        .routes(routes!(tools::get_tool))
        .routes(routes!(tools::call_tool))
        .routes(routes!(composites::list_composites, composites::create_composite))
        .routes(routes!(
            composites::get_composite,
            composites::replace_composite,
            composites::set_budget,
            composites::delete_composite
        ))
        .routes(routes!(composites::pick_tool))
        .routes(routes!(calls::list_calls))
        .routes(routes!(activity::get_activity))
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::get_run, runs::decide_run))
        .routes(routes!(audit::list_events))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::decide_approval))
        .routes(routes!(lock::review_lock))
        .routes(routes!(lock::accept_lock))
        .routes(routes!(access::list_tokens, access::create_token))
        .routes(routes!(access::revoke_token))
        .routes(routes!(access::list_grants, access::grant))
        .routes(routes!(access::revoke_grant))
        .routes(routes!(access::block))
        .routes(routes!(access::unblock));
    OpenApiRouter::new().nest("/api/v1", routes)
}

/// Returns the admin API's description as OpenAPI 3.1 JSON.
pub fn openapi() -> String {
    description::complete(documented_routes().into_openapi()).to_string()
}

pub(crate) fn router() -> Router<Arc<AdminState>> {
    let unknown =
        async || Failure::not_found("there is no such route; /api/v1/openapi.json lists them");
    Router::from(documented_routes())
        .route(
            "/api/v1/openapi.json",
            get(async || ([(CONTENT_TYPE, "application/json")], openapi())),
        )
        .route("/api/{*rest}", any(unknown))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this route has no such method")
        })
        // The front has applied its own limit.
        .layer(DefaultBodyLimit::disable())
}
