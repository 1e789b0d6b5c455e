//! Sends back the cookies with which balancers and CDNs recognize a client.

use http::{
    HeaderMap, HeaderValue,
    header::{COOKIE, SET_COOKIE},
};
use parking_lot::RwLock;
use reqwest::{
    Url,
    cookie::{CookieStore, Jar},
};

/// How the names of well-known balancers' cookies begin. These select a backend, and not a user.
const BALANCERS: &str = "ApplicationGatewayAffinity ARRAffinity AWSALB AWSELB BIGipServer GCILB GCLB \
    INGRESSCOOKIE NSC_ route SERVERID __cf_bm __cflb _cfuvid";
/// A server that sets new cookies without end loses the old ones at this size.
const MAX_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(crate) struct Cookies(RwLock<Option<Stored>>);

#[derive(Default)]
struct Stored {
    jar: Jar,
    /// Whether any was set in answer to credentials, and so could stand for their owner.
    may_identify: bool,
}

impl Cookies {
    /// `is_personal` means that the request has one caller's credentials.
    pub(crate) fn add_to(&self, headers: &mut HeaderMap, url: &Url, is_personal: bool) {
        let stored = self.0.read();
        let Some((stored, all)) = stored.as_ref().and_then(|it| Some((it, it.jar.cookies(url)?)))
        else {
            return;
        };
        let given = headers.get(COOKIE).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let given: Vec<_> = given.split(';').map(str::trim).filter(|it| !it.is_empty()).collect();
        let name = |cookie: &str| cookie.split('=').next().unwrap_or_default().to_owned();
        let is_wanted = |cookie: &&str| {
            let is_of_balancer = BALANCERS.split_whitespace().any(|it| cookie.starts_with(it));
            (is_of_balancer || !(is_personal && stored.may_identify))
                && given.iter().all(|it| name(it) != name(cookie))
        };
        let wanted = all.to_str().unwrap_or_default().split("; ").filter(is_wanted);
        let joined = given.iter().copied().chain(wanted).collect::<Vec<_>>().join("; ");
        if let Some(mut value) = HeaderValue::try_from(joined).ok().filter(|it| !it.is_empty()) {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }

    pub(crate) fn store(&self, response: &HeaderMap, url: &Url, had_credentials: bool) {
        if !response.contains_key(SET_COOKIE) {
            return;
        }
        let mut stored = self.0.write();
        stored.take_if(|it| it.jar.cookies(url).is_some_and(|all| all.len() > MAX_BYTES));
        let stored = stored.get_or_insert_default();
        stored.jar.set_cookies(&mut response.get_all(SET_COOKIE).iter(), url);
        stored.may_identify |= had_credentials;
    }
}
