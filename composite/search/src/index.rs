//! The inverted index, which maps each term to the tools that contain it, with BM25F weights.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use crate::{
    Tool,
    fields::{self, Fields},
    terms::Analyzer,
};

/// BM25's `k1`, which sets how quickly repeats of a term stop adding to the score.
const SATURATION: f32 = 1.8;
/// BM25's `b`, which sets how much less a term counts in a long text.
const LENGTH_EFFECT: f32 = 0.5;
const MAX_MENTIONS: usize = 8;

/// A search index of tools. When the tools change, an [`Indexer`] builds the next one quickly.
pub struct Index {
    pub(crate) terms: BTreeMap<Box<str>, Term>,
    /// The tools, in the order in which they were passed to [`Index::build`].
    pub(crate) tools: Vec<IndexedTool>,
    /// The number of tools of each service, in order.
    pub(crate) service_sizes: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Term {
    /// BM25's inverse document frequency.
    pub(crate) idf: f32,
    /// The tools that contain the term, each with a weight from 0 to 1.
    pub(crate) tools: Vec<Posting>,
    /// The services that contain the term, each with the highest weight among its tools.
    pub(crate) services: Vec<Posting>,
    /// The tools whose names contain the term, each with the term's share of the name's total IDF.
    pub(crate) names: Vec<Posting>,
}

/// The position of a tool or a service, and its weight.
#[derive(Clone, Copy)]
pub(crate) struct Posting(pub(crate) u32, pub(crate) f32);

pub(crate) struct IndexedTool {
    pub(crate) service: u32,
    /// An id shared by all tools that have the same unprefixed name.
    pub(crate) name_id: u32,
    /// The tools of the same service that this tool mentions, as in "call `list_cities` first".
    pub(crate) mentions: Box<[u32]>,
}

/// Builds indexes of changing tools. It analyzes only the services that differ from the last time.
#[derive(Default)]
pub struct Indexer {
    /// The number of each term. A term that no tool has any more keeps its number.
    numbers: HashMap<Box<str>, u32>,
    /// The last index's services, by a digest of their tools.
    services: HashMap<u64, Arc<AnalyzedService>>,
}

struct AnalyzedService {
    purpose: Vec<u32>,
    tools: Vec<AnalyzedTool>,
}

struct AnalyzedTool {
    texts: [Vec<u32>; fields::COUNT],
    /// The positions, within the service, of the tools that it mentions.
    mentions: Box<[u32]>,
}

impl Index {
    /// Indexes `tools`. The tools of one service should be adjacent.
    pub fn build<'a>(tools: impl IntoIterator<Item = Tool<'a>>) -> Self {
        Indexer::default().index(tools)
    }
}

impl Indexer {
    /// Returns the same index as [`Index::build`].
    pub fn index<'a>(&mut self, tools: impl IntoIterator<Item = Tool<'a>>) -> Index {
        let (given, mut analyzer) = (Vec::from_iter(tools), Analyzer::new());
        let (known, hasher) =
            (std::mem::take(&mut self.services), BuildHasherDefault::<DefaultHasher>::new());
        let (mut tools, mut services, mut name_ids) = (Vec::new(), Vec::new(), HashMap::new());
        for service in given.chunk_by(|a, b| a.service == b.service) {
            let digest = hasher.hash_one(service);
            let analyzed = known
                .get(&digest)
                .cloned()
                .unwrap_or_else(|| self.analyze(service, &mut analyzer).into());
            let first = tools.len() as u32;
            for (tool, analyzed) in service.iter().zip(&analyzed.tools) {
                let next = name_ids.len() as u32;
                let name_id = *name_ids.entry(tool.name).or_insert(next);
                let mentions = analyzed.mentions.iter().map(|position| first + position).collect();
                tools.push(IndexedTool { service: services.len() as u32, name_id, mentions });
            }
            self.services.insert(digest, analyzed.clone());
            services.push(analyzed);
        }
        let texts: Vec<_> = services.iter().flat_map(|it| &it.tools).map(|it| &it.texts).collect();
        let purposes: Vec<_> = services.iter().map(|it| &it.purpose).collect();
        let mut terms = weigh(&tools, &texts, &purposes, self.numbers.len());
        let in_use = self.numbers.iter().filter_map(|(term, &number)| {
            let found = std::mem::take(&mut terms[number as usize]);
            (!found.tools.is_empty()).then(|| (term.clone(), found))
        });
        let terms: BTreeMap<_, _> = in_use.collect();
        if self.numbers.len() > 2 * terms.len() {
            *self = Self::default();
        }
        Index { terms, tools, service_sizes: services.iter().map(|it| it.tools.len()).collect() }
    }

    fn analyze(&mut self, service: &[Tool<'_>], analyzer: &mut Analyzer) -> AnalyzedService {
        let mut numbers = |text: &str| {
            let mut found = Vec::new();
            analyzer.terms(text, |term| {
                let (next, known) = (self.numbers.len() as u32, self.numbers.get(term).copied());
                found.push(
                    known.unwrap_or_else(|| *self.numbers.entry(term.into()).or_insert(next)),
                );
            });
            found.shrink_to_fit();
            found
        };
        let siblings: HashMap<_, _> = service.iter().map(|tool| tool.name).zip(0..).collect();
        let tools = service.iter().map(Fields::of).map(|fields| AnalyzedTool {
            mentions: mentions(&fields, &siblings),
            texts: fields.texts.each_ref().map(|text| numbers(text)),
        });
        AnalyzedService {
            tools: tools.collect(),
            purpose: numbers(fields::cut(service[0].service_purpose)),
        }
    }
}

