use std::{process::ExitCode, time::SystemTime};

use anyhow::Result;
use clap::{Args, Subcommand};
use mcpweave::{
    Json, Object,
    approvals::{Decision, PendingApproval},
};
use serde_json::json;

use crate::{
    app::App,
    styled::{Styled, columns, one_line},
};

#[derive(Args)]
pub(crate) struct Approvals {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the calls that wait for an operator; this is the default
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave approvals list")]
    List,
    /// Let a waiting call run, once
    #[command(after_help = "Example:\n  mcpweave approvals allow 3f9a1c07be")]
    Allow {
        /// The call, as `approvals` lists it
        id: String,
    },
    /// End a waiting call without running it
    #[command(after_help = "Example:\n  mcpweave approvals deny 3f9a1c07be")]
    Deny {
        /// The call, as `approvals` lists it
        id: String,
    },
}

impl Approvals {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let approvals = app.weave().await?.approvals();
        let (id, decision) = match self.command {
            Some(Command::Allow { id }) => (id, Decision::Allowed),
            Some(Command::Deny { id }) => (id, Decision::Denied),
            Some(Command::List) | None => return list(app, approvals.list().await?),
        };
        let (call, word) = (approvals.decide(&id, decision).await?, decision.as_str());
        app.output
            .print(json!({word: call.id}), || one_line(&format!("{word} {}", summary(&call))))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn summary(call: &PendingApproval) -> String {
    let service = call.service.as_ref().map(|service| format!(" of {service}")).unwrap_or_default();
    format!(
        "{}{service} for {}",
        call.tool,
        call.caller.name.as_deref().unwrap_or("an unnamed client")
    )
}

fn list(app: &App, mut calls: Vec<PendingApproval>) -> Result<ExitCode> {
    let mut has_masked = false;
    for call in calls.iter_mut().filter(|_| !app.global.show_secrets) {
        has_masked |= call.mask_credentials();
    }
    let time = |time| humantime::format_rfc3339_seconds(time).to_string();
    let as_json = |call: &PendingApproval| {
        let fields = json!({
            "id": call.id, "tool": call.tool, "service": call.service, "surface": call.surface,
            "caller": call.caller.name, "caller_kind": call.caller.kind, "from": call.caller.from,
            "requested": time(call.requested), "expires": time(call.expires),
        });
        Object::try_from(fields).unwrap_or_default().with("arguments", call.arguments.clone())
    };
    let as_text = |call: &PendingApproval| {
        let left = call.expires.duration_since(SystemTime::now()).unwrap_or_default().as_secs();
        let head = columns([[call.id.clone(), summary(call), format!("expires in {left} s")]]);
        head.with_newline() + format!("  {}\n", call.visible_arguments())
    };
    let all: Vec<_> = calls.iter().map(as_json).collect();
    app.output.print(Object::new().with("approvals", Json::array(&all)), || match &calls[..] {
        [] => "no call is waiting for approval".into(),
        calls => calls.iter().map(as_text).collect::<Styled>(),
    })?;
    if has_masked {
        tracing::warn!(
            "what looks like a credential is masked; --show-secrets shows all that you would allow"
        );
    }
    Ok(ExitCode::SUCCESS)
}
