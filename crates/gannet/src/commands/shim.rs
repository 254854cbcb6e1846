//! Links named `go` that lead to Gannet: the user's, and one for the programs that Gannet starts.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_build::system::{self, Folder, extend_paths, link_to_file, program_file, program_name};
use gannet_build::{
    Context, Digest, Result, absolute, cache_directory, current_directory, fail, split_flag,
};

use crate::help::no_flag;
use crate::terminal::print;

/// `gannet shim`, with the words that follow it.
pub fn shim(words: &[String]) -> Result<u8> {
    let (mut removes, mut named) = (false, None);
    for word in words {
        match split_flag(word) {
            Some(("remove", None)) => removes = true,
            Some((name, _)) => fail!("{}", no_flag("shim", name, &[])),
            None if named.is_some() => fail!("name one directory at most"),
            None => named = Some(absolute(&current_directory()?, word)),
        }
    }
    let usual = || Some(system::folder(Folder::Data)?.join("gannet/bin"));
    let Some(directory) = named.or_else(usual) else {
        fail!("name a directory, as HOME is not set")
    };
    let (link, own) = (directory.join(program_file("go")), own_executable()?);
    if link.symlink_metadata().is_ok() {
        // A link to a Gannet that has since moved is Gannet's to replace, too.
        let is_own = |target: PathBuf| target == own || program_name(&target) == Some("gannet");
        if !fs::read_link(&link).is_ok_and(is_own) {
            fail!("{link} is not a link to Gannet, so it stays; name another directory");
        }
        fs::remove_file(&link).cannot("remove", &link)?;
    } else if removes {
        eprintln!("gannet: there is no {link}");
    }
    if !removes {
        make_link(&own, &directory)?;
        print(&format!("{directory}\n"))?;
    }
    Ok(0)
}

fn own_executable() -> Result<PathBuf> {
    system::own_executable().cannot("find", "Gannet's own executable")
}

fn make_link(own: &Path, directory: &Utf8Path) -> Result<()> {
    match fs::create_dir_all(directory)
        .and_then(|()| link_to_file(own, directory.join(program_file("go"))))
    {
        // Another Gannet was quicker.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && directory.is_dir() => Ok(()),
        made => made.cannot("make a link in", directory),
    }
}

/// A directory in the cache that holds nothing but a link to this executable.
fn own_link_directory() -> Result<Utf8PathBuf> {
    let own = own_executable()?;
    let directory = cache_directory()?.join(format!("as-go/{:.16}", Digest::of(&own)));
    if !directory.join(program_file("go")).is_symlink() {
        make_link(&own, &directory)?;
    }
    Ok(directory)
}

/// The `PATH` of a program that Gannet starts. If that runs `go`, it gets the release in `root`:
/// through Gannet, if it is to `stand_in`.
pub fn search_path(root: &Utf8Path, stand_in: bool) -> OsString {
    let mut path = OsString::new();
    match stand_in.then(own_link_directory) {
        Some(Ok(directory)) => path.push(directory),
        Some(Err(error)) => {
            eprintln!("gannet: `go` will mean the stock go command, as Gannet {error}")
        }
        None => {}
    }
    extend_paths(&mut path, root.join("bin"));
    if let Some(rest) = std::env::var_os("PATH").filter(|rest| !rest.is_empty()) {
        extend_paths(&mut path, rest);
    }
    path
}
