//! The scanner, parser and syntax tree of Go. Nothing here knows about types.
//!
//! [`parse`] never fails: it returns whatever it understood, with the problems that it met. It
//! reads each byte once, and bounds the depth of the tree so that later phases may recurse on it.

pub mod constraint;
mod directive;
mod encoding;
mod literal;
mod parser;
mod scanner;
mod token;
mod tree;
mod unicode;

use gannet_base::Source;
use gannet_target::Release;

pub use directive::Directive;
pub use literal::{rune_value, string_value};
pub use parser::{MAX_CHAIN, MAX_NESTING};
pub use tree::*;
pub use unicode::{is_exported, is_printable};

/// How much of a file to read, and what to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Stop after the imports. The text after them is not looked at.
    pub header_only: bool,
    /// Fill [`File::comments`].
    pub keep_comments: bool,
}

/// Parses `source` as the newest release does, which accepts all that the others do.
pub fn parse(source: &mut Source, options: Options) -> File {
    let [.., newest] = Release::ALL;
    parse_as(newest, source, options)
}

/// Parses `source` as the compiler of `release` does, and records its line directives in it.
pub fn parse_as(release: Release, source: &mut Source, options: Options) -> File {
    let (file, line_directives) = parser::parse(release, source, options);
    source.line_directives = line_directives;
    file
}
