//! Shrinks a tool's result according to `output`, `select` and `max_bytes`.

use std::sync::Arc;

use mcpweave_json::{Json, Object};
use mcpweave_provider::{Definition, OutputFormat, ResultEncoder};

use super::{block::Block, truncate::truncate};

/// The transformations to apply to a tool's results.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Shape {
    /// Without an encoder, only `max_bytes` applies.
    pub encoder: Option<Arc<dyn ResultEncoder>>,
    /// The format of JSON results.
    pub output: Option<OutputFormat>,
    /// The keys that lead to the only part that is kept.
    pub select: Option<Vec<String>>,
    /// The size above which a result is truncated.
    pub max_bytes: Option<usize>,
}

impl Shape {
    /// Checks whether [`apply`](Self::apply) could change any result.
    pub fn is_needed(&self) -> bool {
        self.encodes() || self.max_bytes.is_some()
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
    pub fn adjust_definition(&self, tool: Definition) -> Definition {
        let mut body = tool.body().clone();
        match (self.flattens() || self.max_bytes.is_some()) && body.remove("outputSchema").is_some()
        {
            true => tool.with_body(body),
            false => tool,
        }
    }

    /// Transforms `result`. One that reports an error is only truncated.
    pub fn apply(&self, mut result: Object) -> Object {
        if result.get_str("resultType").is_some_and(|kind| kind != "complete") {
            return result;
        }
        let failed = result.is_error();
        let blocks = result.get("content").and_then(Json::items).into_iter().flatten();
        let mut blocks: Vec<_> = blocks.map(Block::Encoded).collect();
        let mut structure = result.get("structuredContent").filter(|it| !it.is_null()).cloned();
        let is_too_large = |blocks: &[Block], structure: &Option<Json>| {
            let structure = structure.as_ref().map_or(0, |it| it.text().len());
            self.max_bytes.is_some_and(|limit| super::truncate::size(blocks) + structure > limit)
        };
        match self.encoder.as_deref().filter(|_| self.encodes() && !failed) {
            Some(encoder) => {
                if let Some(structure) = structure.take_if(|_| self.flattens()) {
                    flatten(&structure, &mut blocks);
                }
                self.encode(encoder, &mut blocks);
            }
            None if !is_too_large(&blocks, &structure) => return result,
            None => {}
        }
        if let Some(limit) = self.max_bytes
            && is_too_large(&blocks, &structure)
        {
            structure.take().iter().for_each(|structure| flatten(structure, &mut blocks));
            if let Some(note) = truncate(&mut blocks, limit) {
                let meta = result.get_object("_meta").unwrap_or_default();
                result
                    .set("_meta", Json::from(&meta.with(Object::INCOMPLETE, Json::string(&note))));
            }
        }
        if structure.is_none() {
            result.remove("structuredContent");
        }
        result.with("content", blocks.into_iter().map(Block::into_json).collect())
    }

    fn encode(&self, encoder: &dyn ResultEncoder, blocks: &mut Vec<Block>) {
        let format = self.output.unwrap_or(OutputFormat::Json);
        let (mut has_found, mut has_missed) = (false, false);
        for block in &mut *blocks {
            let Some(value) = block.data().filter(|it| it.text().starts_with(['{', '['])) else {
                continue;
            };
            let selected = self.select.as_ref().and_then(|path| select(encoder, &value, path));
            has_found |= selected.is_some();
            has_missed |= selected.is_none();
            let value = selected.unwrap_or(value);
            // TOON encodes an empty object as an empty string.
            let text = Some(encoder.encode(&value, format)).filter(|it| !it.is_empty());
            *block = block
                .with_text(&text.unwrap_or_else(|| encoder.encode(&value, OutputFormat::Json)));
        }
        if let Some(path) = &self.select
            && (has_missed || !has_found)
        {
            let what = if has_found { "a part is left whole" } else { "this is the whole result" };
            blocks
                .push(Block::text(&format!("[{what}: it has no `{}` to select]", path.join("."))));
        }
    }
}

/// Moves `structure` into the text `blocks`, without duplicating what they already contain.
fn flatten(structure: &Json, blocks: &mut Vec<Block>) {
    // FastMCP and others wrap a non-object under one key, and send each item as a block.
    let wrapper = structure.to_object().filter(|it| it.iter().count() == 1);
    let wrapped = wrapper.as_ref().and_then(|it| Some(it.iter().next()?.1));
    let holds_any = |block: &Block, values: &[&Json]| {
        let is_among = |found: Json| values.iter().any(|value| value.is_same_value(&found));
        block.string().is_some_and(is_among) || block.data().is_some_and(is_among)
    };
    if wrapped.is_some_and(|it| {
        it.text().starts_with('"') && blocks.iter().any(|block| holds_any(block, &[it]))
    }) {
        return;
    }
    let items = wrapped.and_then(Json::items);
    let items = items.filter(|items| items.clone().take(blocks.len() + 1).count() == blocks.len());
    if items
        .is_some_and(|items| blocks.iter().zip(items).all(|(block, it)| holds_any(block, &[&it])))
    {
        blocks.clear();
    }
    let repeated: Vec<_> = [structure].into_iter().chain(wrapped).collect();
    blocks.retain(|block| {
        block.string().is_none_or(|it| it.text() != r#""""#) && !holds_any(block, &repeated)
    });
    blocks.push(Block::Data(structure.clone()));
}

/// Selects `path`, which may omit FastMCP's `result` wrapper since the server's text omits it too.
fn select(encoder: &dyn ResultEncoder, value: &Json, path: &[String]) -> Option<Json> {
    encoder.select(value, path).or_else(|| {
        let wrapper = value.to_object().filter(|it| it.iter().count() == 1)?;
        encoder.select(wrapper.get("result")?, path)
    })
}
