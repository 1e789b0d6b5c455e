//! From a query to the tools that fit it best.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use mcpweave_registry_core::{Definition, ListKind};

use super::{
    index::{Index, Term},
    terms::Analyzer,
    thesaurus::THESAURUS,
};

/// How much a term counts that stands in for one of the query's.
const SYNONYM: f32 = 0.7;
const SLIP: f32 = 0.7;
const LONGER_OR_SHORTER: f32 = 0.6;
const SHORTEST_PREFIX: usize = 4;
const SHORTEST_SLIP: usize = 5;
const MAX_LONGER: usize = 16;
const MAX_QUERY_TERMS: usize = 64;

/// How much a tool gets of the best that its service has for each term.
const OF_SERVICE: f32 = 0.6;
/// How much it gets of the score of a better result that mentions it.
const OF_MENTION: f32 = 0.2;
/// What is left of its score for each better result of the same name.
const AFTER_NAMESAKE: f32 = 0.7;
/// How many tools beyond the limit may move up by those two.
const RUNNERS_UP: usize = 35;

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    /// The most that any stand-in for the query's present term has given.
    for_term: f32,
    term: u8,
    /// How much of its name the query has.
    of_name: f32,
}

impl Index {
    /// The best first. A tool that has nothing of the query is none of them.
    pub(super) fn search(&self, query: &str, limit: usize) -> Vec<&Definition> {
        let mut scores = self.scores(query);
        let tools = self.catalog.list(ListKind::Tools);
        let order = |a: &(u32, f32), b: &(u32, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if scores.len() > limit + RUNNERS_UP {
            scores.select_nth_unstable_by(limit + RUNNERS_UP, order);
            scores.truncate(limit + RUNNERS_UP);
        }
        let mut found = Vec::new();
        while found.len() < limit
            && let Some((best, score)) = scores.iter().copied().min_by(order)
        {
            found.push(best);
            let best = &self.tools[best as usize];
            for &tool in &best.mentions {
                match scores.iter_mut().find(|(it, _)| *it == tool) {
                    Some((_, own)) => *own += OF_MENTION * score,
                    None => scores.push((tool, OF_MENTION * score)),
                }
            }
            scores.retain(|(tool, _)| !found.contains(tool));
            for (tool, score) in &mut scores {
                if self.tools[*tool as usize].namesake == best.namesake {
                    *score *= AFTER_NAMESAKE;
                }
            }
        }
        let named = self.catalog.tool(query.trim());
        let others = found.into_iter().map(|tool| &tools[tool as usize]);
        let others = others.filter(|tool| named.is_none_or(|named| named.key() != tool.key()));
        named.into_iter().chain(others).take(limit).collect()
    }

    fn scores(&self, query: &str) -> Vec<(u32, f32)> {
        let mut wanted = BTreeSet::new();
        Analyzer::new().terms(query, |term| {
            if wanted.len() < MAX_QUERY_TERMS {
                wanted.insert(term.to_owned());
            }
        });
        let mut tallies = vec![Tally::default(); self.tools.len()];
        let (mut services, mut best) = (vec![0.0; self.services], vec![0.0_f32; self.services]);
        // A term that stands in for several of the query's is still only one part of a name.
        let mut counted = BTreeMap::new();
        for (wanted, number) in wanted.iter().zip(1..) {
            // A rare word for a common one says no more than that does.
            let ceiling = self.terms.get(&**wanted).map_or(f32::MAX, |term| term.rarity);
            for (text, term, closeness) in self.stand_ins(wanted) {
                let weight = closeness * term.rarity.min(ceiling);
                let before: &mut f32 = counted.entry(text).or_default();
                let of_name =
                    (closeness - std::mem::replace(before, before.max(closeness))).max(0.0);
                for posting in &term.postings {
                    let (tool, score) = (posting.tool as usize, weight * posting.strength);
                    let tally = &mut tallies[tool];
                    let earlier = if tally.term == number { tally.for_term } else { 0.0 };
                    (tally.term, tally.for_term) = (number, score.max(earlier));
                    tally.score += tally.for_term - earlier;
                    tally.of_name += of_name * posting.share_of_name;
                    let best = &mut best[self.tools[tool].service as usize];
                    *best = best.max(score);
                }
            }
            services.iter_mut().zip(&mut best).for_each(|(all, it)| *all += std::mem::take(it));
        }
        let matching = tallies.iter().zip(&self.tools).zip(0..).filter(|((it, _), _)| it.term > 0);
        let score = |((tally, tool), number): ((&Tally, &super::index::Tool), u32)| {
            let of_service = OF_SERVICE * services[tool.service as usize];
            (number, tally.score * (1.0 + tally.of_name) + of_service)
        };
        matching.map(score).collect()
    }

    /// The terms of the index that `wanted` may mean, each with how close it is.
    fn stand_ins(&self, wanted: &str) -> Vec<(&str, &Term, f32)> {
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
        if found.is_empty() && starts.len() >= SHORTEST_SLIP {
            let is_slip = |text: &str| {
                text.len().abs_diff(wanted.len()) <= 1 && strsim::osa_distance(text, wanted) == 1
            };
            found.extend(starting(starts[1], SLIP).filter(|(text, ..)| is_slip(text)));
        }
        found.extend(THESAURUS.synonyms(wanted).filter_map(|text| known(text, SYNONYM)));
        // One Chinese character is as telling as several letters.
        if starts.len() >= SHORTEST_PREFIX || starts.len() == 1 && !wanted.is_ascii() {
            found.extend(starting(wanted, LONGER_OR_SHORTER).take(MAX_LONGER));
        }
        let shorter = starts.iter().skip(SHORTEST_PREFIX);
        found.extend(shorter.filter_map(|text| known(text, LONGER_OR_SHORTER)));
        found
    }
}
