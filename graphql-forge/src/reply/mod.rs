//! Turns the API's reply into the text that a model reads.

mod pages;
mod reshape;

pub(crate) use mcpweave_forge_common::{Format, MAX_INLINE_BYTES};
use mcpweave_forge_common::{describe_status, select};
use mcpweave_registry_core::{Json, Object};

pub(crate) use self::{
    pages::{Next, PageCollector, Paging},
    reshape::path as select_path,
};
use crate::api::{Reply, has_errors};

/// How much of an error page is kept: enough to tell what went wrong.
const MAX_ERROR_PAGE_CHARS: usize = 2_000;

/// How a tool reshapes and formats a reply.
#[derive(Clone)]
pub(crate) struct Presentation {
    pub(crate) format: Format,
    pub(crate) select: Option<Vec<String>>,
    pub(crate) unwrap: bool,
}

/// The result of a call.
pub(crate) struct Outcome {
    pub(crate) text: String,
    pub(crate) is_toon: bool,
    /// Why a paginated list is incomplete, if it is.
    pub(crate) note: Option<String>,
    pub(crate) failed: bool,
}

impl Outcome {
    pub(crate) fn failure(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_toon: false, note: None, failed: true }
    }
}

/// A reply that is a JSON object, with its original text.
pub(crate) struct Envelope {
    pub(crate) members: Object,
    text: Json,
}

impl From<Object> for Envelope {
    fn from(members: Object) -> Self {
        Self { text: (&members).into(), members }
    }
}

impl Presentation {
    /// Returns the envelope of a successful reply, or else the call's final outcome.
    ///
    /// `select` and `unwrap` are not applied to a reply with errors, since the errors' paths point
    /// into it.
    pub(crate) fn open(&self, reply: &Reply, needs_data: bool) -> Result<Envelope, Outcome> {
        let json = Json::parse(reply.body.trim_start_matches('\u{feff}')).ok();
        let members = json.as_ref().and_then(Json::to_object);
        let has_errors = members.as_ref().is_some_and(has_errors);
        let has_data = members.as_ref().is_some_and(|it| it.get("data").is_some());
        let needs_data = needs_data || self.select.is_some() || self.unwrap;
        let lacks_data = !has_data && (needs_data || reply.body.trim().is_empty());
        let failed = has_errors || lacks_data || !reply.status.is_success();
        let mut outcome = match (json, members) {
            (Some(text), Some(members)) if !failed => return Ok(Envelope { members, text }),
            _ if failed && !has_errors && !has_data => {
                Outcome::failure(format!("{:.MAX_ERROR_PAGE_CHARS$}", reply.body))
            }
            (Some(json), _) => self.encode(json.text()),
            (None, _) => Outcome::failure(&reply.body),
        };
        outcome.failed = failed;
        if !reply.status.is_success() {
            outcome.text =
                format!("{}\n{}", describe_http_error(reply), outcome.text).trim_end().to_owned();
        } else if lacks_data && !has_errors {
            outcome.text = format!("the API's reply has no `data`\n{}", outcome.text);
        }
        Err(outcome)
    }

    /// Reshapes and formats a reply. `original` is the whole body, which `raw` returns with even
    /// the whitespace around the JSON.
    pub(crate) fn present(&self, envelope: Envelope, original: Option<String>) -> Outcome {
        let data = envelope.members.get("data");
        let shaped = match (data, &self.select) {
            (Some(data), Some(path)) => {
                let selected = select(data, path, 0);
                let key = path.last().map_or("data", String::as_str);
                if self.unwrap { reshape::unwrap(key, &selected, 0) } else { selected }
            }
            (Some(data), None) if self.unwrap => {
                let data = reshape::unwrap("data", data, 0);
                (&envelope.members.with("data", data)).into()
            }
            _ => match original.filter(|_| self.format == Format::Raw) {
                Some(text) => return Outcome { text, is_toon: false, note: None, failed: false },
                None => envelope.text,
            },
        };
        self.encode(shaped.text())
    }

    fn encode(&self, json: &str) -> Outcome {
        let encoded = self.format.encode(json);
        Outcome {
            text: encoded.text.into_owned(),
            is_toon: encoded.is_toon,
            note: None,
            failed: false,
        }
    }
}

fn describe_http_error(reply: &Reply) -> String {
    match reply.status.is_redirection() {
        true => {
            describe_status(reply.status, None) + "; set `url` in forge.yaml to where it has moved"
        }
        false => describe_status(reply.status, reply.retry_after),
    }
}
