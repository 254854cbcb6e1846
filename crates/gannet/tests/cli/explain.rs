//! `gannet explain`, its page, and `-gcflags=-m`.

use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Run, assert_has};

const CASES: &str = include_str!("../../../../tests/programs/optimizer.go");

/// A function, part of a line of its source, and part of what must be said about that line.
const REASONS: &[(&str, &str, &str)] = &[
    ("dead", "func dead", "it is marked go:noinline"),
    ("hit", "func hit", "a variable or an object that no parameter points to"),
    ("constantThroughLoop", "dead()", "keeps one value all around the loop"),
    ("contradiction", "dead()", "this code can never run"),
    ("alternating", "for range n", "loop not vectorized: it walks no array"),
    ("neighbours", "s[i-1]", "bounds check removed: the ranges"),
    ("oneTooFar", "s[i]", "bounds check left in a loop: nothing shows that the index is below"),
    ("peek", "func peek", "parameter p is read through, and not written"),
    ("poke", "func poke", "parameter p is written through"),
    ("acrossReader", "peek(p)", "it writes nothing, so loaded values are reused"),
    ("acrossReader", "dead()", "memory that nothing has written since"),
    ("acrossWriter", "poke(q)", "what they may alias is loaded again"),
    ("acrossWait", "done.Wait()", "it may synchronize"),
    ("separateChains", "dead()", "memory that nothing has written since"),
    ("grow", "func grow", "parameter b is used as 6 separate values"),
    ("fold[main.adder]", "c.combine", "call of main.adder.combine inlined"),
    ("specialized", "fold(", "call of main.fold[main.adder] inlined"),
    ("greet", "buffer :=", "escapes to the heap: it is passed to a call whose target is not known"),
    ("noAllocation", "var c", "variable c does not escape"),
    ("checked", "func checked", "can be inlined without its paths that only panic"),
    ("ends", "func ends", "call of main.checked inlined, without its paths that only panic"),
    ("brightest", "range pixels", "loop vectorized: 16 lanes of 8 bits"),
    ("accumulate", "for i :=", "4 lanes of 32 bits, if its slices do not overlap"),
    ("panics", "func panics", "it defers a call"),
    ("expect", "func expect", "parameter name escapes to the heap"),
];

