//! `paginate`: following the cursor of a Relay connection, and joining its pages.

use std::collections::HashSet;

use apollo_compiler::{Node, ast::Field};
use mcpweave_registry_core::{Json, Object, config::Diagnostic};

use super::reshape::items;
use crate::operation::Operation;

/// Where an operation's connection is, by the keys of the reply.
pub(crate) struct Paging {
    pub(crate) cursor_variable: String,
    max_pages: u64,
    path: Vec<String>,
    lists: Vec<String>,
    page_info: String,
    has_next_page: String,
    end_cursor: String,
}

impl Paging {
    pub(crate) fn find(operation: &Operation<'_>, max_pages: u64) -> Result<Self, Diagnostic> {
        let problem =
            |what: &str, fix| Diagnostic::error(format!("`paginate` {what}")).with_fix(fix);
        if !operation.definition.operation_type.is_query() {
            return Err(problem("would repeat a mutation", "remove it"));
        }
        let (path, cursor) = match &connections(operation)[..] {
            [only] => only.clone(),
            [] => {
                return Err(problem(
                    "finds no connection",
                    "give one the argument `after: $after`",
                ));
            }
            _ => {
                return Err(problem(
                    "can follow only one connection",
                    "give only one an `after` variable",
                ));
            }
        };
        let named = |fields: &[&Node<Field>], name: &str| {
            fields.iter().find(|field| field.name == name).map(|it| it.response_name().to_string())
        };
        let members = path.iter().fold(operation.roots(), |fields, key| {
            operation.children(&Vec::from_iter(
                fields.into_iter().filter(|it| it.response_name() == key.as_str()),
            ))
        });
        let infos: Vec<_> = members.iter().copied().filter(|it| it.name == "pageInfo").collect();
        let info = operation.children(&infos);
        let (Some(page_info), Some(has_next_page), Some(end_cursor)) =
            (named(&infos, "pageInfo"), named(&info, "hasNextPage"), named(&info, "endCursor"))
        else {
            return Err(problem(
                "cannot see the next page",
                "ask for `pageInfo { hasNextPage endCursor }`",
            ));
        };
        let lists =
            members.iter().filter(|it| matches!(it.name.as_str(), "edges" | "nodes" | "items"));
        let mut lists: Vec<_> = lists.map(|field| field.response_name().to_string()).collect();
        lists.sort();
        lists.dedup();
        if lists.is_empty() {
            return Err(problem("has no list to add to", "ask for `nodes` or `edges`"));
        }
        Ok(Self {
            cursor_variable: cursor,
            max_pages,
            path,
            lists,
            page_info,
            has_next_page,
            end_cursor,
        })
    }
}

/// The path and variable of each field that has `after: $variable`.
fn connections(operation: &Operation<'_>) -> Vec<(Vec<String>, String)> {
    let mut seen = HashSet::new();
    let top = operation.fields([&operation.definition.selection_set[..]], &mut seen);
    // Each field with the index of its parent, so that the work is linear at any depth.
    let mut fields: Vec<(_, Option<usize>)> = top.into_iter().map(|field| (field, None)).collect();
    let (mut at, mut found) = (0, Vec::new());
    while let Some(&(field, _)) = fields.get(at).filter(|_| found.len() < 2) {
        let after = field.arguments.iter().find(|argument| argument.name == "after");
        if let Some(variable) = after.and_then(|argument| argument.value.as_variable()) {
            let ancestors = std::iter::successors(Some(at), |&child| fields[child].1);
            let mut path: Vec<_> =
                ancestors.map(|it| fields[it].0.response_name().to_string()).collect();
            path.reverse();
            found.push((path, variable.to_string()));
            found.dedup();
        }
        let children = operation.fields([&field.selection_set[..]], &mut seen);
        fields.extend(children.into_iter().map(|child| (child, Some(at))));
        at += 1;
    }
    found
}

/// The pages of one call, so far.
pub(crate) struct Walk<'a> {
    paging: &'a Paging,
    /// The objects from the last page's envelope down to its connection.
    ancestors: Vec<Object>,
    lists: Vec<Vec<Json>>,
    cursors: HashSet<Json>,
    pub(crate) pages: u64,
    bytes_left: usize,
}

