//! A program in a pseudo-terminal, and the screen that a user would see.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use super::{WAIT_TIMEOUT, eventually, lock};

/// Ends a frame in a program that synchronizes its output.
const FRAME_END: &[u8] = b"\x1b[?2026l";
const FRAME_BEGIN: &[u8] = b"\x1b[?2026h";

type Observer = Box<dyn FnMut(&str) + Send>;

/// The program is killed when this is dropped.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Option<Box<dyn MasterPty + Send>>,
    shared: Arc<(Mutex<Display>, Condvar)>,
}

struct Display {
    parser: vt100::Parser,
    /// The screen after the latest whole frame.
    text: String,
    output: Vec<u8>,
    is_mid_frame: bool,
    /// `None` once the terminal has hung up.
    keyboard: Option<Box<dyn Write + Send>>,
    observer: Option<Observer>,
    is_closed: bool,
}

impl Terminal {
    pub fn open(command: &Command, columns: u16, rows: u16) -> Self {
        let pair = portable_pty::native_pty_system().openpty(size(columns, rows)).expect("a pseudo-terminal");
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.env_clear();
        for (name, value) in command.get_envs() {
            builder.env(name, value.unwrap_or_default());
        }
        builder.cwd(command.get_current_dir().expect("a working folder"));
        let child = pair.slave.spawn_command(builder).expect("the program starts");
        let display = Display {
            parser: vt100::Parser::new(cells(rows), cells(columns), 0),
            text: String::new(),
            output: Vec::new(),
            is_mid_frame: false,
            keyboard: pair.master.take_writer().ok(),
            observer: None,
            is_closed: false,
        };
        let shared = Arc::new((Mutex::new(display), Condvar::new()));
        let (reader, for_reader) = (pair.master.try_clone_reader().expect("a reader"), Arc::clone(&shared));
        std::thread::spawn(move || pump(reader, &for_reader));
        Self { child, master: Some(pair.master), shared }
    }

    /// Sends raw input: `\r` is Enter, `\x1b` is Escape and `\x03` is ctrl-c.
    pub fn send(&self, keys: &str) {
        lock(&self.shared.0).send(keys);
    }

    pub fn screen(&self) -> String {
        lock(&self.shared.0).text.clone()
    }

    /// Returns everything that the program wrote, including escape sequences.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&lock(&self.shared.0).output).into_owned()
    }

    /// Shows `observer` every screen from now on.
    pub fn observe(&self, observer: impl FnMut(&str) + Send + 'static) {
        lock(&self.shared.0).observer = Some(Box::new(observer));
    }

    /// Returns the screen that passed `test`.
    #[track_caller]
    pub fn wait_until(&self, what: &str, test: impl Fn(&str) -> bool) -> String {
        let (display, changed) = &*self.shared;
        let is_waiting = |display: &mut Display| !display.is_closed && !test(&display.text);
        let waited = changed.wait_timeout_while(lock(display), WAIT_TIMEOUT, is_waiting);
        let screen = waited.unwrap_or_else(PoisonError::into_inner).0.text.clone();
        assert!(test(&screen), "waited in vain for {what}; the screen is:\n{screen}");
        screen
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(&format!("`{text}`"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_for_no(&self, text: &str) -> String {
        self.wait_until(&format!("`{text}` to go"), |screen| !screen.contains(text))
    }

    /// Waits for one line with all of `parts`.
    #[track_caller]
    pub fn wait_for_line(&self, parts: &[&str]) -> String {
        self.wait_until(&format!("a line with {parts:?}"), |screen| {
            screen.lines().any(|line| parts.iter().all(|part| line.contains(part)))
        })
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        lock(&self.shared.0).parser.screen_mut().set_size(cells(rows), cells(columns));
        self.master.as_ref().expect("an open terminal").resize(size(columns, rows)).expect("a new size");
    }

    /// Returns whether the main screen and its cursor are back.
    pub fn is_restored(&self) -> bool {
        let display = lock(&self.shared.0);
        !display.parser.screen().alternate_screen() && !display.parser.screen().hide_cursor()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn id(&self) -> u32 {
        self.child.process_id().expect("a process")
    }

    pub fn signal(&self, name: &str) {
        super::signal(self.id(), name);
    }

    /// Closes the terminal, as a lost SSH connection does.
    pub fn hang_up(&mut self) {
        lock(&self.shared.0).keyboard = None;
        // The reader lets go of its end after the next output, and a new size makes the program draw.
        self.resize(100, 30);
        self.master = None;
    }

    /// Waits for the program's end and for its last output. `None` if a signal ended it.
    #[track_caller]
    pub fn finish(&mut self) -> Option<u32> {
        let status = eventually("the program to end", || self.child.try_wait().expect("its status"));
        eventually("its last output", || lock(&self.shared.0).is_closed.then_some(()));
        status.signal().is_none().then(|| status.exit_code())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_running() {
            self.signal("KILL");
            self.child.wait().ok();
        }
    }
}

impl Display {
    fn send(&mut self, keys: &str) {
        if let Some(keyboard) = &mut self.keyboard {
            keyboard.write_all(keys.as_bytes()).ok();
        }
    }

    /// Takes output up to the next byte that can end a query or a frame.
    fn take(&mut self, chunk: &[u8]) {
        self.parser.process(chunk);
        self.output.extend_from_slice(chunk);
        if self.output.ends_with(b"\x1b[c") {
            self.send("\x1b[?62c");
        } else if self.output.ends_with(b"\x1b[6n") {
            let (row, column) = self.parser.screen().cursor_position();
            self.send(&format!("\x1b[{};{}R", row + 1, column + 1));
        } else if self.output.ends_with(FRAME_BEGIN) {
            self.is_mid_frame = true;
        } else if self.output.ends_with(FRAME_END) {
            self.is_mid_frame = false;
            self.show();
        }
    }

    fn show(&mut self) {
        let screen = self.parser.screen();
        self.text = screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n");
        if let Some(observer) = &mut self.observer {
            observer(&self.text);
        }
    }
}

fn pump(mut reader: Box<dyn Read + Send>, (display, changed): &(Mutex<Display>, Condvar)) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = reader.read(&mut buffer) {
        let mut display = lock(display);
        if display.keyboard.is_none() {
            break;
        }
        buffer[..length].split_inclusive(|byte| b"cnhl".contains(byte)).for_each(|chunk| display.take(chunk));
        if !display.is_mid_frame {
            display.show();
        }
        changed.notify_all();
    }
    lock(display).is_closed = true;
    changed.notify_all();
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a screen with some room")
}
