//! Merges the servers of several clients into one list.

use std::collections::HashMap;

use super::{Found, Survey, sameness};
use crate::{Entry, Service};

/// What to do with a server whose name is already taken by a different server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnConflict {
    /// Skip the server and report the conflict.
    #[default]
    Report,
    /// Replace the other server, if that one existed before the merge.
    Replace,
    /// Append the client's name to the server's name, as in `github-cursor`.
    KeepBoth,
}

/// What a merge does with one server.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The server is new.
    #[non_exhaustive]
    Added {
        /// The name that it was added under.
        name: String,
        /// The name of another service that is the same server, if any.
        twin: Option<String>,
    },
    /// The server replaces an existing one.
    Replaced,
    /// The server is the same as an earlier one in the survey.
    Merged,
    /// The server is the same as an existing one.
    Unchanged,
    /// Another server has its name.
    #[non_exhaustive]
    Conflict {
        /// The keys in which they differ.
        keys: Vec<String>,
        /// The other server's index in the survey, or `None` if it existed before the merge.
        other: Option<usize>,
    },
}

/// The entry that currently owns a name.
struct NameOwner<'a> {
    entry: &'a Entry,
    /// Its indices in the survey's servers and in the new services, unless it was already known.
    places: Option<(usize, usize)>,
}

impl Survey {
    /// Returns the services to add to `known` or replace in it, and the outcome for each surveyed
    /// server. Approvals, timeouts and the spelling of variables are ignored when comparing.
    #[doc(hidden)]
    pub fn merge(
        &self,
        known: &[Service],
        on_conflict: OnConflict,
    ) -> (Vec<Service>, Vec<Outcome>) {
        let owner = |it| NameOwner { entry: it, places: None };
        let mut names: HashMap<_, _> =
            known.iter().map(|it| (it.name.clone(), owner(&it.entry))).collect();
        let mut twins: HashMap<_, _> =
            known.iter().map(|it| (sameness::identity(&it.entry), it.name.clone())).collect();
        let (mut new, mut outcomes) = (Vec::<Service>::new(), Vec::new());
        for (index, found) in self.servers.iter().enumerate() {
            let Service { name, entry, .. } = &found.service;
            let is_taken = |name: &String| {
                names.get(name).is_some_and(|it| !differences(found, it.entry).is_empty())
            };
            let name = match on_conflict {
                OnConflict::KeepBoth => names_for(found).find(|it| !is_taken(it)),
                _ => None,
            }
            .unwrap_or_else(|| name.clone());
            let outcome = match names.get(&name).map(|it| (differences(found, it.entry), it.places))
            {
                None => {
                    let twin = twins.entry(sameness::identity(entry)).or_insert(name.clone());
                    let twin = Some(twin.clone()).filter(|twin| {
                        names
                            .get(twin)
                            .is_some_and(|owner| differences(found, owner.entry).is_empty())
                    });
                    Outcome::Added { name: name.clone(), twin }
                }
                Some((keys, None)) if keys.is_empty() => Outcome::Unchanged,
                Some((keys, Some((_, stored)))) if keys.is_empty() => {
                    new[stored].entry.enabled |= entry.enabled;
                    Outcome::Merged
                }
                Some((_, None)) if on_conflict == OnConflict::Replace => Outcome::Replaced,
                Some((keys, places)) => Outcome::Conflict { keys, other: places.map(|it| it.0) },
            };
            if matches!(outcome, Outcome::Added { .. } | Outcome::Replaced) {
                names.insert(name.clone(), NameOwner { entry, places: Some((index, new.len())) });
                new.push(Service::new(name, entry.clone()));
            }
            outcomes.push(outcome);
        }
        (new, outcomes)
    }
}

fn names_for(found: &Found) -> impl Iterator<Item = String> {
    let (name, client) = (&found.service.name, found.client);
    let numbered = (2..).map(move |number| format!("{name}-{client}-{number}"));
    [name.clone(), format!("{name}-{client}")].into_iter().chain(numbered)
}

/// Returns the keys that differ. Tool filters count, because merging different filters would serve
/// someone more or fewer tools than they chose.
fn differences(found: &Found, known: &Entry) -> Vec<String> {
    let entry = &found.service.entry;
    let mut keys = sameness::differences(entry, found.is_of_project, known);
    keys.extend((entry.tools.include != known.tools.include).then(|| "include_tools".into()));
    keys.extend((entry.tools.exclude != known.tools.exclude).then(|| "exclude_tools".into()));
    keys
}
