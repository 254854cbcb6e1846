//! Runs the optimizer on each file in `files/` and compares the outcome with the file's second half.
//!
//! The first half has functions in the text form, and may have comments `; debug SWITCH`, `; level N`
//! and `; holds TABLE OFFSET FUNCTION`. A line may end in `; sampled WEIGHT CALLEE...`, with a `*` before an
//! indirect callee, and `; dense profile` says that the other functions take no time.
//!
//! Functions whose names start with `_` are not printed. Set
//! `GANNET_BLESS=1` to rewrite the second halves.

use std::fmt::Write;
use std::sync::Arc;

use gannet_base::Sym;
use gannet_opt::{Facts, Options, Program, optimize};
use gannet_ssa::{Func, SampleData, SampledCall, SampledLine, Samples};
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

fn add_samples(func: &mut Func, input: &str) {
    let mut data = SampleData { total: 512, grain: 32, ..SampleData::default() };
    let lines = (1..).zip(input.lines()).skip(func.pos.line as usize).take_while(|it| it.1 != "}");
    for (line, text) in lines.filter_map(|it| Some((it.0, it.1.split_once("; sampled ")?.1))) {
        let mut words = text.split(' ');
        let own = words.next().unwrap().parse().unwrap();
        data.own += own;
        data.lines.push(SampledLine { line, own });
        data.calls.extend(words.map(|word| {
            let (callee, is_indirect) =
                (Sym::func(word.trim_start_matches('*')), word.starts_with('*'));
            SampledCall { line, callee, weight: 64, is_indirect }
        }));
    }
    func.sources[0].samples = (!data.lines.is_empty()).then(|| Samples::new(&data));
}

fn outcome(input: &str) -> String {
    let comments = |prefix| input.lines().filter_map(move |line| line.strip_prefix(prefix));
    let mut options = Options::default();
    comments("; debug ").chain(["verify"]).for_each(|it| options.switches.set(it).unwrap());
    let mut batch = gannet_ssa::parse(input).unwrap_or_else(|why| panic!("{why}"));
    batch.iter_mut().for_each(|func| add_samples(func, input));
    options.has_dense_profile = comments("; dense profile").next().is_some();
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
