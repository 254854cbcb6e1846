//! The `gannet` command: the command line, and all terminal output.

mod allocator;
mod arguments;
mod commands;
mod delegate;
mod duration;
mod failure;
mod help;
mod page;
mod picture;
mod render;
mod signals;
mod terminal;
mod timings;

use std::process::ExitCode;

use gannet_build::{Context, Environment, Error, Result};

use crate::arguments::{Arguments, Flags, default_flags, is_among};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// The exit status for a command line that makes no sense.
const USAGE: u8 = 2;

fn main() -> ExitCode {
    allocator::keep_free_pages();
    failure::note_panics();
    if gannet_build::is_being_probed() {
        return ExitCode::FAILURE;
    }
    if let Err(error) = gannet_build::check_depth() {
        return exit_with(&error, 1);
    }
    let words = match read_words() {
        Ok(words) => words,
        Err(error) => return exit_with(&error, USAGE),
    };
    let result = match words.first().map(String::as_str) {
        None => {
            eprint!("{}", help::OVERVIEW);
            return USAGE.into();
        }
        Some("env" | "help" | "version") if delegate::is_named_go() => {
            delegate::pass_through(&words)
        }
        Some(word) if word == "help" || help::is_help_flag(word) => help::help(&words),
        Some(name @ ("completion" | "env" | "shim" | "version"))
            if words[1..].iter().any(|word| help::is_help_flag(word)) =>
        {
            print_page(name)
        }
        Some("completion") => help::completion(&words[1..]),
        Some("env") => commands::env(&words),
        Some("shim") => commands::shim(&words[1..]),
        Some("version" | "--version" | "-V") if words.len() == 1 => commands::version(),
        Some("mmu") => match commands::mmu::Request::parse(&words[1..]) {
            Ok(request) => request.execute(),
            Err(error) => return exit_with(&error, USAGE),
        },
        Some("build") => return carry_out(&words, commands::build),
        Some("check") => return carry_out(&words, commands::check),
        Some("clean") => return carry_out(&words, commands::clean),
        Some("explain") => return carry_out(&words, commands::explain),
        Some("generate") => return carry_out(&words, commands::generate),
        Some("install") => return carry_out(&words, commands::install),
        Some("layers") => return carry_out(&words, commands::layers),
        Some("list") => return carry_out(&words, commands::list),
        Some("run") => return carry_out(&words, commands::run),
        Some("test") => return carry_out(&words, commands::test),
        Some("tool") => return carry_out(&words, commands::tool),
        Some("vet") => return carry_out(&words, commands::vet),
        Some("why") => return carry_out(&words, commands::why),
        Some(name) if name == "version" || is_among(name, delegate::GO_COMMANDS) => {
            delegate::pass_through(&words)
        }
        Some(_) if delegate::is_tool(&words) => delegate::act_as_tool(&words),
        Some(_) if delegate::is_named_go() => delegate::pass_through(&words),
        Some(name) => return exit_with(&Error::Message(help::no_command(name)), USAGE),
    };
    result.map_or_else(|error| exit_with(&error, 1), ExitCode::from)
}

/// The command line, once a leading `-C` has been obeyed and removed.
fn read_words() -> Result<Vec<String>> {
    let words = std::env::args_os().skip(1).map(|word| {
        word.into_string()
            .map_err(|word| Error::Message(format!("{} is not UTF-8", word.display())))
    });
    let mut words = words.collect::<Result<Vec<_>>>()?;
    let position = words
        .iter()
        .take(2)
        .position(|word| matches!(gannet_build::split_flag(word), Some(("C", _))));
    if let Some(at) = position {
        let mut rest = words.split_off(at).into_iter();
        let flag = rest.next().unwrap_or_default();
        let directory =
            gannet_build::flag_value("C", flag.split_once('=').map(|it| it.1), &mut rest)?;
        std::env::set_current_dir(&directory).cannot("enter", directory)?;
        words.extend(rest);
    }
    Ok(words)
}

/// Reads the command line as `command` takes it, and runs that.
fn carry_out<F: Flags>(words: &[String], command: fn(&Arguments<F>) -> Result<u8>) -> ExitCode {
    let environment = Environment::of_user();
    let defaults = match default_flags(&environment) {
        Ok(defaults) => defaults,
        Err(error) => return exit_with(&error, 1),
    };
    let arguments = match Arguments::parse(environment, &defaults, words) {
        Ok(arguments) => arguments,
        Err(error) => return exit_with(&error, USAGE),
    };
    let result = match arguments.common.help {
        true => print_page(&words[0]),
        false => command(&arguments),
    };
    let result = match result {
        Err(Error::Unsupported(reason)) if F::FALLS_BACK => {
            delegate::fall_back(&arguments.common.words_for_go, &reason)
        }
        Err(Error::Unsupported(reason)) => Err(Error::Message(reason)),
        result => result,
    };
    result.map_or_else(|error| exit_with(&error, 1), |status| exit_at_once(status))
}

/// The session has ended, and nothing else is left to be done at exit.
fn exit_at_once(status: u8) -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    gannet_build::system::exit_at_once(status)
}

fn print_page(command: &str) -> Result<u8> {
    terminal::print(help::page(command).unwrap_or(help::OVERVIEW)).map(|()| 0)
}

fn exit_with(error: &Error, status: u8) -> ExitCode {
    eprint!("{}", failure::describe(error));
    status.into()
}
