//! Signing in to upstreams.

use mcpweave_fixture::{
    ApiReply, AuthServer, Client, Era, Fixture, GraphqlApi, Script, Step, eventually, open,
};
use serde_json::{Value, json};

use crate::support::{Home, Login, until_tools};

const GIVEN_SECRET: &str = "the-given-secret";

/// The service `svc`, behind OAuth.
struct Guarded {
    home: Home,
    auth: AuthServer,
    upstream: Fixture,
}

fn script() -> Script {
    Script::new().tool("echo", [Step::Echo])
}

/// A server for each way of speaking HTTP.
fn every_remote() -> impl Iterator<Item = Fixture> {
    let streamable = Era::BOTH.map(|era| Fixture::http(script().only(era)));
    streamable
        .into_iter()
        .chain([Fixture::sse(script(), "/sse")])
        .inspect(|it| println!("{}", it.url()))
}

impl Guarded {
    async fn new(upstream: Fixture, mut settings: Value) -> Guarded {
        let (home, auth) = (Home::new(), AuthServer::guarding(&upstream).await);
        settings["url"] = auth.url().into();
        home.add("svc", settings).await;
        Guarded { home, auth, upstream }
    }

    async fn plain() -> Guarded {
        Guarded::new(Fixture::http(script()), json!({})).await
    }

    async fn begin(&self) -> Login {
        Login::start(self.home.command(&["login", "svc"])).await
    }

    async fn login(&self) {
        let outcome = self.begin().await.approve(&self.auth).await;
        assert_eq!(
            (outcome.code, outcome.stdout.trim()),
            (Some(0), "logged in to svc"),
            "{outcome:?}"
        );
    }

    async fn assert_works(&self) {
        assert_eq!(self.home.json(&["call", "svc_echo"]).await["structuredContent"], json!({}));
    }

    async fn assert_needs_login(&self) {
        self.home.json(&["wait", "svc", "--status", "needs_login"]).await;
    }

    /// Two processes that have each made a call.
    async fn two_gateways(&self) -> [Client; 2] {
        let gateways = [self.home.serve(&[]).await, self.home.serve(&[]).await];
        for gateway in &gateways {
            assert_eq!(gateway.call("svc_echo", "{}").await.text(), "{}");
        }
        gateways
    }

    fn renewals(&self) -> usize {
        self.auth.grants().iter().filter(|grant| *grant == "refresh_token").count()
    }
}

/// The text of each reply, or else all of it.
async fn five_calls(gateways: &[Client; 2]) -> Vec<String> {
    let (mut calls, mut replies) = (Vec::new(), Vec::new());
    for (n, gateway) in (0..5).zip(gateways.iter().cycle()) {
        calls.push((
            gateway,
            gateway.start_call("svc_echo", &json!({"n": n}).to_string(), None).await,
        ));
    }
    for (gateway, id) in calls {
        let reply = gateway.reply(&id).await;
        replies.push(reply.string("/result/content/0/text").unwrap_or_else(|| reply.raw().into()));
    }
    replies
}

fn five_answers() -> Vec<String> {
    (0..5).map(|n| json!({"n": n}).to_string()).collect()
}

#[tokio::test]
async fn a_running_gateway_takes_up_a_login_and_a_logout() {
    for upstream in every_remote() {
        let svc = Guarded::new(upstream, json!({})).await;
        let client = svc.home.serve(&[]).await;
        let status = svc.home.until_status("svc", "needs_login").await;
        assert!(status["error"].as_str().unwrap().contains("mcpweave login"), "{status}");

        svc.login().await;
        until_tools(&client, &["svc_echo"]).await;
        assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");
        assert_eq!(svc.auth.scopes_asked(), ["tools"]);

        svc.home.json(&["logout", "svc"]).await;
        svc.home.until_status("svc", "needs_login").await;
    }
}

#[tokio::test]
async fn five_calls_in_two_processes_renew_an_expired_token_once() {
    for upstream in every_remote() {
        let svc = Guarded::new(upstream, json!({})).await;
        svc.login().await;
        let gateways = svc.two_gateways().await;
        // An HTTP+SSE client posts one message at a time.
        let in_flight = if svc.upstream.url().ends_with("/sse") { 2 } else { 5 };
        for round in 1..=3 {
            svc.auth.expire_access_tokens(in_flight);
            assert_eq!(five_calls(&gateways).await, five_answers());
            assert_eq!(svc.renewals(), round);
        }
        assert_eq!(svc.upstream.log().calls("echo").len(), 2 + 15);
    }
}

