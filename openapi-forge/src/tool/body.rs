//! Turns an operation's request body into the argument `body`.

use std::collections::{BTreeMap, HashSet};

use mcpweave_registry_core::{Json, Object};
use reqwest::header::HeaderValue;
use serde_json::json;

use super::{Compiler, definition::Input, parameters::Declared};
use crate::{
    request::{Body, Field, Kind, Part, Style},
    schema::{Converted, object_of},
    spec::{Media, Node, Operation, address_of, members},
};

const FILE_HINT: &str = "in base64, or as a data URL such as `data:image/png;name=a.png;base64,…`";
const MAX_PARTS_OF_A_FORM: usize = 256;

type Fields = BTreeMap<String, Field>;

/// A request body in one media type, in the terms of either version.
struct Content {
    media_type: String,
    converted: Converted,
    is_file: bool,
    fields: Fields,
}

impl Compiler<'_> {
    pub(super) fn body(
        &mut self,
        operation: &Operation,
        declared: &[Declared],
    ) -> Result<Option<(Body, Input)>, String> {
        let found = match operation.node.get("requestBody") {
            Some(body) => {
                let body = self.schemas.documents.follow(operation.node.document, body)?;
                self.content(&body)?.map(|content| (content, body))
            }
            None => self.swagger_content(operation, declared)?,
        };
        let Some((Content { media_type, mut converted, is_file, fields }, node)) = found else {
            return Ok(None);
        };
        let media = match Media::of(&media_type) {
            _ if is_file => Media::Binary,
            // Such as `*/*`, or a vendor's type for JSON that does not end in `+json`.
            Media::Binary if !matches!(Kind::of(&converted.schema), Kind::Any | Kind::Text) => {
                Media::Json
            }
            Media::Binary if media_type.contains("*/") && !converted.schema.is_empty() => {
                Media::Json
            }
            media => media,
        };
        let is_required = node.flag("required") == Some(true);
        // Stripe, for one, gives each GET a form with no fields.
        if operation.only_reads() && !is_required && media != Media::Json && fields.is_empty() {
            return Ok(None);
        }
        let hint = describe(media, &media_type, &fields, &mut converted);
        let own = converted.schema.get_str("description").map(String::from);
        let texts = [node.text("description").map(|it| it.trim().to_owned()).or(own), hint];
        let description = texts.into_iter().flatten().collect::<Vec<_>>().join("\n\n");
        if !description.is_empty() {
            converted.schema.set("description", Json::string(&description));
        }
        let content_type = match media {
            Media::Json if media_type.contains('*') => "application/json",
            _ if media_type.contains('*') => "application/octet-stream",
            _ => &media_type,
        };
        let content_type =
            HeaderValue::try_from(content_type).map_err(|_| "its body's media type is invalid")?;
        let body =
            Body { media, content_type, is_required, kind: Kind::of(&converted.schema), fields };
        Ok(Some((body, Input { name: "body".into(), is_required, converted })))
    }

    /// Chooses among the media types of an OpenAPI 3 body.
    fn content(&mut self, body: &Node) -> Result<Option<Content>, String> {
        let all = body.child("content");
        let mut offered: Vec<_> =
            members(&all.members).map(|(it, media)| (it, all.beside(media))).collect();
        offered.sort_by_key(|(media_type, _)| preference(media_type));
        // Only a multipart form can carry files.
        if let Some(at) = offered.iter().position(|(it, _)| Media::of(it) == Media::Multipart)
            && self.fields(&offered[at].1)?.values().any(|field| field.is_file)
        {
            offered.swap(0, at);
        }
        let Some((media_type, media)) = offered.first() else { return Ok(None) };
        let schema = media.get("schema").cloned().unwrap_or_else(|| json!({}).into());
        let converted = self.schemas.of_argument(media.document, &schema)?;
        let is_form = matches!(Media::of(media_type), Media::Form | Media::Multipart);
        Ok(Some(Content {
            media_type: media_type.to_string(),
            is_file: self.is_file(media.document, &schema)
                && Media::of(media_type) == Media::Binary,
            fields: if is_form { self.fields(media)? } else { Fields::new() },
            converted,
        }))
    }

    fn is_file(&mut self, document: usize, schema: &Json) -> bool {
        self.schemas.documents.follow(document, schema).is_ok_and(|schema| schema.is_file())
    }

    /// Whether a field is a file, a list of files, or a choice that has one, as an optional file is.
    fn holds_files(&mut self, document: usize, schema: &Json, depth: usize) -> bool {
        const MAX_DEPTH: usize = 3;
        const MAX_CHOICES: usize = 4;
        let schema = self.schemas.documents.follow(document, schema).unwrap_or_default();
        let choices = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| schema.items(key));
        let mut parts = schema.get("items").cloned().into_iter().chain(choices.take(MAX_CHOICES));
        schema.is_file()
            || depth < MAX_DEPTH
                && parts.any(|it| self.holds_files(schema.document, &it, depth + 1))
    }

    /// Returns the fields of a form, from its schema's properties and from its `encoding`.
    fn fields(&mut self, media: &Node) -> Result<Fields, String> {
        let (mut fields, mut seen) = (Fields::new(), HashSet::new());
        let mut pending =
            Vec::from_iter(media.get("schema").map(|it| (media.document, it.clone())));
        while let Some((document, schema)) =
            pending.pop().filter(|_| seen.len() < MAX_PARTS_OF_A_FORM)
        {
            if !schema.is_object() || !seen.insert(address_of(&schema)) {
                continue;
            }
            let schema = self.schemas.documents.follow(document, &schema)?;
            let parts = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| schema.items(key));
            pending.extend(parts.map(|part| (schema.document, part)));
            for (name, property) in members(&schema.child("properties").members) {
                fields.entry(name.into()).or_default().is_file |=
                    self.holds_files(schema.document, property, 0);
            }
        }
        for (name, encoding) in members(&media.child("encoding").members) {
            let (encoding, field) =
                (media.beside(encoding), fields.entry(name.into()).or_default());
            let listed = encoding.text("contentType").unwrap_or_default();
            let first = listed.split(',').next().filter(|it| !it.is_empty() && !it.contains('*'));
            field.content_type = first.map(|it| it.trim().to_owned());
            if encoding.get("style").is_some() || encoding.get("explode").is_some() {
                field.style = Some(Style::of(&encoding, Part::Query, false)?);
            }
        }
        Ok(fields)
    }

    /// Makes a body of Swagger's `body` parameter, or of its `formData` parameters.
    fn swagger_content(
        &mut self,
        operation: &Operation,
        declared: &[Declared],
    ) -> Result<Option<(Content, Node)>, String> {
        let consumes = self.spec.media_types(operation, "consumes");
        if let Some(Declared { node, .. }) = declared.iter().rfind(|it| it.location == "body") {
            let schema = node.get("schema").cloned().unwrap_or_else(|| json!({}).into());
            let is_file = self.is_file(node.document, &schema);
            let usual = if is_file { "application/octet-stream" } else { "application/json" };
            let content = Content {
                media_type: consumes
                    .into_iter()
                    .min_by_key(|it| preference(it))
                    .unwrap_or(usual.into()),
                converted: self.schemas.of_argument(node.document, &schema)?,
                fields: Fields::new(),
                is_file,
            };
            return Ok(Some((content, node.clone())));
        }

        let (mut fields, mut properties, mut required, mut uses) =
            (Fields::new(), vec![], vec![], vec![]);
        for Declared { name, node, .. } in declared.iter().filter(|it| it.location == "formdata") {
            let converted = self.schema_of_parameter(node, None)?;
            properties.push(format!("{}:{}", Json::string(name), converted.schema));
            uses.extend(converted.uses);
            required.extend((node.flag("required") == Some(true)).then_some(name));
            let is_file = node.is_file() || node.child("items").is_file();
            let style = Some(Style::of(node, Part::Query, true)?);
            fields.insert(name.clone(), Field { is_file, style, content_type: None });
        }
        if fields.is_empty() {
            return Ok(None);
        }
        let mut schema = Object::new().with("type", Json::string("object"));
        schema.set("properties", object_of(&properties));
        let mut node = Node::default();
        if !required.is_empty() {
            schema.set("required", json!(required).into());
            node.members.set("required", json!(true).into());
        }
        let takes = |media| consumes.iter().any(|it| Media::of(it) == media);
        let is_multipart =
            fields.values().any(|it| it.is_file) || takes(Media::Multipart) && !takes(Media::Form);
        let media_type =
            if is_multipart { "multipart/form-data" } else { "application/x-www-form-urlencoded" };
        let converted = Converted { schema, uses };
        Ok(Some((
            Content { media_type: media_type.into(), converted, is_file: false, fields },
            node,
        )))
    }
}

fn preference(media_type: &str) -> impl Ord + use<> {
    (Media::of(media_type), media_type != "application/json", media_type.contains('*'))
}

/// Returns what a model must know to give such a body. One that is a single text gets that schema.
fn describe(
    media: Media,
    media_type: &str,
    fields: &Fields,
    converted: &mut Converted,
) -> Option<String> {
    let text = || Converted {
        schema: Object::new().with("type", Json::string("string")),
        uses: Vec::new(),
    };
    match media {
        Media::Json | Media::Form => None,
        Media::Multipart => {
            let files = fields.iter().filter(|(_, field)| field.is_file);
            let files = files.map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            (!files.is_empty()).then(|| format!("Give the content of {files} {FILE_HINT}."))
        }
        Media::Text => {
            if Kind::of(&converted.schema) != Kind::Text
                || converted.schema.get("contentEncoding").is_some()
            {
                *converted = text();
            }
            Some(format!("The whole document, as {media_type}."))
        }
        Media::Binary => {
            *converted = text();
            converted.schema.set("contentEncoding", Json::string("base64"));
            Some(format!("The content ({media_type}) {FILE_HINT}."))
        }
    }
}
