//! Sends rmcp's OAuth requests under the same policy as all others.

use std::sync::Arc;

use mcpweave_http_client::{HttpClient, RequestKind, Settings, read_body};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use tokio::time::{Duration, timeout};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1024 * 1024;

struct Requests {
    settings: Settings,
    /// Keeps a server from making us fetch addresses inside the user's network.
    policy: OAuthAddressPolicy,
}

pub(super) async fn manager(
    resource: &Url,
    mut settings: Settings,
    allows_private: bool,
) -> Result<AuthorizationManager, AuthError> {
    let mut policy = OAuthAddressPolicy::new(resource);
    if allows_private && settings.certificates == Default::default() {
        // Only with its own client does rmcp accept an issuer that is written as a private IP address.
        return AuthorizationManager::new_allowing_private_addresses(resource.clone()).await;
    } else if allows_private {
        policy = policy.allowing_private_addresses();
    }
    settings.address_filter = Some(Arc::new(move |address| policy.allows_resolved_ip(address)));
    let requests = Arc::new(Requests { settings, policy });
    AuthorizationManager::new_with_oauth_http_client(resource.clone(), requests).await
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let kind = match request.redirect_policy {
            OAuthHttpRedirectPolicy::Follow => RequestKind::Ordinary,
            _ => RequestKind::Unredirected,
        };
        let (head, body) = request.request.into_parts();
        let exchange = async move {
            let url = Url::parse(&head.uri.to_string())?;
            if !self.policy.allows_url(&url) {
                let origin = url.origin().ascii_serialization();
                return Err(format!(
                    "{origin} is a private or reserved address, which is not allowed"
                )
                .into());
            }
            let client = HttpClient::new(&url, self.settings.clone()).await?;
            let request = client.request(head.method, url).headers(head.headers).body(body);
            let (response, mut reply) =
                (client.send(request, kind).await?, http::Response::default());
            (*reply.status_mut(), *reply.headers_mut()) =
                (response.status(), response.headers().clone());
            *reply.body_mut() = read_body(response, MAX_REPLY_BYTES).await?.into();
            Ok(reply)
        };
        Box::pin(async { timeout(TIMEOUT, exchange).await? })
    }
}
