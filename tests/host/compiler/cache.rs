//! The disk cache.

use super::{answer, ask, compile, entries, files, played_child, saxpy, start};
use std::fs::{self, File};
use std::path::Path;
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
    assert_eq!(files(home.path().join("terrane")).len(), 2, "an entry for each level");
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
    let paths = files(&folder);
    let contents = || paths.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let good = contents();
    fn flip(bytes: &mut [u8], at: usize) {
        bytes[at] ^= 1;
    }
    // The version, the key and the content are each changed, and then the file is cut short.
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| flip(bytes, 14),
        |bytes| flip(bytes, 20),
        |bytes| flip(bytes, 55),
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for damage in damages {
        for (path, mut bytes) in paths.iter().zip(good.clone()) {
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(run(), "compiled");
        assert_eq!(contents(), good);
    }
    for path in &paths {
        fs::remove_file(path).and_then(|()| fs::create_dir(path)).unwrap();
    }
    assert_eq!(run(), "compiled");
    assert_eq!(files(&folder).len(), 2, "no draft is left");
}

#[test]
fn either_level_serves_alone() {
    if played_child(compile) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let run = || ask(&[("TERRANE_CACHE", &folder.path())]);
    run();
    let mut written_again = 0;
    for path in files(&folder) {
        let bytes = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert_eq!(run(), "cached");
        written_again += usize::from(path.exists());
        fs::write(&path, bytes).unwrap();
    }
    assert_eq!(written_again, 1, "a hit on the whole kernel never gets as far as LLVM's entry");
}

#[test]
fn exported_code_is_the_same_from_the_cache_and_follows_its_settings() {
    let export = || {
        let code = saxpy::compile(Target::sm(std::env::var("SM").unwrap().parse().unwrap()))?;
        let mut bundle = terrane::Bundle::new();
        bundle.add(&code);
        Ok(format!("{} {:?} {:?}", code.nvvm_ir(), code.parameters(), bundle.to_bytes()))
    };
    if played_child(export) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let run = |sm: &str, line_info: &str| {
        ask(&[("TERRANE_CACHE", &folder.path()), ("SM", &sm), ("TERRANE_LINE_INFO", &line_info)])
    };
    let all = || [run("90", "0"), run("75", "0"), run("90", "1")];
    let compiled = all();
    assert!(compiled[0] != compiled[1] && compiled[0] != compiled[2]);
    let written = entries(&folder);
    assert_eq!(all(), compiled);
    assert_eq!(entries(&folder), written);
}

#[test]
fn another_llvm_file_misses() {
    if played_child(compile) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("libLLVM.so");
    std::os::unix::fs::symlink(terrane::llvm_path().unwrap(), &link).unwrap();
    let run = |llvm| ask(&[("TERRANE_CACHE", &folder.path()), ("TERRANE_LLVM", &llvm)]);
    assert_eq!([Path::new(""), &link, &link].map(run), ["compiled", "compiled", "cached"]);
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
    assert_eq!(files(folder.path().join("new")).len(), 2);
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
        entries(&folder)
    };
    assert_eq!(run(), run(), "no entry was written again");
}
