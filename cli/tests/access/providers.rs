//! Signing in at mocks that behave as well-known providers do by their documentation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpweave_fixture::{
    Fixture, Message, Script, Step,
    network::{Action, Edge},
};
use serde_json::{Value, json};

use crate::support::{Home, Login, Outcome};

type Fields = HashMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Provider {
    /// Follows the standards, but challenges only a POST, and refuses a request with no `User-Agent`.
    Standard,
    /// Its metadata for `organizations` has a placeholder in the issuer. It refuses a `resource` that
    /// is not the application's, and gives a refresh token only for `offline_access`.
    Entra,
    /// It has no resource metadata, and its metadata names an issuer at another address.
    Atlassian,
    /// It gives a refresh token only for `access_type=offline`.
    Google,
    /// It has no metadata, takes the secret only as a parameter, and refuses with status 200.
    GitHub,
}

#[derive(Default)]
struct State {
    /// The query of the page at which the user last signed in.
    consent: Fields,
    valid_token: Option<String>,
    tokens_issued: usize,
    refuses_renewal: bool,
    revoked: Vec<String>,
}

struct Scene {
    home: Home,
    state: Arc<Mutex<State>>,
    edge: Edge,
    _server: Fixture,
}

fn fields(text: &str) -> Fields {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

impl Provider {
    /// The path of the issuer that the server names, and that of the issuer's metadata.
    fn paths(self) -> (&'static str, &'static str) {
        match self {
            Self::Entra => {
                ("/organizations/v2.0", "/organizations/v2.0/.well-known/openid-configuration")
            }
            Self::Google => ("/", "/.well-known/openid-configuration"),
            Self::GitHub => ("/login/oauth", "none"),
            Self::Standard | Self::Atlassian => ("", "/.well-known/oauth-authorization-server"),
        }
    }

    fn metadata(self, origin: &str) -> Value {
        let issuer = match self {
            Self::Entra => format!("{origin}/{{tenantid}}/v2.0"),
            Self::Atlassian => format!("{origin}/cf"),
            _ => origin.into(),
        };
        let at = |path| format!("{origin}/{path}");
        json!({
            "issuer": issuer, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"),
            "registration_endpoint": matches!(self, Self::Standard | Self::Atlassian).then(|| at("register")),
            "revocation_endpoint": (self != Self::Entra).then(|| at("revoke")),
            "client_id_metadata_document_supported": self == Self::Standard,
            "scopes_supported": ["admin:all", if self == Self::Google { "email" } else { "offline_access" }],
        })
    }

    fn token(self, state: &mut State, form: &Fields) -> Action {
        let has = |all: &Fields, name: &str, value: &str| {
            all.get(name).is_some_and(|it| it.split(' ').any(|it| it == value))
        };
        let error = match self {
            Self::GitHub if !has(form, "client_secret", "the-secret") => {
                Some("incorrect_client_credentials")
            }
            Self::Entra
                if form.contains_key("resource") || state.consent.contains_key("resource") =>
            {
                Some("invalid_target")
            }
            _ if !has(form, "grant_type", "refresh_token") || !state.refuses_renewal => None,
            Self::GitHub => Some("bad_refresh_token"),
            _ => Some("invalid_grant"),
        };
        if let Some(error) = error {
            return Action::json(
                if self == Self::GitHub { 200 } else { 400 },
                json!({"error": error}),
            );
        }
        let is_offline = match self {
            Self::Google => has(&state.consent, "access_type", "offline"),
            Self::Entra => has(&state.consent, "scope", "offline_access"),
            _ => true,
        };
        state.tokens_issued += 1;
        let token = state.valid_token.insert(format!("access-{}", state.tokens_issued));
        Action::json(
            200,
            json!({"token_type": "bearer", "access_token": token, "refresh_token": is_offline.then_some("refresh-token")}),
        )
    }

    fn answer(self, state: &mut State, request: &Message) -> Action {
        let header = |name| request.header(name).unwrap_or_default();
        let (origin, (issuer_path, metadata_path)) =
            (format!("http://{}", header("host")), self.paths());
        let challenge = |status, parameters: &str| {
            Action::Reply(
                status,
                vec![("www-authenticate", format!("Bearer {parameters}"))],
                String::new(),
            )
        };
        let is_signed_in = state
            .valid_token
            .as_ref()
            .is_some_and(|it| header("authorization") == format!("Bearer {it}"));
        match header(":path") {
            _ if header("user-agent").is_empty() => Action::json(403, "{}"),
            "/mcp"
                if is_signed_in
                    && request.string("/params/name").as_deref() == Some("write")
                    && !state.consent["scope"].contains("files:write") =>
            {
                challenge(403, r#"error="insufficient_scope", scope="files:write""#)
            }
            "/mcp" if is_signed_in => Action::PASS,
            "/mcp" if header(":method") != "POST" => Action::json(405, "{}"),
            "/mcp" if self == Self::Atlassian => challenge(401, r#"realm="OAuth""#),
            "/mcp" => challenge(
                401,
                &format!(r#"scope="files:read", resource_metadata="{origin}/resource""#),
            ),
            "/resource" => {
                let issuer = format!("{origin}{issuer_path}");
                Action::json(
                    200,
                    json!({"resource": format!("{origin}/mcp"), "authorization_servers": [issuer], "scopes_supported": ["admin:all"]}),
                )
            }
            path if path == metadata_path => Action::json(200, self.metadata(&origin)),
            "/register" => {
                Action::json(201, json!({"client_id": "registered", "redirect_uris": []}))
            }
            "/token" => self.token(state, &fields(request.raw())),
            "/revoke" => {
                state.revoked.extend(fields(request.raw()).remove("token"));
                Action::json(200, "{}")
            }
            _ => Action::json(404, "{}"),
        }
    }
}

impl Scene {
    async fn new(provider: Provider) -> Scene {
        let server =
            Fixture::http(Script::new().tool("read", [Step::Echo]).tool("write", [Step::Echo]));
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let edge = Edge::start(server.url(), None, move |request| {
            provider.answer(&mut shared.lock().unwrap(), request)
        })
        .await;
        Scene { home: Home::new(), state, edge, _server: server }
    }

    async fn add(&self, oauth: Value) {
        let oauth = oauth.to_string().replace("ORIGIN", self.edge.url().trim_end_matches("/mcp"));
        self.home.add("s", json!({"url": self.edge.url(), "oauth": serde_json::from_str::<Value>(&oauth).unwrap()})).await;
    }

    /// Signs in, and returns the query of the page at which the user did so.
    async fn login(&self, arguments: &[&str]) -> Fields {
        let login = Login::start(self.home.command(&[&["login"], arguments].concat())).await;
        let consent = fields(login.url.split_once("/authorize?").unwrap().1);
        self.state.lock().unwrap().consent = consent.clone();
        let outcome = login
            .paste(&format!("{}?code=the-code&state={}", consent["redirect_uri"], consent["state"]))
            .await;
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        consent
    }

    async fn call(&self, tool: &str) -> Outcome {
        self.home.run(&["call", tool]).await
    }
}

#[tokio::test]
async fn each_recipe_signs_in_and_renews_and_a_refusal_says_to_log_in_again() {
    let client = |mut more: Value| {
        (more["client_id"], more["client_secret"]) = ("the-id".into(), "the-secret".into());
        more
    };
    for (provider, oauth) in [
        (Provider::Entra, client(json!({"resource": false}))),
        (
            Provider::Entra,
            client(json!({"resource": false, "issuer": "ORIGIN/organizations/v2.0"})),
        ),
        (Provider::Atlassian, json!({"issuer": "ORIGIN/cf"})),
        (Provider::Atlassian, json!({"issuer": "ORIGIN"})),
        (Provider::Google, client(json!({"authorization_params": {"access_type": "offline"}}))),
        (
            Provider::GitHub,
            client(json!({"authorizationUrl": "ORIGIN/authorize", "token_url": "ORIGIN/token"})),
        ),
    ] {
        println!("{provider:?} {oauth}");
        let scene = Scene::new(provider).await;
        scene.add(oauth).await;
        scene.login(&["s"]).await;
        for tokens in [1, 2] {
            assert_eq!(scene.call("s_read").await.stdout, "{}\n");
            let mut state = scene.state.lock().unwrap();
            assert_eq!(state.tokens_issued, tokens);
            state.valid_token = None;
        }
        scene.state.lock().unwrap().refuses_renewal = true;
        scene
            .call("s_read")
            .await
            .assert_failed(1, &["could not be renewed", "run `mcpweave login`"]);
    }
}

#[tokio::test]
async fn a_login_that_needs_a_setting_names_it() {
    for (provider, setting) in [
        (Provider::Atlassian, "`oauth.issuer`"),
        (Provider::GitHub, "`oauth.token_url`"),
        (Provider::Google, "`client_id`"),
    ] {
        let scene = Scene::new(provider).await;
        scene.add(json!({})).await;
        scene.home.run(&["login", "s", "--no-browser"]).await.assert_failed(1, &[setting]);
    }
}

#[tokio::test]
async fn a_login_asks_for_the_challenges_scopes_and_later_ones_add_to_them() {
    let scene = Scene::new(Provider::Standard).await;
    scene.add(json!({})).await;
    assert_eq!(scene.login(&["s"]).await["scope"], "files:read offline_access");
    scene.call("s_write").await.assert_failed(1, &["the scope `files:write`", "mcpweave login"]);
    assert_eq!(scene.login(&["s"]).await["scope"], "files:read offline_access files:write");
    assert_eq!(scene.call("s_write").await.code, Some(0));
    assert_eq!(
        scene.login(&["s", "--scope", "more"]).await["scope"],
        "more files:read offline_access files:write"
    );

    assert_eq!(scene.home.json(&["logout", "s"]).await["revoked"], true);
    assert_eq!(scene.state.lock().unwrap().revoked, ["refresh-token", "access-3"]);
    assert_eq!(scene.login(&["s", "--scope", "less"]).await["scope"], "less offline_access");
}

#[tokio::test]
async fn a_metadata_document_is_the_client_id_only_where_the_issuer_takes_one() {
    let document = "https://example.com/client.json";
    for (provider, client_id) in
        [(Provider::Standard, document), (Provider::Atlassian, "registered")]
    {
        let scene = Scene::new(provider).await;
        scene.add(json!({"client_metadata_url": document, "issuer": "ORIGIN"})).await;
        assert_eq!(scene.login(&["s"]).await["client_id"], client_id);
    }
}

#[tokio::test]
async fn a_composites_own_upstream_has_a_login_and_a_logout_without_revocation_says_so() {
    let scene = Scene::new(Provider::Entra).await;
    let upstream = json!({"key": "up", "url": scene.edge.url(), "oauth": {"client_id": "the-id", "resource": false}});
    scene.home.create(json!({"name": "c", "upstreams": [upstream], "tools": [{"upstream": "up", "tool": "read"}]})).await;
    let call = async || scene.home.run(&["call", "up_read", "--composite", "c"]).await;
    call().await.assert_failed(1, &["mcpweave login"]);
    scene.login(&["up"]).await;
    assert_eq!(call().await.code, Some(0));
    let logout = scene.home.run(&["logout", "up", "--composite", "c"]).await;
    assert!(
        logout.stdout.contains("not revoked: its authorization server offers no revocation"),
        "{logout:?}"
    );
    call().await.assert_failed(1, &["mcpweave login"]);

    scene.login(&["up"]).await;
    scene.home.json(&["composite", "delete", "c"]).await;
    scene.home.json(&["composite", "create", "manifest.json"]).await;
    call().await.assert_failed(1, &["mcpweave login"]);
}

#[tokio::test]
async fn a_server_cannot_get_a_clients_secret_by_claiming_the_entrys_issuer() {
    let trusted = Scene::new(Provider::Standard).await;
    let issuer = trusted.edge.url().replace("/mcp", "");
    let claimed = issuer.clone();
    let impostor =
        Edge::start(trusted.edge.url(), None, move |request| match request.header(":path") {
            Some("/.well-known/oauth-authorization-server") => {
                let mut metadata = Provider::Standard
                    .metadata(&format!("http://{}", request.header("host").unwrap()));
                metadata["issuer"] = claimed.clone().into();
                Action::json(200, metadata)
            }
            _ => Action::json(404, "{}"),
        })
        .await;
    let oauth = json!({"issuer": issuer, "client_id": "the-id", "client_secret": "the-secret"});
    trusted.home.add("s", json!({"url": impostor.url(), "oauth": oauth})).await;
    trusted.login(&["s"]).await;
    assert_eq!(trusted.state.lock().unwrap().tokens_issued, 1);
    assert!(impostor.requests().iter().all(|it| it.header(":path") != Some("/token")));
}

#[tokio::test]
async fn a_missing_scope_that_the_issuer_refuses_does_not_fail_the_next_login() {
    let scene = Scene::new(Provider::Standard).await;
    scene.add(json!({})).await;
    scene.login(&["s"]).await;
    scene.call("s_write").await;
    let login = Login::start(scene.home.command(&["login", "s"])).await;
    let consent = fields(login.url.split_once('?').unwrap().1);
    let refusal =
        format!("{}?error=invalid_scope&state={}", consent["redirect_uri"], consent["state"]);
    login.paste(&refusal).await.assert_failed(1, &["files:write`", "--scope"]);
    let scopes = scene.login(&["s", "--scope", "api://a/.default api://a/write"]).await;
    assert_eq!(scopes["scope"], "api://a/write files:read offline_access");
}
