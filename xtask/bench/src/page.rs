//! Puts a run's figures into the manual.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

const BEGIN: &str = "<!-- figures -->\n";
const END: &str = "<!-- end of figures -->";

/// Replaces the figures of `page`, and the chart beside it.
pub(crate) fn write(page: &Path, figures: &str, chart: &str) -> Result<()> {
    let text =
        fs::read_to_string(page).with_context(|| format!("cannot read {}", page.display()))?;
    let parts =
        text.split_once(BEGIN).and_then(|(head, rest)| Some((head, rest.split_once(END)?.1)));
    let (head, tail) = parts.context("the page has no place for figures")?;
    fs::write(page, [head, BEGIN, figures, END, tail].concat())?;
    Ok(fs::write(page.with_extension("svg"), chart)?)
}
