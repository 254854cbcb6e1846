//! `clean`: removes what it is asked to from Gannet's cache, and leaves the rest to `go clean`.
//!
//! Gannet's executables have the go command's names and its modules are in the go command's
//! module cache, so that command knows best what else there is to remove.

use gannet_build::Result;

use crate::arguments::{Arguments, CleanFlags};
use crate::delegate;
use crate::terminal::print;

pub fn clean(arguments: &Arguments<CleanFlags>) -> Result<u8> {
    // The go command refuses these command lines, and then nothing may be gone.
    let is_wrong = arguments.flags.has_unknown_flag || !arguments.common.operands.is_empty();
    for part in arguments.flags.parts.iter().filter(|_| !is_wrong) {
        if arguments.flags.is_dry_run || arguments.common.verbosity.commands {
            print(&format!("rm -rf {}\n", part.directory()?))?;
        }
        if !arguments.flags.is_dry_run {
            part.remove()?;
        }
    }
    delegate::pass_through(&arguments.common.words_for_go)
}
