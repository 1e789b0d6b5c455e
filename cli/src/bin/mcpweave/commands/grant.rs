//! `grant`, `block` and `unblock`.

use std::{num::NonZeroU32, process::ExitCode};

use anyhow::Result;
use clap::{Args, Subcommand};
use mcpweave::{GrantError, Grantee};
use serde_json::{Value, json};

use crate::{
    app::App,
    args::Usage,
    reach::{PROPAGATION_DELAY, ReachFlags},
    styled::table,
};

#[derive(Args)]
#[command(
    subcommand_negates_reqs = true,
    override_usage = "mcpweave grant [OPTIONS] <WHO>\n       mcpweave grant <COMMAND>"
)]
pub(crate) struct Grant {
    #[command(subcommand)]
    command: Option<Command>,
    /// user:SUBJECT, or group:NAME for the users whose JWT has that among its `groups` or `roles`
    #[arg(required = true)]
    who: Option<Grantee>,
    /// How many of each user's calls may reach services in a minute
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    #[command(flatten)]
    reach: ReachFlags,
}

#[derive(Subcommand)]
enum Command {
    /// List the grants, and the users who are blocked
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave grant list")]
    List,
    /// Take away all of a grant, or only what the flags name, and end what depended on it
    #[command(after_help = "Example:\n  mcpweave grant revoke group:support --service billing")]
    Revoke {
        /// user:SUBJECT or group:NAME
        who: Grantee,
        #[command(flatten)]
        reach: ReachFlags,
    },
}

#[derive(Args)]
pub(crate) struct User {
    /// user:SUBJECT
    user: Grantee,
}

fn as_json(grant: &mcpweave::Grant) -> Value {
    json!({"who": grant.grantee.to_string(), "reach": Vec::from_iter(grant.reach.names()), "rate": grant.rate})
}

impl Grant {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let weave = app.weave().await?;
        let grant = match (self.command, self.who) {
            (Some(Command::Revoke { who, reach }), _) => {
                weave.grants().revoke(&who, reach.reach().as_ref()).await?
            }
            (None, Some(who)) => {
                let nothing = || {
                    Usage::new(
                        "say what to grant: --composite, --agent, --service, --all, --metrics or --admin",
                    )
                };
                let reach = self
                    .reach
                    .reach()
                    .or(self.rate.map(|_| Default::default()))
                    .ok_or_else(nothing)?;
                let grant = match weave.grants().grant(&who, &reach, self.rate).await {
                    Err(GrantError::InvalidReach) => return Err(nothing().into()),
                    grant => grant?,
                };
                self.reach.warn_of_unknown(weave).await;
                grant
            }
            (Some(Command::List), _) | (None, None) => return list(app).await,
        };
        app.output.print(as_json(&grant), || match (&grant.grantee, &grant.reach, grant.rate) {
            (who, reach, _) if reach.is_empty() => format!("revoked the grant of {who}"),
            (who, reach, None) => format!("{who} is granted {reach}"),
            (who, reach, Some(rate)) => {
                format!("{who} is granted {reach}, at {rate} calls a minute")
            }
        })?;
        tokio::time::sleep(PROPAGATION_DELAY).await;
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(app: &App) -> Result<ExitCode> {
    let store = app.weave().await?.grants();
    let (grants, blocked) = (store.list().await?, store.blocked().await?);
    let json = json!({
        "grants": grants.iter().map(as_json).collect::<Value>(),
        "blocked": blocked.iter().map(Grantee::to_string).collect::<Value>(),
    });
    let granted = grants.iter().map(|it| {
        [
            it.grantee.to_string(),
            it.reach.to_string(),
            it.rate.map(|rate| format!("{rate} a minute")).unwrap_or_default(),
        ]
    });
    let rows = granted.chain(
        blocked.iter().map(|user| [user.to_string(), "nothing: blocked".into(), String::new()]),
    );
    app.output.print(json, || match grants.is_empty() && blocked.is_empty() {
        true => {
            "there are no grants; `mcpweave grant group:NAME --composite NAME` makes one".into()
        }
        false => table(["WHO", "REACHES", "RATE"], rows),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl User {
    pub(crate) async fn set_blocked(self, app: &App, is_blocked: bool) -> Result<ExitCode> {
        let (grants, user) = (app.weave().await?.grants(), self.user);
        let (done, word) = match is_blocked {
            true => (grants.block(&user).await, "blocked"),
            false => (grants.unblock(&user).await, "unblocked"),
        };
        done?;
        app.output.print(json!({word: user.to_string()}), || format!("{word} {user}"))?;
        tokio::time::sleep(PROPAGATION_DELAY).await;
        Ok(ExitCode::SUCCESS)
    }
}
