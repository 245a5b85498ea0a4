//! The thread that does all of the history's writing, and carries on when the file fails.

use std::mem::take;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use super::batch::{Batch, enqueue};
use super::database::{Unusable, explain};
use super::write::{Retention, Writer};
use crate::model::{Text, Time, Update};

/// The most that a killed process loses.
const FLUSH_EVERY: Duration = Duration::from_millis(250);
const RETRY_AFTER: chrono::TimeDelta = chrono::TimeDelta::seconds(5);

/// Dropping it flushes too, but does not wait.
pub struct Recorder {
    queue: Arc<Mutex<Vec<Batch>>>,
    running: mpsc::Sender<()>,
    thread: JoinHandle<()>,
}

impl Recorder {
    /// Returns at once. Every failure goes to `warn`, once.
    pub fn start(path: PathBuf, retention: Retention, warn: impl Fn(Text) + Send + 'static) -> Self {
        let queue = Arc::<Mutex<Vec<Batch>>>::default();
        let (running, ended) = mpsc::channel();
        let shared = Arc::clone(&queue);
        let thread = std::thread::spawn(move || {
            let mut scribe = RecorderState::new(path, retention, Box::new(warn));
            loop {
                let is_last = ended.recv_timeout(FLUSH_EVERY) != Err(mpsc::RecvTimeoutError::Timeout);
                let (now, batches) = (Time::now(), take(&mut *shared.lock().unwrap_or_else(PoisonError::into_inner)));
                if is_last {
                    return scribe.finish(batches, now);
                }
                scribe.flush(batches, now);
            }
        });
        Self { queue, running, thread }
    }

    /// Never waits for the disk.
    pub fn record(&self, update: Update) {
        if !update.is_empty() {
            let batch = Batch::from(update);
            enqueue(&mut self.queue.lock().unwrap_or_else(PoisonError::into_inner), batch);
        }
    }

    /// Returns when all that was recorded is written.
    pub fn finish(self) {
        drop(self.running);
        self.thread.join().ok();
    }
}

enum Mode {
    Writing(Box<Writer>),
    /// The backlog holds the whole fleet, so that a new writer can begin from it.
    Waiting {
        backlog: Batch,
        until: Time,
    },
    GivenUp,
}

/// The thread's work, with time as an argument.
pub(super) struct RecorderState {
    path: PathBuf,
    retention: Retention,
    warn: Box<dyn Fn(Text)>,
    warning: Option<Text>,
    mode: Mode,
}

impl RecorderState {
    pub fn new(path: PathBuf, retention: Retention, warn: Box<dyn Fn(Text)>) -> Self {
        let mode = Mode::Waiting { backlog: Batch::default(), until: Time::default() };
        Self { path, retention, warn, warning: None, mode }
    }

    pub fn flush(&mut self, mut batches: Vec<Batch>, now: Time) {
        let opened = match std::mem::replace(&mut self.mode, Mode::GivenUp) {
            Mode::GivenUp => return,
            Mode::Waiting { mut backlog, until } if now < until => {
                backlog.extend(batches);
                self.mode = Mode::Waiting { backlog, until };
                return;
            }
            Mode::Waiting { mut backlog, .. } => {
                if self.warning.is_some() {
                    backlog.extend(take(&mut batches));
                    batches.push(Batch { at: now, ..backlog });
                }
                Writer::open(&self.path, self.retention).map(Box::new)
            }
            Mode::Writing(writer) => Ok(writer),
        };
        let (error, mut backlog) = match opened {
            Ok(mut writer) => match writer.write(&batches, now) {
                Ok(()) => {
                    self.mode = Mode::Writing(writer);
                    return self.report_recovery(batches.iter().map(|batch| batch.dropped).sum());
                }
                Err(error) => (explain(error), writer.into_backlog()),
            },
            Err(error) => (explain(error), Batch::default()),
        };
        if !error.is::<Unusable>() {
            backlog.extend(batches);
            self.mode = Mode::Waiting { backlog, until: now + RETRY_AFTER };
        }
        let warning = Text::from(format!("history is not recorded in {}: {error:#}", self.path.display()));
        if self.warning.replace(warning.clone()).as_ref() != Some(&warning) {
            (self.warn)(warning);
        }
    }

    pub fn finish(mut self, batches: Vec<Batch>, now: Time) {
        if let Mode::Waiting { until, .. } = &mut self.mode {
            *until = now;
        }
        self.flush(batches, now);
        if let Mode::Writing(writer) = self.mode {
            // Without this the spans end when the run was last heard, which comes to the same within a second.
            writer.close(now).ok();
        }
    }

    fn report_recovery(&mut self, dropped: usize) {
        if dropped > 0 {
            (self.warn)(format!("history lacks {dropped} changes that the disk did not take in time").into());
        }
        if self.warning.take().is_some() {
            (self.warn)("history is recorded again".into());
        }
    }
}
