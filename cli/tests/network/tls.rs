//! Private certificate authorities, and client certificates.

use std::fs;

use mcpweave_fixture::network::{Action, Authority, Edge, Tls};
use serde_json::json;

use super::support::{count, failure, gateway, legacy_server};
use crate::support::Home;

#[tokio::test]
async fn each_missing_certificate_is_named_with_its_setting() {
    let (authority, server) = (Authority::default(), legacy_server());
    let edge = Edge::start(server.url(), Some((&authority, Tls::Mutual)), |_| Action::PASS).await;
    let ([ca, cert, key], url) = (authority.files(), edge.url());
    for (entry, words) in [
        (json!({"url": url}), "unknown certificate authority; set `ca_file`"),
        (json!({"url": url, "ca_file": ca}), "requires a client certificate; set `client_cert`"),
        (
            json!({"url": url.replace("127.0.0.1", "localhost"), "ca_file": ca}),
            "use a host name that the certificate has",
        ),
        (json!({"url": url, "ca_file": key}), "has no certificate in PEM format"),
        (json!({"url": url, "ca_file": ca.with_file_name("none")}), "cannot be read"),
        (json!({"url": url, "ca_file": ca, "client_cert": cert}), "no unencrypted private key"),
        (json!({"url": url, "client_key": key}), "needs a `client_cert`"),
    ] {
        let reason = failure(entry).await;
        assert!(reason.contains(words), "{words}: {reason}");
    }
    let (_home, client) =
        gateway(json!({"url": url, "ca_file": ca, "client_cert": cert, "client_key": key})).await;
    assert_eq!(count(&client).await, "1");
}

#[tokio::test]
async fn files_are_found_beside_their_config_and_read_as_windows_saves_them() {
    let (authority, server, home) = (Authority::default(), legacy_server(), Home::new());
    let edge = Edge::start(server.url(), Some((&authority, Tls::Mutual)), |_| Action::PASS).await;
    let [ca, cert, key] =
        authority.files().map(|file| fs::read_to_string(file).unwrap().replace('\n', "\r\n"));
    let utf16: Vec<_> = format!("\u{feff}{ca}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    home.write("team/ca.pem", utf16);
    home.write("team/both.pem", format!("\u{feff}{key}Bag Attributes\r\n{cert}"));
    home.write(
        "team/mcp.json",
        json!({"s": {"url": edge.url(), "ca_file": "ca.pem", "client_cert": "both.pem"}})
            .to_string(),
    );
    let outcome = home.run(&["call", "s_count", "--config", "team/mcp.json"]).await;
    assert_eq!(outcome.stdout, "1\n", "{outcome:?}");
}

#[tokio::test]
async fn a_login_uses_the_entrys_certificates_too() {
    let (authority, server, home) = (Authority::default(), legacy_server(), Home::new());
    let edge = Edge::start(server.url(), Some((&authority, Tls::Http1)), |request| {
        match (request.header(":path"), request.header("authorization")) {
            (Some("/token"), _) => {
                Action::json(200, r#"{"access_token":"issued","token_type":"Bearer"}"#)
            }
            (Some("/mcp"), Some("Bearer issued")) => Action::PASS,
            (path, _) => {
                Action::Reply(if path == Some("/mcp") { 401 } else { 404 }, vec![], String::new())
            }
        }
    })
    .await;
    let oauth = json!({"grant_type": "client_credentials", "client_id": "c", "client_secret": "s"});
    home.add("s", json!({"url": edge.url(), "oauth": oauth})).await;
    home.run(&["login", "s"]).await.assert_failed(1, &["set `ca_file`"]);
    home.json(&["patch", "s", &json!({"ca_file": authority.files()[0]}).to_string()]).await;
    let outcome = home.run(&["call", "s_count"]).await;
    assert_eq!(outcome.stdout, "1\n", "{outcome:?}");
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_only_as_the_ca_file_and_for_its_own_name() {
    let (authority, other, server) = (Authority::default(), Authority::default(), legacy_server());
    let edge =
        Edge::start(server.url(), Some((&authority, Tls::SelfSigned)), |_| Action::PASS).await;
    let (url, own) = (edge.url(), &authority.files()[0]);
    for (entry, words) in [
        (json!({"url": url}), "is self-signed"),
        (json!({"url": url, "ca_file": other.files()[0]}), "is self-signed"),
        (json!({"url": url.replace("127.0.0.1", "localhost"), "ca_file": own}), "use a host name"),
    ] {
        let reason = failure(entry).await;
        assert!(reason.contains(words), "{words}: {reason}");
    }
    let (_home, client) = gateway(json!({"url": url, "ca_file": own})).await;
    assert_eq!(count(&client).await, "1");
}
