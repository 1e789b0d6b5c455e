//! Lets an app's view reach its own server, although the surface has renamed that server's tools.
//!
//! A view calls tools by the names that are built into its page, and nothing says which view a call
//! comes from. Where such a name can mean only one tool, it is served as an alias. Otherwise the page
//! gets a script that translates its calls.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{Json, Object};

/// The `_meta` key with which the script marks a view's calls.
pub(super) const FROM_VIEW: &str = "mcpweave/view";
const SHIM: &str = include_str!("view_shim.js");

/// How the names in one mount's views differ from the served ones.
#[derive(Default)]
pub(super) struct Translation {
    /// Each tool's own name, and its served name.
    pub(super) tools: Vec<(String, String)>,
    /// The same for the resources whose URIs are not served unchanged.
    pub(super) uris: Vec<(String, String)>,
    /// The start of the mount's served names.
    pub(super) prefix: String,
    /// Whether one of the tools cannot be called by its own name.
    pub(super) lacks_alias: bool,
    /// The names that lead to a tool of another mount.
    pub(super) foreign_names: Vec<String>,
}

impl Translation {
    /// Adds the script to the pages in the `result` of a read that need it.
    pub(super) fn apply(&self, result: &mut Object) {
        let Some(contents) = result.get("contents").and_then(Json::to_items) else { return };
        let translated: Vec<_> =
            contents.iter().map(|content| self.translate_content(content)).collect();
        if translated.iter().any(Option::is_some) {
            let merged = translated.into_iter().zip(contents).map(|(new, old)| new.unwrap_or(old));
            result.set("contents", merged.collect());
        }
    }

    fn translate_content(&self, content: &Json) -> Option<Json> {
        let content = content.to_object()?;
        content.get_str("mimeType").filter(|kind| kind.starts_with("text/html"))?;
        let (field, value) = match content.get_str("text") {
            Some(page) => ("text", self.translate_page(&page)?),
            None => {
                let page = BASE64_STANDARD.decode(content.get_str("blob")?.as_bytes()).ok()?;
                ("blob", BASE64_STANDARD.encode(self.translate_page(str::from_utf8(&page).ok()?)?))
            }
        };
        Some(Json::from(&content.with(field, Json::string(&value))))
    }

    fn translate_page(&self, page: &str) -> Option<String> {
        let lowercase = page.to_ascii_lowercase();
        let can_call = lowercase.contains("<script") || lowercase.contains("postmessage");
        let mut risky = self.foreign_names.iter().chain(self.uris.iter().map(|(own, _)| own));
        let is_quoted = |name: &String| {
            ['"', '\'', '`'].iter().any(|quote| page.contains(&format!("{quote}{name}{quote}")))
        };
        if !can_call || !(self.lacks_alias || risky.any(is_quoted)) {
            return None;
        }
        // Anything before the doctype would change how the page is laid out.
        let doctype =
            lowercase.find("<!doctype").filter(|&at| !lowercase[..at].contains("<script"));
        let start = doctype.and_then(|at| Some(at + lowercase[at..].find('>')? + 1)).unwrap_or(0);
        // Without `<`, no name can close the script.
        let served = json!({"tools": self.tools, "uris": self.uris, "prefix": self.prefix});
        let served = served.to_string().replace('<', "\\u003c");
        let function = SHIM.trim_end().trim_end_matches(';');
        Some(format!(
            "{}<script>(\n{function})({served})</script>{}",
            &page[..start],
            &page[start..]
        ))
    }
}
