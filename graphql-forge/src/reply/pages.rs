//! `paginate`: following the cursor of a Relay connection, and joining its pages.

use std::collections::{HashMap, HashSet};

use apollo_compiler::{Name, Node, ast::Field, collections::IndexSet};
use mcpweave_registry_core::{Json, Object, config::Diagnostic};

use crate::operation::Operation;

/// The location of an operation's Relay connection, as keys of the reply.
pub(crate) struct Paging {
    pub(crate) cursor_variable: String,
    max_pages: u64,
    path: Vec<String>,
    lists: Vec<String>,
    page_info: String,
    has_next_page: String,
    end_cursor: String,
    /// The keys of `pageInfo` that describe the start of the list.
    start_keys: Vec<String>,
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
        let start_keys = ["startCursor", "hasPreviousPage"].map(|name| named(&info, name));
        Ok(Self {
            start_keys: start_keys.into_iter().flatten().collect(),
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

/// Returns the path and variable of at most two fields that have `after: $variable`.
fn connections(operation: &Operation<'_>) -> Vec<(Vec<String>, String)> {
    // A location in the reply is the index of its parent location, and a key.
    let mut places = IndexSet::<(Option<usize>, &Name)>::default();
    let mut entered = HashMap::<&Name, Vec<Option<usize>>>::new();
    let mut pending = vec![(&operation.definition.selection_set[..], None)];
    let mut found = IndexSet::default();
    while let Some((selections, parent)) = pending.pop() {
        // Enter a fragment at two locations at most. That is enough to show that its connection
        // repeats, and keeps the work linear.
        let enter = |fragment| {
            let earlier = entered.entry(fragment).or_default();
            let is_new = earlier.len() < 2 && !earlier.contains(&parent);
            earlier.extend(is_new.then_some(parent));
            is_new
        };
        for field in operation.fields([selections], enter) {
            let (place, _) = places.insert_full((parent, field.response_name()));
            let after = field.arguments.iter().find(|argument| argument.name == "after");
            found.extend(after.and_then(|it| it.value.as_variable()).map(|name| (place, name)));
            pending.push((&field.selection_set, Some(place)));
        }
    }
    let spelled = |(place, variable): (usize, &Name)| {
        let ancestors = std::iter::successors(Some(place), |&child| places[child].0);
        let mut path: Vec<_> = ancestors.map(|it| places[it].1.to_string()).collect();
        path.reverse();
        (path, variable.to_string())
    };
    found.into_iter().take(2).map(spelled).collect()
}

/// Collects the pages of one call.
pub(crate) struct PageCollector<'a> {
    paging: &'a Paging,
    /// The objects from the last page's envelope down to its connection.
    ancestors: Vec<Object>,
    /// The connection of each page.
    connections: Vec<Object>,
    cursors: HashSet<Json>,
    bytes_left: usize,
}

pub(crate) enum Next {
    Page(Json),
    End,
    /// The list has more pages, but they will not be fetched. The text says why.
    Stop(String),
}

impl<'a> PageCollector<'a> {
    pub(crate) fn new(paging: &'a Paging, max_bytes: usize, start: Option<&Json>) -> Self {
        let (connections, cursors) = (Vec::new(), start.into_iter().cloned().collect());
        Self { paging, ancestors: Vec::new(), connections, cursors, bytes_left: max_bytes }
    }

    pub(crate) fn add(&mut self, envelope: &Object) -> Next {
        let paging = self.paging;
        let mut ancestors = vec![envelope.clone()];
        let mut connection = envelope.clone();
        for key in self.keys() {
            connection =
                match connection.get(key).map(|member| (member.to_object(), member.to_items())) {
                    Some((Some(object), _)) => object,
                    Some((_, Some(_))) => {
                        return self
                            .stop(&format!("`{key}` is a list, so each item has its own pages"));
                    }
                    _ if self.pages() == 0 => return Next::End,
                    _ => return self.stop("the next page had no connection"),
                };
            ancestors.push(connection.clone());
        }
        let Some(bytes_left) =
            self.bytes_left.checked_sub(envelope.text_len()).or((self.pages() == 0).then_some(0))
        else {
            return self.stop("more would pass `max_reply_bytes`");
        };
        let info = connection.get_object(&paging.page_info).unwrap_or_default();
        let has_more = info.get(&paging.has_next_page).is_some_and(|flag| flag.text() == "true");
        let cursor = info.get(&paging.end_cursor).filter(|cursor| !cursor.is_null());
        // An API that ignores the cursor sends the same page again.
        let repeats = has_more && cursor.is_some_and(|cursor| !self.cursors.insert(cursor.clone()));
        if !repeats || self.pages() == 0 {
            self.connections.push(connection);
            (self.ancestors, self.bytes_left) = (ancestors, bytes_left);
        }
        match cursor {
            _ if !has_more => Next::End,
            _ if repeats => self.stop("the API repeated a cursor"),
            None => self.stop("the API gave no cursor"),
            Some(_) if self.pages() >= paging.max_pages => self.stop("that is this tool's limit"),
            Some(cursor) => Next::Page(cursor.clone()),
        }
    }

    pub(crate) fn pages(&self) -> u64 {
        self.connections.len() as u64
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        ["data"].into_iter().chain(self.paging.path.iter().map(String::as_str))
    }

    fn stop(&self, reason: &str) -> Next {
        Next::Stop(self.stopped(reason))
    }

    /// Returns a note that tells a model that the list is incomplete, and how to continue.
    pub(crate) fn stopped(&self, reason: &str) -> String {
        let (paging, pages) = (self.paging, self.pages().max(1));
        let info = self.ancestors.last().and_then(|it| it.get_object(&paging.page_info));
        let cursor =
            info.as_ref().and_then(|it| it.get(&paging.end_cursor)).filter(|it| !it.is_null());
        let mut note = mcpweave_forge_common::stopped_early(pages, reason);
        note.extend(
            cursor
                .map(|cursor| format!(" To go on, set `{}` to {cursor}.", paging.cursor_variable)),
        );
        note
    }

    /// Returns the last page with the items of every page, or `None` if there was no page.
    pub(crate) fn joined(mut self) -> Option<Object> {
        let mut joined = self.ancestors.pop()?;
        let keys = self.keys();
        let (paging, first) = (self.paging, self.connections.first()?);
        for (key, on_first) in first.iter() {
            let values = self.connections.iter().filter_map(|page| page.get(key));
            // Any other list that is equal on every page, such as facets, describes the whole
            // result.
            if paging.lists.iter().any(|it| it == key) || values.clone().any(|it| it != on_first) {
                let all: Vec<_> = values.filter_map(Json::to_items).flatten().collect();
                if !all.is_empty() {
                    joined.set(key, all.into_iter().collect());
                }
            }
        }
        let info_of = |page: &Object| page.get_object(&paging.page_info);
        if let Some((start, mut info)) = info_of(first).zip(info_of(&joined)) {
            for (key, value) in
                start.iter().filter(|(key, _)| paging.start_keys.iter().any(|it| it == key))
            {
                info.set(key, value.clone());
            }
            joined.set(&paging.page_info, (&info).into());
        }
        let ancestors = self.ancestors.into_iter().rev().zip(keys.rev());
        Some(ancestors.fold(joined, |child, (parent, key)| parent.with(key, (&child).into())))
    }
}
