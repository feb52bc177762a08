//! The disk cache.

use super::{answer, ask, compile, files, played_child, saxpy, start};
use std::fs::{self, File};
use std::time::{Duration, SystemTime};
use terrane::prelude::*;

#[test]
fn a_hit_loads_no_llvm() {
    if played_child(compile) {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let settings: [(_, &dyn AsRef<_>); 2] = [("TERRANE_CACHE", &""), ("XDG_CACHE_HOME", &home.path())];
    assert_eq!([ask(&settings), ask(&settings)], ["compiled", "cached"]);
    assert_eq!(files(home.path().join("terrane")).len(), 1);
    assert_eq!(ask(&settings[1..]), "compiled", "the cache is off");
}

#[test]
fn a_damaged_or_foreign_entry_costs_a_recompile() {
    if played_child(compile) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let run = || ask(&[("TERRANE_CACHE", &folder.path())]);
    run();
    let entry = files(&folder).remove(0);
    let good = fs::read(&entry).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    // The version, the key and the code are each changed, and then the file is cut short.
    for bad in
        [flipped(14), flipped(20), flipped(good.len() - 9), good[..good.len() / 2].to_vec(), Vec::new()]
    {
        fs::write(&entry, bad).unwrap();
        assert_eq!(run(), "compiled");
        assert_eq!(fs::read(&entry).unwrap(), good);
    }
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    assert_eq!(run(), "compiled");
    assert_eq!(files(&folder), [entry], "no draft is left");
}

#[test]
fn an_unwritable_folder_costs_a_recompile() {
    if played_child(compile) {
        return;
    }
    // Permissions would not stop the superuser.
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(ask(&[("TERRANE_CACHE", &file.path().join("cache"))]), "compiled");
}

#[test]
fn processes_can_share_a_folder() {
    if played_child(compile) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let children = [(); 6].map(|()| start(&[("TERRANE_CACHE", &folder.path().join("new"))]));
    assert!(children.map(answer).iter().all(|answer| answer == "compiled" || answer == "cached"));
    assert_eq!(files(folder.path().join("new")).len(), 1);
    assert_eq!(ask(&[("TERRANE_CACHE", &folder.path().join("new"))]), "cached");
}

#[test]
fn the_oldest_entries_go_and_other_files_stay() {
    if played_child(compile) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let paths = [
        "notes.kernel".into(),
        format!("{:032x}.7-0.kernel", 1),
        format!("{:032x}.kernel", 2),
        format!("{:032x}.kernel", 3),
    ];
    let paths = paths.map(|name| folder.path().join(name));
    for (age, path) in (1..=4).rev().zip(&paths) {
        let sparse = File::create(path).unwrap();
        sparse.set_len(100 << 20).unwrap();
        sparse.set_modified(SystemTime::now() - Duration::from_secs(1000 * age)).unwrap();
    }
    let run = || ask(&[("TERRANE_CACHE", &folder.path())]);
    assert_eq!([run(), run()], ["compiled", "cached"]);
    assert_eq!(paths.map(|path| path.exists()), [true, false, false, true]);
}

#[test]
fn machine_code_is_cached_too() {
    let launch = || {
        let device = Device::cpu()?;
        let mut y = device.upload(&[1.0, 2.0])?;
        saxpy::launch(&device, 2, 3.0, &device.upload(&[1.0, 2.0])?, &mut y)?;
        Ok(format!("{:?}", y.to_vec()?))
    };
    if played_child(launch) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let run = || {
        assert_eq!(ask(&[("TERRANE_CACHE", &folder.path())]), "[4.0, 8.0]");
        std::os::unix::fs::MetadataExt::ino(&files(&folder)[0].metadata().unwrap())
    };
    assert_eq!(run(), run(), "the entry was not written again");
}
