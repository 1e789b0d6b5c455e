use std::{collections::VecDeque, fmt, sync::Arc, time::Duration};

use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

use crate::{Json, Object, config::Secret};

const MAX_LINE_BYTES: usize = 2_000;
const MAX_LEARNT_SECRETS: usize = 64;
const TAIL_LINES: usize = 20;
const LINES_A_SECOND: u32 = 500;
/// Shorter values (`1`, `true`, `debug`) are settings, and masking them would garble every line.
const MIN_SECRET_BYTES: usize = 8;

type Sink = Box<dyn Fn(&str) + Send + Sync>;

/// A service's own output: bounded, free of its secrets and safe to show on a terminal.
#[derive(Clone)]
pub struct ServiceLog(Arc<Shared>);

struct Shared {
    service: String,
    /// Longest first, so that a secret that contains another is masked whole.
    secrets: Vec<Secret>,
    /// Those that came later, such as access tokens. The newest is last.
    learnt: RwLock<VecDeque<Secret>>,
    sink: Sink,
    recent: Mutex<Recent>,
}

struct Recent {
    tail: VecDeque<String>,
    second_began: Instant,
    lines_this_second: u32,
}

impl ServiceLog {
    /// A log that passes its lines to `tracing`, under the name `service`.
    pub fn new(service: impl Into<String>) -> Self {
        Self::with_sink(service.into(), Vec::new(), Box::new(|_| {}))
    }

    pub(crate) fn with_sink(service: String, secrets: Vec<Secret>, sink: Sink) -> Self {
        // Output comes line by line, and a bearer token is echoed without its scheme.
        let mut secrets: Vec<Secret> = (secrets.iter().flat_map(|secret| secret.expose().lines()))
            .flat_map(|line| [Some(line), line.split_once(' ').map(|(_, rest)| rest)])
            .flatten()
            .filter(|text| text.len() >= MIN_SECRET_BYTES)
            .map(Secret::from)
            .collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        let recent =
            Recent { tail: VecDeque::new(), second_began: Instant::now(), lines_this_second: 0 };
        Self(Arc::new(Shared {
            service,
            secrets,
            learnt: RwLock::default(),
            sink,
            recent: Mutex::new(recent),
        }))
    }

    /// The service's name.
    pub(crate) fn service(&self) -> &str {
        &self.0.service
    }

    /// Records a line that the service printed.
    pub fn output(&self, line: &str) {
        let line = self.clean(line);
        if line.is_empty() {
            return;
        }
        let mut recent = self.0.recent.lock();
        if recent.tail.len() == TAIL_LINES {
            recent.tail.pop_front();
        }
        recent.tail.push_back(line.clone());
        drop(recent);
        if self.has_room() {
            tracing::info!("{}: {line}", self.0.service);
            (self.0.sink)(&line);
        }
    }

    /// Records something of ours about the service that its user should see.
    pub fn warn(&self, message: impl fmt::Display) {
        if self.has_room() {
            self.emit_warning(&self.clean(&message.to_string()));
        }
    }

    /// The last lines that the service printed, oldest first.
    pub fn tail(&self) -> Vec<String> {
        self.0.recent.lock().tail.iter().cloned().collect()
    }

    /// Empties the [`tail`](Self::tail), for another process of the service that is about to start.
    pub fn clear_tail(&self) {
        self.0.recent.lock().tail.clear();
    }

    /// Masks this too from now on.
    pub fn hide(&self, secret: &Secret) {
        if secret.expose().len() >= MIN_SECRET_BYTES && !self.0.learnt.read().contains(secret) {
            let mut learnt = self.0.learnt.write();
            if learnt.len() == MAX_LEARNT_SECRETS {
                learnt.pop_front();
            }
            learnt.push_back(secret.clone());
        }
    }

    /// An error, a failed result or a log message of the service, with its secrets masked and else as it is.
    pub fn masked(&self, message: Object) -> Object {
        let escaped = |secret: &str| Json::string(secret).text().trim_matches('"').to_owned();
        let mask = |value: &Json| {
            // A secret that is a number, or is JSON itself, need not stand inside a string.
            let masked = Json::parse(self.mask(value.text().to_owned(), escaped));
            masked.unwrap_or_else(|_| Json::string(Secret::MASK))
        };
        let fields = ["message", "data", "logger", "content", "structuredContent"];
        fields.into_iter().fold(message, |message, field| match message.get(field).map(mask) {
            Some(masked) => message.with(field, masked),
            None => message,
        })
    }

    fn mask(&self, mut text: String, spell: impl Fn(&str) -> String) -> String {
        for secret in self.0.learnt.read().iter().chain(&self.0.secrets) {
            let spelled = spell(secret.expose());
            if text.contains(&spelled) {
                text = text.replace(&spelled, Secret::MASK);
            }
        }
        text
    }

    /// `text` on one short line, with the service's secrets masked and no control characters.
    pub fn clean(&self, text: &str) -> String {
        let mut text = self.mask(text.trim_end().to_owned(), str::to_owned);
        if text.len() > MAX_LINE_BYTES {
            text.truncate(text.floor_char_boundary(MAX_LINE_BYTES));
            text.push('…');
        }
        let plain = anstream::adapter::strip_str(&text).to_string();
        plain.replace(char::is_control, " ")
    }

    fn emit_warning(&self, line: &str) {
        tracing::warn!("{}: {line}", self.0.service);
        (self.0.sink)(line);
    }

    fn has_room(&self) -> bool {
        let mut recent = self.0.recent.lock();
        if recent.second_began.elapsed() >= Duration::from_secs(1) {
            (recent.second_began, recent.lines_this_second) = (Instant::now(), 0);
        }
        recent.lines_this_second = recent.lines_this_second.saturating_add(1);
        let lines = recent.lines_this_second;
        drop(recent);
        if lines == LINES_A_SECOND + 1 {
            self.emit_warning(&format!("over {LINES_A_SECOND} lines a second; dropping the rest"));
        }
        lines <= LINES_A_SECOND
    }
}

impl fmt::Debug for ServiceLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ServiceLog").field(&self.0.service).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recording(secrets: &[&str]) -> (ServiceLog, Arc<Mutex<Vec<String>>>) {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let written = lines.clone();
        let sink = Box::new(move |line: &str| written.lock().push(line.to_owned()));
        let secrets = secrets.iter().copied().map(Secret::from).collect();
        (ServiceLog::with_sink("shop".into(), secrets, sink), lines)
    }

    #[test]
    fn secrets_and_escape_sequences_do_not_get_through() {
        let (log, lines) = recording(&["Bearer abcdef123456", "1"]);
        log.output("\u{1b}[31mtoken abcdef123456\rrefused 1 time\u{1b}[0m\r\n");
        assert_eq!(*lines.lock(), ["token ******** refused 1 time"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_cut_off_but_its_last_lines_are_kept() {
        let (log, lines) = recording(&[]);
        (1..=5_000).for_each(|n| log.output(&format!("line {n}")));
        assert_eq!(lines.lock().len(), 501);
        assert_eq!(log.tail().len(), TAIL_LINES);
        assert_eq!(log.tail().last().unwrap(), "line 5000");
        tokio::time::advance(Duration::from_secs(1)).await;
        log.output("calm again");
        assert_eq!(lines.lock().last().unwrap(), "calm again");
    }
}
