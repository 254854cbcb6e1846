//! `list -export -f`. The go command runs the template, so the two fields that it does not know are
//! made variables. Those print marks, which then give way to the values.

use std::collections::BTreeMap;

use regex_lite::{Captures, Regex};
use serde_json::json;

use super::entry::Entry;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is right")
}

/// What the go command is to run in place of `template`.
pub fn marked(template: &str, entries: &[Entry]) -> String {
    let field = regex(r#"("(?:[^"\\]|\\.)*"|`[^`]*`)|(?:\$\w*|\B)\.(Export|BuildID)\b"#);
    let body = regex(r"(?s)\{\{.*?\}\}").replace_all(template, |action: &Captures<'_>| {
        let variable = |found: &Captures<'_>| match found.get(2) {
            Some(name) => format!("$gannet{}", name.as_str()),
            None => found[0].to_owned(),
        };
        field.replace_all(&action[0], variable).into_owned()
    });
    let without = entries.iter().filter(|entry| !entry.has("Export"));
    let without: String =
        without.map(|entry| format!(" {}", json!(entry.get::<String>("ImportPath")))).collect();
    let variables = ["Export", "BuildID"].map(|name| {
        format!(
            "{{{{$gannet{name} := printf \"@gannet.{name}:%s@\" .ImportPath}}}}\
             {{{{if eq .ImportPath \"\"{without}}}}}{{{{$gannet{name} = \"\"}}}}{{{{end}}}}"
        )
    });
    variables.concat() + &body
}

/// The output of a [`marked`] template, with the values in it.
pub fn filled(output: &str, entries: &[Entry]) -> String {
    let by_path: BTreeMap<String, _> =
        entries.iter().map(|it| (it.get("ImportPath"), it)).collect();
    let value = |mark: &Captures<'_>| {
        by_path.get(&mark[2]).map(|entry| entry.get::<String>(&mark[1])).unwrap_or_default()
    };
    regex(r"@gannet\.(Export|BuildID):([^@]*)@").replace_all(output, value).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fields_of_the_package_are_replaced() {
        let template =
            r#".Export {{if .Export}}{{print ".Export" $.BuildID .Module.Export}}{{end}}"#;
        let expected = r#".Export {{if $gannetExport}}{{print ".Export" $gannetBuildID .Module.Export}}{{end}}"#;
        assert!(marked(template, &[]).ends_with(expected), "{}", marked(template, &[]));
    }
}
