//! Gannet's dealings with the stock go command: handing work to it, and working under it.

use std::process::{Command, Stdio};

use camino::Utf8Path;
use gannet_build::system::{Status, become_program, own_image, program_name};
use gannet_build::{
    Context, Result, compile_for_go, compiler_version, fail, find_program, stamp_for_go, stock_go,
};

use crate::arguments::Verbosity;
use crate::terminal::{Terminal, print};

/// The commands that Gannet leaves to the go command.
pub const GO_COMMANDS: &str = "bug doc fix fmt get mod telemetry work";

/// Whether Gannet was started under the name `go`. Tools then expect Go's own `go version`.
pub fn is_named_go() -> bool {
    let program = std::env::args_os().next().unwrap_or_default();
    program_name(program.as_ref()) == Some("go")
}

/// Whether `program`, a path or a name on `PATH`, is this very Gannet.
pub fn is_own_program(program: &str) -> bool {
    let is_path = program.contains(std::path::is_separator);
    let path = if is_path { Some(program.into()) } else { find_program(program) };
    let own = own_image().ok().and_then(Status::of);
    own.zip(path.and_then(Status::of)).is_some_and(|(own, other)| own.identity == other.identity)
}

/// Becomes the go command.
pub fn pass_through(words: &[String]) -> Result<u8> {
    let mut go = stock_go(&*Terminal::new(Verbosity::default(), false))?;
    Err(become_program(go.args(words))).cannot("run", "the go command")
}

/// Runs the go command, and gives its standard output.
pub fn ask_go(words: &[&str]) -> Result<String> {
    let mut go = stock_go(&*Terminal::new(Verbosity::default(), false))?;
    let output =
        go.args(words).stderr(Stdio::inherit()).output().cannot("run", "the go command")?;
    if !output.status.success() {
        fail!("`go {}` failed", words[0]);
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Hands a whole command that Gannet does not target to the go command, and says so.
pub fn fall_back(words: &[String], reason: &str) -> Result<u8> {
    if std::env::var_os("GANNET_FALLBACK").is_some_and(|value| value == "off") {
        fail!("{reason}, and GANNET_FALLBACK=off forbids using the go command");
    }
    eprintln!("gannet: {reason}, so the go command takes over");
    pass_through(words)
}

/// Whether the go command is asking, through `-toolexec`, for a tool to be run.
pub fn is_tool(words: &[String]) -> bool {
    Utf8Path::new(&words[0]).is_absolute() || words.iter().any(|word| word == "-###")
}

/// Does the compiler's work, and runs any other tool.
pub fn act_as_tool(words: &[String]) -> Result<u8> {
    let (tool, arguments) = (Utf8Path::new(&words[0]), &words[1..]);
    match program_name(tool.as_ref()) {
        Some("compile") if arguments == ["-V=full"] => print(&(compiler_version(tool)? + "\n"))?,
        Some("compile") => print(&compile_for_go(tool, arguments)?)?,
        name => {
            if name == Some("link") {
                stamp_for_go(tool, arguments)?;
            }
            return Err(become_program(Command::new(tool).args(arguments))).cannot("run", tool);
        }
    }
    Ok(0)
}
