//! Draws a small plot over time as SVG.

use std::time::SystemTime;

use maud::{Markup, Render, html};

use super::text::clock;

const STEP: usize = 10;
const HEIGHT: f64 = 100.0;
/// A very small value still has to be told from none.
const MIN_BAR: f64 = 2.0;

pub(crate) struct Plot<'a> {
    pub(crate) title: &'a str,
    /// The figure that sums the plot up.
    pub(crate) headline: String,
    pub(crate) note: String,
    pub(crate) start: SystemTime,
    /// Later series are drawn over earlier ones.
    pub(crate) series: Vec<Series>,
    pub(crate) format: fn(f64) -> String,
}

pub(crate) struct Series {
    pub(crate) class: &'static str,
    pub(crate) label: &'static str,
    pub(crate) values: Vec<f64>,
}

impl Render for Plot<'_> {
    fn render(&self) -> Markup {
        let highest = self.series.iter().flat_map(|it| &it.values).copied().fold(0.0, f64::max);
        let width = self.series.iter().map(|it| it.values.len()).max().unwrap_or(0) * STEP;
        let description = format!("{} over time, at most {}", self.title, (self.format)(highest));
        html! {
            figure.plot {
                figcaption { span.label { (self.title) } strong { (self.headline) } span.muted { (self.note) } }
                p.axis { span { @if highest > 0.0 { ((self.format)(highest)) } } }
                svg viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(description) {
                    @for series in &self.series {
                        @for (index, value) in series.values.iter().enumerate().filter(|(_, it)| **it > 0.0) {
                            @let height = (value / highest * HEIGHT).max(MIN_BAR).round();
                            rect class=(series.class) x=(index * STEP + 1) y=(HEIGHT - height) width=(STEP - 2) height=(height) {
                                title { (series.label) ": " ((self.format)(*value)) }
                            }
                        }
                    }
                }
                p.axis { (clock(self.start)) span { "now" } }
            }
        }
    }
}
