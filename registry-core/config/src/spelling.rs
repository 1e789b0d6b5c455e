//! Compares keys across naming styles, and finds what a misspelled one was meant to be.

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// Returns the key in lower case without separators, so that `envFile` equals `env_file`.
pub(crate) fn fold(key: &str) -> String {
    letters(key).collect()
}

pub(crate) fn same(left: &str, right: &str) -> bool {
    letters(left).eq(letters(right))
}

/// Returns the key in `known` that is nearest to `key`, if it is only a typo or two away.
pub(crate) fn nearest<'k>(key: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    Dictionary::new(known).nearest(key)
}

/// Known keys, prepared for many look-ups.
pub(crate) struct Dictionary<'k>(Vec<(&'k str, Folded)>);

impl<'k> Dictionary<'k> {
    pub(crate) fn new(known: impl IntoIterator<Item = &'k str>) -> Self {
        Self(known.into_iter().map(|key| (key, Folded::new(key))).collect())
    }

    pub(crate) fn nearest(&self, key: &str) -> Option<&'k str> {
        let key = Folded::new(key);
        let near = self.0.iter().filter_map(|(name, known)| Some((known.typos_to(&key)?, *name)));
        near.min_by_key(|(typos, _)| *typos).map(|(_, name)| name)
    }
}

struct Folded {
    text: String,
    /// A bit for each byte that occurs, to rule most keys out without measuring their distance.
    bytes: u32,
}

impl Folded {
    fn new(key: &str) -> Self {
        let text = fold(key);
        Self { bytes: text.bytes().fold(0, |bits, byte| bits | 1 << (byte % 32)), text }
    }

    fn typos_to(&self, typed: &Self) -> Option<usize> {
        let allowed = if self.text.len() < 7 { 1 } else { 2 };
        let could_be_near = self.text.len().abs_diff(typed.text.len()) <= allowed
            && (self.bytes ^ typed.bytes).count_ones() as usize <= 2 * allowed;
        let typos = could_be_near.then(|| strsim::osa_distance(&self.text, &typed.text));
        typos.filter(|typos| *typos <= allowed)
    }
}
