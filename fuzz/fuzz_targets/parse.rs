//! Parses any bytes. Each problem must have a place, and the header must read the same on its own.

#![no_main]

use gannet_base::{Name, Source};
use gannet_syntax::{File, Options, parse};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut source = Source::new(Name::new("a.go"), data.to_vec());
    let header = parse(&mut source, Options { header_only: true, ..Options::default() });
    let whole = parse(&mut source, Options::default());
    let paths = |file: &File| file.imports.iter().map(|import| import.path).collect::<Vec<_>>();
    assert_eq!((header.package, paths(&header)), (whole.package, paths(&whole)));
    for problem in whole.problems {
        let excerpt = source.diagnostic(problem).place.excerpt.expect("the source is at hand");
        assert!(excerpt.text.get(excerpt.marked).is_some());
    }
});
