//! Web pages as clients.

use mcpweave_fixture::open;

use crate::support::Home;

#[tokio::test]
async fn only_a_listed_origin_gets_cors_answers_and_needs_no_token_for_the_preflight() {
    let (home, page) = (Home::new(), "https://app.example.com");
    home.token("one", &[]).await;
    let (_gateway, origin) = home.serve_http(&["--allow-origin", "https://app.example.com/"]).await;
    let send = async |method, page| {
        let headers =
            [("origin", page), ("access-control-request-headers", "authorization,mcp-param-x")];
        open(method, &format!("{origin}/mcp"), &headers, "").await
    };
    let preflight = send("OPTIONS", page).await;
    assert_eq!((preflight.status(), preflight.header("access-control-allow-origin")), (204, page));
    assert_eq!(preflight.header("access-control-allow-headers"), "authorization,mcp-param-x");
    let refusal = send("POST", page).await;
    assert_eq!((refusal.status(), refusal.header("access-control-allow-origin")), (401, page));
    assert!(refusal.header("access-control-expose-headers").contains("www-authenticate"));

    for (other, status) in [("http://localhost:3000", 401), ("https://app.example.com.test", 403)] {
        let reply = send("OPTIONS", other).await;
        assert_eq!((reply.status(), reply.header("access-control-allow-origin")), (status, ""));
    }
}
