use mcpweave_fixture::Process;
use reqwest::{Method, RequestBuilder, redirect::Policy};
use serde_json::Value;

use crate::support::Home;

/// A gateway with `--admin`, and a token that reaches everything.
pub(super) struct Admin {
    pub(super) origin: String,
    pub(super) token: String,
    _gateway: Process,
}

pub(super) fn request(method: &str, url: &str) -> RequestBuilder {
    let client = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    client.request(Method::from_bytes(method.as_bytes()).unwrap(), url)
}

pub(super) async fn status_of(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

impl Admin {
    pub(super) async fn serve(home: &Home, flags: &[&str]) -> Admin {
        Self::serve_with(home, flags, home.token("ops", &["--admin", "--all"]).await).await
    }

    pub(super) async fn serve_with(home: &Home, flags: &[&str], token: String) -> Admin {
        let (gateway, origin) = home.serve_http(&[&["--admin"], flags].concat()).await;
        Admin { origin, token, _gateway: gateway }
    }

    /// Returns the reply's status and body.
    pub(super) async fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let request =
            request(method, &format!("{}/api/v1{path}", self.origin)).bearer_auth(&self.token);
        let response = request
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
    }

    /// Like `send`, for a request that has to succeed.
    pub(super) async fn ok(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(method, path, body).await;
        assert_eq!(status, 200, "{method} {path}: {reply}");
        reply
    }

    pub(super) async fn get(&self, path: &str) -> Value {
        self.ok("GET", path, Value::Null).await
    }
}
