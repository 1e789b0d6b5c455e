use crate::{
    Diagnostic,
    problem::{Problem, quoted},
};

const MAX_NAME_CHARS: usize = 256;

/// Checks that text can name a service or an agent: not blank, at most 256 characters, and free
/// of control characters.
pub fn check_name(name: &str) -> Result<(), Diagnostic> {
    check(name, None).map_err(|problem| problem.placed("", None))
}

pub(crate) fn check(name: &str, offset: Option<usize>) -> Result<(), Problem> {
    let (message, fix) = if name.trim().is_empty() {
        ("the name is empty".to_owned(), "choose one")
    } else if name.contains(char::is_control) {
        (format!("the name {} has a control character", quoted(name)), "remove it")
    } else if name.chars().nth(MAX_NAME_CHARS).is_some() {
        (format!("the name {} is over {MAX_NAME_CHARS} characters", quoted(name)), "shorten it")
    } else {
        return Ok(());
    };
    Err(Problem::error(offset, message).fix(fix))
}
