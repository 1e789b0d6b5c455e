//! The rounds' figures as Markdown tables.

use std::fmt;

/// A row's label, and one round's value for one column.
pub(crate) type Figure = (String, f64);

#[derive(Default)]
pub(crate) struct Table {
    columns: Vec<&'static str>,
    labels: Vec<String>,
    values: Vec<(&'static str, Figure)>,
}

impl Table {
    pub(crate) fn add(&mut self, column: &'static str, figures: impl IntoIterator<Item = Figure>) {
        for figure in figures {
            if !self.columns.contains(&column) {
                self.columns.push(column);
            }
            if !self.labels.contains(&figure.0) {
                self.labels.push(figure.0.clone());
            }
            self.values.push((column, figure));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(crate) fn labels(&self) -> &[String] {
        &self.labels
    }

    pub(crate) fn median(&self, label: &str, column: &str) -> Option<f64> {
        Some(self.spread(label, column)?[1])
    }

    /// The least, the median and the most of the rounds.
    fn spread(&self, label: &str, column: &str) -> Option<[f64; 3]> {
        let cell = self.values.iter().filter(|(of, figure)| *of == column && figure.0 == label);
        let values: Vec<_> = cell.map(|(_, figure)| figure.1).collect();
        (!values.is_empty()).then(|| [0.0, 0.5, 1.0].map(|rank| percentile(&values, rank)))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "| | {} |\n|{}",
            self.columns.join(" | "),
            "---|".repeat(self.columns.len() + 1)
        )?;
        for label in &self.labels {
            write!(out, "| {label} |")?;
            for column in &self.columns {
                match self.spread(label, column).map(|spread| spread.map(rounded)) {
                    Some([least, median, most]) => write!(out, " {median} ({least}–{most}) |")?,
                    None => write!(out, " |")?,
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

pub(crate) fn rounded(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 99.95))
}

/// The value nearest to `rank`, from 0 for the least to 1 for the most.
pub(crate) fn percentile(values: &[f64], rank: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * rank).round() as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_the_median_with_its_spread_or_else_nothing() {
        let mut table = Table::default();
        for ours in [900.0, 10.0, 30.0] {
            table.add("ours", [("CPU".to_owned(), ours)]);
        }
        table.add("floor", [("RSS".to_owned(), 4.0)]);
        let expected = "| | ours | floor |\n|---|---|---|\n| CPU | 30.0 (10.0–900) | |\n| RSS | | 4.0 (4.0–4.0) |\n";
        assert_eq!(table.to_string(), expected);
    }
}