fn mentions(fields: &Fields<'_>, siblings: &HashMap<&str, u32>) -> Box<[u32]> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let words = fields.texts.iter().flat_map(|text| text.split(|c| !is_part(c)));
    // Skip plain lowercase words: not every "search" refers to a tool named `search`.
    let is_name = |word: &&str| *word != fields.name && word.contains(|c: char| !c.is_lowercase());
    let mut named: Vec<_> = words.filter(is_name).filter_map(|it| siblings.get(it)).collect();
    named.sort();
    named.dedup();
    named.into_iter().take(MAX_MENTIONS).copied().collect()
}

fn weigh(
    tools: &[IndexedTool],
    texts: &[&[Vec<u32>; fields::COUNT]],
    purposes: &[&Vec<u32>],
    term_count: usize,
) -> Vec<Term> {
    let count = tools.len() as f32;
    let average_lengths: [f32; fields::COUNT] = std::array::from_fn(|field| {
        texts.iter().map(|texts| texts[field].len()).sum::<usize>() as f32 / count
    });
    let stated = purposes.iter().filter(|purpose| !purpose.is_empty());
    let average_purpose =
        stated.clone().map(|it| it.len()).sum::<usize>() as f32 / stated.count() as f32;

    let mut terms: Vec<Term> = std::iter::repeat_with(Term::default).take(term_count).collect();
    for ((tool, texts), number) in tools.iter().zip(texts).zip(0..) {
        let purpose = (purposes[tool.service as usize], (fields::PURPOSE_WEIGHT, average_purpose));
        let own = texts.iter().zip(fields::WEIGHTS.into_iter().zip(average_lengths));
        for (text, (weight, average)) in own.chain([purpose]) {
            let each = weight / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * text.len() as f32 / average);
            for &term in text {
                add(&mut terms[term as usize].tools, Posting(number, each), |a, b| a + b);
            }
        }
    }
    for term in &mut terms {
        let document_frequency = term.tools.len() as f32;
        term.idf = ((count - document_frequency + 0.5) / (document_frequency + 0.5)).ln_1p();
        for Posting(tool, strength) in &mut term.tools {
            *strength /= *strength + SATURATION;
            add(&mut term.services, Posting(tools[*tool as usize].service, *strength), f32::max);
        }
        term.tools.shrink_to_fit();
    }
    for (texts, number) in texts.iter().zip(0..) {
        let mut name: Vec<_> = texts[fields::NAME].iter().map(|&term| term as usize).collect();
        name.sort();
        name.dedup();
        let whole: f32 = name.iter().map(|&term| terms[term].idf).sum();
        for term in name {
            let Term { idf, names, .. } = &mut terms[term];
            names.push(Posting(number, *idf / whole));
        }
    }
    terms
}

/// Adds or merges a posting. They arrive in order, so only the last can have the same number.
fn add(postings: &mut Vec<Posting>, new: Posting, join: fn(f32, f32) -> f32) {
    match postings.last_mut().filter(|last| last.0 == new.0) {
        Some(last) => last.1 = join(last.1, new.1),
        None => postings.push(new),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools<'a>(descriptions: &[(&'a str, &'a str)]) -> Vec<Tool<'a>> {
        descriptions
            .iter()
            .map(|&(service, text)| Tool { service, ..Tool::new("tool", text) })
            .collect()
    }

    #[test]
    fn only_a_changed_service_is_analyzed_again_and_its_old_words_are_gone() {
        let mut indexer = Indexer::default();
        indexer.index(tools(&[("a", "weather forecast"), ("b", "invoice")]));
        let before: Vec<_> = indexer.services.values().cloned().collect();
        let changed = tools(&[("b", "calendar"), ("a", "weather forecast")]);
        let (index, fresh) = (indexer.index(changed.clone()), Index::build(changed));
        let is_reused = |it: &&Arc<_>| before.iter().any(|old| Arc::ptr_eq(old, it));
        assert_eq!(indexer.services.values().filter(is_reused).count(), 1);
        assert!(index.terms.keys().eq(fresh.terms.keys()));
        assert_eq!(
            ["weather", "calendar", "invoice"].map(|it| index.search(it, 5)),
            [vec![1], vec![0], vec![]]
        );
    }
}
