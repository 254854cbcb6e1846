//! What the loader needs from each source file.

use gannet_base::{Name, Pos, Source, Span};
use gannet_cache::{Checksum, Digest};
use gannet_host::Stamp;
use gannet_syntax::constraint::find_constraint;
use gannet_syntax::{File, Options};
use serde::{Deserialize, Serialize};

/// A piece of a source file, and where it starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Located {
    /// What it says.
    pub text: String,
    /// Its line, from 1.
    pub line: u32,
    /// Its column, from 1, or 0 if that is unknown.
    pub column: u32,
}

/// A source file, or a file that is embedded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ScannedFile {
    /// Its path from the package's directory.
    pub name: String,
    /// The hash of its contents.
    pub digest: Digest,
    /// The line and the formula of its build constraint.
    pub constraint: Option<(u32, String)>,
    /// The line of a second `//go:build`, which a Go file may not have.
    pub second_constraint: Option<u32>,
    /// The name in its package clause, if that could be read.
    pub package: Option<Located>,
    /// The path in an `// import "path"` comment after that name.
    pub import_comment: Option<Located>,
    /// The paths that it imports.
    pub imports: Vec<Located>,
    /// The arguments of its `go:embed` directives.
    pub embeds: Vec<Located>,
    /// The arguments of its `go:debug` directives.
    pub debug: Vec<Located>,
    /// What follows each `#cgo` in its preambles.
    pub cgo: Vec<Located>,
    pub(crate) stamp: Option<Stamp>,
    /// Tells whether what is read later is still what was hashed.
    pub(crate) sum: Checksum,
}

impl ScannedFile {
    /// Whether it imports `path`.
    pub fn imports(&self, path: &str) -> bool {
        self.imports.iter().any(|import| import.text == path)
    }

    /// Reads the header of a source file.
    pub fn of_source(name: &str, text: Vec<u8>) -> Self {
        let mut file = Self::of_data(name, &text);
        if !name.ends_with(".syso") {
            // Where lines end in a lone carriage return, the compiler has the better message.
            file.constraint = find_constraint(&text).filter(|(_, formula)| !formula.contains('\r'));
        }
        if name.ends_with(".go") {
            file.read_go_header(Source::new(Name::new(""), text));
        }
        file
    }

    pub(crate) fn of_data(name: &str, bytes: &[u8]) -> Self {
        let (digest, sum) = (Digest::of_bytes(bytes), Checksum::of(bytes));
        Self { name: name.to_owned(), digest, sum, ..Self::default() }
    }

    fn read_go_header(&mut self, mut source: Source) {
        let options = Options { header_only: true, keep_comments: true };
        let mut tree = gannet_syntax::parse(&mut source, options);
        if tree.imports.iter().any(|import| import.path.as_str() == "embed") {
            tree = gannet_syntax::parse(&mut source, Options { header_only: false, ..options });
        }
        // Finding a line takes a table of all, and little of the text is of any more use.
        let imports = tree.imports.iter().map(|import| import.span.end);
        let ends = imports.chain(tree.comments.last().map(|comment| comment.end));
        let name = tree.package.map(|it| it.pos.span(it.name.as_str().len()).end);
        let end = ends.chain(name).max().unwrap_or(source.base);
        source.text.truncate((end.0 - source.base.0) as usize);
        let at = |pos, text: &str| located(&source, pos, text);
        self.package = tree.package.map(|name| at(name.pos, name.name.as_str()));
        self.import_comment = import_comment(&source, &tree);
        self.imports = tree.imports.iter().map(|it| at(it.span.start, it.path.as_str())).collect();
        for directive in &tree.directives {
            let list = match directive.verb.as_str() {
                "embed" if self.imports("embed") => &mut self.embeds,
                "debug" if directive.span.start < tree.package_pos => &mut self.debug,
                _ => continue,
            };
            list.push(at(directive.span.start, &directive.arguments));
        }
        let header = tree.directives.iter().filter(|it| it.span.start < tree.package_pos);
        let second = header.filter(|directive| directive.verb.as_str() == "build").nth(1);
        self.second_constraint = second.map(|directive| at(directive.span.start, "").line);
        self.cgo = cgo_lines(&source, &tree);
    }
}

fn located(source: &Source, pos: Pos, text: &str) -> Located {
    let location = source.actual_location(pos);
    Located { text: text.to_owned(), line: location.line, column: location.column }
}

fn import_comment(source: &Source, tree: &File) -> Option<Located> {
    let name = tree.package?;
    let end = name.pos.span(name.name.as_str().len()).end;
    let comment = *tree.comments.iter().find(|comment| comment.start >= end)?;
    let gap = source.slice(Span { start: end, end: comment.start });
    let text = str::from_utf8(source.slice(comment)).ok()?;
    let words = text[2..].trim_end_matches("*/").trim().strip_prefix("import")?.trim_start();
    let path = words.strip_prefix(['"', '`'])?.strip_suffix(['"', '`'])?;
    gap.iter().all(|byte| b" \t".contains(byte)).then(|| located(source, comment.start, path))
}

fn cgo_lines(source: &Source, tree: &File) -> Vec<Located> {
    let mut lines = Vec::new();
    for import in tree.imports.iter().filter(|import| import.path.as_str() == "C") {
        // The preamble is the run of comments that ends on the line before the import.
        let mut next_line = source.actual_location(import.lead.end).line;
        let start = lines.len();
        for &comment in tree.comments.iter().rev().filter(|it| it.end <= import.lead.end) {
            let text = String::from_utf8_lossy(source.slice(comment));
            let first_line = source.actual_location(comment.start).line;
            let last_line = first_line + text.matches('\n').count() as u32;
            if comment.start < import.lead.start || last_line + 1 < next_line {
                break;
            }
            next_line = first_line;
            let body = if text.starts_with("/*") { text.trim_end_matches("*/") } else { &text };
            let found = (first_line..).zip(body.get(2..).unwrap_or("").lines()).filter_map(
                |(line, text)| {
                    let rest = text
                        .trim()
                        .strip_prefix("#cgo")
                        .filter(|it| it.starts_with([' ', '\t']))?;
                    Some(Located { text: rest.trim().to_owned(), line, column: 0 })
                },
            );
            lines.splice(start..start, found);
        }
    }
    lines
}
