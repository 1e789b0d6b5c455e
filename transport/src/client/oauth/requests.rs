//! Sends the requests of a login under the same policy as all others, and adapts them to issuers
//! that depart from the standard.

use std::sync::Arc;

use http::{Method, StatusCode, header::CONTENT_TYPE};
use mcpweave_http_client::{HttpClient, RequestKind, Settings, read_body};
use mcpweave_registry_core::config::Remote;
use reqwest::Url;
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use serde_json::Value;
use tokio::time::{Duration, timeout};

use crate::client::remote::http_settings;

pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const FORM: &str = "application/x-www-form-urlencoded";
const MAX_REPLY_BYTES: usize = 1024 * 1024;

pub(super) type Reply = http::Response<Vec<u8>>;

pub(super) struct Requests {
    settings: Settings,
    /// Keeps a server from making us fetch addresses inside the user's network.
    policy: OAuthAddressPolicy,
    /// The hosts that the user has named in the entry, to which the policy does not apply.
    named_hosts: Vec<String>,
    resource: Option<String>,
}

impl Requests {
    pub(super) fn new(url: &Url, remote: &Remote) -> Arc<Self> {
        let mut policy = OAuthAddressPolicy::new(url);
        if remote.oauth.private_issuer {
            policy = policy.allowing_private_addresses();
        }
        let named = remote.oauth.addresses().into_iter().filter_map(|(_, it)| Url::parse(it?).ok());
        let named_hosts =
            named.chain([url.clone()]).filter_map(|it| Some(it.host_str()?.to_owned())).collect();
        Arc::new(Self {
            settings: http_settings(remote),
            policy,
            named_hosts,
            resource: remote.oauth.resource.clone(),
        })
    }

    pub(super) async fn client(&self, url: &Url) -> Result<HttpClient, OAuthHttpClientError> {
        let (mut settings, policy) = (self.settings.clone(), self.policy);
        if !self.named_hosts.iter().any(|host| url.host_str() == Some(host)) {
            if !policy.allows_url(url) {
                let origin = url.origin().ascii_serialization();
                return Err(format!("{origin} is a private or reserved address").into());
            }
            settings.address_filter =
                Some(Arc::new(move |address| policy.allows_resolved_ip(address)));
        }
        Ok(HttpClient::new(url, settings).await?)
    }

    pub(super) async fn send(
        &self,
        request: http::Request<Vec<u8>>,
        kind: RequestKind,
    ) -> Result<Reply, OAuthHttpClientError> {
        let (head, body) = request.into_parts();
        let exchange = async move {
            let url = Url::parse(&head.uri.to_string())?;
            let client = self.client(&url).await?;
            let request = client.request(head.method, url).headers(head.headers).body(body);
            let (response, mut reply) = (client.send(request, kind).await?, Reply::default());
            (*reply.status_mut(), *reply.headers_mut()) =
                (response.status(), response.headers().clone());
            *reply.body_mut() = read_body(response, MAX_REPLY_BYTES).await?.into();
            Ok(reply)
        };
        timeout(TIMEOUT, exchange).await?
    }

    /// Returns the parameters in `query`, with the entry's `resource` in place of rmcp's.
    pub(super) fn with_resource(&self, query: &[u8]) -> String {
        let pairs =
            form_urlencoded::parse(query).filter_map(|(name, value)| match &self.resource {
                Some(own) if name == "resource" => (!own.is_empty()).then(|| (name, own.into())),
                _ => Some((name, value)),
            });
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let kind = match request.redirect_policy {
            OAuthHttpRedirectPolicy::Follow => RequestKind::Ordinary,
            _ => RequestKind::Unredirected,
        };
        let request = request.request;
        let is_for_token = request.method() == Method::POST
            && request.headers().get(CONTENT_TYPE).is_some_and(|it| it == FORM);
        Box::pin(async move {
            if !is_for_token {
                return self.send(request, kind).await;
            }
            let mut reply =
                self.send(request.map(|body| self.with_resource(&body).into()), kind).await?;
            // GitHub refuses with 200.
            let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
            if reply.status().is_success()
                && body["error"].is_string()
                && body["access_token"].is_null()
            {
                *reply.status_mut() = StatusCode::BAD_REQUEST;
            }
            Ok(reply)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{super::flow::explained, *};

    /// Making a client opens no connection.
    #[tokio::test]
    async fn a_private_issuer_needs_the_setting_that_the_error_names() {
        let [server, issuer] =
            ["https://example.com/mcp", "https://192.168.0.1"].map(|it| Url::parse(it).unwrap());
        let mut remote = Remote::new(server.as_str());
        let refusal = Requests::new(&server, &remote).client(&issuer).await.err().unwrap();
        assert!(
            explained(&refusal.to_string(), &Default::default()).contains("`oauth.private_issuer`")
        );
        remote.oauth.private_issuer = true;
        assert!(Requests::new(&server, &remote).client(&issuer).await.is_ok());
    }
}
