//! Measures the gateway beside a bare relay: `mcpweave-bench [ROUNDS]`.
//!
//! A [`Subject`](subject::Subject) is something to measure, and a [`Case`](case::Case) is a load
//! with the figures that it yields. Each round runs every case on every subject.

mod api;
mod case;
mod catalog;
mod client;
mod registry;
mod report;
mod search;
mod subject;
mod upstream;
mod usage;
mod workflow;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::timeout;

use crate::case::CASES;
use crate::report::Report;
use crate::subject::SUBJECTS;
use crate::upstream::Upstream;

const DEFAULT_ROUNDS: usize = 5;
const CASE_DEADLINE: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let rounds = std::env::args().nth(1).map_or(Ok(DEFAULT_ROUNDS), |rounds| rounds.parse());
    let rounds = rounds.context("usage: mcpweave-bench [ROUNDS]")?;
    let upstream = Upstream::prepare().await?;
    let mut report = Report::new(SUBJECTS.map(|subject| subject.name).into());
    let mut sizes = Report::new(registry::SIZES.map(|(name, _)| name).into());
    let mut steps = Report::new(workflow::STEP_COLUMNS.into());
    let mut searches = Report::new(search::COLUMNS.into());
    let mut items = Report::new(workflow::ITEM_COUNTS.map(|(name, _)| name).into());

    for round in 0..rounds {
        eprintln!("round {} of {rounds}", round + 1);
        for case in CASES {
            // Subjects take turns going first, so that drift in the machine favours none.
            for turn in 0..SUBJECTS.len() {
                let column = (round + turn) % SUBJECTS.len();
                let subject = &SUBJECTS[column];
                let figures = timeout(CASE_DEADLINE, case.measure(subject, &upstream))
                    .await
                    .unwrap_or_else(|elapsed| Err(elapsed.into()))
                    .with_context(|| format!("{} in {case:?}", subject.name))?;
                report.add(column, figures);
            }
        }
        for (column, (_, stored)) in registry::SIZES.into_iter().enumerate() {
            sizes.add(column, registry::measure(stored, &upstream).await?);
        }
        for (column, figures) in workflow::measure_steps(&upstream).await?.into_iter().enumerate() {
            steps.add(column, figures);
        }
        for (column, figures) in search::measure(&upstream).await?.into_iter().enumerate() {
            searches.add(column, figures);
        }
        for (column, (_, count)) in workflow::ITEM_COUNTS.into_iter().enumerate() {
            items.add(column, workflow::measure_items(&upstream, count).await?);
        }
    }

    let cores = std::thread::available_parallelism()?;
    println!("\nMedian (least–most) of {rounds} rounds on {cores} cores.\n");
    println!("{report}\n{sizes}\n{steps}\n{items}\n{searches}");
    Ok(())
}
