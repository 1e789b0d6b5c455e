//! What a client sets out to do with a call, and what can come of it.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Errand {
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

impl Errand {
    /// One for an upstream that does not ask.
    pub(super) fn pick(rng: &mut Rng) -> Errand {
        match rng.u8(..100) {
            0..62 => Errand::Echo,
            62..82 => Errand::Progress,
            82..85 => Errand::Large,
            85..88 => Errand::Outwait,
            88..92 => Errand::Cancel,
            92..96 => Errand::Disconnect,
            _ => Errand::Flee,
        }
    }

    /// Whether only a fault can keep it from succeeding.
    pub(crate) fn is_plain(self) -> bool {
        matches!(self, Errand::Echo | Errand::Progress | Errand::Large)
    }

    /// For a tool that hangs, progress tells that it runs.
    pub(super) fn wants_progress(self) -> bool {
        matches!(self, Errand::Progress | Errand::Outwait | Errand::Cancel | Errand::Disconnect)
    }

    pub(super) fn tool(self, client: usize) -> String {
        match self {
            Errand::Echo | Errand::Flee => "echo".to_owned(),
            Errand::Progress => "progress".to_owned(),
            Errand::Large => "large".to_owned(),
            Errand::Outwait | Errand::Cancel | Errand::Disconnect => "hang".to_owned(),
            Errand::Answer | Errand::Ignore => format!("ask{client}"),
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
pub(crate) enum Sight {
    Progress,
    LargeResult,
    Cancellation,
    InputTaken,
    ListChange,
}

impl Sight {
    pub(crate) const ALL: [Sight; 5] = [
        Sight::Progress,
        Sight::LargeResult,
        Sight::Cancellation,
        Sight::InputTaken,
        Sight::ListChange,
    ];
}
