//! One function as a self-contained page: its source, its SSA after each pass, and its assembly.
//!
//! Each row carries its line, its value and its operands as numbers, from which the script works out
//! what to highlight. All other text is escaped, and none of it reaches the script.

mod graph;

use std::fmt::Write;

use gannet_build::{Explanation, Row, Stage};

use crate::picture::escaped;

/// The page for `explanation`. `source` is the text of its file.
pub fn render(explanation: &Explanation, source: &str) -> String {
    let name = escaped(explanation.function.name().as_str());
    let mut columns = source_column(explanation, source);
    let last = explanation.stages.len().saturating_sub(1);
    for (index, stage) in explanation.stages.iter().enumerate() {
        columns += &column(
            &format!("after {}", stage.pass),
            index == 0 || index == last,
            &stage_body(stage),
        );
    }
    let rows = explanation.assembly.iter().map(|(line, text)| row(*line, "", text));
    columns += &column("assembly", true, &rows.collect::<String>());
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{name}</title>\n\
         <style>\n{}</style>\n<header><h1>{name}</h1>\
         <p>Click a heading to open it, and a line or a value to follow it: \
         <span class=\"chosen\">chosen</span> <span class=\"backward\">what it depends on</span> \
         <span class=\"forward\">what depends on it</span></p></header>\n\
         <main>\n{columns}</main>\n<script>\n{}</script>\n</html>\n",
        include_str!("page.css"),
        include_str!("page.js"),
    )
}

fn column(title: &str, is_open: bool, body: &str) -> String {
    let open = if is_open { " open" } else { "" };
    format!("<details{open}><summary>{}</summary>\n{body}</details>\n", escaped(title))
}

fn row(line: u32, attributes: &str, text: &str) -> String {
    let text = escaped(&text.replace('\t', "    "));
    format!("<div class=\"row\" data-line=\"{line}\"{attributes}><i>{line}</i>{text}</div>\n")
}

fn source_column(explanation: &Explanation, source: &str) -> String {
    let lines: Vec<&str> = source.trim_start_matches('\u{feff}').lines().collect();
    let text = |line: u32| lines.get((line as usize).wrapping_sub(1)).copied();
    let first = explanation.location.line;
    let blocks = explanation.stages.iter().take(1).flat_map(|stage| &stage.blocks);
    let last = blocks.flat_map(|block| &block.rows).map(|row| row.line).fold(first, u32::max);
    // No instruction has the position of the braces that close a function after its last `return`.
    let indent = |line| text(line).map_or(0, |text| text.len() - text.trim_start().len());
    let is_over = |&line: &u32| {
        text(line).is_none_or(|text| !text.is_empty() && indent(line) <= indent(first))
    };
    let end = (last..).find(is_over).unwrap_or(last);
    let mut body = String::new();
    for (line, text) in (first..=end).map_while(|line| Some((line, text(line)?))) {
        body += &row(line, "", text);
        for remark in explanation.remarks.iter().filter(|remark| remark.location.line == line) {
            let class = if remark.is_cost { "cost" } else { "gain" };
            _ = writeln!(body, "<p class=\"{class}\">{}</p>", escaped(&remark.message));
        }
    }
    column("source", true, &body)
}

fn stage_body(stage: &Stage) -> String {
    let mut body = graph::draw(stage);
    for block in &stage.blocks {
        let cold = if block.cold { " (cold)" } else { "" };
        _ = writeln!(body, "<h2 data-block=\"{0}\">b{0}{cold}</h2>", block.id);
        for Row { value, operands, line, text } in &block.rows {
            let operands: Vec<_> = operands.iter().map(u32::to_string).collect();
            let mut attributes = format!(" data-operands=\"{}\"", operands.join(" "));
            attributes.extend(value.map(|value| format!(" data-value=\"{value}\"")));
            body += &row(*line, &attributes, text);
        }
    }
    body
}
