//! Puts a finished executable or archive where the user asked for it.
//!
//! It gets there by a rename wherever that is possible, so a failed or interrupted build leaves the
//! target as it was, and a program that is running is not disturbed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::time::SystemTime;

use camino::Utf8Path;
use gannet_host::system::{self, Status, rename_over};
use gannet_host::{Context, Result, Stamp, fail};
use gannet_link::Executable;

/// How the files start that a Go build makes, for any system.
const SIGNATURES: [&[u8]; 15] = [
    b"\x7fELF",
    b"!<arch>\n",
    b"\0asm",
    // Mach-O.
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    b"\xfe\xed\xfa\xcf",
    b"\xfe\xed\xfa\xce",
    // Windows. `MZ` alone could be the start of a text.
    b"MZ\x90\0\x03\0",
    b"MZ\x78\0\x01\0",
    // AIX.
    b"<bigaf>\n",
    b"\x01\xdf",
    b"\x01\xf7",
    // Plan 9.
    b"\0\0\x01\xeb",
    b"\0\0\x06\x47",
    b"\0\0\x8a\x97",
];

/// Whether `path` is a file of a kind that a build makes.
pub fn is_build_output(path: &Utf8Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(8).read_to_end(&mut start)).is_ok()
        && SIGNATURES.iter().any(|signature| start.starts_with(signature))
}

/// Writes `executable` to a new file.
pub fn write_executable(executable: &Executable, path: &Utf8Path) -> Result<()> {
    let mut file = system::create_executable(path, executable.size()).cannot("write", path)?;
    executable.write(&mut file).cannot("write", path)
}

/// Moves the file `made` to `target`. Gives its stamp there, if no other writer can share that.
pub fn install(made: &Utf8Path, target: &Utf8Path) -> Result<Option<Stamp>> {
    // A slip such as `-o main.go` must not cost the user a file.
    match target.metadata() {
        Ok(found) if found.is_dir() => {
            fail!("cannot write {target}: a directory has that name; choose another with -o")
        }
        Ok(found) if !found.is_file() => overwrite(made, target),
        Ok(found) if found.len() > 0 && !is_build_output(target) => {
            fail!("will not overwrite {target}, which is not an executable or an archive")
        }
        _ => replace(made, target),
    }
    .cannot("write", target)
    .inspect(|_| _ = fs::remove_file(made))
}

/// Marks `target` as new, if it still has the stamp `known`. Gives its stamp after that.
pub fn refresh(target: &Utf8Path, known: Stamp) -> Option<Stamp> {
    // Opening a pipe would wait for a writer.
    let file = target.is_file().then(|| system::open_for_times(target).ok())??;
    stamp_of(&file).filter(|&stamp| stamp == known)?;
    _ = file.set_modified(SystemTime::now());
    stamp_of(&file)
}

/// The stamp comes from the open file, since another build may take over its name at any time.
fn stamp_of(file: &File) -> Option<Stamp> {
    Status::of_open(file).map(Stamp::from)
}

fn replace(made: &Utf8Path, target: &Utf8Path) -> io::Result<Option<Stamp>> {
    let directory = target.parent().unwrap_or(".".into());
    fs::create_dir_all(directory)?;
    let mut source = File::open(made)?;
    if !system::passes_on_its_group(directory) && rename_over(made, target).is_ok() {
        return Ok(stamp_of(&source));
    }
    // A link such as /dev/stdout is not the user's to lose.
    if target.is_symlink() && target.exists() {
        return overwrite(made, target);
    }
    let mode = Status::of_open(&source).map_or(0o777, |status| status.mode);
    let copied = system::temporary_file(directory, mode).and_then(|copy| {
        io::copy(&mut source, &mut copy.as_file())?;
        // A file that is still open for writing cannot be run.
        let copy = copy.into_temp_path();
        let file = File::open(&copy)?;
        let copy = copy.keep()?;
        rename_over(&copy, target).inspect_err(|_| _ = fs::remove_file(&copy))?;
        Ok(stamp_of(&file))
    });
    // The user may be free to write the file but not its directory, or it may be a mount point.
    let locked =
        [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem, ErrorKind::ResourceBusy];
    match copied {
        Err(error) if locked.contains(&error.kind()) && target.exists() => overwrite(made, target),
        other => other,
    }
}

fn overwrite(made: &Utf8Path, target: &Utf8Path) -> io::Result<Option<Stamp>> {
    let mut source = File::open(made)?;
    io::copy(&mut source, &mut File::options().write(true).truncate(true).open(target)?)?;
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_never_that_of_another_builds_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = |name| Utf8Path::from_path(directory.path()).unwrap().join(name);
        let [ours, theirs] = ["\x7fELF ours", "\x7fELF them"].map(|text| {
            fs::write(path("made"), text).unwrap();
            install(&path("made"), &path("target")).unwrap().unwrap()
        });
        assert!(refresh(&path("target"), ours).is_none());
        assert_eq!(refresh(&path("target"), theirs), Stamp::of(path("target")));
    }
}
