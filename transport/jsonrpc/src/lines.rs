//! Reads and writes newline-delimited messages on a byte stream.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};

const READ_BYTES: usize = 16 * 1024;
/// Smaller messages are gathered into one write; larger ones are not worth copying.
const GATHER_BYTES: usize = 32 * 1024;
/// How much of each end of an overlong line is kept: enough to find an id, or to show in a log.
const END_BYTES: usize = 4 * 1024;

/// A line that a [`LineReader`] has read.
#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// A line within the limit, without a byte order mark or trailing white space.
    Whole(Bytes),
    /// The start and end of a line that exceeded the limit. The middle was dropped as it arrived.
    Overlong {
        /// The first bytes of the line, at most 4 KiB.
        start: Bytes,
        /// The last bytes of the line, at most 4 KiB.
        end: Bytes,
    },
}

/// Reads lines in bounded memory, and skips blank lines.
pub struct LineReader<R> {
    input: R,
    limit: usize,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
    overlong_start: Option<Bytes>,
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    /// Creates a reader that reports a line of more than `limit` bytes as [`Line::Overlong`].
    pub fn new(input: R, limit: usize) -> Self {
        Self { input, limit, buffer: BytesMut::new(), searched: 0, overlong_start: None }
    }

    /// Returns the next line, or `None` at the end of input. Cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut has_read = false;
        loop {
            while let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let line = self.take(self.searched + offset);
                self.buffer.advance(1);
                if line.is_some() {
                    return Ok(line);
                }
                self.buffer.advance(
                    self.buffer.iter().take_while(|it| matches!(it, b'\n' | b'\r')).count(),
                );
            }
            if self.buffer.len() > self.limit || self.overlong_start.is_some() {
                self.overlong_start.get_or_insert_with(|| ends(&self.buffer).0);
                self.buffer = ends(&self.buffer).1.as_ref().into();
            }
            self.searched = self.buffer.len();
            if self.buffer.capacity() - self.buffer.len() < READ_BYTES / 4 {
                self.buffer.reserve(READ_BYTES);
            }
            // A peer that sends only what we drop must not have the thread to itself.
            if std::mem::replace(&mut has_read, true)
                && (self.buffer.is_empty() || self.overlong_start.is_some())
            {
                tokio::task::yield_now().await;
            }
            if self.input.read_buf(&mut self.buffer).await? == 0 {
                return Ok(self.take(self.buffer.len()));
            }
        }
    }

    fn take(&mut self, length: usize) -> Option<Line> {
        let line = self.buffer.split_to(length).freeze();
        self.searched = 0;
        if length > READ_BYTES {
            // Otherwise the memory that one large message needed would never be freed.
            self.buffer = self.buffer.as_ref().into();
        }
        if self.overlong_start.is_some() || length > self.limit {
            let (start, end) = ends(&line);
            return Some(Line::Overlong {
                start: self.overlong_start.take().unwrap_or(start),
                end,
            });
        }
        let content = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii_end();
        (!content.is_empty()).then(|| Line::Whole(line.slice_ref(content)))
    }
}

fn ends(text: &[u8]) -> (Bytes, Bytes) {
    let kept = text.len().min(END_BYTES);
    (Bytes::copy_from_slice(&text[..kept]), Bytes::copy_from_slice(&text[text.len() - kept..]))
}

/// Writes each message as a line, until there are no senders left.
pub async fn write_lines(
    mut output: impl AsyncWrite + Unpin,
    mut messages: mpsc::Receiver<Bytes>,
) -> io::Result<()> {
    let mut gathered = Vec::new();
    while let Some(first) = messages.recv().await {
        let mut next = Some(first);
        while let Some(message) = next {
            if message.len() < GATHER_BYTES {
                gathered.extend_from_slice(&message);
            } else {
                output.write_all(&std::mem::take(&mut gathered)).await?;
                output.write_all(&message).await?;
            }
            gathered.push(b'\n');
            next = (gathered.len() < GATHER_BYTES).then(|| messages.try_recv().ok()).flatten();
        }
        output.write_all(&gathered).await?;
        output.flush().await?;
        gathered.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read_all(text: Vec<u8>, limit: usize) -> Vec<Line> {
        let (mut near, far) = tokio::io::duplex(1_000);
        tokio::spawn(async move { near.write_all(&text).await });
        let (mut reader, mut lines) = (LineReader::new(far, limit), Vec::new());
        while let Some(line) = reader.next().await.unwrap() {
            assert!(reader.buffer.capacity() <= 4 * READ_BYTES);
            lines.push(line);
        }
        lines
    }

    #[tokio::test]
    async fn line_ends_blank_lines_and_a_bom_make_no_difference() {
        let lines = read_all("\u{feff}a\r\n\n  \r\nb\nc".into(), 100).await;
        assert_eq!(lines, ["a", "b", "c"].map(|text| Line::Whole(text.into())));
    }

    #[tokio::test]
    async fn an_overlong_line_leaves_its_ends_and_the_next_line_intact() {
        let text = format!("start{}end\n{}\n", "x".repeat(1_000_000), "y".repeat(10_000));
        let lines = read_all(text.into(), 10_000).await;
        let [Line::Overlong { start, end }, Line::Whole(next)] = &lines[..] else {
            panic!("{} lines", lines.len());
        };
        assert!(start.starts_with(b"startx") && end.ends_with(b"xend"));
        assert_eq!(next.len(), 10_000);
    }
}
