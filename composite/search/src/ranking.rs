//! Ranks the indexed tools against a query.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use crate::{
    index::{Index, Posting, Term},
    terms::Analyzer,
    thesaurus::THESAURUS,
};

/// The weight of a synonym relative to an exact match. Typos and prefixes are weighted likewise.
const SYNONYM_WEIGHT: f32 = 0.7;
const TYPO_WEIGHT: f32 = 0.7;
const PREFIX_WEIGHT: f32 = 0.6;
const SHORTEST_PREFIX: usize = 4;
const SHORTEST_TYPO: usize = 5;
const MAX_PREFIX_MATCHES: usize = 16;
const MAX_QUERY_TERMS: usize = 64;

/// The share that a tool gets of its service's best score for each term.
const SERVICE_WEIGHT: f32 = 0.6;
/// The share that a tool gets of the score of a higher-ranked tool that mentions it.
const MENTION_WEIGHT: f32 = 0.2;
/// The factor applied to a tool's score for each higher-ranked tool with the same name.
const SAME_NAME_PENALTY: f32 = 0.7;
/// How many extra candidates are kept, since mentions and the name penalty can reorder them.
const EXTRA_CANDIDATES: usize = 35;

/// Accumulates a score for each tool, or for each service.
struct Scores {
    scores: Vec<f32>,
    /// The best score among the rarer terms for the current query term. It is 0 between terms.
    for_term: Vec<f32>,
}

impl Scores {
    fn new(count: usize) -> Self {
        Self { scores: vec![0.0; count], for_term: vec![0.0; count] }
    }

    /// Adds each score that a query term gives. Of the `related` terms, only the best one counts.
    fn count(&mut self, related: &mut [(&[Posting], f32)]) {
        related.sort_unstable_by_key(|(postings, _)| postings.len());
        let Some((&(longest, longest_weight), others)) = related.split_last() else { return };
        let (scores, for_term) = (&mut self.scores[..], &mut self.for_term[..]);
        for &(postings, weight) in others {
            for &Posting(number, strength) in postings {
                let best = &mut for_term[number as usize];
                *best = best.max(weight * strength);
            }
        }
        // This is the hot loop, because of common words, so it leaves out the comparison if it can.
        if others.is_empty() {
            longest.iter().for_each(|&Posting(at, strength)| {
                scores[at as usize] += longest_weight * strength
            });
            return;
        }
        for &Posting(number, strength) in longest {
            let gain = longest_weight * strength - for_term[number as usize];
            scores[number as usize] += if gain > 0.0 { gain } else { 0.0 };
        }
        for &Posting(number, _) in others.iter().flat_map(|(postings, _)| *postings) {
            scores[number as usize] += std::mem::take(&mut for_term[number as usize]);
        }
    }
}

fn order(a: &(u32, f32), b: &(u32, f32)) -> Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

/// Returns the `count` highest scores above 0, best first.
fn best(scores: impl Iterator<Item = (u32, f32)>, count: usize) -> Vec<(u32, f32)> {
    let (mut kept, mut threshold) = (Vec::new(), 0.0);
    for scored in scores {
        if scored.1 > threshold {
            kept.push(scored);
            if kept.len() > 2 * count {
                threshold = kept.select_nth_unstable_by(count, order).1.1;
                kept.truncate(count);
            }
        }
    }
    kept.sort_unstable_by(order);
    kept.truncate(count);
    kept
}

impl Index {
    /// Returns the positions of up to `limit` tools, the best match first. A tool that has nothing
    /// in common with `query` is not returned.
    pub fn search(&self, query: &str, limit: usize) -> Vec<usize> {
        let mut scores = self.candidates(query, limit.min(self.tools.len()) + EXTRA_CANDIDATES);
        let mut found = Vec::new();
        while found.len() < limit
            && let Some((best, score)) = scores.iter().copied().min_by(order)
        {
            found.push(best);
            let best = &self.tools[best as usize];
            for &tool in &best.mentions {
                match scores.iter_mut().find(|(it, _)| *it == tool) {
                    Some((_, own)) => *own += MENTION_WEIGHT * score,
                    None => scores.push((tool, MENTION_WEIGHT * score)),
                }
            }
            scores.retain(|(tool, _)| !found.contains(tool));
            for (tool, score) in &mut scores {
                if self.tools[*tool as usize].name_id == best.name_id {
                    *score *= SAME_NAME_PENALTY;
                }
            }
        }
        found.into_iter().map(|tool| tool as usize).collect()
    }

