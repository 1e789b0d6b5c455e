//! Makes a request of a call's arguments. Each is encoded for its place, and cannot leave it.

mod body;
mod multipart;
mod path;
mod routes;
mod style;
mod value;

use std::borrow::Cow;

use bytes::Bytes;
use mcpweave_registry_core::{Json, Object, config::closest};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Method, Url,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue},
};

pub(crate) use self::{
    body::{Body, Field},
    path::PathTemplate,
    routes::Routes,
    style::Style,
    value::Kind,
};
use crate::{credentials::Placement, spec::Slot};

/// Everything but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Rails and Laravel take this key of a query or form for the request's method.
const METHOD_OVERRIDE: &str = "_method";
/// Every item of a list repeats its key, so these two bound the size of a request.
const MAX_KEY_BYTES: usize = 256;
const MAX_VALUES: usize = 100_000;
const MAX_DEPTH: usize = 32;

pub(crate) fn encoded(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, ESCAPED).into()
}

/// The part of a request that a parameter is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Path,
    Query,
    Header,
    Cookie,
}

impl Part {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

pub(crate) struct Parameter {
    /// Its name in the tool.
    pub(crate) argument: String,
    /// Its name in the API.
    pub(crate) name: String,
    pub(crate) part: Part,
    pub(crate) is_required: bool,
    pub(crate) kind: Kind,
    pub(crate) style: Style,
}

/// A request without its credentials.
#[derive(Clone)]
pub(crate) struct Outgoing {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
}

impl Outgoing {
    pub(crate) fn only_reads(&self) -> bool {
        self.method.is_safe()
    }
}

/// How an operation's request is made.
pub(crate) struct Template {
    pub(crate) method: Method,
    pub(crate) path: PathTemplate,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) body: Option<Body>,
    pub(crate) accept: Option<HeaderValue>,
}

/// The parts of a request that its parameters have filled so far.
#[derive(Default)]
struct Filled<'t> {
    path: Vec<(&'t str, String)>,
    query: Vec<String>,
    cookies: Vec<String>,
    headers: HeaderMap,
}

impl Template {
    /// Returns the request for `arguments`, or what is wrong with them, a line each.
    pub(crate) fn fill(
        &self,
        arguments: &Object,
        base: &Url,
        placement: &Placement,
        routes: &Routes,
    ) -> Result<Outgoing, String> {
        let (mut filled, mut problems) = (Filled::default(), self.unknown(arguments));
        filled.query.extend(base.query().into_iter().chain(self.path.query()).map(Into::into));
        // Clients send null for an optional argument that the model has left out.
        let given = |name: &str| arguments.get(name).filter(|value| !value.is_null());
        for parameter in &self.parameters {
            let outcome = match given(&parameter.argument) {
                Some(value) => self.add(parameter, value, base, placement, &mut filled),
                None if parameter.is_required => Err("is required".into()),
                None => Ok(()),
            };
            problems.extend(outcome.err().map(|cause| format!("`{}` {cause}", parameter.argument)));
        }
        let body = self.body.as_ref().map(|body| body.encode(given("body"))).transpose();
        let body = body.map_err(|cause| problems.push(cause)).unwrap_or_default().flatten();
        if !problems.is_empty() {
            return Err(problems.join("\n"));
        }

        let path = self.path.fill(&filled.path)?;
        if let Some(other) = routes.shadowing(&self.method, &self.path, &path) {
            return Err(format!(
                "with these arguments, the path is that of another operation, `{other}`"
            ));
        }
        let mut url = base.clone();
        url.set_path(&[base.path().trim_end_matches('/'), &path].concat());
        url.set_query(Some(filled.query.join("&")).filter(|it| !it.is_empty()).as_deref());
        let mut headers = filled.headers;
        headers.extend(self.accept.clone().map(|it| (ACCEPT, it)));
        if !filled.cookies.is_empty() {
            headers.extend(filled.cookies.join("; ").try_into().ok().map(|it| (COOKIE, it)));
        }
        let (content_type, body) = body.unzip();
        headers.extend(content_type.map(|it| (CONTENT_TYPE, it)));
        // Some servers answer 411 to a write that does not state its length.
        if matches!(self.method, Method::POST | Method::PUT | Method::PATCH) && body.is_none() {
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        Ok(Outgoing { method: self.method.clone(), url, headers, body })
    }

    fn unknown(&self, arguments: &Object) -> Vec<String> {
        const MAX_REPORTED: usize = 10;
        let names = self.parameters.iter().map(|parameter| parameter.argument.as_str());
        let names = names.chain(self.body.as_ref().map(|_| "body"));
        let unknown = arguments.iter().filter(|(key, _)| !names.clone().any(|name| name == *key));
        let describe = |(key, _): (&str, _)| {
            let renamed = self.parameters.iter().find(|parameter| parameter.name == key);
            let fix = match renamed.map(|it| &*it.argument).or_else(|| closest(key, names.clone()))
            {
                Some(meant) => format!("; did you mean `{meant}`?"),
                None if self.body.is_some() => "; the request's fields go in `body`".into(),
                None => String::new(),
            };
            format!("`{key:.80}` is not an argument{fix}")
        };
        unknown.take(MAX_REPORTED).map(describe).collect()
    }

    fn add<'t>(
        &self,
        parameter: &'t Parameter,
        value: &Json,
        base: &Url,
        placement: &Placement,
        filled: &mut Filled<'t>,
    ) -> Result<(), String> {
        let Parameter { name, part, style, kind, .. } = parameter;
        value::check_count(value)?;
        let value = &kind.check(value)?;
        match part {
            Part::Path => {
                filled.path.push((PathTemplate::plain_name(name), style.text(name, value, true)?))
            }
            Part::Header => {
                let text = HeaderValue::try_from(style.text(name, value, false)?);
                let text = text.map_err(|_| "has a line break or a control character")?;
                filled
                    .headers
                    .insert(HeaderName::try_from(name).map_err(|it| it.to_string())?, text);
            }
            Part::Query | Part::Cookie => {
                for (key, text) in style.pairs(name, value, true)? {
                    if key != *name && self.is_taken(&key, parameter, base, placement) {
                        return Err(format!(
                            "cannot have the key `{key:.80}`, which is another parameter"
                        ));
                    }
                    let list =
                        if *part == Part::Query { &mut filled.query } else { &mut filled.cookies };
                    list.push(format!("{}={text}", encoded(&key)));
                }
            }
        }
        Ok(())
    }

    /// Whether a key of an exploded object would stand for something else in the request.
    fn is_taken(&self, key: &str, own: &Parameter, base: &Url, placement: &Placement) -> bool {
        // Servers read `name[0]` as a part of `name`, and some ignore case.
        let (key, stem) = (key.to_lowercase(), key.split('[').next().unwrap_or(key).to_owned());
        let is_within = |part: &str, whole: &str| {
            part.strip_prefix(whole).is_some_and(|it| it.is_empty() || it.starts_with('['))
        };
        let slot = if own.part == Part::Query { Slot::Query(stem) } else { Slot::Cookie(stem) };
        let fixed = base.query().into_iter().chain(self.path.query()).flat_map(|it| it.split('&'));
        let others = self.parameters.iter().filter(|it| it.part == own.part && it.name != own.name);
        let names =
            fixed.filter_map(|pair| pair.split('=').next()).chain(others.map(|it| &*it.name));
        let mut names = names.chain([METHOD_OVERRIDE]).map(str::to_lowercase);
        placement.fills(&slot) || names.any(|name| is_within(&key, &name) || is_within(&name, &key))
    }
}