pub(crate) enum Next {
    Page(Json),
    End,
    /// Why there is no next page although the list goes on.
    Stop(String),
}

impl<'a> Walk<'a> {
    pub(crate) fn new(paging: &'a Paging, max_bytes: usize, start: Option<&Json>) -> Self {
        let (lists, cursors) =
            (vec![Vec::new(); paging.lists.len()], start.into_iter().cloned().collect());
        Self { paging, ancestors: Vec::new(), lists, cursors, pages: 0, bytes_left: max_bytes }
    }

    pub(crate) fn add(&mut self, envelope: &Object) -> Next {
        let paging = self.paging;
        let mut ancestors = vec![envelope.clone()];
        let mut connection = envelope.clone();
        for key in self.keys() {
            connection = match connection.get(key).map(|member| (member.to_object(), items(member)))
            {
                Some((Some(object), _)) => object,
                Some((_, Some(_))) => {
                    return self
                        .stop(&format!("`{key}` is a list, so each item has its own pages"));
                }
                _ if self.pages == 0 => return Next::End,
                _ => return self.stop("the next page had no connection"),
            };
            ancestors.push(connection.clone());
        }
        let Some(bytes_left) =
            self.bytes_left.checked_sub(envelope.text_len()).or((self.pages == 0).then_some(0))
        else {
            return self.stop("more would pass `max_reply_bytes`");
        };
        let info = connection.get_object(&paging.page_info).unwrap_or_default();
        let goes_on = info.get(&paging.has_next_page).is_some_and(|flag| flag.text() == "true");
        let cursor = info.get(&paging.end_cursor).filter(|cursor| !cursor.is_null());
        // An API that ignores the cursor sends the same page again.
        let repeats = goes_on && cursor.is_some_and(|cursor| !self.cursors.insert(cursor.clone()));
        if !repeats || self.pages == 0 {
            for (key, list) in paging.lists.iter().zip(&mut self.lists) {
                list.extend(connection.get(key).and_then(items).unwrap_or_default());
            }
            (self.ancestors, self.pages, self.bytes_left) = (ancestors, self.pages + 1, bytes_left);
        }
        match cursor {
            _ if !goes_on => Next::End,
            _ if repeats => self.stop("the API repeated a cursor"),
            None => self.stop("the API gave no cursor"),
            Some(_) if self.pages >= paging.max_pages => self.stop("that is this tool's limit"),
            Some(cursor) => Next::Page(cursor.clone()),
        }
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        ["data"].into_iter().chain(self.paging.path.iter().map(String::as_str))
    }

    fn stop(&self, reason: &str) -> Next {
        Next::Stop(self.stopped(reason))
    }

    /// Tells a model that the list is not whole, and how to go on.
    pub(crate) fn stopped(&self, reason: &str) -> String {
        let (paging, pages) = (self.paging, self.pages.max(1));
        let info = self.ancestors.last().and_then(|it| it.get_object(&paging.page_info));
        let cursor =
            info.as_ref().and_then(|it| it.get(&paging.end_cursor)).filter(|it| !it.is_null());
        let plural = if pages == 1 { "" } else { "s" };
        let mut note =
            format!("Stopped early, after {pages} page{plural}: {reason}. There are more results.");
        note.extend(
            cursor
                .map(|cursor| format!(" To go on, set `{}` to {cursor}.", paging.cursor_variable)),
        );
        note
    }

    /// The last page with the items of all; `None` if there has been none.
    pub(crate) fn joined(mut self) -> Option<Object> {
        let mut joined = self.ancestors.pop()?;
        let keys = self.keys();
        for (key, list) in self.paging.lists.iter().zip(self.lists) {
            if !list.is_empty() {
                joined.set(key, list.into_iter().collect());
            }
        }
        let ancestors = self.ancestors.into_iter().rev().zip(keys.rev());
        Some(ancestors.fold(joined, |child, (parent, key)| parent.with(key, (&child).into())))
    }
}
