//! The ratios that the gateway is held to.

use mcpweave_fixture::Era;

use crate::case::{IDLE_RSS, START, added_label, cpu_label, large_labels};
use crate::load::IN_FLIGHT;
use crate::subject::{Route, Subject};
use crate::upstream::Tool;
use crate::{Tables, crowds, openapi, pauses, python, results, scale, search, sessions, team};

const PAYLOAD_MB: f64 = 5.0;

/// A Markdown table, with a row for each target whose figures were taken.
pub(crate) fn table(tables: &Tables) -> String {
    let mut text =
        String::from("| Measure | Against | Ratio | At most | Met |\n|---|---|---|---|---|\n");
    let mut row =
        |label: &str, ours: Option<f64>, (name, other): (&str, Option<f64>), limit: f64| {
            if let Some(ratio) = ours.zip(other).map(|(ours, other)| ours / other) {
                let met = if ratio <= limit { "yes" } else { "**no**" };
                text += &format!("| {label} | {name} | {ratio:.2} | {limit:.2} | {met} |\n");
            }
        };
    let of = |label: &str, subject: Subject| {
        (subject.name(), tables.compared.median(label, subject.name()))
    };
    let ours = |label: &str| of(label, Subject::Gateway).1;
    // Most peers know only the older era, so theirs is the figure to beat in both.
    let best_peer = |labels: [String; 2]| {
        let all = labels.iter().flat_map(|label| Subject::PEERS.map(|peer| of(label, peer)));
        all.filter(|(_, value)| value.is_some())
            .min_by(|a, b| a.1.partial_cmp(&b.1).unwrap())
            .unwrap_or_default()
    };
    for route in [Route::HttpToStdio, Route::HttpToHttp, Route::StdioToStdio] {
        for label in Era::BOTH.map(|era| cpu_label(route, era)) {
            row(&label, ours(&label), best_peer(Era::BOTH.map(|era| cpu_label(route, era))), 0.25);
            // The gateway has one thread, as the floor on stdio always does.
            let floor = if route == Route::StdioToStdio {
                Subject::Floor
            } else {
                Subject::FloorOnOneThread
            };
            row(&label, ours(&label), of(&label, floor), 1.5);
        }
    }
    for labels in [50, 99].map(|percent| Era::BOTH.map(|era| added_label(percent, era))) {
        labels.iter().for_each(|label| row(label, ours(label), best_peer(labels.clone()), 0.5));
    }
    let [cpu, growth] = large_labels(Tool::Rows);
    row(&cpu, ours(&cpu), of(&cpu, Subject::McpHub), 0.2);
    row(&cpu, ours(&cpu), of(&cpu, Subject::FloorOnOneThread), 2.0);
    row(&growth, ours(&growth), ("the payload", Some(PAYLOAD_MB)), 4.0);
    row(IDLE_RSS, ours(IDLE_RSS), of(IDLE_RSS, Subject::McpHub), 1.0 / 3.0);
    row(START, ours(START), of(START, Subject::McpHub), 0.1);

    let [small, _, tenth, large] = scale::SIZES.map(|(column, ..)| column);
    for (label, (other, limit)) in
        scale::LABELS.into_iter().zip([(small, 1.3), (tenth, 10.0), (tenth, 10.0)])
    {
        let at = |column| tables.scale.median(label, column);
        row(&format!("{label}, 100 upstreams"), at(large), (other, at(other)), limit);
    }
    let [warm, _, end] =
        scale::MARKS.map(|(column, _)| (column, tables.endurance.median(scale::RSS, column)));
    row("RSS MB after a million calls", end.1, warm, 1.05);
    let label = search::cpu_label(IN_FLIGHT);
    let [call, searching] =
        search::COLUMNS.map(|(column, _)| (column, tables.search.median(&label, column)));
    row("CPU µs a search among 10,000 tools", searching.1, call, 10.0);

    let at = |label, column| (column, tables.sessions.median(label, column));
    let [native, own, shared] = sessions::COLUMNS;
    for (label, limit) in
        [(sessions::AT_REST, 0.2), (sessions::IN_USE, 0.6), (sessions::START, 0.2)]
    {
        row(&format!("{label}, {shared}"), at(label, shared).1, at(label, native), limit);
    }
    let allowed = at(sessions::IN_USE, native).1.map(|it| it + 5.0 * sessions::GATEWAYS as f64);
    let label = format!("{}, {own}", sessions::IN_USE);
    row(&label, at(sessions::IN_USE, own).1, ("native plus 5 MB a gateway", allowed), 1.0);
    row(sessions::CPU, at(sessions::CPU, shared).1, ("200 µs", Some(200.0)), 1.0);
    let [direct, pooled] = sessions::HOPS.map(|it| (it, tables.hops.median(sessions::ADDED, it)));
    row(&format!("{}, {}", sessions::ADDED, pooled.0), pooled.1, direct, 2.0);

    for (table, [ours, other], limit) in [
        (&tables.pauses, pauses::COLUMNS, 1.05),
        (&tables.floods, [crowds::FLOOD_COLUMNS[1], crowds::FLOOD_COLUMNS[0]], 3.0),
    ] {
        for label in table.labels() {
            row(label, table.median(label, ours), (other, table.median(label, other)), limit);
        }
    }
    let ([growth, wait, rest], [(plain, ..), shaped @ ..]) = (results::COLUMNS, results::CASES);
    for (label, tool, calls, _) in shaped {
        let at = |column| tables.results.median(label, column);
        let (against, limit) = match (tool, calls) {
            (_, 2..) => (("the stated limit", Some(results::SIX_AT_ONCE_LIMIT_MB)), 1.0),
            _ => (
                ("the payload", Some(results::PAYLOAD_MB as f64)),
                if tool == "toon" { 10.0 } else { 4.0 },
            ),
        };
        row(&format!("{label}: peak RSS growth"), at(growth), against, limit);
        let relayed = ("a plain relay", tables.results.median(plain, wait));
        row(&format!("{label}: another's longest wait"), at(wait), relayed, 2.0);
        row(&format!("{label}: RSS after a rest"), at(rest), ("the start's", Some(1.0)), 1.5);
    }
    for label in tables.crowds.labels() {
        row(
            &format!("RSS with {label}"),
            tables.crowds.median(label, crowds::RSS),
            ("100 MB", Some(100.0)),
            1.0,
        );
    }
    let [few, many] =
        crowds::SERVICE_COUNTS.map(|(it, _)| (it, tables.starts.median(crowds::START, it)));
    row(&format!("Starting {}", many.0), many.1, few, 11.0);
    for (label, limit) in openapi::LABELS.into_iter().zip([0.1, 1.0 / 3.0, 0.1]) {
        let [ours, peer] = [Subject::Gateway, Subject::FastMcp]
            .map(|it| (it.name(), tables.openapi.median(label, it.name())));
        row(&format!("GitHub's REST API: {label}"), ours.1, peer, limit);
    }
    let [open, locked @ ..] =
        team::CREDENTIALS.map(|it| (it, tables.credentials.median(team::CPU, it)));
    for (credential, cpu) in locked {
        row(&format!("{}, {credential}", team::CPU), cpu, open, 1.2);
    }
    let [quiet, flooded] = team::FLOOD_COLUMNS.map(|it| (it, tables.callers.median(team::P99, it)));
    row(&format!("{}, {}", team::P99, flooded.0), flooded.1, quiet, 2.0);
    #[cfg(unix)]
    {
        use crate::replicas::{CPU, DATABASES};
        let [file, server, _] = DATABASES.map(|it| (it, tables.databases.median(CPU, it)));
        row(&format!("{CPU}, {}", server.0), server.1, file, 1.1);
    }

    let [ours, peer] = python::COLUMNS.map(|it| (it, tables.python.median(python::LABEL, it)));
    row(python::LABEL, ours.1, peer, 0.5);

    let pages = tables.pages.labels().iter().filter(|label| *label != crate::dashboard::FIRST);
    let times = pages.filter_map(|label| {
        let [small, large] =
            crate::dashboard::SIZES.map(|(column, ..)| tables.pages.median(label, column));
        Some((label, small?, large?))
    });
    if let Some((label, small, large)) = times.max_by(|a, b| (a.2 / a.1).total_cmp(&(b.2 / b.1))) {
        row(
            &format!("The page that slows most ({label})"),
            Some(large),
            ("a hundredth of the tools and calls", Some(small)),
            2.0,
        );
    }
    text
}
