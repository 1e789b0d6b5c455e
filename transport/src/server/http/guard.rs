//! The checks that come before both the relay path and rmcp.

use std::{net::IpAddr, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use http::{
    HeaderMap, StatusCode, Uri,
    header::{HOST, ORIGIN},
    uri::Authority,
};
use http_body_util::BodyExt;
use hyper::body::Body;
use mcpweave_http_client::is_loopback_host;
use tokio::time::timeout;

use super::{READ_TIMEOUT, cors};
use crate::{
    FrontOptions,
    protocol::headers,
    server::backlog::{Backlog, Charge},
};

/// A request of this size is read whatever else is being uploaded.
const SMALL_BODY_BYTES: usize = 16 * 1024;
/// How long a larger one may send nothing while over a quarter of the limit on uploads is taken.
const MAX_STALL_WHEN_CROWDED: Duration = Duration::from_secs(2);

pub(super) type Refusal = (StatusCode, String);

/// Checks `Host` against DNS rebinding, in which a web page points its own name at our address.
pub(super) fn check_host(
    all: &HeaderMap,
    options: &FrontOptions,
    loopback_only: bool,
) -> Result<(), Refusal> {
    let host = headers::single(all, &HOST).filter(|host| !host.contains('@'));
    let host = host.and_then(|host| host.parse::<Authority>().ok());
    let known = host.is_some_and(|authority| {
        let host = authority.host();
        let is_address = || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let is = |allowed: &String| {
            [host, authority.as_str()].iter().any(|name| name.eq_ignore_ascii_case(allowed))
        };
        is_loopback_host(host)
            || (!loopback_only && is_address())
            || options.allowed_hosts.iter().any(is)
    });
    if !known {
        return Err((
            StatusCode::FORBIDDEN,
            "this `Host` is not among the allowed hosts; see `--allow-host`".into(),
        ));
    }
    Ok(())
}

/// Checks `Origin` against pages that call us directly.
pub(super) fn check_origin(all: &HeaderMap, options: &FrontOptions) -> Result<(), Refusal> {
    let allowed = |origin: &str| {
        let local = |uri: Uri| uri.scheme().is_some() && uri.host().is_some_and(is_loopback_host);
        cors::listed_origin(all, options).is_some() || origin.parse().is_ok_and(local)
    };
    if all.contains_key(ORIGIN) && !headers::single(all, &ORIGIN).is_some_and(allowed) {
        return Err((
            StatusCode::FORBIDDEN,
            "this `Origin` is not among the allowed origins; see `--allow-origin`".into(),
        ));
    }
    Ok(())
}

/// Reads a request's body. After a refusal, the unread part is still in `body`.
pub(super) async fn read_body(
    body: &mut (impl Body<Data = Bytes> + Unpin),
    options: &FrontOptions,
    uploads: &Arc<Backlog>,
    client: Arc<str>,
) -> Result<Bytes, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, options.too_large());
    if body.size_hint().lower() > options.max_request_bytes as u64 {
        return Err(too_large());
    }
    let too_slow = || Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()));
    let reading = async {
        let (mut text, mut charge) = (BytesMut::new(), None::<Charge>);
        loop {
            let next = match charge {
                None => Ok(body.frame().await),
                Some(_) => timeout(MAX_STALL_WHEN_CROWDED, body.frame()).await,
            };
            let frame = match next {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(_) if uploads.has_room() => continue,
                // Clients cannot always be told apart, so an upload that has stalled makes room.
                Err(_) => return too_slow(),
            };
            let frame =
                frame.map_err(|_| (StatusCode::BAD_REQUEST, "the body broke off".into()))?;
            let chunk = frame.into_data().unwrap_or_default();
            if text.len() + chunk.len() > options.max_request_bytes {
                return Err(too_large());
            }
            if text.is_empty() && body.is_end_stream() {
                return Ok(chunk);
            }
            if text.len() + chunk.len() > SMALL_BODY_BYTES {
                if uploads.is_full_for(Some(&client)) {
                    let reason = format!(
                        "the gateway is busy: unfinished requests may hold {} bytes, and one client's half of that",
                        uploads.limit
                    );
                    return Err((StatusCode::SERVICE_UNAVAILABLE, reason));
                }
                charge
                    .get_or_insert_with(|| uploads.charge(text.len(), Some(&client)))
                    .add(chunk.len());
            }
            text.extend_from_slice(&chunk);
        }
        Ok(text.freeze())
    };
    timeout(READ_TIMEOUT, reading).await.unwrap_or_else(|_| too_slow())
}
