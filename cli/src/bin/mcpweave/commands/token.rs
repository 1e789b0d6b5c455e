use std::{
    num::NonZeroU32,
    process::ExitCode,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use clap::Subcommand;
use mcpweave::{NewToken, TokenInfo};
use serde_json::{Value, json};

use crate::{
    app::App,
    args::{Usage, duration},
    reach::{PROPAGATION_DELAY, ReachFlags},
    styled::table,
};

#[derive(Subcommand)]
pub(crate) enum Token {
    /// Create a token, and show it once. It reaches everything unless flags say what. From then on,
    /// every HTTP request needs a token
    #[command(
        after_help = "Example:\n  mcpweave token create ci --composite analyst --expires 30d --rate 600"
    )]
    Create {
        /// The name of the token's owner, which call records show
        name: String,
        /// How long the token is valid, such as 12h or 30d [default: for ever]
        #[arg(long, value_name = "TIME", value_parser = duration)]
        expires: Option<Duration>,
        /// How many of its calls may reach services in a minute [default: any number]
        #[arg(long, value_name = "N")]
        rate: Option<NonZeroU32>,
        #[command(flatten)]
        reach: ReachFlags,
    },
    /// List the tokens, without their secrets
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave token list")]
    List,
    /// Revoke a token immediately, and close its sessions and streams
    #[command(after_help = "Example:\n  mcpweave token revoke ci")]
    Revoke {
        /// The token's name, or the token itself
        name: String,
    },
    /// Revoke all tokens, and let your own clients on this machine connect without one again
    #[command(after_help = "Example:\n  mcpweave token reset --yes")]
    Reset {
        /// Confirm the reset
        #[arg(long)]
        yes: bool,
    },
}

impl Token {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let weave = app.weave().await?;
        let (json, text) = match self {
            Self::List => return list(app, &weave.tokens().list().await?),
            Self::Create { name, expires, rate, reach } => {
                let mut new = NewToken::default();
                (new.reach, new.lifetime, new.rate) = (reach.reach(), expires, rate);
                let token = weave.tokens().create(&name, new).await?;
                reach.warn_of_unknown(weave).await;
                (json!({"name": name, "token": token.expose()}), token.expose().to_owned())
            }
            Self::Revoke { name } => {
                let name = weave.tokens().revoke(&name).await?;
                (json!({"revoked": name}), format!("revoked {name}"))
            }
            Self::Reset { yes: false } => {
                return Err(Usage::new(
                    "this revokes every token, and lets your own programs call without one; add --yes",
                )
                .into());
            }
            Self::Reset { yes: true } => {
                weave.tokens().reset().await?;
                (json!({"reset": true}), "revoked all tokens".to_owned())
            }
        };
        app.output.print(json, || text)?;
        tokio::time::sleep(PROPAGATION_DELAY).await;
        Ok(ExitCode::SUCCESS)
    }
}

fn list(app: &App, tokens: &[TokenInfo]) -> Result<ExitCode> {
    let time = |time| humantime::format_rfc3339_seconds(time).to_string();
    let has_expired = |token: &TokenInfo| token.expires.is_some_and(|it| it <= SystemTime::now());
    let json = |token: &TokenInfo| {
        json!({
            "name": token.name, "surface": (!token.reach.is_all()).then(|| token.reach.to_string()),
            "reach": Vec::from_iter(token.reach.names()), "created": time(token.created),
            "expires": token.expires.map(time), "expired": has_expired(token), "rate": token.rate,
        })
    };
    let row = |token: &TokenInfo| {
        [
            token.name.clone(),
            token.reach.to_string(),
            if has_expired(token) {
                "expired".into()
            } else {
                token.expires.map_or("never".into(), time)
            },
            token.rate.map(|rate| format!("{rate} a minute")).unwrap_or_default(),
        ]
    };
    app.output.print(
        json!({"tokens": tokens.iter().map(json).collect::<Value>()}),
        || match tokens {
            [] => "there are no tokens; `mcpweave token create` makes one".into(),
            _ => table(["NAME", "REACHES", "EXPIRES", "RATE"], tokens.iter().map(row)),
        },
    )?;
    Ok(ExitCode::SUCCESS)
}
