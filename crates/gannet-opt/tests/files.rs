//! Runs the optimizer on each file in `files/` and compares the outcome with the file's second half.
//!
//! The first half has functions in the text form, and may have comments `; debug SWITCH`, `; level N`
//! and `; holds TABLE OFFSET FUNCTION`. Functions whose names start with `_` are not printed. Set
//! `GANNET_BLESS=1` to rewrite the second halves.

use std::fmt::Write;
use std::sync::Arc;

use gannet_base::Sym;
use gannet_opt::{Facts, Options, Program, optimize};
use gannet_target::Architecture;

const DIVIDER: &str = "--- expect\n";

struct Tables<'a>(Vec<&'a str>);

impl Program for Tables<'_> {
    fn facts(&self, _: Sym) -> Option<Arc<Facts>> {
        None
    }

    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym> {
        let key = format!("{table} {offset} ");
        self.0.iter().find_map(|row| row.strip_prefix(&key)).map(Sym::func)
    }
}

fn outcome(input: &str) -> String {
    let comments = |prefix| input.lines().filter_map(move |line| line.strip_prefix(prefix));
    let mut options = Options::default();
    comments("; debug ").chain(["verify"]).for_each(|it| options.switches.set(it).unwrap());
    let batch = gannet_ssa::parse(input).unwrap_or_else(|why| panic!("{why}"));
    let level = comments("; level ").map(|it| it.parse().unwrap()).next().unwrap_or(1);
    options.target.architecture = Architecture::Amd64 { level };
    let mut text = String::new();
    for optimized in optimize(batch, &Tables(comments("; holds ").collect()), &options) {
        if !optimized.func.sym.name().as_str().starts_with('_') {
            write!(text, "{}", optimized.func.compacted()).unwrap();
        }
        for (_, message) in optimized.errors {
            writeln!(text, "error: {message}").unwrap();
        }
    }
    text.lines().filter(|line| !line.starts_with("  ;")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn files_give_what_they_expect() {
    let mut wrong = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let (input, expected) = text.split_once(DIVIDER).unwrap_or((&text, ""));
        let actual = outcome(input);
        if std::env::var_os("GANNET_BLESS").is_some() {
            std::fs::write(&path, format!("{input}{DIVIDER}{actual}")).unwrap();
        } else if actual != expected {
            eprintln!("{} gives:\n{actual}", path.display());
            wrong.push(path);
        }
    }
    assert_eq!(wrong, Vec::<std::path::PathBuf>::new());
}
