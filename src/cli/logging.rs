//! Sets up the diagnostic log: `-v`, `RUST_LOG` and `fleetwatch.log`.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use tracing::{Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt};

use super::output::print_stderr;
use crate::config::paths;
use crate::model::{Text, Time};

const CRATE: &str = "fleetwatch";
/// The target of warnings and source state changes, which `fleetwatch.log` gets by default.
const DEFAULT_TARGET: &str = "fleetwatch::session";
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_QUEUED_LINES: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// Installs the subscriber, if anything is to be logged. Keep the result until the program ends.
///
/// Events enabled by `-v` or `RUST_LOG` go to stderr, or to `fleetwatch.log` in the monitor. If `writes_state_files` is set, the
/// file also gets the events of [`DEFAULT_TARGET`].
pub fn init(verbosity: u8, is_monitor: bool, writes_state_files: bool) -> Option<FlushOnDrop> {
    let requested = requested_targets(verbosity, &std::env::var("RUST_LOG").unwrap_or_default());
    let (for_file, for_stderr) = if is_monitor { (requested, None) } else { (None, requested) };
    let file =
        paths::log().ok().filter(|_| writes_state_files || for_file.is_some()).map(|path| LogFile::start(path.into()));
    let (file, flush) = file.unzip();
    let file_layer =
        file.map(|file| layer(move |line| file.send(line), for_file.unwrap_or_default(), writes_state_files));
    let stderr_layer = for_stderr.map(|targets| layer(print_stderr, targets, false));
    if file_layer.is_some() || stderr_layer.is_some() {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(file_layer).with(stderr_layer))
            .ok();
    }
    flush
}

fn requested_targets(verbosity: u8, rust_log: &str) -> Option<Targets> {
    let parsed = (!rust_log.is_empty()).then(|| rust_log.parse::<Targets>()).transpose();
    let targets = parsed.unwrap_or_else(|error| {
        print_stderr(format_args!("warning: RUST_LOG is ignored ({error}); write it like fleetwatch::source=debug"));
        None
    });
    let level = match verbosity {
        0 => return targets,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    Some(targets.unwrap_or_default().with_target(CRATE, level))
}

fn layer<S>(write: impl Fn(Text) + Send + Sync + 'static, targets: Targets, with_default: bool) -> impl Layer<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    // Libraries are never logged, whatever `RUST_LOG` says: kube, hyper and tower can print headers and bodies.
    let is_enabled = move |event: &Metadata| {
        let (target, level) = (event.target(), event.level());
        let is_default = with_default && target == DEFAULT_TARGET && *level <= Level::INFO;
        target.split("::").next() == Some(CRATE) && (is_default || targets.would_enable(target, level))
    };
    fmt::layer().with_writer(Arc::new(Sanitizer(write))).with_filter(filter_fn(is_enabled))
}

/// Passes each formatted event on as a [`Text`], so that it is one line without terminal escapes.
struct Sanitizer<F>(F);

impl<F: Fn(Text)> Write for &Sanitizer<F> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        (self.0)(Text::new(String::from_utf8_lossy(event).trim_end()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The queue to the thread that writes `fleetwatch.log`. `None` ends that thread.
struct LogFile {
    queue: SyncSender<Option<Text>>,
    dropped: Arc<AtomicUsize>,
}

/// Gives the file's thread a moment to write the last lines.
pub struct FlushOnDrop {
    queue: SyncSender<Option<Text>>,
    ended: Receiver<()>,
}

impl LogFile {
    fn start(path: Box<Path>) -> (Self, FlushOnDrop) {
        let ((queue, lines), (end, ended)) = (mpsc::sync_channel(MAX_QUEUED_LINES), mpsc::channel());
        let file = Self { queue: queue.clone(), dropped: Arc::default() };
        let dropped = Arc::clone(&file.dropped);
        std::thread::spawn(move || {
            while let Ok(Some(line)) = lines.recv() {
                append(&path, &line).ok();
                if let count @ 1.. = dropped.swap(0, Ordering::Relaxed) {
                    append(&path, &format!("{} WARN the disk is too slow; lines dropped: {count}", Time::now())).ok();
                }
            }
            end.send(()).ok();
        });
        (file, FlushOnDrop { queue, ended })
    }

    /// Drops the line if the queue is full, since nothing may wait for the disk.
    fn send(&self, line: Text) {
        if self.queue.try_send(Some(line)).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        self.queue.try_send(None).ok();
        self.ended.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}

/// Opens the file for each line, because another process may have rotated it.
fn append(path: &Path, line: &str) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(file) if file.len() > MAX_FILE_BYTES => fs::rename(path, path.with_extension("log.1"))?,
        Ok(_) => {}
        Err(_) => DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?,
    }
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?.write_all(format!("{line}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn libraries_are_never_logged_and_a_line_has_no_escapes() {
        let (sender, lines) = mpsc::channel();
        let layer = layer(move |line| sender.send(line).unwrap(), requested_targets(0, "trace").unwrap(), false);
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
            tracing::error!(target: "kube_client::client", "Bearer s3cret");
            tracing::trace!(name = %"a\x1b[2J\nb\u{9b}", "own");
        });
        let lines: Vec<_> = lines.try_iter().collect();
        assert!(matches!(&lines[..], [line] if line.ends_with("own name=a[2J b")), "{lines:?}");
    }

    #[test]
    fn the_file_is_private_flushed_at_the_end_and_rotated_when_full() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state/fleetwatch.log");
        append(&path, &"x".repeat(MAX_FILE_BYTES.try_into().unwrap())).unwrap();
        let (file, flush) = LogFile::start(path.as_path().into());
        file.send("last".into());
        flush.queue.send(None).unwrap();
        flush.ended.recv().unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "last\n");
        for path in [path.with_extension("log.1"), path] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        }
    }
}
