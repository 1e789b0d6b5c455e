//! Decides which redirects are followed. Credentials never go to another origin, and a request that
//! may have run is never sent again.

use http::{Method, StatusCode, header::LOCATION};
use reqwest::{Response, Url};

pub(crate) struct Redirect {
    pub(crate) to: Url,
    /// Whether later requests can go there at once.
    pub(crate) is_lasting: bool,
}

pub(crate) fn location(response: &Response) -> Option<Url> {
    let location =
        response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}

/// Returns where to send the same request again, if anywhere. `is_first` means that the server has
/// not yet taken any request, so that the URL itself may be what it objects to.
pub(crate) fn follow(
    method: &Method,
    from: &Url,
    response: &Response,
    is_first: bool,
) -> Option<Redirect> {
    let (target, mut to) = (location(response)?, from.clone());
    to.set_path(target.path());
    // A server behind a proxy often names the wrong scheme or port when it only adds a slash.
    let differs_by_slash = target.host() == from.host()
        && target.path() != from.path()
        && target.path().trim_end_matches('/') == from.path().trim_end_matches('/');
    let may_have_run = response.status() == StatusCode::SEE_OTHER
        || response.status() == StatusCode::FOUND && !is_first;
    if differs_by_slash && !may_have_run {
        return Some(Redirect { to, is_lasting: true });
    }
    to.set_query(target.query());
    let is_lasting = match response.status() {
        StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT => true,
        StatusCode::TEMPORARY_REDIRECT => false,
        // After a POST, these can mean that it has been carried out.
        StatusCode::FOUND | StatusCode::SEE_OTHER if method == Method::GET => false,
        _ => return None,
    };
    (target.origin() == from.origin()).then_some(Redirect { to, is_lasting })
}
