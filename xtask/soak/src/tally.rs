//! What happened in a run, and whether it was enough to prove something.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use mcpweave_fixture::Era;

use crate::deadlines::Wait;
use crate::faults::{CHANGES, Fault, SIGNALS};
use crate::scenario::{Observation, Outcome, Scenario};
use crate::upstream::KINDS;

/// Of the calls that a healthy upstream would answer, how many must succeed.
const LEAST_SUCCESS_PERCENT: usize = 50;
const VIOLATIONS_SHOWN: usize = 20;

#[derive(Default)]
pub(crate) struct Tally(RefCell<Counts>);

#[derive(Default)]
struct Counts {
    calls: Vec<Ended>,
    faults: BTreeMap<Fault, usize>,
    sights: BTreeMap<(Observation, &'static str), usize>,
    longest_waits: BTreeMap<Wait, Duration>,
    violations: Vec<String>,
}

pub(crate) struct Ended {
    pub(crate) nonce: String,
    pub(crate) service: &'static str,
    pub(crate) scenario: Scenario,
    pub(crate) outcome: Outcome,
}

impl Ended {
    fn succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Answered)
    }
}

impl Tally {
    pub(crate) fn call(&self, call: Ended) {
        self.0.borrow_mut().calls.push(call);
    }

    pub(crate) fn calls(&self) -> u64 {
        self.0.borrow().calls.len() as u64
    }

    pub(crate) fn fault(&self, fault: Fault) {
        *self.0.borrow_mut().faults.entry(fault).or_default() += 1;
    }

    pub(crate) fn sight(&self, sight: Observation, era: Era) {
        *self.0.borrow_mut().sights.entry((sight, era.version())).or_default() += 1;
    }

    pub(crate) fn waited(&self, wait: Wait, length: Duration) {
        let mut counts = self.0.borrow_mut();
        let longest = counts.longest_waits.entry(wait).or_default();
        *longest = length.max(*longest);
    }

    pub(crate) fn violation(&self, description: String) {
        self.0.borrow_mut().violations.push(description);
    }

    /// The nonces of the calls that succeeded.
    pub(crate) fn successes(&self) -> Vec<String> {
        let counts = self.0.borrow();
        counts.calls.iter().filter(|call| call.succeeded()).map(|call| call.nonce.clone()).collect()
    }

    /// What has not happened yet. A gateway that refused everything would pass every other check.
    pub(crate) fn gaps(&self) -> Vec<String> {
        self.0.borrow().gaps()
    }

    pub(crate) fn verdict(&self) -> Result<()> {
        let violations = &self.0.borrow().violations;
        let shown = violations[..violations.len().min(VIOLATIONS_SHOWN)].join("\n");
        ensure!(violations.is_empty(), "violations: {}\n{shown}", violations.len());
        Ok(())
    }
}

impl Counts {
    fn success_percent(&self) -> usize {
        let plain = || self.calls.iter().filter(|call| call.scenario.is_plain());
        100 * plain().filter(|call| call.succeeded()).count() / plain().count().max(1)
    }

    fn gaps(&self) -> Vec<String> {
        let mut gaps = Vec::new();
        if self.success_percent() < LEAST_SUCCESS_PERCENT {
            gaps.push(format!("only {}% of plain calls succeeded", self.success_percent()));
        }
        for service in KINDS.iter().map(|kind| kind.name) {
            if !self.calls.iter().any(|call| call.service == service && call.succeeded()) {
                gaps.push(format!("no call to {service} succeeded"));
            }
        }
        let spared = SIGNALS.iter().chain(CHANGES).filter(|fault| !self.faults.contains_key(fault));
        gaps.extend(spared.map(|fault| format!("no upstream met the fault {fault:?}")));
        for version in Era::BOTH.map(Era::version) {
            let unseen =
                Observation::ALL.iter().filter(|&&s| !self.sights.contains_key(&(s, version)));
            gaps.extend(unseen.map(|sight| format!("no {version} client saw {sight:?}")));
        }
        gaps
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let counts = self.0.borrow();
        let (calls, percent) = (counts.calls.len(), counts.success_percent());
        writeln!(formatter, "faults: {:?}", counts.faults)?;
        writeln!(formatter, "{calls} calls; {percent}% of the plain ones succeeded")?;
        let mut outcomes = BTreeMap::<String, usize>::new();
        for call in &counts.calls {
            *outcomes.entry(summary(call)).or_default() += 1;
        }
        for (outcome, count) in outcomes {
            writeln!(formatter, "{count:8} {outcome}")?;
        }
        for version in Era::BOTH.map(Era::version) {
            let seen = counts.sights.iter().filter(|((_, era), _)| *era == version);
            let seen: BTreeMap<_, _> = seen.map(|((sight, _), count)| (sight, count)).collect();
            writeln!(formatter, "{version} clients saw {seen:?}")?;
        }
        writeln!(formatter, "longest waits for a message: {:.1?}", counts.longest_waits)
    }
}

/// An outcome without what sets it apart from others of its kind.
fn summary(call: &Ended) -> String {
    match &call.outcome {
        Outcome::Answered => "answered".to_owned(),
        Outcome::Abandoned => "abandoned".to_owned(),
        Outcome::Failed(reason) => {
            let general = |word: &&str| !word.contains(call.service) && !word.contains("://");
            let words: Vec<&str> = reason.split_whitespace().filter(general).collect();
            format!("failed: {:.100}", words.join(" "))
        }
    }
}
