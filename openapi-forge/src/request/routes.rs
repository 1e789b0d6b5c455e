//! Notices when arguments spell the path of another operation, as `export` does for `/users/{id}`
//! beside `/users/export`. The API would run that one, whether or not it is served.

use std::collections::HashMap;

use mcpweave_registry_core::config::glob_matches;
use percent_encoding::percent_decode_str;
use reqwest::Method;

use super::PathTemplate;

/// A tree of the paths of all operations, in lower case, since some servers ignore case. Its root is
/// the node 0, and its first level the methods.
#[derive(Default)]
pub(crate) struct Routes {
    children: HashMap<(usize, String), usize>,
    /// Each node's children whose segment has both a placeholder and fixed text, as in `*.csv`.
    mixed: HashMap<usize, Vec<(String, usize)>>,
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
            let new = self.children.len() + 1;
            let child = *self.children.entry((node, segment.clone())).or_insert(new);
            if child == new && segment.contains('*') && segment != "*" {
                self.mixed.entry(node).or_default().push((segment, child));
            }
            node = child;
        }
        self.names.entry(node).or_insert_with(|| name.to_owned());
    }

    /// Returns an operation that has more fixed text where `path` has filled a placeholder of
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
        let fixed_bytes = |pattern: &str| pattern.len() - pattern.matches('*').count();
        let (mut own, mut others) = (child(0, method.as_str()), Vec::new());
        for (pattern, filled) in template.patterns().zip(path.split('/').skip(1)) {
            let filled = percent_decode_str(filled).decode_utf8_lossy().to_lowercase();
            let mut onward: Vec<_> =
                others.iter().filter_map(|&node| child(node, &pattern)).collect();
            for &node in others.iter().chain(&own).filter(|_| pattern.contains('*')) {
                onward.extend(child(node, &filled).filter(|_| !filled.contains('*')));
                let mixed = self.mixed.get(&node).into_iter().flatten();
                let closer = mixed.filter(|(other, _)| fixed_bytes(other) > fixed_bytes(&pattern));
                onward.extend(
                    closer.filter(|(other, _)| glob_matches(other, &filled)).map(|it| it.1),
                );
            }
            (own, others) = (own.and_then(|node| child(node, &pattern)), onward);
        }
        others.iter().find_map(|node| self.names.get(node)).map(String::as_str)
    }
}
