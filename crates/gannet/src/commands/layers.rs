//! `layers`.

use std::io::{ErrorKind, Write};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::{Name, Source};
use gannet_build::{Context, Error, Graph, Result, Session, absolute, fail};
use gannet_layers::{Diagram, Package, Rules};

use crate::arguments::{Arguments, LayersFlags};
use crate::failure::describe;
use crate::picture;
use crate::render::{Style, render};
use crate::terminal::print;

const DEFAULT_RULES: &str = "gannet.layers";

pub fn layers(session: &Session, arguments: &Arguments<LayersFlags>) -> Result<u8> {
    let whole_module = ["work".to_owned()];
    let patterns = if arguments.common.operands.is_empty() {
        &whole_module
    } else {
        &*arguments.common.operands
    };
    let graph = session.load(patterns, false)?;
    let path = rules_path(session, arguments, &graph)?;
    let packages = graph.layered_packages();
    let loaded = graph.packages.as_slice().iter();
    let mut errors: Vec<_> = loaded.flat_map(|package| package.errors.clone()).collect();
    if arguments.flags.writes_rules {
        if !errors.is_empty() {
            return report(session, arguments, &errors);
        }
        write_rules(&path, &packages)?;
    }
    match Rules::parse(read_rules(&path)?) {
        Ok(rules) => {
            let violations = rules.violations(&packages);
            errors.splice(..0, violations.iter().map(|it| Error::Source(vec![rules.explain(it)])));
            if let Some(picture) = &arguments.flags.picture {
                let drawn = picture::layers::draw(&Diagram::new(&rules, &violations), picture);
                errors.extend(drawn.err());
            }
        }
        Err(mistakes) => errors.insert(0, Error::Source(mistakes)),
    }
    report(session, arguments, &errors)
}

fn rules_path(
    session: &Session,
    arguments: &Arguments<LayersFlags>,
    graph: &Graph,
) -> Result<Utf8PathBuf> {
    match (&arguments.flags.rules, graph.module_root(&session.directory)) {
        (Some(path), _) => Ok(absolute(&session.directory, path)),
        (None, Some(root)) => Ok(root.join(DEFAULT_RULES)),
        (None, None) => fail!("there is no go.mod here or above; name the rules with --rules"),
    }
}

fn read_rules(path: &Utf8Path) -> Result<Source> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fail!("there is no {path}; with --init, `gannet layers` writes it from today's imports")
        }
        text => Ok(Source::new(Name::new(path.as_str()), text.cannot("read", path)?)),
    }
}

fn write_rules(path: &Utf8Path, packages: &[Package]) -> Result<()> {
    let text = gannet_layers::describe(packages);
    match std::fs::File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            fail!("{path} exists already; remove it, or name another file with --rules")
        }
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).cannot("write", path)?,
    }
    eprintln!("gannet: wrote {path}");
    Ok(())
}

fn report(session: &Session, arguments: &Arguments<LayersFlags>, errors: &[Error]) -> Result<u8> {
    for error in errors {
        match error {
            Error::Source(diagnostics) if arguments.flags.json => {
                let lines =
                    diagnostics.iter().map(|it| render(it, Style::Json, &session.directory));
                print(&lines.collect::<String>())?;
            }
            _ => eprint!("{}", describe(error)),
        }
    }
    Ok(u8::from(!errors.is_empty()))
}
