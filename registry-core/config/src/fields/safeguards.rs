//! The keys that limit who may call a service, and how often.

use std::num::NonZeroU32;

use super::{keys::Field, members::Members};
use crate::{
    Approval, Approver,
    problem::{Problem, Problems},
};

#[derive(Default)]
pub(super) struct Safeguards {
    pub(super) approval: Approval,
    pub(super) rate: Option<NonZeroU32>,
    pub(super) requires_forwarded: bool,
}

pub(super) fn read(
    members: &mut Members<'_>,
    forwards_headers: bool,
    problems: &mut Problems,
) -> Safeguards {
    let mut found = Safeguards::default();
    if let Some(member) = members.take(Field::Approve, problems) {
        let tools = Approval::read_tools(&member.node.to_value());
        found.approval.tools =
            problems.keep(tools.map_err(|it| member.error(it))).unwrap_or_default();
    }
    if let Some(member) = members.take(Field::Approver, problems) {
        let approvers = [("caller", Approver::Caller), ("operator", Approver::Operator)];
        found.approval.approver = problems.keep(member.choice(approvers)).unwrap_or_default();
        if found.approval.is_empty() {
            let problem = Problem::warning(
                member.node.offset,
                "`approver` is set, but no tool needs approval",
            );
            problems.push(problem.fix("name the tools in `approve`"));
        }
    }
    if let Some(member) = members.take(Field::Rate, problems) {
        let rate = member.node.scalar().and_then(|text| text.trim().parse().ok());
        let invalid = || member.error("must be a number of calls a minute, such as 600");
        found.rate = problems.keep(rate.ok_or_else(invalid));
    }
    if let Some(member) = members.take(Field::RequireForwarded, problems) {
        found.requires_forwarded = problems.keep(member.flag()).unwrap_or(false);
        if found.requires_forwarded && !forwards_headers {
            let problem = member.error("is set, but the entry forwards no header");
            problems.push(problem.fix("name the header in `forward_headers`"));
        }
    }
    found
}
