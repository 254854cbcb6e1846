//! `completion`: scripts that complete commands and flags. Anything else is completed as a path.

use gannet_build::{Result, fail};

use super::{commands, flags, own_commands};
use crate::delegate::GO_COMMANDS;
use crate::terminal::print;

pub fn completion(words: &[String]) -> Result<u8> {
    let script = match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["bash"] => bash(),
        ["zsh"] => zsh(),
        ["fish"] => fish(),
        _ => fail!("name one shell, of bash, zsh and fish, as in `gannet completion bash`"),
    };
    print(&script).map(|()| 0)
}

/// The arms of a `case` on the command, each of which sets `known` to its flags.
fn arms() -> String {
    let arm = |(name, _)| format!("    {name}) known='{}' ;;\n", flags(name).join(" "));
    own_commands().map(arm).collect()
}

fn bash() -> String {
    let (commands, arms) = (Vec::from_iter(commands()).join(" "), arms());
    format!(
        r#"_gannet() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} known=
  if [[ $COMP_CWORD == 1 || ${{COMP_WORDS[1]}} == help ]]; then
    known='{commands}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{arms}    esac
  fi
  COMPREPLY=($(compgen -W "$known" -- "$word"))
}}
complete -o default -F _gannet gannet
"#
    )
}

fn zsh() -> String {
    let (commands, arms) = (Vec::from_iter(commands()).join(" "), arms());
    format!(
        r#"#compdef gannet
_gannet() {{
  local known=
  if [[ $CURRENT == 2 || $words[2] == help ]]; then
    known='{commands}'
  elif [[ $PREFIX == -* ]]; then
    case $words[2] in
{arms}    esac
  fi
  compadd -- ${{=known}} || _files
}}
if [[ $funcstack[1] == _gannet ]]; then _gannet; else compdef _gannet gannet; fi
"#
    )
}

fn fish() -> String {
    let first =
        "complete -c gannet -f -n '__fish_use_subcommand; or __fish_seen_subcommand_from help'";
    let mut script = format!("{first} -a '{GO_COMMANDS}'\n");
    for (name, summary) in own_commands() {
        script += &format!("{first} -a {name} -d '{}'\n", summary.replace('\'', r"\'"));
        for flag in flags(name) {
            let form = if flag.starts_with("--") { "-l" } else { "-o" };
            let flag = flag.trim_start_matches('-');
            script += &format!(
                "complete -c gannet -n '__fish_seen_subcommand_from {name}' {form} {flag}\n"
            );
        }
    }
    script
}