#[tokio::test]
async fn a_refused_renewal_is_tried_once_and_needs_a_login() {
    let svc = Guarded::plain().await;
    svc.login().await;
    let gateways = svc.two_gateways().await;

    svc.auth.revoke_refresh_tokens();
    svc.auth.expire_access_tokens(5);
    let replies = five_calls(&gateways).await;

    assert!(
        replies.iter().all(|it| it.contains("login") && !it.contains("ISSUED")),
        "{replies:#?}"
    );
    svc.home.until_status("svc", "needs_login").await;
    assert_eq!(svc.renewals(), 1);

    svc.login().await;
    eventually(async || match five_calls(&gateways).await {
        replies if replies == five_answers() => Ok(()),
        replies => Err(format!("{replies:?}")),
    })
    .await;
}

#[tokio::test]
async fn a_login_outlasts_an_outage_of_its_authorization_server() {
    let svc = Guarded::plain().await;
    svc.login().await;
    svc.auth.expire_access_tokens(0);
    svc.auth.set_down(true);
    let client = svc.home.serve(&[]).await;
    svc.home.until_status("svc", "needs_login").await;

    svc.auth.set_down(false);
    until_tools(&client, &["svc_echo"]).await;
}

#[tokio::test]
async fn a_token_is_renewed_when_its_time_is_up_without_a_refusal() {
    let svc = Guarded::plain().await;
    svc.auth.announce_lifetime(1);
    svc.login().await;
    let client = svc.home.serve(&[]).await;
    eventually(async || {
        assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");
        (svc.renewals() > 0).then_some(()).ok_or(String::new())
    })
    .await;
}

#[tokio::test]
async fn a_gateway_that_stops_during_a_renewal_does_not_lose_the_login() {
    let svc = Guarded::plain().await;
    svc.login().await;
    let [gateway, _] = svc.two_gateways().await;
    svc.auth.set_stalled(true);
    svc.auth.expire_access_tokens(0);
    let id = gateway.start_call("svc_echo", "{}", None).await;
    eventually(async || (svc.renewals() == 1).then_some(()).ok_or(String::new())).await;

    gateway.cancel(&id).await;
    gateway.close_input().await;
    svc.home.until_status("svc", "disconnected").await;
    svc.auth.set_stalled(false);
    gateway.process().wait_exit().await;

    svc.assert_works().await;
    assert_eq!(svc.renewals(), 1);
}

#[tokio::test]
async fn no_call_waits_for_the_renewal_of_a_token_that_is_still_good() {
    let svc = Guarded::plain().await;
    svc.login().await;
    let database = rusqlite::Connection::open(svc.home.database()).unwrap();
    let make_due =
        "UPDATE documents SET body = json_set(body, '$.renew_at_ms', 0) WHERE kind = 'credentials'";
    assert_eq!(database.execute(make_due, []).unwrap(), 1);
    svc.auth.set_stalled(true);

    let client = svc.home.serve(&["--call-timeout", "10", "--start-timeout", "10"]).await;
    eventually(async || (svc.renewals() == 1).then_some(()).ok_or(String::new())).await;
    assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");
}

#[tokio::test]
async fn a_registration_that_has_lapsed_is_not_tried_again() {
    let svc = Guarded::plain().await;
    svc.login().await;
    svc.auth.only_client("another", GIVEN_SECRET);
    svc.auth.expire_access_tokens(0);
    for _ in 0..2 {
        svc.home.run(&["call", "svc_echo"]).await.assert_failed(1, &["mcpweave login"]);
    }
    assert_eq!(svc.renewals(), 1);
}

#[tokio::test]
async fn only_this_logins_own_answer_ends_it() {
    let svc = Guarded::plain().await;
    let login = svc.begin().await;
    let back = svc.auth.approve(&login.url).await;
    let (callback, state) = (back.split('?').next().unwrap(), back.split("state=").nth(1).unwrap());
    let foreign = format!("{callback}?code=planted&state=guessed");
    assert_eq!(open("GET", &foreign, &[], "").await.status(), 400);

    open(
        "GET",
        &format!("{callback}?error=access_denied&error_description=%1B[2Jno&state={state}"),
        &[],
        "",
    )
    .await;
    let denied = login.end().await;
    denied.assert_failed(1, &["not approved", "access_denied"]);
    assert!(!denied.stderr.contains('\u{1b}'));
    svc.begin().await.paste(&back).await.assert_failed(1, &["not the address"]);
    assert!(svc.auth.grants().is_empty());

    let login = svc.begin().await;
    let back = svc.auth.approve(&login.url).await;
    assert_eq!(login.paste(&back).await.code, Some(0));
    svc.assert_works().await;
}

#[tokio::test]
async fn a_server_that_registers_no_one_takes_a_given_client() {
    let svc = Guarded::plain().await;
    svc.auth.only_client("given", GIVEN_SECRET);
    svc.home.run(&["login", "svc"]).await.assert_failed(1, &["`client_id`"]);

    let oauth =
        json!({"oauth": {"clientId": "given", "clientSecret": GIVEN_SECRET, "scopes": ["a", "b"]}});
    svc.home.json(&["patch", "svc", &oauth.to_string()]).await;
    svc.login().await;
    svc.auth.expire_access_tokens(0);
    svc.assert_works().await;
    assert_eq!((svc.auth.scopes_asked(), svc.renewals()), (vec!["a b".to_owned()], 1));
}

