//! Checks any bytes as a package. If they are valid, reads back all that the package exports.

#![no_main]

use gannet_base::{Interface, Name, Source};
use gannet_types::{Config, Context, Package};

fn check(path: &str, text: &[u8], imports: &Vec<Interface>) -> Option<Package> {
    let config = Config {
        release: gannet_target::Release::Go1_27,
        path: Name::new(path),
        import_map: &[],
        language: 27,
        is_std: false,
        is_complete: false,
        trim_path: &[],
    };
    gannet_types::check(config, [Source::new(Name::new("a.go"), text.to_vec())], imports).ok()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(mut library) = check("lib", data, &Vec::new()) else { return };
    let imports = vec![Interface::open(library.export()).expect("an export is an interface")];
    let mut user = check("user", b"package user", &imports).expect("the package is valid");
    let mut reader = Context { package: &mut user, imports: &imports };
    for declared in library.declarations.clone() {
        let name = Context { package: &mut library, imports: &imports }.entity(declared).name;
        let Some(entity) = reader.find(library.path, name) else { continue };
        for func in [reader.declared_methods(entity), &[entity]].concat() {
            reader.body(func);
        }
    }
});
