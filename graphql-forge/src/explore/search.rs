//! Searches the types and fields that an operation can reach.

use std::collections::{HashMap, HashSet, VecDeque};

use apollo_compiler::{Name, schema::ExtendedType};
use rust_stemmers::{Algorithm, Stemmer};

use super::describe::{heading, line, signature};
use crate::schema::{Schema, fields};

const MAX_RESULTS: usize = 12;
const MAX_WORDS: usize = 32;
/// What a word counts for in a name, in the name of a field's type or owner, and in a description.
const WEIGHTS: [f32; 3] = [3.0, 1.5, 1.0];

pub(super) struct Index {
    /// Each result's text, and a factor that favours those near the root.
    items: Vec<(String, f32)>,
    /// For each word, the items that have it, with its weight there.
    words: HashMap<String, Vec<(usize, f32)>>,
}

impl Index {
    pub(super) fn of(schema: &Schema, has_mutations: bool) -> Self {
        let roots = &schema.schema_definition;
        let roots = [("query", &roots.query), ("mutation", &roots.mutation)];
        let roots = roots.into_iter().take(1 + usize::from(has_mutations));
        let roots = roots.filter_map(|(keyword, root)| {
            Some((root.as_ref()?.name.clone(), keyword.to_owned(), 0))
        });
        let mut pending: VecDeque<(Name, String, u16)> = roots.collect();
        let (mut seen, mut by_fragment) = (HashSet::new(), VecDeque::new());
        let (mut index, implementers) =
            (Self { items: Vec::new(), words: HashMap::new() }, schema.implementers_map());
        // Going breadth first finds the shortest path to each type. One through an interface or a union
        // is a last resort, since `node` leads to every type and needs an id.
        while let Some((name, path, depth)) =
            pending.pop_front().or_else(|| by_fragment.pop_front())
        {
            if !seen.insert(name.clone()) {
                continue;
            }
            let Some(ty) = schema.types.get(&name).filter(|ty| !ty.is_built_in()) else { continue };
            let about = ty.description().map_or("", |it| it);
            index.add(format!("{}\n  at {path}", heading(ty)), depth, [&name, "", about]);
            let onward = |next: &Name, step: &str| {
                (next.clone(), format!("{path:.400} > {step}"), depth.saturating_add(1))
            };
            for field in
                fields(ty).filter(|field| !matches!(&*field.name, "_entities" | "_service"))
            {
                let code = line(
                    format!("{name}.{}", signature(field)),
                    &field.description,
                    &field.directives,
                );
                let (returned, about) = (field.ty.inner_named_type(), field.description.as_deref());
                let texts =
                    [&field.name, &*format!("{name} {returned}"), about.unwrap_or_default()];
                index.add(format!("{code}\n  at {path} > {}", field.name), depth, texts);
                pending.push_back(onward(returned, &field.name));
            }
            let members =
                if let ExtendedType::Union(union) = ty { Some(&union.members) } else { None };
            let members = members.into_iter().flatten().map(|member| &member.name);
            for member in
                members.chain(implementers.get(&name).into_iter().flat_map(|it| it.iter()))
            {
                by_fragment.push_back(onward(member, &format!("... on {member}")));
            }
        }
        index
    }

    /// `texts` are in the order of [`WEIGHTS`].
    fn add(&mut self, shown: String, depth: u16, texts: [&str; 3]) {
        let (id, name_words) = (self.items.len(), words(texts[0]).count());
        for (text, weight) in texts.into_iter().zip(WEIGHTS) {
            for word in words(text) {
                let known = self.words.entry(word).or_default();
                if known.last().is_none_or(|(last, _)| *last != id) {
                    known.push((id, weight));
                }
            }
        }
        // Of two names that have the words, the shorter is more likely meant.
        self.items.push((shown, 1.0 / (1.0 + 0.1 * (f32::from(depth) + name_words as f32))));
    }

    pub(super) fn search(&self, query: &str) -> String {
        let mut scores = vec![0.0; self.items.len()];
        let asked: std::collections::BTreeSet<_> = words(query).take(MAX_WORDS).collect();
        for having in asked.iter().filter_map(|word| self.words.get(word)) {
            let rarity = (1.0 + self.items.len() as f32 / having.len() as f32).ln();
            having
                .iter()
                .for_each(|&(id, weight)| scores[id] += weight * rarity * self.items[id].1);
        }
        let mut found: Vec<_> = (0..scores.len()).filter(|&id| scores[id] > 0.0).collect();
        found.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let best: Vec<_> = found.iter().take(MAX_RESULTS).map(|&id| &*self.items[id].0).collect();
        match best.is_empty() {
            true => "Nothing in the schema has these words. Try others, or read the type `Query`."
                .into(),
            false => best.join("\n"),
        }
    }
}

/// Returns the stems of the words in `text`, which may be written as `camelCase` or `snake_case`.
fn words(text: &str) -> impl Iterator<Item = String> {
    const COMMON: [&str; 12] =
        ["a", "an", "and", "by", "for", "in", "is", "of", "on", "that", "the", "to"];
    let (mut spaced, mut was_lower) = (String::new(), false);
    for character in text.chars() {
        spaced.extend((was_lower && character.is_uppercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
        was_lower = character.is_lowercase();
    }
    let all = spaced
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty() && !COMMON.contains(it));
    let stemmer = Stemmer::create(Algorithm::English);
    all.map(|word| stemmer.stem(word).into_owned()).collect::<Vec<_>>().into_iter()
}
