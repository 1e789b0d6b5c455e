use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use mcpweave::{LoginError, ServiceId, Weave, config::Entry};
use serde_json::json;

use crate::{app::App, args::Name, source::ConfigFile};

#[derive(Args)]
pub(crate) struct Login {
    #[command(flatten)]
    service: Service,
    /// A scope to ask for, in place of the entry's or the server's; those of the last login are kept
    #[arg(long, value_name = "SCOPE")]
    scope: Vec<String>,
    /// Print the URL without opening a browser
    #[arg(long)]
    no_browser: bool,
}

#[derive(Args)]
pub(crate) struct Logout {
    #[command(flatten)]
    service: Service,
    /// Delete the login of this caller of a `per_user` service: user:SUBJECT or token:NAME
    #[arg(long, value_name = "WHO")]
    user: Option<String>,
}

#[derive(Args)]
struct Service {
    #[command(flatten)]
    name: Name,
    /// NAME is the key of an upstream in this composite
    #[arg(long, value_name = "NAME")]
    composite: Option<String>,
    #[command(flatten)]
    file: ConfigFile,
}

impl Service {
    /// Returns the service's id and its entry, or the reason why that cannot be read.
    async fn find(self, app: &App) -> Result<(&Weave, ServiceId, Result<Entry>)> {
        let (weave, name) = (app.open(&self.file.into(), App::transient()).await?, &self.name.name);
        let found = match &self.composite {
            Some(composite) => match weave.composites().service_of(composite, name).await? {
                (id, Some(entry)) => return Ok((weave, id, Ok(entry))),
                (id, None) => weave.for_owner(&id).get_service_info(&id.name).await,
            },
            None => app.scope_of(weave).get_service_info(name).await,
        };
        let service = match found {
            Ok(service) => service.info,
            Err(error) => {
                let (id, entry) = inline_upstream(weave, name).await?.ok_or(error)?;
                return Ok((weave, id, Ok(entry)));
            }
        };
        let entry =
            service.entry().cloned().map_err(|reason| anyhow!("{}: {reason}", service.id()));
        Ok((weave, service.id().clone(), entry))
    }
}

/// Finds the server that composites define under `key`, if they agree on it.
async fn inline_upstream(weave: &Weave, key: &str) -> Result<Option<(ServiceId, Entry)>> {
    let mut found = Vec::new();
    for manifest in weave.composites().list().await? {
        if let Ok((id, Some(entry))) = weave.composites().service_of(manifest.name(), key).await {
            found.push((manifest.name().to_owned(), id, entry));
        }
    }
    if found.iter().any(|(_, _, entry)| entry.endpoint != found[0].2.endpoint) {
        let names: Vec<_> = found.into_iter().map(|(name, ..)| name).collect();
        bail!(
            "`{key}` differs between the composites {}; choose one with --composite",
            names.join(", ")
        );
    }
    Ok(found.pop().map(|(_, id, entry)| (id, entry)))
}

impl Login {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (weave, service, entry) = self.service.find(app).await?;
        let entry = weave.entry_for_login(&service, &entry?).await?;
        let login = weave.logins().begin_for(&service, &entry, &self.scope).await?;
        if let Some(url) = login.url().map(str::to_owned) {
            eprintln!("To sign in to {service}, open:\n\n{url}\n");
            if io::stdin().is_terminal() {
                eprintln!(
                    "If your browser is on another machine, paste here the address that it redirects to."
                );
            }
            if !self.no_browser {
                crate::browser::open(url);
            }
        }
        login.finish(read_pasted_url()).await?;
        restart(weave, &service).await?;
        app.output
            .print(json!({"logged_in": service.name}), || format!("logged in to {service}"))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Logout {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (weave, service, entry) = self.service.find(app).await?;
        if let Some(user) = self.user {
            if !weave.logins().logout_user(&service, &user).await? {
                let users = weave.logins().users_of(&service).await?;
                let known = if users.is_empty() {
                    "nobody has".into()
                } else {
                    format!("these have: {}", users.join(", "))
                };
                bail!("{user} has not signed in to {service}; {known}");
            }
            let report = json!({"logged_out": service.name, "user": user, "revoked": false});
            app.output.print(report, || {
                format!(
                    "logged {user} out of {service}; their tokens were deleted, but not revoked"
                )
            })?;
            tokio::time::sleep(crate::reach::PROPAGATION_DELAY).await;
            return Ok(ExitCode::SUCCESS);
        }
        let entry = async { anyhow::Ok(weave.entry_for_login(&service, &entry?).await?) }.await;
        let logout = match &entry {
            Ok(entry) => weave.logins().revoke(&service, entry).await,
            Err(reason) => Err(LoginError::Unsuitable(reason.to_string())),
        };
        // A stored service may also have logins for the URLs that it had earlier.
        let had_others = service.inline.is_none() && weave.logins().logout(&service).await?;
        let not_revoked = match logout {
            Ok(mcpweave::Logout::Revoked) => Some(None),
            Ok(mcpweave::Logout::NotRevoked(reason)) => Some(Some(reason)),
            Err(LoginError::Unsuitable(reason)) if service.inline.is_none() => {
                had_others.then_some(Some(reason))
            }
            Err(error) => return Err(error.into()),
            Ok(_) => had_others.then(|| Some("they are for another URL than it has now".into())),
        };
        let users = weave.logins().users_of(&service).await?;
        if !users.is_empty() {
            tracing::warn!(
                "these are still signed in as themselves, until `logout --user`: {}",
                users.join(", ")
            );
        }
        restart(weave, &service).await?;
        let report = json!({"logged_out": service.name, "revoked": not_revoked == Some(None)});
        app.output.print(report, || match not_revoked {
            None => format!("{service} had no login"),
            Some(None) => format!("logged out of {service}, and revoked its tokens"),
            Some(Some(reason)) => {
                format!("logged out of {service}; its tokens were not revoked: {reason}")
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A server's session and tool list belong to whoever was signed in. An inline upstream has no
/// stored settings to renew, and takes up the change with its next request.
async fn restart(weave: &Weave, service: &ServiceId) -> Result<()> {
    if service.inline.is_none() {
        weave.for_owner(service).restart_service(&service.name).await?;
    }
    Ok(())
}

async fn read_pasted_url() -> String {
    let read = || io::stdin().lines().map_while(Result::ok).find(|line| !line.trim().is_empty());
    match tokio::task::spawn_blocking(read).await {
        Ok(Some(line)) => line,
        _ => std::future::pending().await,
    }
}
