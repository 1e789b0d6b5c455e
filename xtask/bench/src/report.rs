//! The rounds' figures as a Markdown table.

use std::fmt;

/// A row's label, and one round's value for one subject.
pub(crate) type Figure = (String, f64);

pub(crate) struct Report {
    subjects: Vec<&'static str>,
    /// For each label, every subject's values.
    rows: Vec<(String, Vec<Vec<f64>>)>,
}

impl Report {
    pub(crate) fn new(subjects: Vec<&'static str>) -> Report {
        Report { subjects, rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, column: usize, figures: Vec<Figure>) {
        for (label, value) in figures {
            let row =
                self.rows.iter().position(|(known, _)| *known == label).unwrap_or_else(|| {
                    self.rows.push((label, vec![Vec::new(); self.subjects.len()]));
                    self.rows.len() - 1
                });
            self.rows[row].1[column].push(value);
        }
    }

    fn cells(&self) -> Vec<Vec<String>> {
        let mut header = vec!["Measure".to_owned()];
        header.extend(self.subjects.iter().map(ToString::to_string));
        header.extend(self.subjects[1..].iter().map(|other| format!("Ratio to {other}")));

        let mut table = vec![header];
        for (label, columns) in &self.rows {
            let ratio = |other: &Vec<f64>| percentile(&columns[0], 0.5) / percentile(other, 0.5);
            let mut row = vec![label.clone()];
            row.extend(columns.iter().map(|values| {
                let [least, median, most] = [0.0, 0.5, 1.0].map(|rank| percentile(values, rank));
                format!("{median:.1} ({least:.1}–{most:.1})")
            }));
            row.extend(columns[1..].iter().map(|other| format!("{:.2}", ratio(other))));
            table.push(row);
        }
        table
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut table = self.cells();
        let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<usize> = (0..table[0].len()).filter_map(width).collect();
        table.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        for row in table {
            for (cell, &width) in row.iter().zip(&widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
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
    fn a_row_shows_medians_with_their_spread_and_ratio() {
        let mut report = Report::new(vec!["ours", "floor"]);
        for (ours, floor) in [(90.0, 20.0), (10.0, 21.0), (30.0, 19.0)] {
            report.add(1, vec![("CPU".to_owned(), floor)]);
            report.add(0, vec![("CPU".to_owned(), ours)]);
        }
        assert_eq!(report.cells()[1], ["CPU", "30.0 (10.0–90.0)", "20.0 (19.0–21.0)", "1.50"]);
    }
}
