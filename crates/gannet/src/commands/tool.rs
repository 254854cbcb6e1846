//! `tool`: builds and runs a tool of the module, or one that the distribution has only the source of.

use std::process::Command;

use camino::Utf8Path;
use gannet_build::process::Tracked;
use gannet_build::{
    Build, Destination, Goal, Package, Purpose, Result, Session, Silent, current_toolchain, fail,
    with_modules,
};

use super::outcome::{Layout, print_outcome};
use super::shim::search_path;
use super::{describe_exit, in_session};
use crate::arguments::{Arguments, ToolFlags};
use crate::delegate::pass_through;
use crate::signals::{self, Running};
use crate::terminal::print;

pub fn tool(arguments: &Arguments<ToolFlags>) -> Result<u8> {
    let common = &arguments.common;
    let Some((name, rest)) = common.operands.split_first() else {
        return pass_through(&common.words_for_go);
    };
    let toolchain = current_toolchain(&Silent)?;
    let is_word = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    // The go command lists the platforms by itself.
    let is_built_in = name == "dist" && rest.first().is_some_and(|word| word == "list");
    if is_built_in || is_word && toolchain.tool_path(name).is_file() {
        return pass_through(&common.words_for_go);
    }
    let is_standard = is_word
        && !matches!(name.as_str(), "" | "go" | "gofmt" | "internal" | "vendor")
        && toolchain.source().join("cmd").join(name).is_dir();
    in_session(common, |session| match is_standard {
        true => run(&session.for_tools()?, arguments, &format!("cmd/{name}")),
        false => run(&session.for_host()?, arguments, &of_module(session, name)?),
    })
}

/// The import path of the tool that `name` means in the main modules.
fn of_module(session: &Session, name: &str) -> Result<String> {
    let all = with_modules(session, &["list", "tool"], |modules| {
        Ok(std::collections::BTreeSet::from_iter(modules.tools().cloned()))
    })?;
    let is_meant = |path: &&String| {
        let package = Package { import_path: path.to_string(), ..Package::default() };
        *path == name || package.executable_name() == name
    };
    match Vec::from_iter(all.iter().filter(is_meant).map(String::as_str))[..] {
        [] => fail!("there is no tool `{name}`; `gannet tool` lists them"),
        [only] => Ok(only.to_owned()),
        ref several => fail!("`{name}` is ambiguous; name one of:\n\t{}", several.join("\n\t")),
    }
}

fn run(session: &Session, arguments: &Arguments<ToolFlags>, path: &str) -> Result<u8> {
    let (name, rest) = arguments.common.operands.split_first().expect("a tool is named");
    let graph = session.with_profiles(session.load(&[path.to_owned()], false)?)?;
    session.check_plugins(&graph, &graph.roots)?;
    let build = Build::run(session, &graph, &graph.roots, Goal::Compile);
    if !print_outcome(&build, &graph, Layout::ByPackage)? {
        return Ok(1);
    }
    let main = graph.roots.first().filter(|&&id| graph.packages[id].is_program());
    let Some(&main) = main else {
        fail!("{path} is not a program: that takes a package named main")
    };
    let program = build.program(main, Purpose::Run)?;
    let executable = program.link_in_cache()?.path;
    if arguments.flags.is_dry_run {
        return print(&([&[executable.into()], rest].concat().join(" ") + "\n")).map(|()| 0);
    }
    let start = |executable: &Utf8Path| {
        let (mut command, root) = (Command::new(executable), &session.toolchain.root);
        command.envs(graph.packages[main].in_distribution.then_some(("GOROOT", root)));
        Tracked::spawn(command.args(rest).env("PATH", search_path(root, true)))
    };
    // The cache may be trimmed at any time.
    let child =
        start(&executable).or_else(|_| start(&program.link(&Destination::Scratch)?.path))?;
    signals::leave_to(Running::Program);
    let status = child.wait()?;
    if status.code().is_none() {
        eprintln!("gannet: tool {name}: {}", describe_exit(status));
    }
    Ok(status.code().unwrap_or(1) as u8)
}
