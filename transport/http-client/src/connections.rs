//! Decides whether a request may use the connection that is kept open.
//!
//! A request that crosses the server's closing of an idle connection fails, and cannot be repeated,
//! since it may have run. So an idle connection is used only while the server is known to keep it.

use std::{
    net::SocketAddr,
    time::{Duration, SystemTime},
};

use http::{HeaderMap, Version};
use tokio::time::Instant;

/// This is below the 2 s after which gunicorn closes an idle connection; Node and uvicorn wait 5 s.
pub(crate) const SAFE_IDLE: Duration = Duration::from_millis(1_500);
pub(crate) const MAX_IDLE: Duration = Duration::from_secs(300);
/// How much earlier than the server we give up a connection whose lifetime it has announced.
const ANNOUNCED_MARGIN: Duration = Duration::from_secs(1);
const SHOWN_MARGIN: Duration = Duration::from_millis(250);
/// A connection that has left a request unanswered for this long may be dead, and gets no more.
const MAX_SILENCE: Duration = Duration::from_secs(1);
/// If the wall clock is this far ahead of the monotonic one, the machine has slept.
const SLEEP: Duration = Duration::from_secs(2);

/// Which connection a request uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Choice {
    Kept,
    /// A new connection takes the place of the kept one.
    Replacement,
    /// One of any number that are reused only within [`SAFE_IDLE`].
    Spare,
}

/// What is known of the kept connection, and of the server's habits.
#[derive(Default)]
pub(crate) struct KeptConnection {
    is_http2: bool,
    announced: Option<Duration>,
    /// The longest time for which a probe has found the connection still open.
    shown: Duration,
    /// When its last request was sent. It has been idle for no longer than since then.
    last_sent: Option<(Instant, SystemTime)>,
    /// When its last response arrived, and on which local address.
    last_answered: Option<(Instant, Option<SocketAddr>)>,
    unanswered_since: Option<Instant>,
}

impl KeptConnection {
    /// `is_probe` means that the request is harmless, and so may test an older connection.
    pub(crate) fn choose(&mut self, is_probe: bool, is_stream: bool) -> Choice {
        let (now, clock) = (Instant::now(), SystemTime::now());
        let idle = self.last_sent.map_or(Duration::ZERO, |(sent, _)| now - sent);
        let has_slept = self
            .last_sent
            .is_some_and(|(_, sent)| clock.duration_since(sent).is_ok_and(|it| it > idle + SLEEP));
        let lifetime = if self.is_http2 { Some(MAX_IDLE) } else { self.announced };
        let choice = match self.unanswered_since {
            // On HTTP/1, a stream would occupy the connection for good.
            _ if is_stream && !self.is_http2 => Choice::Spare,
            Some(since) if now - since > MAX_SILENCE => Choice::Replacement,
            Some(_) if !self.is_http2 => Choice::Spare,
            _ if has_slept || lifetime.is_some_and(|lifetime| idle >= lifetime) => {
                Choice::Replacement
            }
            _ if is_probe || lifetime.is_some() || idle < self.shown.max(SAFE_IDLE) => Choice::Kept,
            // The connection is left idle, so that the next probe shows whether it has lasted.
            _ => Choice::Spare,
        };
        if choice == Choice::Replacement {
            (self.last_answered, self.unanswered_since) = (None, None);
        }
        if choice != Choice::Spare {
            self.last_sent = Some((now, clock));
            self.unanswered_since.get_or_insert(now);
        }
        choice
    }

    /// Notes a response on the kept connection, whose end is at `local`.
    pub(crate) fn note_response(
        &mut self,
        version: Version,
        headers: &HeaderMap,
        local: Option<SocketAddr>,
    ) {
        (self.is_http2, self.announced) = (version == Version::HTTP_2, announced_lifetime(headers));
        if let Some(((answered, before), (sent, _))) = self.last_answered.zip(self.last_sent) {
            let idle = sent.saturating_duration_since(answered).saturating_sub(SHOWN_MARGIN);
            if local.is_some() && local == before {
                self.shown = self.shown.max(idle);
            } else if idle > SAFE_IDLE && idle < self.shown {
                self.shown = Duration::ZERO;
            }
        }
        (self.last_answered, self.unanswered_since) = (Some((Instant::now(), local)), None);
    }

    /// Notes that a request on the kept connection has failed, which has closed it.
    pub(crate) fn note_failure(&mut self) {
        *self = Self { is_http2: self.is_http2, announced: self.announced, ..Self::default() };
    }
}

/// Reads a header such as `Keep-Alive: timeout=5, max=100`.
fn announced_lifetime(headers: &HeaderMap) -> Option<Duration> {
    let parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    let (_, seconds) = parameters
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    let announced = Duration::from_secs(seconds.trim().parse().ok()?).min(MAX_IDLE);
    Some(announced.saturating_sub(ANNOUNCED_MARGIN).max((announced * 3 / 4).min(SAFE_IDLE)))
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::{Choice::*, *};

    fn answer(kept: &mut KeptConnection, version: Version, keep_alive: &str, port: u16) {
        let headers =
            HeaderMap::from_iter([("keep-alive".parse().unwrap(), keep_alive.parse().unwrap())]);
        kept.note_response(version, &headers, Some(([127, 0, 0, 1], port).into()));
    }

    async fn after(kept: &mut KeptConnection, milliseconds: u64) -> Choice {
        advance(Duration::from_millis(milliseconds)).await;
        kept.choose(false, false)
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_is_used_just_under_its_known_lifetime_and_not_at_it() {
        for (version, keep_alive, lifetime, afterwards) in [
            (Version::HTTP_11, "", 1_500, Spare),
            (Version::HTTP_11, "max=9, Timeout=5", 4_000, Replacement),
            (Version::HTTP_11, "timeout=1", 750, Replacement),
            (Version::HTTP_11, "timeout=18446744073709551615", 299_000, Replacement),
            (Version::HTTP_2, "", 300_000, Replacement),
        ] {
            let mut kept = KeptConnection::default();
            for gap in [0, lifetime - 1] {
                assert_eq!(after(&mut kept, gap).await, Kept, "{keep_alive}");
                answer(&mut kept, version, keep_alive, 1);
            }
            assert_eq!(after(&mut kept, lifetime).await, afterwards, "{keep_alive}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_probe_shows_how_long_the_server_keeps_a_connection() {
        for (port_of_probe, later_call) in [(1, Kept), (2, Spare)] {
            let mut kept = KeptConnection::default();
            kept.choose(false, false);
            answer(&mut kept, Version::HTTP_11, "", 1);
            assert_eq!(after(&mut kept, 15_000).await, Spare);
            assert_eq!(kept.choose(true, false), Kept);
            answer(&mut kept, Version::HTTP_11, "", port_of_probe);
            assert_eq!(after(&mut kept, 14_000).await, later_call);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_is_silent_or_from_before_a_sleep_is_replaced() {
        let mut kept = KeptConnection::default();
        kept.choose(false, false);
        answer(&mut kept, Version::HTTP_2, "", 1);
        assert_eq!([after(&mut kept, 0).await, after(&mut kept, 1_000).await], [Kept, Kept]);
        assert_eq!(after(&mut kept, 1).await, Replacement);
        answer(&mut kept, Version::HTTP_2, "", 2);
        kept.last_sent = Some((Instant::now(), SystemTime::now() - Duration::from_secs(60)));
        assert_eq!(kept.choose(false, false), Replacement);
    }
}
