//! Helpers for tests in which Gannet must accept or refuse what the go command does.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Project, Run, assert_has};

/// Stands for the message of a command that must succeed.
pub const ACCEPTED: &str = "";

/// A project whose commands need nothing compiled.
pub fn uncompiled(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files);
    project.use_empty_cache();
    project
}

/// Runs `line` with both tools. Each must accept it, or each refuse it and Gannet say `message`.
#[track_caller]
pub fn assert_verdict(project: &Project, line: &str, settings: &[(&str, &str)], message: &str) {
    let prepare = |mut command: Command| {
        command.env("GANNET_FALLBACK", "off").envs(settings.iter().copied());
        command
    };
    let ours = prepare(project.gannet(line)).output().unwrap();
    let said = String::from_utf8_lossy(&ours.stderr);
    let stock = prepare(project.go(line)).output().unwrap();
    let stock_said = String::from_utf8_lossy(&stock.stderr);
    let context = format!("`{line}`, expecting `{message}`:\n{said}\ngo said:\n{stock_said}");
    let statuses = [ours.status.success(), stock.status.success()];
    assert_eq!(statuses, [message == ACCEPTED; 2], "{context}");
    assert!(said.contains(message), "{context}");
    // Under -x, a call of the go command would show.
    assert!(message != ACCEPTED || !said.contains("bin/go "), "{context}");
}

/// Writes an executable shell script beside the project, and gives its path.
pub fn script(project: &Project, name: &str, body: &str) -> String {
    project.write(&format!("../{name}"), &format!("#!/bin/sh\n{body}\n"));
    let path = project.beside(name);
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path.display().to_string()
}

/// Runs a command that must fail and say `message`.
#[track_caller]
pub fn assert_refused(command: &mut Command, message: &str) {
    assert_has(&command.env("GANNET_FALLBACK", "off").exits_with(1), message);
}
