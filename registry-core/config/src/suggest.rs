/// Returns the name that `typed` most likely means, if any is close. Use it only as a suggestion.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 256;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    let allowed = (typed.chars().count() / 4).clamp(1, 3);
    let distance = |name: &str| {
        let name = name.to_lowercase();
        // `dry_run` for `dryRun`.
        if name.replace(['_', '-'], "") == typed.replace(['_', '-'], "") {
            return Some(usize::from(name != typed));
        }
        // The service's prefix was left out.
        if name.strip_suffix(&typed).is_some_and(|prefix| prefix.ends_with('_')) {
            return Some(1);
        }
        let comparable = name.chars().count().abs_diff(typed.chars().count()) <= allowed;
        comparable.then(|| strsim::osa_distance(&typed, &name)).filter(|&edits| edits <= allowed)
    };
    names.into_iter().filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn typos_and_missing_prefixes_are_recognised_and_other_names_are_not() {
        let closest = |typed| super::closest(typed, ["weather_forecast", "db_delete_all"]);
        assert_eq!(closest("Weather_forcast"), Some("weather_forecast"));
        assert_eq!(closest("forecast"), Some("weather_forecast"));
        assert_eq!(closest("db_do_not_delete_all"), None);
    }
}
