//! What clients and balancers see while a gateway starts and stops.

use mcpweave_fixture::{ELICIT, Era, Fixture, Process, Start, open};

use super::support::{Replica, answer_to, assert_failed, script, three};
use crate::support::Home;

#[tokio::test]
async fn it_is_ready_once_its_services_have_started() {
    let home = Home::new();
    let server = Fixture::stdio(script().start(Start::WaitFor(home.path("go"))));
    home.add("s", server.entry()).await;
    home.token("ana", &[]).await;
    let (process, origin) = home.serve_http(&[]).await;
    let replica = Replica { process, url: String::new(), origin };

    replica.until_readiness("starting").await;
    home.write("go", "");
    replica.until_readiness("ready").await;
}

#[tokio::test]
async fn while_it_drains_it_takes_new_calls_and_answers_and_its_successor_waits_for_the_port() {
    let (home, server) = (Home::new(), Fixture::stdio(script()));
    home.add("s", server.entry()).await;
    let token = home.token("ana", &[]).await;
    let old = Replica::alone(&home, &["--drain", "100"]).await;
    let client = old.client(Era::Legacy, &token).await;
    let call = client.start_call("s_asks", "{}", None).await;
    let question = client.wait_notification(ELICIT).await;

    old.process.signal("TERM");
    old.until_readiness("draining").await;
    let new = Process::spawn(home.command(&[
        "serve",
        "--http",
        old.origin.trim_start_matches("http://"),
    ]));

    let health = open("GET", &format!("{}/healthz", old.origin), &[], "").await;
    assert_eq!((health.status(), health.header("connection")), (200, "close"));
    assert_eq!(client.call("s_echo", "{}").await.text(), "{}");
    client.send_raw(&answer_to(&question)).await;
    assert!(client.reply(&call).await.text().contains("accept"));
    assert_eq!(old.process.wait_exit().await.code(), Some(0));
    assert_eq!(new.wait_url().await, old.url);
    assert_eq!(client.call("s_echo", "{}").await.text(), "{}");
}

#[tokio::test]
async fn a_call_whose_replica_stops_or_dies_is_told_that_it_may_have_run_and_is_not_repeated() {
    // The call passes through the second replica to the first.
    for (stopped, signal, words) in
        [(0, "TERM", "is stopping"), (1, "TERM", "is stopping"), (0, "KILL", "was lost")]
    {
        let (home, server) = (Home::new(), Fixture::http(script()));
        home.add("s", server.entry()).await;
        let token = home.token("ana", &[]).await;
        let replicas = three(&home, &token, &["--drain", "0.1"]).await;
        let client = replicas[0].client(Era::Legacy, &token).await;
        let silent = client.via(&replicas[1].url).start_call("s_hang", "{}", None).await;
        let streaming = client.start_call("s_streams", "{}", Some("1")).await;
        server.log().wait_call("hang").await;
        client.wait_notification("notifications/progress").await;

        replicas[stopped].stop(signal).await;

        for call in [silent, streaming] {
            assert_failed(&client.reply(&call).await, words);
            assert_failed(&client.reply(&call).await, "may have run");
        }
        assert_eq!(client.via(&replicas[2].url).call("s_echo", "{}").await.text(), "{}");
        assert_eq!([server.log().calls("hang").len(), server.log().calls("streams").len()], [1, 1]);
    }
}
