//! Mends what would make a strict client refuse a whole list, with every other server's items.
//!
//! The rules are those of the official TypeScript client. What has one meaning is rewritten, an
//! optional part that has none is dropped, and an item that cannot be used at all is left out.

mod fields;
mod output_schema;
mod references;
mod tool_schemas;

use super::{Catalog, Definition, ListKind};
use crate::config::Diagnostic;

/// Of one item. A server decides how many there are.
const MAX_PROBLEMS: usize = 5;

impl Definition {
    /// This item as strict clients take it, unless that cannot be. What a user should know of that
    /// goes into `warnings`. An item that needs no mending stays the same to the byte.
    pub fn mended(&self, kind: ListKind, warnings: &mut Vec<Diagnostic>) -> Option<Self> {
        let (mut body, mut problems) = (self.body().clone(), Vec::new());
        fields::mend(kind, &mut body, &mut problems);
        let is_usable = kind != ListKind::Tools || tool_schemas::mend(&mut body, &mut problems);
        if let Some(last) = problems.last() {
            let item = format!("{} `{:.80}`", kind.noun(), self.key().escape_debug().to_string());
            let shown = &problems[..problems.len().min(MAX_PROBLEMS)];
            warnings.push(Diagnostic::warning(match is_usable {
                true => {
                    format!("mended the {item}, which clients would refuse: {}", shown.join("; "))
                }
                false => format!("left out the {item}, which clients would refuse: {last}"),
            }));
        }
        is_usable.then(|| if body == *self.body() { self.clone() } else { self.with_body(body) })
    }
}

impl Catalog {
    pub(crate) fn mend(&mut self) {
        let mut warnings = Vec::new();
        for &kind in ListKind::ALL {
            let list = self.list_mut(kind);
            *list = list.iter().filter_map(|item| item.mended(kind, &mut warnings)).collect();
        }
        self.definition_warnings = warnings;
    }
}
