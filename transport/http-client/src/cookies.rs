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

/// The cookies of well-known balancers, which select a backend and not a user. `*` is any text.
const BALANCERS: &str = "ApplicationGatewayAffinity ApplicationGatewayAffinityCORS ARRAffinity \
    ARRAffinitySameSite AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS AWSELB AWSELBCORS BIGipServer* GCILB \
    GCLB INGRESSCOOKIE route ROUTEID SERVERID __cf_bm __cflb _cfuvid";
/// A server that sets new cookies without end loses the old ones at this size.
const MAX_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(crate) struct Cookies(RwLock<Option<Jar>>);

impl Cookies {
    /// `is_personal` means that the request has one caller's credentials, to which a server could tie
    /// any cookie but a balancer's.
    pub(crate) fn add_to(&self, headers: &mut HeaderMap, url: &Url, is_personal: bool) {
        let Some(all) = self.0.read().as_ref().and_then(|jar| jar.cookies(url)) else { return };
        let given = headers.get(COOKIE).and_then(|it| it.to_str().ok()).unwrap_or_default();
        let given: Vec<_> = given.split(';').map(str::trim).filter(|it| !it.is_empty()).collect();
        let name = |cookie: &str| cookie.split('=').next().unwrap_or_default().to_owned();
        let is_wanted = |cookie: &&str| {
            let own = name(cookie);
            (!is_personal || is_of_balancer(&own)) && given.iter().all(|it| name(it) != own)
        };
        let wanted = all.to_str().unwrap_or_default().split("; ").filter(is_wanted);
        let joined = given.iter().copied().chain(wanted).collect::<Vec<_>>().join("; ");
        if let Some(mut value) = HeaderValue::try_from(joined).ok().filter(|it| !it.is_empty()) {
            value.set_sensitive(true);
            headers.insert(COOKIE, value);
        }
    }

    pub(crate) fn store(&self, response: &HeaderMap, url: &Url) {
        if response.contains_key(SET_COOKIE) {
            let mut jar = self.0.write();
            jar.take_if(|jar| jar.cookies(url).is_some_and(|all| all.len() > MAX_BYTES));
            jar.get_or_insert_default().set_cookies(&mut response.get_all(SET_COOKIE).iter(), url);
        }
    }
}

fn is_of_balancer(name: &str) -> bool {
    let mut known = BALANCERS.split_whitespace();
    known.any(|it| it.strip_suffix('*').map_or(name == it, |start| name.starts_with(start)))
}
