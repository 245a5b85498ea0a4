//! Tests files that cannot or must not be written.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::*;
use crate::history::database;

fn recorded() -> File {
    let file = File::new();
    file.watch(0, &[cluster("pay", None)]).quit(5);
    file
}

fn overwrite(file: &File, range: std::ops::Range<usize>) {
    let mut bytes = fs::read(file.path()).unwrap();
    bytes[range].fill(0xAB);
    fs::write(file.path(), bytes).unwrap();
}

fn execute(file: &File, statements: &str) {
    Connection::open(file.path()).unwrap().execute_batch(statements).unwrap();
}

#[test]
fn a_file_that_is_not_ours_to_write_gives_one_warning_and_stays_as_it_is() {
    type Damage = fn(&File);
    let cases: [(&str, Damage); 5] = [
        ("damaged", |file| overwrite(file, 0..100)),
        ("damaged", |file| overwrite(file, 5 * 4096..6 * 4096)),
        ("damaged", |file| fs::File::options().write(true).open(file.path()).unwrap().set_len(9000).unwrap()),
        ("a newer fleetwatch", |file| execute(file, "PRAGMA user_version = 99")),
        ("another program's", |file| execute(file, "PRAGMA application_id = 0; PRAGMA user_version = 0")),
    ];
    for (want, damage) in cases {
        let file = recorded();
        damage(&file);
        let before = fs::read(file.path()).unwrap();
        let mut process = file.watch(10, &[cluster("pay", Some(1))]);
        process.idle_until(100);
        let lost = process.recorder.finish(Vec::new(), at(100)).unwrap_err().to_string();
        assert!(lost.contains(want), "{lost}");
        let warnings = process.warnings.borrow();
        assert!(matches!(&warnings[..], [warning] if warning.contains(want)), "{want}: {warnings:?}");
        assert!(fs::read(file.path()).unwrap() == before, "{want}: the file was changed");
    }
}

#[test]
fn changes_wait_for_a_folder_that_cannot_be_written() {
    let file = File::new();
    let folder = file.folder.path().join("state");
    fs::write(&folder, "in the way").unwrap();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.note(20, &[change(20, "State", "upgrading", "")]);
    process.see(21, cluster("pay", Some(2)));
    fs::remove_file(&folder).unwrap();
    process.idle_until(40);
    let warnings = process.warnings.borrow();
    assert!(
        matches!(&warnings[..], [lost, back] if lost.contains("make its folder writable") && back.contains("again")),
        "{warnings:?}"
    );
    assert_eq!((file.summary(40).as_str(), file.snapshot(40).clusters()[0].state), ("20 upgrading", State::Upgrading));
}

#[test]
fn a_file_that_is_removed_is_begun_again_with_the_whole_fleet() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    fs::remove_file(file.path()).unwrap();
    process.idle_until(40);
    assert_eq!(file.snapshot(40).clusters().len(), 1);
}

#[test]
fn only_the_owner_can_read_the_files() {
    let file = File::new();
    let _running = file.watch(0, &[cluster("pay", None)]);
    let folder = file.folder.path().join("state");
    let mode = |path: PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    let files: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| mode(entry.unwrap().path())).collect();
    assert_eq!((mode(folder), files), (0o700, vec![0o600; 3]));
}

#[test]
fn a_process_stops_writing_once_a_newer_one_has_migrated_the_file() {
    let file = File::new();
    let mut older = file.watch(10, &[cluster("pay", None)]);
    execute(&file, "PRAGMA user_version = 3");
    older.see(11, cluster("pay", Some(1)));
    assert!(older.warnings.borrow()[0].contains("a newer fleetwatch"));
    assert_eq!(file.rows("frames"), 1);
}

#[test]
fn recording_resumes_when_a_damaged_file_is_moved_away() {
    let file = recorded();
    overwrite(&file, 0..100);
    let mut process = file.watch(10, &[cluster("pay", None)]);
    process.note(12, &[change(12, "Ready", "False", "1")]);
    fs::rename(file.path(), file.folder.path().join("damaged.db")).unwrap();
    process.idle_until(40);
    assert_eq!(file.summary(40), "12 False");
}

#[test]
fn ending_with_a_backlog_says_what_is_lost() {
    let file = File::new();
    fs::write(file.folder.path().join("state"), "in the way").unwrap();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.note(20, &[change(20, "Ready", "False", "1"), change(20, "Ready", "True", "2")]);
    let lost = process.recorder.finish(Vec::new(), at(21)).unwrap_err().to_string();
    assert!(
        lost.starts_with("2 changes and the states of 1 cluster are lost") && lost.contains(&at(0).to_string()),
        "{lost}"
    );
}

#[test]
fn a_file_on_a_network_file_system_leaves_the_write_ahead_log_for_good() {
    let file = recorded();
    let journal_mode = || {
        let db = Connection::open(file.path()).unwrap();
        db.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0)).unwrap()
    };
    database::configure(&Connection::open(file.path()).unwrap(), false, false).unwrap();
    assert_eq!(journal_mode(), "delete");

    // These run on a local disk, as processes on the file server would.
    let [mut one, mut other] = [(); 2].map(|()| file.watch(10, &[cluster("pay", None)]));
    one.note(11, &[change(11, "Ready", "False", "1")]);
    other.note(12, &[change(12, "Ready", "True", "2")]);
    assert_eq!((journal_mode().as_str(), file.summary(12).as_str()), ("delete", "5 lost, 10 live, 11 False, 12 True"));
    assert_eq!(fs::read_dir(file.path().parent().unwrap()).unwrap().count(), 1, "there is no shared memory file");
}

#[test]
fn a_file_system_that_is_not_known_to_be_local_counts_as_a_network() {
    assert!(!database::is_on_local_disk("/proc".as_ref()));
}

#[test]
fn a_damaged_frame_is_reported_and_never_replayed() {
    let file = recorded();
    execute(&file, "UPDATE frames SET body = unhex(substr(hex(body), 1, 200) || 'FFFF' || substr(hex(body), 205))");
    let error = file.history().snapshot_at(at(5)).unwrap_err();
    assert!(format!("{error:#}").contains("it is damaged"), "{error:#}");
}
