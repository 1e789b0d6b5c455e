//! Encodes the argument `body`.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use mcpweave_registry_core::{Json, Object};
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;

use super::{
    Kind, MAX_KEY_BYTES, METHOD_OVERRIDE, Style, encoded,
    multipart::Multipart,
    value::{check_count, text_of},
};
use crate::spec::{Media, members};

pub(crate) struct Body {
    pub(crate) media: Media,
    pub(crate) content_type: HeaderValue,
    pub(crate) is_required: bool,
    pub(crate) kind: Kind,
    /// What the spec says about each field of a form.
    pub(crate) fields: BTreeMap<String, Field>,
}

#[derive(Default)]
pub(crate) struct Field {
    pub(crate) is_file: bool,
    pub(crate) style: Option<Style>,
    pub(crate) content_type: Option<String>,
}

impl Body {
    /// Returns the `Content-Type` and the bytes, or `None` if there is no body to send.
    pub(super) fn encode(
        &self,
        given: Option<&Json>,
    ) -> Result<Option<(HeaderValue, Bytes)>, String> {
        let Some(value) = given else {
            return if self.is_required { Err("`body` is required".into()) } else { Ok(None) };
        };
        let object = || {
            check_count(value).map_err(|cause| format!("`body` {cause}"))?;
            value.to_object().ok_or("`body` must be an object".to_owned())
        };
        let text = || value.as_str().ok_or("`body` must be text");
        let mut content_type = self.content_type.clone();
        let bytes = match self.media {
            Media::Json if self.kind == Kind::Object && !value.is_object() => {
                return Err("`body` must be an object".into());
            }
            Media::Json if self.kind == Kind::List && value.items().is_none() => {
                return Err("`body` must be a list".into());
            }
            Media::Json => value.text().as_bytes().to_vec(),
            Media::Form => self.form(&object()?)?.into(),
            Media::Multipart => {
                let bytes;
                (content_type, bytes) = self.multipart(&object()?)?.finish();
                bytes
            }
            Media::Text => text()?.into_owned().into(),
            Media::Binary => {
                let file = File::decode(&text()?).map_err(|cause| format!("`body` {cause}"))?;
                let stated = file.media_type.filter(|_| content_type == "application/octet-stream");
                content_type = stated.and_then(|it| it.try_into().ok()).unwrap_or(content_type);
                file.bytes
            }
        };
        Ok(Some((content_type, bytes.into())))
    }

    /// Calls `add` for each field that is set, with what the spec says about it.
    fn each_field(
        &self,
        object: &Object,
        mut add: impl FnMut(&str, &Json, &Field) -> Result<(), String>,
    ) -> Result<(), String> {
        let unknown = Field::default();
        members(object).filter(|(_, value)| !value.is_null()).try_for_each(|(name, value)| {
            let field = match self.fields.get(&*name) {
                None if name == METHOD_OVERRIDE || name.len() > MAX_KEY_BYTES => {
                    return Err(format!("`body` cannot have the field `{name:.80}`"));
                }
                field => field.unwrap_or(&unknown),
            };
            add(&name, value, field).map_err(|cause| format!("`body.{name:.80}` {cause}"))
        })
    }

    fn form(&self, object: &Object) -> Result<String, String> {
        let mut pairs = Vec::new();
        self.each_field(object, |name, value, field| {
            let is_json = field
                .content_type
                .as_deref()
                .map_or(value.is_object(), |it| Media::of(it) == Media::Json);
            let style =
                field.style.unwrap_or(if is_json { Style::Json } else { Style::Plain(true) });
            let written = style.pairs(name, value, true)?.into_iter();
            pairs.extend(written.map(|(key, text)| format!("{}={text}", encoded(&key))));
            Ok(())
        })?;
        Ok(pairs.join("&"))
    }

    fn multipart(&self, object: &Object) -> Result<Multipart, String> {
        let mut form = Multipart::new();
        self.each_field(object, |name, value, field| {
            let stated = field.content_type.as_deref();
            if let Some(style) = field.style.filter(|_| !field.is_file) {
                let pairs = style.pairs(name, value, false)?;
                pairs.iter().for_each(|(key, text)| form.add(key, None, None, text.as_bytes()));
                return Ok(());
            }
            let is_one_document =
                !field.is_file && stated.is_some_and(|it| Media::of(it) == Media::Json);
            let items = value.to_items().filter(|_| !is_one_document);
            for item in items.unwrap_or_else(|| vec![value.clone()]) {
                if field.is_file {
                    let file = File::decode(&item.as_str().ok_or("must be text")?)?;
                    let media_type =
                        file.media_type.as_deref().or(stated).or(Some("application/octet-stream"));
                    form.add(name, file.name.as_deref().or(Some(name)), media_type, &file.bytes);
                } else {
                    let usual = item.text().starts_with(['{', '[']).then_some("application/json");
                    form.add(name, None, stated.or(usual), text_of(&item)?.as_bytes());
                }
            }
            Ok(())
        })?;
        Ok(form)
    }
}

/// A file that an argument holds. It is never a path, so no argument can make us read one.
struct File {
    bytes: Vec<u8>,
    name: Option<String>,
    media_type: Option<String>,
}

impl File {
    fn decode(text: &str) -> Result<Self, &'static str> {
        let data_url = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (about, content) = data_url.unwrap_or(("", text));
        let content: String = content.split_ascii_whitespace().collect();
        let name = about
            .split(';')
            .find_map(|it| it.strip_prefix("name=").or(it.strip_prefix("filename=")));
        Ok(Self {
            bytes: BASE64_STANDARD
                .decode(content)
                .map_err(|_| "must be the file's content in base64, not a path or URL")?,
            name: name.map(|name| percent_decode_str(name).decode_utf8_lossy().into()),
            media_type: Some(Media::essence(about)).filter(|it| it.contains('/')),
        })
    }
}
