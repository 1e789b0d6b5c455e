//! Services at which each caller signs in as themselves.

use mcpweave_fixture::{
    AuthServer, Catalog, Client, ELICIT, Era, Fixture, Message, OpenReply, Process, open,
};
use serde_json::json;

use super::support::{assert_refused, events, script};
use crate::support::Home;

struct World {
    home: Home,
    server: Fixture,
    auth: AuthServer,
    origin: String,
    /// The gateway's tokens of two people.
    ana: String,
    ben: String,
    _gateway: Process,
}

impl World {
    async fn start() -> World {
        let (home, server) = (
            Home::new(),
            Fixture::http(
                script()
                    .prompt("saved", "private")
                    .template("mine://{id}")
                    .resource("mine://1", "private"),
            ),
        );
        let auth = AuthServer::guarding(&server).await;
        home.add("db", json!({"url": auth.url(), "oauth": {"per_user": true}})).await;
        let (ana, ben) = (home.token("ana", &[]).await, home.token("ben", &[]).await);
        let (_gateway, origin) = home.serve_http(&[]).await;
        World { home, server, auth, origin, ana, ben, _gateway }
    }

    async fn client(&self, token: &str, capabilities: &str) -> Client {
        Client::http_as(&format!("{}/mcp", self.origin), Era::Legacy, token)
            .handshake(capabilities)
            .await
    }

    /// Does a browser's part, and returns the status of the last page.
    async fn sign_in(&self, link: &str, token: &str) -> u16 {
        let redirect = paste(link, token).await;
        let back = self.auth.approve(redirect.header("location")).await;
        open("GET", &back, &[("cookie", cookie(&redirect))], "").await.status()
    }

    /// Calls a tool, and returns the credential that the server got.
    async fn credential(&self, client: &Client) -> String {
        assert_eq!(client.call("db_read", "{}").await.text(), "{}");
        self.server.log().calls("read").pop().unwrap().header("authorization").unwrap().to_owned()
    }
}

async fn paste(link: &str, token: &str) -> OpenReply {
    open(
        "POST",
        link,
        &[("content-type", "application/x-www-form-urlencoded")],
        &format!("token={token}"),
    )
    .await
}

fn cookie(redirect: &OpenReply) -> &str {
    redirect.header("set-cookie").split(';').next().unwrap()
}

#[track_caller]
fn link_in(reply: &Message) -> String {
    assert_refused(reply, "/login/");
    reply.text().split(' ').find(|word| word.contains("/login/")).unwrap().to_owned()
}

#[tokio::test]
async fn each_caller_signs_in_once_and_then_runs_as_themselves() {
    let world = World::start().await;
    let (hers, his) = (world.client(&world.ana, "{}").await, world.client(&world.ben, "{}").await);
    assert_eq!(hers.tool_names().await, ["db_sign_in"]);
    assert_eq!(
        world.sign_in(&link_in(&hers.call("db_sign_in", "{}").await), &world.ana).await,
        200
    );
    let her_credential = world.credential(&hers).await;

    // The service's own login is no fallback.
    let own = crate::support::Login::start(world.home.command(&["login", "db"]))
        .await
        .approve(&world.auth)
        .await;
    assert_eq!(own.code, Some(0));
    assert_eq!(world.sign_in(&link_in(&his.call("db_read", "{}").await), &world.ben).await, 200);
    assert_ne!(world.credential(&his).await, her_credential);
    assert_eq!(world.credential(&world.client(&world.ana, "{}").await).await, her_credential);

    world.auth.expire_access_tokens(0);
    assert_ne!(world.credential(&hers).await, her_credential, "it is renewed");
    world.home.run_all(&["logout db --user token:ana"]).await;
    link_in(&hers.call("db_read", "{}").await);
    world.credential(&his).await;
    let logins: Vec<_> = events(&world.home, &["--kind", "change"])
        .await
        .into_iter()
        .filter(|it| it.contains("login"))
        .collect();
    assert_eq!(
        logins,
        [
            "ana: login db signed_in",
            "operator: login db signed_in",
            "ben: login db signed_in",
            "operator: login db signed_out"
        ]
    );
}

#[tokio::test]
async fn a_link_works_only_for_its_owner_in_one_browser_and_once() {
    let world = World::start().await;
    let hers = world.client(&world.ana, "{}").await;
    let link = link_in(&hers.call("db_sign_in", "{}").await);
    for token in [&*world.ben, "", "mcpw_unknown"] {
        assert_eq!(paste(&link, token).await.status(), 403);
    }
    // Its owner passes on the service's page, in the hope of getting someone else's account.
    let back = world.auth.approve(paste(&link, &world.ana).await.header("location")).await;
    assert_eq!(open("GET", &back, &[], "").await.status(), 403);
    assert!(world.auth.grants().is_empty());

    assert_eq!(world.sign_in(&link, &world.ana).await, 200);
    assert_eq!(paste(&link, &world.ana).await.status(), 404);
}

#[tokio::test]
async fn a_client_that_opens_urls_is_sent_there_and_its_call_goes_on() {
    let world = World::start().await;
    let hers = world.client(&world.ana, r#"{"elicitation":{"url":{}}}"#).await;
    let call = hers.start_call("db_read", r#"{"n":1}"#, None).await;
    let question = hers.wait_notification(ELICIT).await;
    hers.send_raw(&format!(
        r#"{{"jsonrpc":"2.0","id":{},"result":{{"action":"accept"}}}}"#,
        question.id().unwrap()
    ))
    .await;

    assert_eq!(world.sign_in(&question.string("/params/url").unwrap(), &world.ana).await, 200);
    assert_eq!(hers.reply(&call).await.text(), r#"{"n":1}"#);
    let completed = hers.wait_notification("notifications/elicitation/complete").await;
    assert_eq!(completed.at("/params/elicitationId"), question.at("/params/elicitationId"));
}

#[tokio::test]
async fn a_new_token_of_the_same_name_does_not_inherit_a_login() {
    let world = World::start().await;
    let hers = world.client(&world.ana, "{}").await;
    world.sign_in(&link_in(&hers.call("db_sign_in", "{}").await), &world.ana).await;
    world.credential(&hers).await;

    world.home.run_all(&["token revoke ana"]).await;
    let successor = world.home.token("ana", &[]).await;
    link_in(&world.client(&successor, "{}").await.call("db_read", "{}").await);
}

#[tokio::test]
async fn what_one_login_lists_beside_tools_is_shown_to_nobody_else() {
    let world = World::start().await;
    world.home.run(&["lock", "--http"]).await.assert_failed(1, &["mcpweave login"]);
    let (hers, his) = (world.client(&world.ana, "{}").await, world.client(&world.ben, "{}").await);
    world.sign_in(&link_in(&hers.call("db_sign_in", "{}").await), &world.ana).await;
    world.credential(&hers).await;
    let assert_only_tools = async || {
        assert!(his.tool_names().await.contains(&"db_read".into()));
        for list in [Catalog::Prompts, Catalog::Resources] {
            assert_eq!(his.names(list).await, [""; 0]);
        }
        assert_eq!(
            his.request("resources/templates/list", "{}").await.value("/result/resourceTemplates"),
            json!([])
        );
    };
    assert_only_tools().await;
    crate::support::Login::start(world.home.command(&["login", "db"]))
        .await
        .approve(&world.auth)
        .await;
    world.home.until_status("db", "healthy").await;
    assert_only_tools().await;
}
