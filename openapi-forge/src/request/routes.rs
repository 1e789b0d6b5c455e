//! Notices when arguments spell the path of another operation, as `export` does for `/users/{id}`
//! beside `/users/export`. The API would run that one, whether or not it is served.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use reqwest::Method;

use super::PathTemplate;

/// A tree of the paths of all operations. Its root is the node 0, and its first level the methods.
#[derive(Default)]
pub(crate) struct Routes {
    children: HashMap<(usize, String), usize>,
    /// The name of the operation whose path ends at each node.
    names: HashMap<usize, String>,
}

impl Routes {
    pub(crate) fn add(&mut self, method: &Method, path: &str, name: &str) {
        let Some(path) = PathTemplate::parse(path).ok().filter(|it| it.query().is_none()) else {
            return;
        };
        let mut node = 0;
        for segment in [method.to_string()].into_iter().chain(path.patterns()) {
            let next = self.children.len() + 1;
            node = *self.children.entry((node, segment)).or_insert(next);
        }
        self.names.entry(node).or_insert_with(|| name.to_owned());
    }

    /// Returns an operation that has a fixed segment where `path` has filled a placeholder of
    /// `template`, and is otherwise the same.
    pub(super) fn shadowing(
        &self,
        method: &Method,
        template: &PathTemplate,
        path: &str,
    ) -> Option<&str> {
        template.names().next()?;
        let child =
            |node: usize, segment: &str| self.children.get(&(node, segment.to_owned())).copied();
        let (mut own, mut others) = (child(0, method.as_str()), Vec::new());
        for (pattern, filled) in template.patterns().zip(path.split('/').skip(1)) {
            let filled = percent_decode_str(filled).decode_utf8_lossy();
            let literal =
                |node| child(node, &filled).filter(|_| pattern.contains("{}") && filled != pattern);
            let onward = others.iter().flat_map(|&node| [child(node, &pattern), literal(node)]);
            others = onward.chain([own.and_then(literal)]).flatten().collect();
            own = own.and_then(|node| child(node, &pattern));
        }
        others.iter().find_map(|node| self.names.get(node)).map(String::as_str)
    }
}
