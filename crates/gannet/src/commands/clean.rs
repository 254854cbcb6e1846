//! `clean`: removes what it is asked to from Gannet's cache, and leaves the rest to `go clean`.
//!
//! Gannet's executables have the go command's names and its modules are in the go command's
//! module cache, so that command knows best what else there is to remove.

use gannet_build::Result;

use crate::arguments::Arguments;
use crate::delegate;
use crate::terminal::print;

pub fn clean(arguments: &Arguments) -> Result<u8> {
    // The go command refuses these command lines, and then nothing may be gone.
    let is_wrong = arguments.is_for_go || !arguments.operands.is_empty();
    for part in arguments.cleaned.iter().filter(|_| !is_wrong) {
        if arguments.is_dry_run || arguments.verbosity.commands {
            print(&format!("rm -rf {}\n", part.directory()?))?;
        }
        if !arguments.is_dry_run {
            part.remove()?;
        }
    }
    delegate::pass_through(&arguments.words_for_go)
}
