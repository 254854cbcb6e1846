//! `gannet mmu`, on the traces of a real program.

use std::fs;

use serde_json::{Value, json};

use crate::support::{GOROOT, Project, Run, assert_has};

const WINDOWS: [&str; 7] = ["1h", "20us", "1ms", "10ms", "30ms", "100ms", "300ms"];

/// A project with the trace of an allocation-heavy program in `trace`.
fn traced(processors: &str) -> Project {
    let program = include_str!("../../../../benchmarks/garbage/main.go");
    let project = Project::new(&[("main.go", program)]);
    project.gannet("build -o garbage").ok();
    project.command("garbage", "trace 60000").env("GOMAXPROCS", processors).ok();
    project
}

/// Builds the analysis of `go tool trace` as a program. Go 1.26 counts a mark worker twice from
/// its second run on and releases it once, so this takes the first count away.
fn build_reference(project: &Project) {
    let analysis = GOROOT.join("src/internal/trace/gc.go");
    let stop = "states[g] = new\n";
    let text = fs::read_to_string(&analysis).unwrap();
    assert_has(&text, stop);
    project.write(
        "analysis",
        &text.replace(stop, "states[g] = new\nif !new.Executing() { delete(bgMark, g) }\n"),
    );
    project.write("reference", include_str!("mmu_reference.go"));
    let main = GOROOT.join("src/internal/mmu/main.go");
    let files =
        json!({analysis.to_str().unwrap(): "analysis", main.to_str().unwrap(): "reference"});
    project.write("overlay.json", &json!({"Replace": files}).to_string());
    project.gannet("build -overlay overlay.json -o mmu internal/mmu").ok();
}

#[test]
fn figures_are_those_of_the_distribution() {
    for processors in ["2", "6"] {
        let project = traced(processors);
        build_reference(&project);
        for causes in ["stw,background,assist", "stw,assist", "stw"] {
            let expected = project.command("mmu", "trace").arg(causes).args(WINDOWS).ok();
            let mut command = project.gannet("mmu trace --json --include");
            command.arg(causes).args(WINDOWS.map(|window| format!("--window={window}")));
            let rows: Vec<Value> = serde_json::from_str(&command.ok()).unwrap();
            assert_eq!(rows.len(), expected.lines().count());
            assert_eq!(rows[0]["window_ns"], 3_600_000_000_000_u64);
            assert!(rows[0]["mmu"].as_f64().unwrap() < 1.0, "nothing was collected");
            for (row, expected) in rows.iter().zip(expected.lines()) {
                let error = row["mmu"].as_f64().unwrap() - expected.parse::<f64>().unwrap();
                assert!(error.abs() < 0.01, "{causes}: {row} against {expected}");
            }
        }
    }
}

#[test]
fn tables_pictures_and_refusals() {
    let project = traced("2");
    let trace = project.read("trace");
    fs::write(project.root.join("<b>&"), &trace).unwrap();
    assert_has(&project.gannet("mmu trace <b>& --svg mmu.svg").ok(), "      10µs  0.000  ");
    let picture = String::from_utf8(project.read("mmu.svg")).unwrap();
    assert_has(&picture, ">&lt;b&gt;&amp;</text>");
    assert_eq!(picture.matches("class=\"curve\"").count(), 4, "two curves and their keys");

    fs::write(project.root.join("half"), &trace[..trace.len() / 2]).unwrap();
    assert_has(&project.gannet("mmu half").exits_with(1), "half is truncated");
    assert_has(&project.gannet("mmu main.go").exits_with(1), "is not a Go execution trace");
    assert_has(&project.gannet("mmu trace --window 10").exits_with(2), "with a unit");
    assert_has(&project.gannet("mmu --help").ok(), "Usage: gannet mmu");
}
