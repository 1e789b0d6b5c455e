//! Turns an API's reply into a tool's result.

mod pages;

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpweave_forge_common::{describe_status, masked};
use mcpweave_http_client::retry_after;
use mcpweave_registry_core::{Json, Object, config::Redactor};
use reqwest::{
    Method, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderName, LOCATION, SET_COOKIE},
};
use serde_json::{Value, json};

pub(crate) use self::pages::{joined, next_link};
use crate::{api::Reply, credentials::Placement, spec::Media};

/// How much of an error is kept. A page of HTML says less than JSON of the same size.
const MAX_ERROR_JSON_CHARS: usize = 20_000;
const MAX_ERROR_PAGE_CHARS: usize = 2_000;
/// Models take these pictures, and refuse the whole conversation for others.
const PICTURES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];

/// A reply with what is needed to present it.
pub(crate) struct Received {
    pub(crate) reply: Reply,
    pub(crate) method: Method,
    pub(crate) url: Url,
    /// Masks the credentials of the request, which an API may repeat in an error or a link.
    pub(crate) redactor: Redactor,
}

impl Received {
    pub(crate) fn is_success(&self) -> bool {
        let status = self.reply.status;
        // After a write, these point to what it has made.
        let is_done = !self.method.is_safe() && status == StatusCode::SEE_OTHER;
        status.is_success() || status == StatusCode::NOT_MODIFIED || is_done
    }

    pub(crate) fn result(&self, placement: &Placement) -> Object {
        if !self.is_success() {
            return Object::text_result(&self.failure(placement), true);
        } else if self.method == Method::HEAD {
            return Object::text_result(&self.headers(), false);
        } else if self.reply.body.is_empty() {
            return Object::text_result(
                &format!("HTTP {}{}", self.reply.status, self.location()),
                false,
            );
        }
        match self.text() {
            Some(text) => Object::text_result(&text, false),
            None => Object::new().with("content", Json::array(&[self.file()])),
        }
    }

    /// Returns the body with credentials masked, or `None` if it is not text.
    pub(crate) fn text(&self) -> Option<Cow<'_, str>> {
        let body = &self.reply.body;
        let text = match self.header(CONTENT_TYPE) {
            None => str::from_utf8(body).ok()?.into(),
            Some(stated) if matches!(Media::of(stated), Media::Binary | Media::Multipart) => {
                return None;
            }
            Some(stated) => {
                let media_type = stated.parse::<mime::Mime>().ok();
                let charset = media_type.as_ref().and_then(|it| it.get_param(mime::CHARSET));
                let encoding =
                    charset.and_then(|it| encoding_rs::Encoding::for_label(it.as_str().as_bytes()));
                let (text, _, has_errors) = encoding.unwrap_or(encoding_rs::UTF_8).decode(body);
                // As a file, it keeps the characters that would be lost here.
                Some(text).filter(|_| !has_errors || !self.is_success())?
            }
        };
        Some(self.masked(text))
    }

    fn masked<'t>(&self, text: Cow<'t, str>) -> Cow<'t, str> {
        let needs_mask =
            !self.is_success() || self.redactor.distinct().any(|it| text.contains(it.expose()));
        if needs_mask { masked(&text, &self.redactor).into() } else { text }
    }

    pub(crate) fn failure(&self, placement: &Placement) -> String {
        let status = self.reply.status;
        let mut text = describe_status(status, retry_after(&self.reply.headers)) + &self.location();
        if let (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, Some((what, fix))) =
            (status, &placement.missing)
        {
            text += &format!("; it needs {what}, so {fix}");
        }
        if matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
            text += &format!(" to {} {:.300}", self.method, self.redactor.text(self.url.path()));
        }
        let body = self
            .text()
            .or_else(|| Some(self.masked(str::from_utf8(&self.reply.body).ok()?.into())));
        let body = body.unwrap_or_default();
        let limit =
            if body.starts_with(['{', '[']) { MAX_ERROR_JSON_CHARS } else { MAX_ERROR_PAGE_CHARS };
        format!("{text}\n{body:.limit$}").trim_end().to_owned()
    }

    fn header(&self, name: HeaderName) -> Option<&str> {
        self.reply.headers.get(name)?.to_str().ok()
    }

    fn location(&self) -> String {
        let location = self.header(LOCATION).map(|it| self.redactor.text(it));
        location.map(|it| format!(", and points to {it}")).unwrap_or_default()
    }

    fn headers(&self) -> String {
        let shown = self.reply.headers.iter().filter(|(name, _)| *name != SET_COOKIE);
        let shown =
            shown.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        let all =
            json!({"status": self.reply.status.as_u16(), "headers": shown.collect::<Value>()});
        self.redactor.json(&all.to_string())
    }

    fn file(&self) -> Object {
        let media_type =
            Media::essence(self.header(CONTENT_TYPE).unwrap_or("application/octet-stream"));
        let text = str::from_utf8(&self.reply.body).map(|text| self.masked(text.into()));
        let bytes = text.as_ref().map_or(&self.reply.body[..], |text| text.as_bytes());
        let data = Json::string(&BASE64_STANDARD.encode(bytes));
        let block = |kind| Object::new().with("type", Json::string(kind));
        let typed = |object: Object| object.with("mimeType", Json::string(&media_type));
        if PICTURES.contains(&&*media_type) {
            return typed(block("image").with("data", data));
        } else if media_type.starts_with("audio/") {
            return typed(block("audio").with("data", data));
        }
        // The query, and the path of a `base_url`, may hold a key.
        let uri = self.url.origin().ascii_serialization() + &self.redactor.text(self.url.path());
        let resource = typed(Object::new().with("uri", Json::string(&uri))).with("blob", data);
        block("resource").with("resource", (&resource).into())
    }
}