    fn candidates(&self, query: &str, count: usize) -> Vec<(u32, f32)> {
        let mut wanted = BTreeSet::new();
        Analyzer::new().terms(query, |term| {
            if wanted.len() < MAX_QUERY_TERMS {
                wanted.insert(term.to_owned());
            }
        });
        let (mut tools, mut services) =
            (Scores::new(self.tools.len()), Scores::new(self.service_sizes.len()));
        let mut of_names = vec![0.0; self.tools.len()];
        // An index term counts only once towards a name, even if it matches several query terms.
        let mut counted = BTreeMap::new();
        let (mut in_tools, mut in_services) = (Vec::new(), Vec::new());
        for wanted in &wanted {
            // A rare synonym must not count for more than the common word in the query.
            let ceiling = self.terms.get(&**wanted).map_or(f32::MAX, |term| term.idf);
            for (text, term, closeness) in self.related_terms(wanted) {
                let weight = closeness * term.idf.min(ceiling);
                let before: &mut f32 = counted.entry(text).or_default();
                let of_name =
                    (closeness - std::mem::replace(before, before.max(closeness))).max(0.0);
                in_tools.push((&term.tools[..], weight));
                in_services.push((&term.services[..], weight));
                for &Posting(tool, share) in &term.names {
                    of_names[tool as usize] += of_name * share;
                }
            }
            tools.count(&mut in_tools);
            services.count(&mut in_services);
            in_tools.clear();
            in_services.clear();
        }
        let (mut scores, mut start) = (tools.scores, 0);
        for (size, of_service) in self.service_sizes.iter().zip(services.scores) {
            let (own, of_service) = (start..start + size, SERVICE_WEIGHT * of_service);
            for (score, of_name) in scores[own.clone()].iter_mut().zip(&of_names[own]) {
                *score = if *score > 0.0 { *score * (1.0 + of_name) + of_service } else { 0.0 };
            }
            start += size;
        }
        best((0..).zip(scores), count)
    }

    /// Returns the index terms that `wanted` may mean (itself, typos, synonyms and prefixes), each
    /// with its weight.
    fn related_terms(&self, wanted: &str) -> Vec<(&str, &Term, f32)> {
        let known = |text: &str, closeness| {
            self.terms.get_key_value(text).map(|(text, term)| (&**text, term, closeness))
        };
        let starting = |start, closeness| {
            let from = self.terms.range::<str, _>((Bound::Excluded(start), Bound::Unbounded));
            let all = from.take_while(move |(text, _)| text.starts_with(start));
            all.map(move |(text, term)| (&**text, term, closeness))
        };
        let mut found = Vec::from_iter(known(wanted, 1.0));
        let starts: Vec<_> = wanted.char_indices().map(|(at, _)| &wanted[..at]).collect();
        if found.is_empty() && starts.len() >= SHORTEST_TYPO {
            let is_typo = |text: &str| {
                text.len().abs_diff(wanted.len()) <= 1 && strsim::osa_distance(text, wanted) == 1
            };
            found.extend(starting(starts[1], TYPO_WEIGHT).filter(|(text, ..)| is_typo(text)));
        }
        found.extend(THESAURUS.synonyms(wanted).filter_map(|text| known(text, SYNONYM_WEIGHT)));
        // One Chinese character carries as much meaning as several letters.
        if starts.len() >= SHORTEST_PREFIX || starts.len() == 1 && !wanted.is_ascii() {
            found.extend(starting(wanted, PREFIX_WEIGHT).take(MAX_PREFIX_MATCHES));
        }
        let shorter = starts.iter().skip(SHORTEST_PREFIX);
        found.extend(shorter.filter_map(|text| known(text, PREFIX_WEIGHT)));
        found
    }
}
