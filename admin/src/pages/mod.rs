//! The dashboard's pages. Each calls the API's handlers, and renders what they return.
//!
//! A `GET` gives a whole page. The few other routes give a part of one, as the result of a form.

mod access;
mod add;
mod approvals;
mod audit;
mod calls;
mod clients;
mod composites;
pub(crate) mod entrance;
mod layout;
mod lock;
mod logs;
mod overview;
mod parts;
mod runs;
mod schema_form;
mod secrets;
mod service;
mod services;
mod tool;
mod tool_result;
mod tools;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::Method,
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, post},
};

use crate::{failure::Failure, state::AdminState};

pub(crate) fn router() -> Router<Arc<AdminState>> {
    Router::new()
        .route("/ui", get(overview::page))
        .route("/ui/services", get(services::page))
        .route("/ui/services/{name}", get(service::page))
        .route("/ui/services/{name}/edit", get(service::edit_page))
        .route("/ui/add", get(add::page).post(add::result))
        .route("/ui/clients", get(clients::page))
        .route("/ui/clients/{name}", get(clients::client_page))
        .route("/ui/clients/{name}/install", post(clients::install_result))
        .route("/ui/clients/{name}/uninstall", post(clients::uninstall_result))
        .route("/ui/import", post(clients::import_result))
        .route("/ui/secrets", get(secrets::page))
        .route("/ui/tools", get(tools::page))
        .route("/ui/tools/{name}", get(tool::page))
        .route("/ui/tools/{name}/call", post(tool_result::result))
        .route("/ui/composites", get(composites::list_page))
        .route("/ui/composites/{name}", get(composites::picker_page))
        .route("/ui/composites/{name}/edit", get(composites::edit_page))
        .route("/ui/calls", get(calls::page))
        .route("/ui/runs", get(runs::list_page))
        .route("/ui/runs/{id}", get(runs::run_page))
        .route("/ui/logs", get(logs::page))
        .route("/ui/audit", get(audit::page))
        .route("/ui/approvals", get(approvals::page))
        .route("/ui/lock", get(lock::page).post(lock::review_result))
        .route("/ui/access", get(access::page).post(access::token_result))
        .fallback(async || Failure::not_found("there is no such page"))
        .layer(map_response(show_failure))
        .layer(DefaultBodyLimit::disable())
}

async fn show_failure(method: Method, response: Response) -> Response {
    match response.extensions().get::<Failure>() {
        Some(failure) if method == Method::GET => {
            (failure.status, layout::failure_page(failure)).into_response()
        }
        _ => response,
    }
}
