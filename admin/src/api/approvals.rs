//! Lists and decides the calls that wait for an operator.

use mcpweave_registry_core::{
    Json,
    approvals::{Decision, PendingApproval},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    audit::Actor,
    common::{Body, Done, Name, Reply, Time, done, reply},
};
use crate::state::App;

#[derive(Serialize, ToSchema)]
pub(crate) struct Approvals {
    pub(crate) approvals: Vec<Approval>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Approval {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) service: Option<String>,
    pub(crate) surface: Option<String>,
    pub(crate) caller: Actor,
    /// The arguments as the tool will get them.
    #[schema(value_type = Value)]
    arguments: Json,
    /// Whether something in the arguments looks like a credential, and is masked here.
    pub(crate) is_masked: bool,
    pub(crate) requested: Time,
    pub(crate) expires: Time,
    #[serde(skip)]
    pub(crate) visible_arguments: String,
}

impl From<PendingApproval> for Approval {
    fn from(mut call: PendingApproval) -> Self {
        Self {
            is_masked: call.mask_credentials(),
            visible_arguments: call.visible_arguments(),
            id: call.id,
            tool: call.tool,
            service: call.service,
            surface: call.surface,
            caller: call.caller.into(),
            arguments: call.arguments,
            requested: Time(call.requested),
            expires: Time(call.expires),
        }
    }
}

/// List the calls that wait for an operator, the oldest first
#[utoipa::path(get, path = "/approvals", responses((status = OK, body = Approvals)))]
pub(crate) async fn list_approvals(app: App) -> Reply<Approvals> {
    reply(Approvals {
        approvals: app
            .parts
            .registry
            .approvals()
            .list()
            .await?
            .into_iter()
            .map(Approval::from)
            .collect(),
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApprovalDecision {
    /// Whether the call runs, once.
    allowed: bool,
}

/// Allow or deny a waiting call. Only the first decision counts
#[utoipa::path(post, path = "/approvals/{id}", request_body = ApprovalDecision, responses((status = OK, body = Done)))]
pub(crate) async fn decide_approval(
    app: App,
    Name(id): Name,
    Body(decision): Body<ApprovalDecision>,
) -> Reply<Done> {
    let decision = if decision.allowed { Decision::Allowed } else { Decision::Denied };
    app.parts.registry.approvals().decide(&id, decision).await?;
    done()
}
