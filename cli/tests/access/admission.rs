//! Every way in, with every kind of credentials that must not open it.

use mcpweave_fixture::{Client, Era, Fixture, Script, Step, open};
use serde_json::json;

use crate::support::Home;

/// Each with the name that the tool and the prompt `it` have there.
const SURFACES: [(&str, &str); 5] = [
    ("/mcp", "svc_it"),
    ("/composites/c/mcp", "up_it"),
    ("/composites/c/mcp/", "up_it"),
    ("/agents/a/mcp", "svc_it"),
    ("/services/svc/mcp", "it"),
];
const OTHER_ROUTES: [&str; 7] = [
    "/metrics",
    "/",
    "/composites/unknown/mcp",
    "/composites/other/../c/mcp",
    "/composites/other%2F..%2Fc/mcp",
    "/agents/other/mcp",
    "/.well-known/oauth-protected-resource",
];
const HTTP_METHODS: [&str; 6] = ["GET", "HEAD", "PUT", "PATCH", "OPTIONS", "DELETE"];

/// An HTTP method and a body for all that a client can send. The first few take the relay path, and
/// the rest go through rmcp.
fn requests(client: &Client, name: &str) -> Vec<(&'static str, String)> {
    let (named, located) = (json!({"name": name}), json!({"uri": "file:///it"}));
    let prompt = json!({"type": "ref/prompt", "name": name});
    let greeting = json!({
        "protocolVersion": Era::Legacy.version(), "capabilities": {},
        "clientInfo": {"name": "x", "version": "0"},
    });
    let rpc = [
        ("tools/call", named.clone()),
        ("prompts/get", named),
        ("resources/read", located.clone()),
        ("completion/complete", json!({"ref": prompt, "argument": {"name": "a", "value": ""}})),
        ("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})),
        ("resources/subscribe", located.clone()),
        ("resources/unsubscribe", located),
        ("logging/setLevel", json!({"level": "debug"})),
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("initialize", greeting),
        ("server/discover", json!({})),
        ("ping", json!({})),
        ("no/such/method", json!({})),
    ];
    let rpc = rpc.map(|(method, params)| client.envelope("9", method, &params.to_string()));
    let others = [
        format!("[{}]", rpc[0]),
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#.into(),
        r#"{"jsonrpc":"2.0","id":1,"result":{}}"#.into(),
        "not JSON".into(),
    ];
    let posts = rpc.into_iter().chain(others).map(|body| ("POST", body));
    posts.chain(HTTP_METHODS.map(|method| (method, String::new()))).collect()
}

#[tokio::test]
async fn no_route_or_method_opens_without_the_right_token_host_and_origin() {
    let script = Script::new().tool("it", [Step::Count]).prompt("it", "hi");
    let upstream = Fixture::stdio(script.resource("file:///it", "text").extras());
    let home = Home::new();
    home.add("svc", upstream.entry()).await;
    home.json(&["add", "svc", "--agent", "a"]).await;
    for name in ["c", "other"] {
        let (upstreams, tools) =
            (json!([{"key": "up", "service": "svc"}]), json!([{"upstream": "up", "tool": "*"}]));
        home.create(json!({"name": name, "upstreams": upstreams, "tools": tools})).await;
    }
    let (good, revoked) = (home.token("good", &[]).await, home.token("revoked", &[]).await);
    let expired = home.token("expired", &["--expires", "1ms"]).await;
    let other = home.token("other", &["--composite", "other"]).await;
    home.json(&["token", "revoke", "revoked"]).await;
    let (_gateway, origin) = home.serve_http(&[]).await;

    let bearer = |token: &str| format!("Bearer {token}");
    let refused = [
        ("no token", "authorization", String::new(), 401),
        ("a wrong token", "authorization", bearer(&format!("{good}x")), 401),
        ("a token's start", "authorization", bearer(&good[..20]), 401),
        ("another scheme", "authorization", format!("Basic {good}"), 401),
        ("a revoked token", "authorization", bearer(&revoked), 401),
        ("an expired token", "authorization", bearer(&expired), 401),
        ("another surface's token", "authorization", bearer(&other), 403),
        ("a foreign host", "host", "foreign.example".into(), 403),
        ("a foreign origin", "origin", "https://foreign.example".into(), 403),
    ];
    let routes = SURFACES.into_iter().chain(OTHER_ROUTES.map(|route| (route, "")));
    for ((route, name), era) in routes.flat_map(|route| Era::BOTH.map(|era| (route, era))) {
        let url = origin.clone() + route;
        let home_url = if name.is_empty() { format!("{origin}/mcp") } else { url.clone() };
        // Its session is a real one, so that only the credentials are amiss.
        let client = Client::http_with_token(&home_url, era, &good).await;
        let calls_before = upstream.log().calls("it").len();
        for (method, body) in requests(&client, name) {
            for (what, header, value, status) in &refused {
                let reply = client.open(method, &url, &body, &[(header, value)]).await;
                let case = format!("{era:?} {method} {route} {body} with {what}");
                assert_eq!(reply.status(), *status, "{case}");
                assert_eq!(
                    reply.header("www-authenticate").starts_with("Bearer"),
                    *header == "authorization",
                    "{case}"
                );
            }
        }
        assert_eq!(upstream.log().calls("it").len(), calls_before, "{route}");
        if !name.is_empty() {
            assert_eq!(client.call(name, "{}").await.text(), (calls_before + 1).to_string());
        }
        for (method, body) in requests(&client, name) {
            let status = client.open(method, &url, &body, &[]).await.status();
            assert!(![401, 403].contains(&status), "{era:?} {method} {route} {body}: {status}");
        }
    }

    let health = format!("{origin}/healthz");
    for (what, header, value, _) in &refused {
        let status = if *header == "authorization" { 200 } else { 403 };
        assert_eq!(open("GET", &health, &[(header, value)], "").await.status(), status, "{what}");
    }
}
