use std::{
    cell::OnceCell,
    env,
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Result, anyhow};
use clap::Args;
use mcpweave::{
    AdminOptions, CallContext, Caller, ClientSession, HttpFront, Json, Object, Options, SoleClient,
    SurfaceId,
};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{app::App, args::Usage, signals::Stop, source::Services};

#[derive(Args)]
pub(crate) struct Ui {
    /// The port on loopback [default: any free one]
    #[arg(long, value_name = "PORT", value_parser = loopback_port)]
    http: Option<u16>,
    /// Print the link without opening a browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    services: Services,
}

fn loopback_port(text: &str) -> Result<u16, &'static str> {
    let port = ["127.0.0.1:", "localhost:", ":"].iter().find_map(|host| text.strip_prefix(host));
    port.unwrap_or(text).parse().map_err(
        |_| "give a port, such as 8080; for other machines, use `serve --http HOST:PORT --admin`",
    )
}

/// Returns the dashboard as a client with one session, so that servers start only when they are needed.
fn own_caller() -> Caller {
    let mut caller = Caller::default();
    (caller.name, caller.is_local_user) = (Some("dashboard".into()), true);
    (caller.session, caller.capabilities) =
        (Some(ClientSession::default()), Some(Json::from(&Object::new())));
    caller
}

impl Ui {
    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        if app.global.agent.is_some() {
            return Err(Usage::new("the dashboard shows every agent; leave out --agent").into());
        }
        let (caller, client, mut options) =
            (own_caller(), SoleClient::default(), Options::default());
        client.introduce(CallContext::new().with_caller(caller.clone()));
        (options.session.client, options.session.starts_on_demand) = (Some(client), true);
        options.has_only_operator = true;
        options.server_variables.push(app.mark(&self.services, None).publish());
        let weave = app.open(&self.services, options).await?;

        let mut options = weave.front_options();
        (options.serves_mcp, options.replication, options.logins) = (false, None, None);
        let front = HttpFront::bind(&self.http.unwrap_or(0).to_string(), options).await;
        let front = front.map_err(|error| anyhow!("{error}; give --http a free port"))?;
        let mut admin_options = AdminOptions::default();
        (admin_options.program, admin_options.database) =
            (Some(env::current_exe()?), app.global.db.as_ref().map(PathBuf::from));
        let (admin, address) = (Arc::new(weave.admin(admin_options)), front.address());
        let provider = weave.surfaces(None).serve(&SurfaceId::Global).await?;

        let takes_requests = io::stdin().is_terminal() && !app.global.json;
        let show_link = || {
            let url = format!("http://{address}{}", admin.launch_path(caller.clone())?);
            let more = if takes_requests {
                "Press Enter for another link, or Ctrl-C to stop."
            } else {
                ""
            };
            app.output.print(json!({"url": url}), || {
                format!("The dashboard is at this link, which works once:\n\n  {url}\n\n{more}")
            })?;
            if !self.no_open {
                crate::browser::open(url);
            }
            anyhow::Ok(())
        };
        show_link()?;
        let (mut requests, failure) = (requests_for_links(takes_requests), OnceCell::new());
        let more_links = async {
            while requests.recv().await.is_some() && show_link().is_ok() {}
            std::future::pending().await
        };
        let stop = async {
            tokio::select! {
                () = stop.requested() => {}
                () = more_links => {}
                error = weave.locked_out() => drop(failure.set(error)),
            }
            weave.composites().begin_shutdown();
        };
        front.with_admin(admin.clone()).serve(provider, stop).await;
        failure.into_inner().map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
    }
}

/// Yields once for each line that the user enters.
fn requests_for_links(is_wanted: bool) -> mpsc::Receiver<()> {
    let (sender, receiver) = mpsc::channel(1);
    if is_wanted {
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|_| sender.blocking_send(()))
        });
    }
    receiver
}
