//! Reads the terminal on a thread of its own.
//!
//! Crossterm's reader spins once the terminal has hung up, and blocks within a sequence that never ends. Its async
//! stream can do both on the caller's thread, which then answers no signal.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event};
use tokio::sync::mpsc;

/// How soon the thread notices that its receiver was dropped.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const QUEUE_CAPACITY: usize = 256;
/// Typed keys are further apart than this, and pasted ones are closer together.
const MIN_KEY_GAP: Duration = Duration::from_millis(15);

/// The message that is shown when a paste would have confirmed a write.
pub const PASTE_REFUSED: &str = "Pasted text confirms nothing; use the keys.";

pub struct Input {
    pub event: Event,
    /// The event arrived together with other input, which is the only sign of a paste without bracketed paste mode.
    pub is_in_burst: bool,
}

#[derive(Default)]
pub struct EventReader {
    last_read: Option<Instant>,
    /// Whether more input was queued after the last event. Unlike timing, this works even if the thread runs late.
    has_backlog: bool,
}

impl EventReader {
    pub fn read(&mut self) -> io::Result<Input> {
        let event = event::read()?;
        let follows_closely = self.has_backlog || self.last_read.is_some_and(|last| last.elapsed() < MIN_KEY_GAP);
        (self.last_read, self.has_backlog) = (Some(Instant::now()), event::poll(Duration::ZERO)?);
        Ok(Input { event, is_in_burst: follows_closely || self.has_backlog })
    }
}

pub struct Keyboard {
    /// This channel closes when the terminal cannot be read.
    pub events: mpsc::Receiver<Input>,
    reader: JoinHandle<io::Result<()>>,
}

impl Keyboard {
    pub fn open() -> Self {
        let (sender, events) = mpsc::channel(QUEUE_CAPACITY);
        let reader = thread::spawn(move || {
            let mut reader = EventReader::default();
            while !sender.is_closed() {
                if event::poll(POLL_INTERVAL)? {
                    sender.blocking_send(reader.read()?).ok();
                }
            }
            Ok(())
        });
        Self { events, reader }
    }

    /// Waits for the thread to end, so that later input reaches the next reader.
    pub async fn close(self) {
        drop(self.events);
        tokio::task::spawn_blocking(move || self.reader.join()).await.ok();
    }
}
