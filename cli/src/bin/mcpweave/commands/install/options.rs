//! The `serve` options in a client's entry. They survive a reinstall until they are turned off.

use clap::Args;

/// The flags that take an option out of the entry.
#[derive(Args)]
#[command(next_help_heading = "Turn off what the entry has")]
pub(super) struct TurnOff {
    /// Remove --locked
    #[arg(long, conflicts_with = "locked")]
    no_locked: bool,
    /// Remove --search
    #[arg(long, conflicts_with = "search")]
    no_search: bool,
    /// Remove --manage
    #[arg(long, conflicts_with = "manage")]
    no_manage: bool,
    /// Remove --config
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Remove --db
    #[arg(long)]
    no_db: bool,
    /// Remove --composite from the entry given by --name
    #[arg(long, conflicts_with = "composite")]
    no_composite: bool,
    /// Remove --agent from the entry given by --name
    #[arg(long)]
    no_agent: bool,
}

impl TurnOff {
    pub(super) fn apply_to(&self, options: &mut ServeOptions) {
        let all = [
            (self.no_locked, "--locked"),
            (self.no_search, "--search"),
            (self.no_manage, "--manage"),
            (self.no_config, "--config"),
            (self.no_db, "--db"),
            (self.no_composite, "--composite"),
            (self.no_agent, "--agent"),
        ];
        all.iter().filter(|(is_off, _)| *is_off).for_each(|(_, name)| options.remove(name));
    }
}

/// A list of options, each held as its name followed by any value.
pub(super) struct ServeOptions(Vec<Vec<String>>);

impl ServeOptions {
    /// Groups `words` into options. `serve` takes no positional arguments, so any other word is the
    /// previous option's value.
    pub(super) fn read(words: Vec<String>) -> Self {
        let options = words.chunk_by(|_, next| !next.starts_with('-'));
        Self(options.map(<[String]>::to_vec).collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|option| is_named(option, name))
    }

    pub(super) fn value(&self, name: &str) -> Option<String> {
        let option = self.0.iter().rfind(|option| is_named(option, name))?;
        option.get(1).cloned().or_else(|| Some(option[0].split_once('=')?.1.to_owned()))
    }

    pub(super) fn set(&mut self, name: &str, value: Option<String>) {
        if !self.has(name) || self.value(name) != value {
            self.remove(name);
            self.0.push([name.to_owned()].into_iter().chain(value).collect());
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.0.retain(|option| !is_named(option, name));
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        ["serve".to_owned()].into_iter().chain(self.0.concat()).collect()
    }
}

fn is_named(option: &[String], name: &str) -> bool {
    option[0].split('=').next() == Some(name)
}
