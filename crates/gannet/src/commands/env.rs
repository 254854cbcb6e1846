//! `env`: the go command's settings, and Gannet's among them.

use std::collections::BTreeMap;

use gannet_build::{DEFAULT_CACHE_SIZE, Result, cache_directory, fail, split_flag, variable};

use crate::delegate::{ask_go, pass_through};
use crate::terminal::print;

/// Gannet's settings, each with the value that is in force.
fn own_settings() -> Result<BTreeMap<String, String>> {
    let cache = ("GANNET_CACHE".to_owned(), cache_directory()?.into());
    let others = [
        ("GANNET_CACHE_SIZE", DEFAULT_CACHE_SIZE),
        ("GANNET_FALLBACK", ""),
        ("GANNET_PREVIEW", ""),
    ];
    let others = others.map(|(name, usual)| (name.into(), variable(name).unwrap_or(usual.into())));
    Ok(others.into_iter().chain([cache]).collect())
}

/// `words` starts with `env`.
pub fn env(words: &[String]) -> Result<u8> {
    let (flags, names) =
        words[1..].split_at(words[1..].iter().take_while(|it| it.starts_with('-')).count());
    let has = |wanted| flags.iter().any(|word| split_flag(word) == Some((wanted, None)));
    let mut own = own_settings()?;
    let is_own = |word: &&String| own.contains_key(word.split('=').next().unwrap_or_default());
    let (own_names, go_names): (Vec<_>, Vec<_>) = names.iter().partition(is_own);
    let is_query = flags.len() == usize::from(has("json")) + usize::from(has("changed"));
    match own_names[..] {
        [] if !is_query || !names.is_empty() => return pass_through(words),
        [name, ..] if !is_query => {
            fail!("`env` only prints Gannet's own settings; set {name} in the environment")
        }
        _ => {}
    }
    own.retain(|name, _| names.is_empty() || names.contains(name));
    own.retain(|name, _| !has("changed") || variable(name).is_some());

    let is_plain_list = names.is_empty() && !has("json");
    let mut question = vec!["env"];
    question.extend(
        (!is_plain_list).then_some("-json").into_iter().chain(has("changed").then_some("-changed")),
    );
    question.extend(go_names.iter().map(|name| name.as_str()));
    let answer = match go_names.is_empty() && !names.is_empty() {
        true => "{}".to_owned(),
        false => ask_go(&question)?,
    };
    let assignment =
        |(name, value): (&String, &String)| format!("{name}='{}'\n", value.replace('\'', r"'\''"));
    if is_plain_list {
        return print(&(answer + &String::from_iter(own.iter().map(assignment)))).map(|()| 0);
    }
    own.append(&mut serde_json::from_str(&answer).unwrap_or_default());
    let text = match (has("json"), has("changed")) {
        (true, _) => format!("{:#}\n", serde_json::json!(own)).replace("\n  ", "\n\t"),
        (_, true) => own.iter().map(assignment).collect(),
        _ => names.iter().map(|it| format!("{}\n", own.get(it).map_or("", |it| it))).collect(),
    };
    print(&text).map(|()| 0)
}