fn remarks(project: &Project, flags: &str) -> Vec<Value> {
    let printed = project.gannet(&format!("explain --json {flags}")).ok();
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_case_gets_its_true_reason() {
    let all = remarks(&Project::new(&[("main.go", CASES)]), "");
    let lines: Vec<_> = CASES.lines().collect();
    let source = |remark: &Value| lines[remark["line"].as_u64().unwrap() as usize - 1];
    for (function, line, reason) in REASONS {
        let own = all.iter().filter(|remark| remark["function"] == format!("main.{function}"));
        let said: String =
            own.filter(|it| source(it).contains(line)).map(Value::to_string).collect();
        assert_has(&said, reason);
    }
    let dead = all.iter().filter(|it| it["topic"] == "branch");
    let dead: Vec<_> = dead.map(|remark| source(remark).trim()).collect();
    assert_eq!(dead, ["dead()"; 4], "nothing else is said never to run");
}

#[test]
fn an_escape_is_shown_with_its_way_to_the_heap() {
    let main = "package main\n\
        type node struct{ value *int }\n\
        var kept *node\n\
        //go:noinline\n\
        func keep(n *node) { kept = n }\n\
        func main() {\n\
        count := 1\n\
        holder := &node{&count}\n\
        keep(holder)\n\
        }\n";
    let project = Project::named("é space", &[("main.go", &main.replace('\n', "\r\n"))]);
    let printed = project.gannet("explain --func main.main").ok();
    let way = "./main.go:7:1: variable count escapes to the heap: something that points to it does\n\
        \t./main.go:8:16: it is stored in the composite literal\n\
        \t./main.go:9:5: what holds it is passed to main.keep, which may keep it\n";
    assert_has(&printed, way);
    assert!(!printed.contains("# main.keep"));
    let brief = project.gannet("build -gcflags=-m -o program").env("GANNET_FALLBACK", "off").ok();
    assert_has(&brief, "./main.go:5:1: parameter n escapes to the heap\n");
    assert_has(&brief, "call of main.keep not inlined: it is marked go:noinline\n");
}

#[test]
fn functions_are_found_by_short_names() {
    let library = "package lib\ntype T[E any] struct{ all []E }\n\
        func (t *T[E]) At(i int) E { return t.all[i] }\n\
        func Use(t *T[int]) func() int { return func() int { return t.At(1) } }\n";
    let project = Project::new(&[("lib/lib.go", library)]);
    assert_has(&project.gannet("explain --func lib.T.At ./lib").ok(), "bounds check left");
    assert_has(
        &project.gannet("explain --func lib.Use ./lib").ok(),
        "# example.com/m/lib.Use.func1",
    );
    assert_has(&project.gannet("explain --func ib.Use ./lib").exits_with(1), "no function ib.Use");
    assert_has(&project.gannet("explain --html page ./lib").exits_with(2), "--func");
    assert_has(&project.gannet("explain --help").ok(), "Usage: gannet explain");
}

/// Clicks as a user would, and replaces the page by the rows of each open column that have each role.
const CLICKS: &str = r#"<script>
const rows = (column) => [...column.querySelectorAll(".row")];
const open = [...document.querySelectorAll("details[open]")];
const texts = (column, role) => rows(column).filter((row) => row.classList.contains(role)).map((row) => row.textContent);
const state = () => open.map((column) => ["chosen", "backward", "forward"].map((role) => texts(column, role)));
const click = (column, text) => (rows(column).find((row) => row.textContent.includes(text)).click(), state());
const result = {
  byLine: click(open[0], "product :="),
  byValue: click(open[2], "= mul"),
  source: rows(open[0]).map((row) => row.textContent).join("\n"),
  injected: document.querySelectorAll("b, img").length,
  blocks: open[2].querySelectorAll("svg rect").length,
  edges: open[2].querySelectorAll("svg path").length,
};
const json = JSON.stringify(result).replace(/[<>&]/g, (mark) => "\\u00" + mark.charCodeAt(0).toString(16));
document.documentElement.textContent = "RESULT" + json + "RESULT";
</script>"#;

#[test]
fn the_page_highlights_slices_in_a_browser() {
    let main = "package main\n\
        //go:noinline\n\
        func f(a, b, c int) (int, int) {\n\
        \t// </script><b>bold</b> <img src=x> &amp;\n\
        \tsum := a + b\n\
        \tproduct := sum * a\n\
        \tfor c > 9 {\n\
        \t\tc /= 3\n\
        \t}\n\
        \treturn product ^ 5, c\n\
        }\n\
        func main() { f(1, 2, 3) }\n";
    let project = Project::new(&[("main.go", main)]);
    project.gannet("explain --func main.f --html page.html").ok();
    project
        .write("clicked.html", &(String::from_utf8(project.read("page.html")).unwrap() + CLICKS));
    let Some(browser) = crate::support::optional_program("chromium") else { return };
    let mut browser = Command::new(browser);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--disable-quic", "--dump-dom"]);
    browser.arg(format!("--user-data-dir={}", project.beside("profile").display()));
    let is_root = std::os::unix::fs::MetadataExt::uid(&project.root.metadata().unwrap()) == 0;
    let printed =
        browser.args(is_root.then_some("--no-sandbox")).arg(project.root.join("clicked.html")).ok();
    let result: Value = serde_json::from_str(printed.split("RESULT").nth(1).unwrap()).unwrap();

    assert_has(result["source"].as_str().unwrap(), "// </script><b>bold</b> <img src=x> &amp;");
    assert_eq!(result["injected"], 0);
    assert!(result["blocks"].as_u64() >= Some(3) && result["edges"].as_u64() >= Some(3));
    for state in [&result["byLine"], &result["byValue"]] {
        let expected = [
            ["product :=", "sum :=", "return product"],
            ["= mul", "= add", "= xor"],
            ["= mul", "= add", "= xor"],
            ["imul", "", "xor"],
        ];
        for (column, parts) in state.as_array().unwrap().iter().zip(expected) {
            column
                .as_array()
                .unwrap()
                .iter()
                .zip(parts)
                .for_each(|it| assert_has(&it.0.to_string(), it.1));
            assert!(!column.to_string().contains("c /= 3") && !column.to_string().contains("phi"));
        }
    }
}
