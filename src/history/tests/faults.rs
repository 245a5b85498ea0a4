//! Files that cannot be written or must not be, and older versions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rusqlite::Connection;

use super::*;
use crate::history::database::{MIGRATIONS, open_to_write};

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
    type Spoil = fn(&File);
    let cases: [(&str, Spoil); 5] = [
        ("damaged", |file| overwrite(file, 0..100)),
        ("damaged", |file| overwrite(file, 5 * 4096..6 * 4096)),
        ("damaged", |file| fs::File::options().write(true).open(file.path()).unwrap().set_len(9000).unwrap()),
        ("a newer fleetwatch", |file| execute(file, "PRAGMA user_version = 99")),
        ("another program's", |file| execute(file, "PRAGMA application_id = 0; PRAGMA user_version = 0")),
    ];
    for (want, spoil) in cases {
        let file = recorded();
        spoil(&file);
        let before = fs::read(file.path()).unwrap();
        let mut process = file.watch(10, &[cluster("pay", Some(1))]);
        process.idle_until(100);
        process.scribe.finish(Vec::new(), at(100));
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
    assert_eq!((file.story(40).as_str(), file.snapshot(40).clusters()[0].state), ("20 upgrading", State::Upgrading));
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
fn a_migration_keeps_the_data_and_happens_whole_or_not_at_all() {
    let file = recorded();
    let with = |steps: &[&'static str]| open_to_write(&file.path(), &[MIGRATIONS, steps].concat()).map(drop);
    assert!(with(&["CREATE TABLE notes (text)", "no SQL"]).is_err());
    assert_eq!((file.rows("sqlite_schema WHERE name = 'notes'"), file.snapshot(5).clusters().len()), (0, 1));

    let mut older = file.watch(10, &[cluster("pay", None)]);
    for _ in 0..2 {
        with(&["CREATE TABLE notes (text)", "INSERT INTO notes SELECT name FROM clusters"]).unwrap();
    }
    assert_eq!((file.rows("notes"), file.rows("frames")), (1, 1));
    older.see(11, cluster("pay", Some(1)));
    assert!(older.warnings.borrow()[0].contains("a newer fleetwatch"));
    assert_eq!(file.rows("frames"), 1, "a process of the older version stops writing");
}
