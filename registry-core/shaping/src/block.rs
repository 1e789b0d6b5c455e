//! A content block of a result, whose text is decoded and encoded only as far as is needed.

use mcpweave_json::{Json, Object};

pub(super) enum Block {
    /// A block as it is sent.
    Encoded(Json),
    /// A text block that holds this JSON.
    Data(Json),
}

impl Block {
    pub(super) fn text(text: &str) -> Self {
        Self::Encoded(text_block(text))
    }

    pub(super) fn into_json(self) -> Json {
        match self {
            Self::Encoded(block) => block,
            Self::Data(value) => text_block(value.text()),
        }
    }

    /// Returns the text of a text block, as a JSON string.
    pub(super) fn string(&self) -> Option<Json> {
        let Self::Encoded(block) = self else { return None };
        let is_text = |block: &Object| block.get_str("type").is_some_and(|kind| kind == "text");
        block.to_object().filter(is_text)?.remove("text").filter(|it| it.text().starts_with('"'))
    }

    /// Returns the JSON that a text block holds, if it holds any.
    pub(super) fn data(&self) -> Option<Json> {
        match self {
            Self::Encoded(_) => Json::parse(self.string()?.as_str()?).ok(),
            Self::Data(value) => Some(value.clone()),
        }
    }

    /// Returns the size in bytes: of the text if the block has one, and otherwise of its JSON.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Encoded(block) => match string_in(block) {
                Some(string) => decoded(&string).map(|piece| piece.len()).sum(),
                None => block.text().len(),
            },
            Self::Data(value) => value.text().len(),
        }
    }

    /// Returns the block with at most `bytes` of its text, or `None` if no text would be left.
    pub(super) fn shortened(&self, bytes: usize) -> Option<Self> {
        let mut start = String::new();
        let text = match self {
            Self::Data(value) => value.text(),
            Self::Encoded(block) => {
                let string = string_in(block)?;
                let mut pieces = decoded(&string);
                while let Some(piece) = pieces.next().filter(|_| start.len() < bytes) {
                    start += &piece;
                }
                &start
            }
        };
        let kept = &text[..text.floor_char_boundary(bytes)];
        (!kept.is_empty()).then(|| self.with_text(kept))
    }

    pub(super) fn with_text(&self, text: &str) -> Self {
        match self {
            Self::Encoded(block) => Self::Encoded(with_text(block, text)),
            Self::Data(_) => Self::text(text),
        }
    }
}

fn text_block(text: &str) -> Json {
    Json::from(&Object::new().with("type", Json::string("text")).with("text", Json::string(text)))
}

/// Returns the text of a text block or embedded resource, as a JSON string.
fn string_in(block: &Json) -> Option<Json> {
    let block = block.to_object()?;
    let mut holder =
        if block.get("resource").is_some() { block.get_object("resource")? } else { block };
    holder.remove("text").filter(|text| text.text().starts_with('"'))
}

/// Decodes a string piece by piece, with unpaired surrogates replaced.
fn decoded(string: &Json) -> impl Iterator<Item = String> {
    let pieces = string.string_pieces().into_iter().flatten();
    let bytes = pieces.flat_map(|piece| piece.to::<serde_bytes::ByteBuf>());
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn with_text(holder: &Json, text: &str) -> Json {
    let members = holder.to_object().unwrap_or_default();
    Json::from(&match members.get("resource").map(|resource| with_text(resource, text)) {
        Some(resource) => members.with("resource", resource),
        None => members.with("text", Json::string(text)),
    })
}
