//! Moves stored paths from one home folder to another.

use std::path::PathBuf;

/// Returns the spellings of the user's home folder: with its links followed, and then as it is set.
pub(super) fn spellings() -> Vec<String> {
    let Some(home) = std::env::home_dir().filter(|it| it.parent().is_some()) else {
        return Vec::new();
    };
    let both =
        dunce::canonicalize(&home).into_iter().chain([PathBuf::from_iter(home.components())]);
    let mut spellings: Vec<_> = both.filter_map(|it| it.to_str().map(str::to_owned)).collect();
    spellings.dedup();
    spellings
}

/// A change of the home folder.
pub(super) struct Move {
    /// The old spellings, the longest first.
    old: Vec<String>,
    new: String,
}

impl Move {
    /// Takes the [`spellings`] of both machines.
    pub(super) fn new(old: &[String], new: &[String]) -> Self {
        let mut old = old.to_vec();
        old.retain(|it| !it.is_empty() && !new.is_empty() && new.first() != Some(it));
        old.sort_by_key(|it| std::cmp::Reverse(it.len()));
        Self { old, new: new.first().cloned().unwrap_or_default() }
    }

    /// Returns `text` with the new home folder at the start of every path that had the old one.
    pub(super) fn in_text(&self, text: &str) -> String {
        replace_paths(text, &self.old, &self.new)
    }

    /// Like `in_text`, for JSON, in which a backslash is doubled.
    pub(super) fn in_json(&self, json: &str) -> String {
        let escaped = |path: &String| path.replace('\\', r"\\").replace('"', r#"\""#);
        replace_paths(json, &Vec::from_iter(self.old.iter().map(escaped)), &escaped(&self.new))
    }
}

fn replace_paths(text: &str, old: &[String], new: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_.~@+".contains(c);
    // `file:///home` and `sqlite:////home` have a path after the slashes, and `https://home` a host.
    let starts_path = |before: &str| {
        !before.ends_with(|c| is_in_name(c) || "/}".contains(c))
            || before.ends_with("://")
            || before.ends_with(":///")
    };
    let (mut moved, mut at) = (String::with_capacity(text.len()), 0);
    while let Some(next) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let is_here = |old: &&String| {
            rest.strip_prefix(*old).is_some_and(|after| !after.starts_with(is_in_name))
        };
        if let Some(old) = old.iter().find(is_here).filter(|_| starts_path(before)) {
            moved += new;
            at += old.len();
        } else {
            moved.push(next);
            at += next.len_utf8();
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_under_the_old_home_are_moved() {
        let change = Move::new(&["/home/al".into()], &["/home/al/new".into()]);
        for (old, new) in [
            ("/home/al", "/home/al/new"),
            ("--root=/home/al/x:/home/al/y", "--root=/home/al/new/x:/home/al/new/y"),
            (
                "sqlite:////home/al/a.db file:///home/al",
                "sqlite:////home/al/new/a.db file:///home/al/new",
            ),
            ("project:/home/al/shop", "project:/home/al/new/shop"),
        ] {
            assert_eq!(change.in_text(old), new);
        }
        for other in [
            "/home/alice",
            "/mnt/home/al",
            "https://home/al",
            "https://a.example/home/al",
            "${ROOT}/home/al",
        ] {
            assert_eq!(change.in_text(other), other);
        }
    }

    #[test]
    fn a_path_in_json_is_moved_with_its_escapes() {
        let change = Move::new(&[r"C:\Users\al".into()], &[r"D:\al".into()]);
        assert_eq!(change.in_json(r#"["C:\\Users\\al\\x"]"#), r#"["D:\\al\\x"]"#);
        assert_eq!(change.in_text(r"project:C:\Users\al\x"), r"project:D:\al\x");
    }
}
