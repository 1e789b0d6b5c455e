//! Finds the line of a server's output that explains why it exited.

/// Returns the last line, or the error above it if the last line is only the usual ending of a
/// crash report from Node, npm or Rust.
pub fn cause_of_exit(lines: &[String]) -> Option<&str> {
    let (last, earlier) = lines.split_last()?;
    let mut earlier = earlier.iter().map(String::as_str);
    let cause = if last.contains("A complete log of this run") {
        let of_npm = |line: &&str| line.starts_with("npm error ") || line.starts_with("npm ERR! ");
        // npm's report begins with short fields such as `code E404` and `syscall spawn`.
        earlier.filter(of_npm).find(|line| line.split_whitespace().count() > 4)
    } else if last.starts_with("Node.js v") || last == "}" || last.starts_with("    at ") {
        earlier.rfind(|line| !line.starts_with(' ') && line.contains("Error"))
    } else if last.starts_with("note: run with `RUST_BACKTRACE") {
        earlier.next_back()
    } else {
        None
    };
    cause.or(Some(last))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cause_is_found_above_a_closing_formula() {
        let missing = "Error: Cannot find module './indx.js'";
        let refused = "npm error 404 Not Found - GET https://example.com/memroy";
        let log = "npm error A complete log of this run can be found in: debug-0.log";
        for (output, cause) in [
            (
                vec!["  throw err;", missing, "    at load (Error.js:1) {", "}", "Node.js v22.1.0"],
                missing,
            ),
            (vec!["Error: earlier", "Fatal: TypeError: x", "    at main"], "Fatal: TypeError: x"),
            (vec!["npm error code E404", refused, "npm error 404 Note that you can", log], refused),
            (
                vec!["panicked at main.rs:1:1:", "no key", "note: run with `RUST_BACKTRACE=1`"],
                "no key",
            ),
            (vec!["Error: retrying", "disk full"], "disk full"),
            (vec!["thrown text", "Node.js v22.1.0"], "Node.js v22.1.0"),
        ] {
            let lines: Vec<_> = output.into_iter().map(String::from).collect();
            assert_eq!(super::cause_of_exit(&lines), Some(cause));
        }
        assert_eq!(super::cause_of_exit(&[]), None);
    }
}
