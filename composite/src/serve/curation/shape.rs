//! Shrinks tool results according to a manifest's `output`, `select` and `max_bytes`.

use std::sync::Arc;

use async_trait::async_trait;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Definition, Json, Object, OutputFormat, Provider, Request,
    ResultEncoder,
};
use serde_json::Value;
use tokio::sync::watch;

use super::truncate::{text_block, truncate};
use crate::manifest::Rule;

/// Larger results are reshaped on a blocking thread, so that they do not delay other calls.
const LARGE_BYTES: usize = 64 * 1024;

/// The transformations to apply to a tool's results.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    encoder: Option<Arc<dyn ResultEncoder>>,
    output: Option<OutputFormat>,
    select: Option<Vec<String>>,
    max_bytes: Option<usize>,
}

impl Shape {
    /// Returns the manifest-wide settings, which apply to all its tools.
    pub(crate) fn of(manifest: &crate::Manifest, settings: &crate::Settings) -> Self {
        let (output, max_bytes) = (manifest.output, manifest.max_bytes);
        Self { encoder: settings.encoder.clone(), output, select: None, max_bytes }
    }

    /// Returns a copy with the settings of `rules` applied. Later rules win.
    pub(super) fn with_rules(&self, rules: &[&Rule]) -> Self {
        rules.iter().fold(self.clone(), |shape, rule| {
            let select = rule
                .select
                .as_ref()
                .map(|path| path.split('.').map(|key| key.trim().into()).collect());
            Self {
                output: rule.output.or(shape.output),
                select: select.or(shape.select),
                max_bytes: rule.max_bytes.or(shape.max_bytes).filter(|&limit| limit > 0),
                ..shape
            }
        })
    }

    /// Checks whether to drop structured content, which some clients show a model instead of text.
    fn flattens(&self) -> bool {
        self.select.is_some()
            || matches!(self.output, Some(OutputFormat::Toon | OutputFormat::Auto))
    }

    fn encodes(&self) -> bool {
        self.flattens() || self.output == Some(OutputFormat::Json)
    }

    /// Removes the tool's `outputSchema` if reshaped results might not match it.
    pub(crate) fn adjust_definition(&self, tool: Definition) -> Definition {
        let mut body = tool.body().clone();
        match (self.flattens() || self.max_bytes.is_some()) && body.remove("outputSchema").is_some()
        {
            true => tool.with_body(body),
            false => tool,
        }
    }

    /// Wraps `provider`. Returns `None` if there is nothing to do, so that results pass unparsed.
    pub(crate) fn wrap(self, provider: &Arc<dyn Provider>) -> Option<Arc<dyn Provider>> {
        let is_needed = self.encodes() || self.max_bytes.is_some();
        is_needed.then(|| {
            Arc::new(ShapedProvider { provider: provider.clone(), shape: Arc::new(self) }) as _
        })
    }

    fn apply(&self, mut result: Object) -> Object {
        if result.get_str("resultType").is_some_and(|kind| kind != "complete") {
            return result;
        }
        let failed = result.is_error();
        let mut blocks = result.get("content").and_then(Json::to_items).unwrap_or_default();
        let mut structure = result.get("structuredContent").filter(|it| !it.is_null()).cloned();
        let is_too_large = |blocks: &[Json], structure: &Option<Json>| {
            let structure = structure.as_ref().map_or(0, |it| it.text().len());
            self.max_bytes.is_some_and(|limit| super::truncate::size(blocks) + structure > limit)
        };
        match self.encoder.as_deref().filter(|_| self.encodes() && !failed) {
            Some(encoder) => {
                if let Some(structure) = structure.take_if(|_| self.flattens()) {
                    self.flatten(&structure, &mut blocks);
                }
                self.encode(encoder, &mut blocks);
            }
            None if !is_too_large(&blocks, &structure) => return result,
            None => {}
        }
        if let Some(limit) = self.max_bytes
            && is_too_large(&blocks, &structure)
        {
            structure.take().iter().for_each(|structure| self.flatten(structure, &mut blocks));
            if let Some(note) = truncate(&mut blocks, limit) {
                let meta = result.get_object("_meta").unwrap_or_default();
                result
                    .set("_meta", Json::from(&meta.with(Object::INCOMPLETE, Json::string(&note))));
            }
        }
        if structure.is_none() {
            result.remove("structuredContent");
        }
        result.with("content", blocks.into_iter().collect())
    }

