//! What a client sets out to do with a call, and what can come of it.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Scenario {
    Echo,
    Progress,
    Large,
    /// Waits for a tool that never answers.
    Outwait,
    /// Cancels, as its era prescribes, once the tool runs.
    Cancel,
    /// Hangs up without a word once the tool runs.
    Disconnect,
    /// Hangs up within a few milliseconds, wherever the call has got to.
    Flee,
    Answer,
    /// Never answers the tool's question.
    Ignore,
}

impl Scenario {
    /// One for an upstream that does not ask.
    pub(crate) fn pick(rng: &mut Rng) -> Scenario {
        match rng.u8(..100) {
            0..62 => Scenario::Echo,
            62..82 => Scenario::Progress,
            82..85 => Scenario::Large,
            85..88 => Scenario::Outwait,
            88..92 => Scenario::Cancel,
            92..96 => Scenario::Disconnect,
            _ => Scenario::Flee,
        }
    }

    /// Whether only a fault can keep it from succeeding.
    pub(crate) fn is_plain(self) -> bool {
        matches!(self, Scenario::Echo | Scenario::Progress | Scenario::Large)
    }

    /// For a tool that hangs, progress tells that it runs.
    pub(crate) fn wants_progress(self) -> bool {
        matches!(
            self,
            Scenario::Progress | Scenario::Outwait | Scenario::Cancel | Scenario::Disconnect
        )
    }

    pub(crate) fn tool(self, client: usize) -> String {
        match self {
            Scenario::Echo | Scenario::Flee => "echo".to_owned(),
            Scenario::Progress => "progress".to_owned(),
            Scenario::Large => "large".to_owned(),
            Scenario::Outwait | Scenario::Cancel | Scenario::Disconnect => "hang".to_owned(),
            Scenario::Answer | Scenario::Ignore => format!("ask{client}"),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Outcome {
    Answered,
    Failed(String),
    Abandoned,
}

/// Something that clients of each era must come across in a run.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Observation {
    Progress,
    LargeResult,
    Cancellation,
    InputTaken,
    ListChange,
}

impl Observation {
    pub(crate) const ALL: [Observation; 5] = [
        Observation::Progress,
        Observation::LargeResult,
        Observation::Cancellation,
        Observation::InputTaken,
        Observation::ListChange,
    ];
}
