//! Which JWTs of an identity provider are accepted, and what their scopes mean.

use aws_lc_rs::hmac;
use mcpweave_fixture::{Client, Era, SigningKey, eventually, jwt, open};
use serde_json::{Value, json};

use crate::support::{
    Home,
    team::{AUDIENCE, Team, now},
};

#[tokio::test]
async fn a_stranger_is_told_where_to_sign_in_and_for_which_scope() {
    let team = Team::trusting_scopes(&[]).await;
    for (route, scope) in [("/mcp", "mcpweave"), ("/composites/c/mcp", "mcpweave:composites/c")] {
        let reply = team.ask(route, "").await;
        let metadata = format!("{}/.well-known/oauth-protected-resource{route}", team.origin);
        let challenge =
            format!(r#"Bearer realm="mcpweave", scope="{scope}", resource_metadata="{metadata}""#);
        assert_eq!((reply.status(), reply.header("www-authenticate")), (401, &*challenge));

        let metadata: Value =
            serde_json::from_str(&open("GET", &metadata, &[], "").await.text().await).unwrap();
        assert_eq!(metadata["resource"], format!("https://gateway.example{route}"));
        assert_eq!(metadata["authorization_servers"], json!([team.provider.issuer()]));
        assert_eq!(metadata["scopes_supported"], json!([scope]));
    }
}

#[tokio::test]
async fn only_the_providers_current_tokens_for_this_gateway_are_taken() {
    let team = Team::trusting_scopes(&[]).await;
    let good = team.claims(json!({}));
    let mac = |text: &[u8]| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"published"), text).as_ref().to_vec()
    };
    for (token, reason) in [
        (team.token(json!({"exp": now() - 600})), "expired"),
        (team.token(json!({"exp": now() - 1})), "expired"),
        (team.token(json!({"nbf": now() + 600})), "not valid yet"),
        (team.token(json!({"aud": "https://other.example/mcp"})), "another audience"),
        (
            team.token(json!({"aud": "https://gateway.example/composites/c/mcp"})),
            "another audience",
        ),
        (team.token(json!({"iss": "https://other.example"})), "another issuer"),
        (team.token(json!({"exp": null})), "lacks"),
        (team.token(json!({"aud": null})), "lacks"),
        (team.token(json!({"iss": null})), "lacks"),
        (team.token(json!({"aud": 7})), "not valid"),
        (team.token(json!({"iss": 7})), "not valid"),
        (SigningKey::new("first").sign(&good), "no key of the issuer"),
        (jwt(&json!({"alg": "HS256", "kid": "shared"}), &good, mac), "no key of the issuer"),
        (jwt(&json!({"alg": "none"}), &good, |_| Vec::new()), "nor a JWT"),
    ] {
        let reply = team.ask("/mcp", &token).await;
        assert_eq!(reply.status(), 401, "{reason}");
        assert!(reply.header("www-authenticate").contains("invalid_token"));
        let said = reply.text().await;
        assert!(said.contains(reason), "{said} is not {reason}");
    }
    for changes in [
        json!({}),
        json!({"aud": ["another", AUDIENCE]}),
        json!({"scope": null, "scp": ["mcpweave"]}),
    ] {
        assert_eq!(team.ask("/mcp", &team.token(changes)).await.status(), 200);
    }
    assert_eq!(team.provider.key_fetches(), 1);

    let stored = team.home.token("beside", &[]).await;
    eventually(async || {
        (team.ask("/mcp", &stored).await.status() == 200).then_some(()).ok_or(String::new())
    })
    .await;
}

#[tokio::test]
async fn scopes_name_surfaces() {
    let team = Team::trusting_scopes(&[]).await;
    for (scope, statuses) in [
        ("mcpweave", [200, 200, 200]),
        ("mcpweave:composites/c", [403, 200, 403]),
        ("mcpweave:composites/d mcpweave:metrics", [403, 403, 200]),
        ("openid mcpweaver", [403, 403, 403]),
    ] {
        for (route, status) in ["/mcp", "/composites/c/mcp", "/metrics"].into_iter().zip(statuses) {
            let reply = team.ask(route, &team.token(json!({"scope": scope}))).await;
            assert_eq!(reply.status(), status, "{scope} at {route}");
            assert_eq!(
                reply.header("www-authenticate").contains("insufficient_scope"),
                status == 403
            );
        }
    }
}

#[tokio::test]
async fn a_session_goes_on_with_its_users_next_token_and_with_no_one_elses() {
    let team = Team::trusting_scopes(&[]).await;
    let client = Client::http_with_token(
        &format!("{}/mcp", team.origin),
        Era::Legacy,
        &team.token(json!({})),
    )
    .await;
    for (changes, status) in [(json!({"exp": now() + 900}), 200), (json!({"sub": "user-2"}), 404)] {
        let token = format!("Bearer {}", team.token(changes));
        let reply = client
            .post(&client.envelope("1", "tools/list", "{}"), &[("authorization", &token)])
            .await;
        assert_eq!(reply.status, status);
    }
}

#[tokio::test]
async fn a_new_key_is_fetched_and_a_provider_that_is_down_lets_no_one_in() {
    let (team, cut_off, next) = (
        Team::trusting_scopes(&[]).await,
        Team::trusting_scopes(&[]).await,
        SigningKey::new("next"),
    );
    cut_off.provider.set_down(true);
    assert_eq!(cut_off.ask("/mcp", &cut_off.token(json!({}))).await.status(), 503);

    assert_eq!(team.ask("/mcp", &team.token(json!({}))).await.status(), 200);
    team.provider.publish_keys(&[next.public()]);
    let token = next.sign(&team.claims(json!({})));
    eventually(async || {
        (team.ask("/mcp", &token).await.status() == 200).then_some(()).ok_or(String::new())
    })
    .await;
    assert_eq!(team.provider.key_fetches(), 2, "however often it was asked meanwhile");
    assert_eq!(team.ask("/mcp", &team.token(json!({"sub": "user-2"}))).await.status(), 401);
}

#[tokio::test]
async fn an_issuer_in_the_clear_or_without_an_audience_is_refused() {
    let (home, serve) =
        (Home::new(), ["serve", "--http", "0", "--oidc-issuer", "http://id.example"]);
    home.run(&serve).await.assert_failed(2, &["--audience"]);
    home.run(&[&serve[..], &["--audience", "a"]].concat()).await.assert_failed(1, &["https"]);
}

#[tokio::test]
async fn entra_is_asked_for_prefixed_scopes_and_gives_applications_roles() {
    let team = Team::trusting_scopes(&["--scope-prefix", "api://gateway"]).await;
    let stranger = team.ask("/mcp", "").await;
    assert!(stranger.header("www-authenticate").contains(r#"scope="api://gateway/mcpweave""#));
    for (claims, status) in [
        (json!({"scope": null, "scp": "mcpweave"}), 200),
        (json!({"scope": "api://gateway/mcpweave"}), 200),
        (json!({"scope": null, "roles": ["mcpweave"]}), 200),
        (json!({"scope": "api://other/mcpweave", "roles": ["mcpweave:composites/c"]}), 403),
    ] {
        assert_eq!(
            team.ask("/mcp", &team.token(claims.clone())).await.status(),
            status,
            "{claims}"
        );
    }
}
