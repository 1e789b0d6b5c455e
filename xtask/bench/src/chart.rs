//! The headline figures as bars, in SVG.

use std::fmt::Write;

use mcpweave_fixture::Era;

use crate::case::{IDLE_RSS, START, added_label, cpu_label};
use crate::report::{Table, rounded};
use crate::subject::{Route, Subject};

const PANEL_WIDTH: usize = 400;
const ROW_HEIGHT: usize = 22;
const BARS_FROM: usize = 110;
const LONGEST_BAR: f64 = 230.0;

/// Four panels, each with a linear scale from zero.
pub(crate) fn svg(table: &Table) -> String {
    let subjects = [&[Subject::Floor, Subject::Gateway][..], &Subject::PEERS].concat();
    let labels = [
        cpu_label(Route::HttpToStdio, Era::Legacy),
        added_label(50, Era::Legacy),
        IDLE_RSS.into(),
        START.into(),
    ];
    let panel_height = (subjects.len() + 2) * ROW_HEIGHT;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
"#,
        2 * PANEL_WIDTH,
        2 * panel_height
    );
    for (index, label) in labels.iter().enumerate() {
        let (left, top) = (index % 2 * PANEL_WIDTH + 10, index / 2 * panel_height + ROW_HEIGHT);
        let _ = writeln!(svg, r#"<text x="{left}" y="{top}" font-weight="bold">{label}</text>"#);
        let bars = subjects.iter().filter_map(|it| Some((*it, table.median(label, it.name())?)));
        let most = bars.clone().map(|(_, value)| value).fold(0.0, f64::max);
        for ((subject, value), row) in bars.zip(1..) {
            let (x, y, width) =
                (left + BARS_FROM, top + row * ROW_HEIGHT, value / most * LONGEST_BAR);
            let fill = if subject == Subject::Gateway { "#0b6bcb" } else { "#9aa4af" };
            let _ = writeln!(
                svg,
                r#"<text x="{left}" y="{y}">{}</text><rect x="{x}" y="{}" width="{width:.1}" height="16" fill="{fill}"/><text x="{:.1}" y="{y}">{}</text>"#,
                subject.name(),
                y - 13,
                x as f64 + width + 6.0,
                rounded(value)
            );
        }
    }
    svg + "</svg>\n"
}