#[tokio::test]
async fn client_credentials_need_no_user() {
    let oauth = json!({"client_id": "job", "client_secret": GIVEN_SECRET, "grant_type": "client_credentials"});
    let svc = Guarded::new(Fixture::http(script()), json!({"oauth": oauth})).await;
    svc.auth.only_client("job", "another-secret");
    let refused = svc.home.run(&["login", "svc"]).await;
    refused.assert_failed(1, &["invalid_client"]);
    assert!(!refused.stderr.contains(GIVEN_SECRET), "{refused:?}");

    svc.auth.only_client("job", GIVEN_SECRET);
    let gateways = svc.two_gateways().await;
    svc.auth.expire_access_tokens(5);
    assert_eq!(five_calls(&gateways).await, five_answers());
    assert_eq!(svc.auth.grants(), ["client_credentials"; 3]);
}

#[tokio::test]
async fn a_login_is_for_one_service_at_one_address_and_goes_with_the_service() {
    let svc = Guarded::plain().await;
    let (entry, elsewhere) = (json!({"url": svc.auth.url()}), Fixture::http(script()));
    svc.login().await;
    svc.home.add("twin", entry.clone()).await;
    svc.home.json(&["wait", "twin", "--status", "needs_login"]).await;

    svc.home.json(&["update", "svc", &elsewhere.entry().to_string()]).await;
    svc.assert_works().await;
    assert!(elsewhere.log().messages().iter().all(|it| it.header("authorization").is_none()));
    svc.home.json(&["update", "svc", &entry.to_string()]).await;
    svc.assert_works().await;

    for forget in [&["remove", "svc"][..], &["config", "reset", "--yes"]] {
        svc.home.json(forget).await;
        svc.home.add("svc", entry.clone()).await;
        svc.assert_needs_login().await;
        svc.login().await;
    }
}

#[tokio::test]
async fn a_service_in_a_config_file_has_a_login_too() {
    let (home, upstream) = (Home::new(), Fixture::http(script()));
    let auth = AuthServer::guarding(&upstream).await;
    home.write("servers.json", json!({"mcpServers": {"svc": {"url": auth.url()}}}).to_string());
    let client = home.serve(&["--config", "servers.json"]).await;
    assert!(client.tool_names().await.is_empty());

    Login::start(home.command(&["login", "svc", "--config", "servers.json"]))
        .await
        .approve(&auth)
        .await;
    until_tools(&client, &["svc_echo"]).await;
}

#[tokio::test]
async fn a_login_where_there_can_be_none_says_why() {
    let (home, open_server) = (Home::new(), Fixture::http(script()));
    home.add("local", json!({"command": "x"})).await;
    home.add("open", open_server.entry()).await;
    home.run(&["login", "local"]).await.assert_failed(1, &["at a URL"]);
    home.run(&["login", "open"]).await.assert_failed(1, &["may need no login"]);
    home.run(&["login", "opne"]).await.assert_failed(1, &["`opne`"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_token_command_serves_any_remote_and_runs_again_after_a_refusal() {
    for upstream in every_remote() {
        let svc = Guarded::new(upstream, json!({})).await;
        let command = format!("cat '{}'", svc.home.write("token", "first-token\n").display());
        svc.home.json(&["patch", "svc", &json!({"token_command": command}).to_string()]).await;
        svc.auth.accept("first-token");
        let client = svc.home.serve(&[]).await;
        assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");

        svc.auth.expire_access_tokens(0);
        svc.auth.accept("second-token");
        svc.home.write("token", "second-token");
        assert_eq!(client.call("svc_echo", "{}").await.text(), "{}");
    }
}

#[tokio::test]
async fn credentials_follow_no_redirect_to_another_origin() {
    let (home, elsewhere) = (Home::new(), GraphqlApi::answering("{}").await);
    for status in [301, 302, 307, 308] {
        let target = elsewhere.url().to_owned();
        let moved = GraphqlApi::start(move |_, _| {
            ApiReply::Http(status, vec![("location", target.clone())], String::new())
        })
        .await;
        let entry = json!({"url": moved.url(), "headers": {"X-Key": "a-key"}, "token_command": "echo a-token"});
        home.add(&format!("s{status}"), entry).await;
        home.json(&["wait", &format!("s{status}"), "--status", "reconnecting"]).await;
        assert_eq!(moved.last().header("authorization"), Some("Bearer a-token"));
    }
    assert!(elsewhere.requests().is_empty());
}
