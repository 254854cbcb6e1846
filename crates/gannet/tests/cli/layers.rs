//! `gannet layers`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{GOROOT, Project, Run, assert_has};

fn shop() -> Project {
    Project::new(&[
        ("main.go", "package main\n\nimport _ \"example.com/m/web\"\n"),
        ("web/web.go", "package web\n\nimport _ \"example.com/m/store\"\n"),
        ("store/store.go", "package store\n\nimport _ \"example.com/m/model\"\n"),
        ("model/model.go", "package model\n\nimport _ \"unsafe\"\n"),
        ("model/model_test.go", "package model_test\n\nimport _ \"example.com/m/web\"\n"),
        ("mail/mail.go", "package mail\n"),
    ])
}

#[test]
fn written_rules_hold_until_an_import_is_added() {
    let project = shop();
    assert_has(&project.gannet("layers").exits_with(1), "with --init");
    project.gannet("layers -C web --init").ok();
    let rules = project.read("gannet.layers");
    assert_eq!(project.gannet("layers").ok(), "");
    assert_has(&project.gannet("layers --init").exits_with(1), "exists already");
    assert_eq!(project.read("gannet.layers"), rules);

    project.write("mail/x<a&b>.go", "package mail\n\nimport _ \"example.com/m/store\"\n");
    assert_eq!(
        project.gannet("layers --svg layers.svg").exits_with(1),
        "mail/x<a&b>.go:3:10: example.com/m/mail may not import example.com/m/store\n\
         \t./gannet.layers:4:8: the rule for example.com/m/mail is `NONE < example.com/m/mail`\n\
         \t./gannet.layers:6:23: the rule for example.com/m/store is \
         `example.com/m/model < example.com/m/store`\n"
    );
    let picture = String::from_utf8(project.read("layers.svg")).unwrap();
    assert_has(&picture, "imports example.com/m/store at x&lt;a&amp;b&gt;.go:3</title>");
    assert_eq!(picture.matches("class=\"allowed\"").count(), 3);
    let error: Value = project.gannet("layers --json").exits_with(1).parse().unwrap();
    assert_eq!((&error["line"], &error["notes"][0]["line"]), (&json!(3), &json!(4)));
    assert_eq!(project.gannet("layers ./web").ok(), "");
}

#[test]
fn a_mistake_in_the_rules_is_located() {
    let project = shop();
    project.write("my rules", "\u{feff}NONE < a;\r\nb < c;\r\n");
    let output = project.gannet("layers --rules").arg("my rules").exits_with(1);
    assert_has(&output, "./my rules:2:1: `b` is not defined");
    assert_has(&project.gannet("layers --help").ok(), "Usage: gannet layers");
}

#[test]
fn the_standard_library_follows_its_own_rules() {
    let test = fs::read_to_string(GOROOT.join("src/go/build/deps_test.go")).unwrap();
    let rules = test.split_once("var depsRules = `").unwrap().1.split_once("`\n").unwrap().0;
    let overlay = json!({"Replace": {GOROOT.join("src/sort/added.go").to_str().unwrap(): "added"}});
    let project = Project::new(&[
        ("gannet.layers", rules),
        ("added", "package sort\n\nimport _ \"slices\"\nimport _ \"reflect\"\n"),
        ("overlay.json", &overlay.to_string()),
    ]);
    assert_eq!(project.gannet("layers std").ok(), "");
    let output = project.gannet("layers -overlay overlay.json std").exits_with(1);
    assert_has(&output, "added.go:4:10: sort may not import reflect");
    assert_eq!(output.matches("may not import").count(), 1, "{output}");
}
