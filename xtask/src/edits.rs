//! The wait after a one-line edit in a program of about 900 packages, beside the stock toolchain.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::bench::{best_of, print_row};
use crate::tools::{Tools, root, run_checked};

const EDITED: &str = "core/core.go";
/// How many packages are tested. Each links client-go, and must see the edit.
const SERVICES: usize = 8;

/// Uses the usual caches, so a first run compiles the libraries too: with the stock toolchain, for minutes.
pub fn measure(tools: &Tools, scratch: &Path, rounds: u32) -> Result<()> {
    let (source, module) = (root().join("benchmarks/large"), scratch.join("large"));
    let copy = |from: &str, to: &str| {
        fs::create_dir_all(module.join(to).parent().unwrap_or(&module))?;
        fs::copy(source.join(from), module.join(to)).map(drop)
    };
    ["go.mod", "go.sum", "main.go", EDITED].into_iter().try_for_each(|file| copy(file, file))?;
    for (index, file) in (0..SERVICES).flat_map(|it| [(it, "service.go"), (it, "service_test.go")])
    {
        copy(&format!("service/{file}"), &format!("service{index}/{file}"))?;
    }
    run_checked(tools.command(&tools.go, &module).env_remove("GOPROXY").args(["mod", "download"]))?;
    let (text, number) = (fs::read_to_string(source.join(EDITED))?, Cell::new(0));

    println!("editing benchmarks/large\n{:22}{:>10}{:>10}{:>9}", "", "stock", "gannet", "speedup");
    for (name, words, edits) in [
        ("build (wall)", &["build", "-o=program"][..], true),
        ("test (wall)", &["test", "-vet=off", "./service..."], true),
        ("test again (wall)", &["test", "-vet=off", "./service..."], false),
        ("test with vet (wall)", &["test", "./service..."], true),
    ] {
        let round = || {
            if edits {
                // No cache has seen this number.
                number.set(std::time::UNIX_EPOCH.elapsed()?.as_nanos());
                fs::write(
                    module.join(EDITED),
                    text.replace(", 0)", &format!(", {})", number.get())),
                )?;
            }
            let revision = format!("revision {}", number.get());
            let wait = |tool: &Path| {
                let mut command = tools.command(tool, &module);
                let outcome = run_checked(
                    command.args(words).env("CGO_ENABLED", "0").env("REVISION", &revision),
                )?;
                if words[0] == "build" {
                    let printed =
                        run_checked(&mut tools.command(&module.join("program"), &module))?.output;
                    ensure!(
                        printed.starts_with(revision.as_bytes()),
                        "{} made a stale program",
                        tool.display()
                    );
                }
                Ok(outcome.wall)
            };
            Ok([wait(&tools.go)?, wait(&tools.gannet)?])
        };
        // The first round fills the caches.
        print_row(name, best_of(rounds + 1, round)?);
    }
    Ok(())
}
