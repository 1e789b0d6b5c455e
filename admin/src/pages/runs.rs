//! The runs of workflows.

use axum::Json;
use maud::{Markup, html};
use mcpweave_composite::RunStatus;
use serde_json::json;

use super::layout::{Page, RUNS};
use crate::{
    api::{
        common::{Name, Params},
        runs::{Run, RunFilter, get_run, list_runs},
    },
    failure::Result,
    html::{
        Action, Address, Filters, Form, Tone, card, clock, duration, empty, notice, relative,
        sentence, status, table,
    },
    state::App,
};

pub(super) async fn list_page(app: App, Params(filter): Params<RunFilter>) -> Result<Markup> {
    let Json(all) = list_runs(app.clone(), Params(filter.clone())).await?;
    let paused = filter.paused.filter(|&it| it).map(|_| "true");
    let is_filtered = paused.is_some() || filter.workflow.is_some();
    let content = html! {
        @if is_filtered || !all.runs.is_empty() {
            (Filters::default().text("workflow", "Workflow", filter.workflow.as_deref()).menu("paused", "Status", paused, &[("", "Any status"), ("true", "Paused")]))
        }
        div.card {
            @match (all.runs.is_empty(), is_filtered) {
                (false, _) => (run_table(&all.runs)),
                (true, true) => (empty("No run matches", "The filter takes a workflow's whole name.", html! {})),
                (true, false) => (empty("No runs yet", "A workflow is a series of calls that a composite serves as one tool. `mcpweave workflow register` adds one.", html! {})),
            }
        }
    };
    Page::of(RUNS, "The last 100 runs of workflows, in any gateway.")
        .live(true)
        .render(&app, content)
        .await
}

pub(super) fn run_table(runs: &[Run]) -> Markup {
    table(
        "Runs",
        &["Workflow", "Caller.optional", "Status", "Started.number"],
        html! {
            @for run in runs {
                tr id={ "run-" (run.run_id) } {
                    td.main {
                        a.name href=(RUNS.address().at(&run.run_id)) { (run.workflow) }
                        @if let Some(error) = &run.error { p.summary { (sentence(error)) } }
                    }
                    td.optional.text { (run.caller.as_deref().unwrap_or("–")) }
                    td { (status(run.status)) }
                    td.number { (relative(run.started_at.0)) }
                }
            }
        },
    )
}

pub(super) async fn run_page(app: App, Name(id): Name) -> Result<Markup> {
    let Json(run) = get_run(app.clone(), Name(id.clone())).await?;
    let steps_ended = run.steps.iter().filter(|it| it.status != "pending").count();
    let decision = |approved| {
        Form::new("POST", Address::api("/runs").at(&id))
            .sending(json!({"approved": approved, "steps_ended": steps_ended}))
    };
    let is_paused = run.status == RunStatus::Paused;
    let actions = html! {
        @if is_paused {
            (decision(false).asking(format!("Reject this run of `{}`? It fails, and cannot be resumed.", run.workflow)).button(Action::Danger("Reject")))
        }
        @if is_paused && run.approved_at.is_none() {
            (decision(true).asking(format!("Run the remaining steps of `{}`?", run.workflow)).button(Action::Primary("Resume")))
        }
    };
    let took = run.finished_at.and_then(|end| end.0.duration_since(run.started_at.0).ok());
    let content = html! {
        @if let Some(error) = &run.error { (notice(Tone::Bad, sentence(error))) }
        @if is_paused && run.approved_at.is_some() {
            (notice(Tone::Busy, html! { "It is approved, and resumes at its caller's next request, with their credentials." }))
        }
        dl.card.facts {
            dt { "Status" } dd { (status(run.status)) }
            dt { "Started" } dd { (clock(run.started_at.0)) @if let Some(caller) = &run.caller { " by " (caller) } }
            @if let Some(took) = took { dt { "Took" } dd { (duration(took.as_secs_f64() * 1_000.0)) } }
            @if let Some(composite) = &run.composite { dt { "Composite" } dd { (composite) } }
            @if let Some(version) = run.version { dt { "Version" } dd { (version) } }
            dt { "Run" } dd { code { (id) } }
        }
        (card("Steps", html! {}, html! {
            ol.steps {
                @for (index, step) in run.steps.iter().enumerate() {
                    @let state = match (step.status.as_str(), run.status) {
                        ("pending", RunStatus::Running) if index == steps_ended => "running",
                        ("pending", RunStatus::Running | RunStatus::Paused) => "pending",
                        ("pending", _) => "not finished",
                        // A checkpoint ends before the run pauses.
                        ("completed", RunStatus::Paused) if index + 1 == steps_ended => "paused",
                        (ended, _) => ended,
                    };
                    li data-state=(state) {
                        div.row { span.name { (step.id) } (status(state)) }
                        @if let Some(action) = &step.action { p.muted { (sentence(action)) } }
                        @if let Some(error) = &step.error { pre tabindex="0" { (error) } }
                    }
                }
            }
        }))
    };
    let is_live = is_paused || run.status == RunStatus::Running;
    Page::within(RUNS, &run.workflow, "").actions(actions).live(is_live).render(&app, content).await
}
