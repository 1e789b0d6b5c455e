//! Compares keys across naming styles, and finds what a misspelled one was meant to be.

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}

/// The key without case and separators, so that `envFile` and `env_file` are one.
pub(super) fn fold(key: &str) -> String {
    letters(key).collect()
}

pub(super) fn same(left: &str, right: &str) -> bool {
    letters(left).eq(letters(right))
}

/// The nearest of `known` that is a slip of the finger away from `key`.
pub(super) fn nearest<'k>(key: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let key = fold(key);
    let distance = |candidate: &str| {
        let allowed = if candidate.len() < 7 { 1 } else { 2 };
        let length = candidate.bytes().filter(|byte| *byte != b'_').count();
        (length.abs_diff(key.len()) <= allowed)
            .then(|| strsim::osa_distance(&key, &fold(candidate)))
            .filter(|distance| *distance <= allowed)
    };
    let near = known.into_iter().filter_map(|candidate| Some((distance(candidate)?, candidate)));
    near.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}