    /// Moves `structure` into the text `blocks`, without duplicating what they already contain.
    fn flatten(&self, structure: &Json, blocks: &mut Vec<Json>) {
        let whole: Option<Value> = structure.to().ok();
        // FastMCP and others wrap a non-object under one key, and send each item as a block.
        let wrapped = whole.as_ref().and_then(Value::as_object).filter(|it| it.len() == 1);
        let wrapped = wrapped.and_then(|it| it.values().next());
        let contains_value = |block: &Json, value: &Value| {
            text_of(block).is_some_and(|text| {
                *value == *text
                    || serde_json::from_str(&text).is_ok_and(|it: Value| is_same(&it, value))
            })
        };
        let is_text =
            |value: &Value| value.is_string() && blocks.iter().any(|it| contains_value(it, value));
        if wrapped.is_some_and(is_text) {
            return;
        }
        let items = wrapped.and_then(Value::as_array).filter(|items| items.len() == blocks.len());
        if items.is_some_and(|items| {
            blocks.iter().zip(items).all(|(block, it)| contains_value(block, it))
        }) {
            blocks.clear();
        }
        blocks.retain(|block| {
            !whole.iter().chain(wrapped).any(|value| contains_value(block, value))
                && text_of(block).is_none_or(|text| !text.is_empty() && text != structure.text())
        });
        blocks.push(text_block(structure.text()));
    }

    fn encode(&self, encoder: &dyn ResultEncoder, blocks: &mut Vec<Json>) {
        let json_of = |block: &Json| {
            let text = text_of(block).filter(|it| it.trim_start().starts_with(['{', '[']))?;
            Json::parse(text).ok()
        };
        let format = self.output.unwrap_or(OutputFormat::Json);
        let (mut has_found, mut has_missed) = (false, false);
        for block in &mut *blocks {
            let Some((value, members)) = json_of(block).zip(block.to_object()) else { continue };
            let selected = self.select.as_ref().and_then(|path| select(encoder, &value, path));
            has_found |= selected.is_some();
            has_missed |= selected.is_none();
            let value = selected.unwrap_or(value);
            // TOON encodes an empty object as an empty string.
            let text = Some(encoder.encode(&value, format)).filter(|it| !it.is_empty());
            let text = text.unwrap_or_else(|| encoder.encode(&value, OutputFormat::Json));
            *block = Json::from(&members.with("text", Json::string(&text)));
        }
        if let Some(path) = &self.select
            && (has_missed || !has_found)
        {
            let what = if has_found { "a part is left whole" } else { "this is the whole result" };
            blocks.push(text_block(&format!("[{what}: it has no `{}` to select]", path.join("."))));
        }
    }
}

/// Compares values with `1.0` equal to `1`: a server may serialize text and structure differently.
fn is_same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => left == right,
    }
}

/// Selects `path`, which may omit FastMCP's `result` wrapper since the server's text omits it too.
fn select(encoder: &dyn ResultEncoder, value: &Json, path: &[String]) -> Option<Json> {
    encoder.select(value, path).or_else(|| {
        let wrapper = value.to_object().filter(|it| it.iter().count() == 1)?;
        encoder.select(wrapper.get("result")?, path)
    })
}

fn text_of(block: &Json) -> Option<String> {
    let is_text = |block: &Object| block.get_str("type").is_some_and(|kind| kind == "text");
    let block = block.to_object().filter(is_text)?;
    block.get_str("text").map(String::from)
}

struct ShapedProvider {
    provider: Arc<dyn Provider>,
    shape: Arc<Shape>,
}

#[async_trait]
impl Provider for ShapedProvider {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.provider.catalog()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        let result = self.provider.request(request, context).await?;
        if result.text_len() < LARGE_BYTES {
            return Ok(self.shape.apply(result));
        }
        let shape = self.shape.clone();
        let shaped = tokio::task::spawn_blocking(move || shape.apply(result)).await;
        shaped.map_err(|error| CallError::Unavailable(format!("its result was lost: {error}")))
    }
}
