//! The page of each command. Suggestions and completions are read off these pages.

mod completion;

use gannet_build::Result;

pub use self::completion::completion;
use crate::delegate::{self, GO_COMMANDS};
use crate::terminal::print;

pub const OVERVIEW: &str = include_str!("gannet.txt");

macro_rules! pages {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!($name, ".txt")))),*] };
}

const PAGES: &[(&str, &str)] = pages!("build" "check" "clean" "completion" "env" "explain" "flags"
    "generate" "help" "install" "layers" "list" "mmu" "run" "shim" "test" "tool" "version" "vet" "why");

/// `gannet help`, with the words that follow it.
pub fn help(words: &[String]) -> Result<u8> {
    let Some(name) = words.get(1) else { return print(OVERVIEW).map(|()| 0) };
    match page(name) {
        Some(text) => print(text).map(|()| 0),
        None if is_help_flag(name) => print(OVERVIEW).map(|()| 0),
        None => delegate::pass_through(&[&["help".to_owned()], &words[1..]].concat()),
    }
}

pub fn is_help_flag(word: &str) -> bool {
    matches!(word, "-h" | "-help" | "--help")
}

pub fn page(name: &str) -> Option<&'static str> {
    PAGES.iter().find(|page| page.0 == name).map(|page| page.1)
}

/// Each of Gannet's own commands, and what it does.
fn own_commands() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = OVERVIEW.lines().skip_while(|&line| line != "Commands:").skip(1);
    lines.map_while(|line| line.trim_start().split_once(' ')).map(|it| (it.0, it.1.trim_start()))
}

fn commands() -> impl Iterator<Item = &'static str> {
    own_commands().map(|(name, _)| name).chain(GO_COMMANDS.split(' '))
}

/// The flags of a command, with their dashes.
fn flags(command: &str) -> Vec<&'static str> {
    let own = page(command).unwrap_or_default();
    let shared = page("flags").filter(|_| own.contains("`gannet help flags`"));
    let lines = own.lines().chain(shared.unwrap_or_default().lines());
    let lines = lines.filter(|line| line.starts_with("  -"));
    lines.filter_map(|line| line.split_whitespace().next()).collect()
}

/// The advice for a `wrong` word, if one of `known` is near it.
fn suggestion<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let scored = known.map(|it| (strsim::osa_distance(wrong, it.trim_start_matches('-')), it));
    let (distance, nearest) = scored.min()?;
    (distance <= (wrong.len() + 1) / 3 && wrong.len() > 2)
        .then(|| format!("did you mean `{nearest}`?"))
}

/// The message for a command that does not exist.
pub fn no_command(name: &str) -> String {
    let advice = match name.ends_with(".go") {
        true => Some(format!("did you mean `gannet run {name}`?")),
        false => suggestion(name.trim_start_matches('-'), commands()),
    };
    format!("there is no command `{name}`; {}", advice.as_deref().unwrap_or("see `gannet help`"))
}

/// The message for a flag that `command` does not have. It may have `others` beside its page's.
pub fn no_flag(command: &str, name: &str, others: &[String]) -> String {
    let advice = suggestion(name, flags(command).into_iter().chain(others.iter().map(|it| &**it)));
    let advice = advice.unwrap_or_else(|| format!("see `gannet help {command}`"));
    format!("there is no flag -{name} for `{command}`; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_a_page_with_an_example() {
        assert_eq!(own_commands().count(), PAGES.len() - 1);
        for (name, _) in own_commands() {
            let (text, example) = page(name).unwrap().split_once("\nExample:\n").unwrap();
            assert!(text.contains(&format!("Usage: gannet {name}")), "{name}");
            assert!(example.contains(&format!("gannet {name}")), "{name}");
        }
    }

    #[test]
    fn only_a_near_word_is_suggested() {
        assert!(no_command("biuld").ends_with("did you mean `build`?"));
        assert!(no_command("deploy").ends_with("see `gannet help`"));
        assert!(no_flag("build", "trimpth", &[]).ends_with("did you mean `-trimpath`?"));
        assert!(no_flag("check", "test", &[]).ends_with("did you mean `--tests`?"));
        assert!(no_flag("build", "z", &[]).ends_with("see `gannet help build`"));
    }
}
