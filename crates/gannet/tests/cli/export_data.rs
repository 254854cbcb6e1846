//! `list -export` and `list -compiled`, beside the go command's.

use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Run, assert_has, both_releases, test_file};

const BASE: &str = r#"package base

import "unsafe"

type Pair[K comparable, V any] struct {
	Key   K `json:"key"`
	Value *V
	next  *Pair[K, V]
}

func (p *Pair[A, _]) First() (key A) { return p.Key }
func (Pair[_, _]) Len() int          { return 2 }

type Number interface{ ~int | ~float64 | (uint8) }
type Set[T comparable] = map[T]struct{}
type Bytes = []byte
type Tree struct{ Left, Right *Forest }
type Forest Tree
type hidden struct{ p unsafe.Pointer }

func Hidden() (*hidden, error)                       { return nil, nil }
func Sum[T Number, S ~[]T](all S, more ...T) (sum T) { return }
func Anonymous() (s struct{ secret rune })           { return }
func Same[T any](x T) T                              { return x }
"#;

const TOP: &str = r#"package top

import (
	. "example.com/m/base"
	other "example.com/m/base"
	"io"
	"time"
	"unsafe"
)

const (
	Huge         = 1 << 200
	Third        = -1.0 / 3
	Whole        = 2.0
	Rounded      = float32(0.1)
	Complex      = 1.5 - 2i
	Text         = "a\xff" + "b"
	Letter       = 'x'
	Byte         = byte(1) << 2
	Wait         = 3 * time.Second
	Truth        = Huge > 1
	A, B    rune = iota, iota + 1
	C, D
)

type Ints Pair[int, [unsafe.Sizeof(Wait) + uintptr(C)]string]
type Again Ints
type Failure error
type Any any
type Key comparable
type Alias = Receiver
type Receiver chan<- <-chan other.Bytes
type Both interface {
	io.ReadCloser
	Failure
	name(string, ...any) Set[byte]
}
type Embeds struct {
	*other.Tree
	Pair[string, Bytes]
	_, a int
}

func (a Alias) Through() {}

var (
	Found, Err = Hidden()
	Function   = io.Copy
	Table      = [...]other.Bytes{3: nil}
	Made       = make(Set[rune])
	Pointer    = &Embeds{}
	Literal    = func(name string) (n int) { return }
	Inferred   = Same(Anonymous())
	Instance   = Sum[int, []int]
)
"#;

const GENERIC_METHODS: &str = "package top\ntype Box[T any] struct{}\n\
    func (Box[T]) Map[U ~[]T](f func(T) U) Box[U] { panic(0) }\nfunc (*Box[V]) Last(V) {}\n\
    func (Receiver) Of[T any](T) {}\n";

/// What Go's importer finds in Gannet's export data for `packages`, and in the stock compiler's.
fn imported(project: &Project, packages: &str) -> [String; 2] {
    let root = project.go("env GOROOT").ok();
    [project.gannet("list -export -f"), project.go("list -export -f")].map(|mut list| {
        list.arg("{{if .Export}}{{.ImportPath}}={{.Export}}{{end}}").args(packages.split(' '));
        project.write("../files", &list.ok());
        project.command("../reader", "../files").arg(root.trim()).ok()
    })
}

#[track_caller]
fn assert_same_lines(ours: &str, stock: &str) {
    ours.lines().zip(stock.lines()).for_each(|(ours, stock)| assert_eq!(ours, stock));
    assert_eq!(ours.len(), stock.len());
}

fn with_reader(mut project: Project, root: &std::path::Path) -> Project {
    project.use_distribution(root);
    project.write("reader/main.go", include_str!("export_reader.go"));
    project.gannet("build -o ../reader ./reader").ok();
    project
}

#[test]
fn an_importer_reads_what_it_reads_from_the_stock_compiler() {
    for (root, minor) in both_releases().into_iter().flatten().zip(26..) {
        let project = Project::new(&[("base/base.go", BASE), ("top/top.go", TOP)]);
        let project = with_reader(project, &root);
        if minor >= 27 {
            project.write("go.mod", "module example.com/m\ngo 1.27\n");
            project.write("top/methods.go", GENERIC_METHODS);
        }
        let [ours, stock] = imported(&project, "-deps ./top");
        assert_same_lines(&ours, &stock);
        assert_has(&ours, "base/base.go:22 (Slice (TypeParam0T)) true sum@");
    }
}

#[test]
#[ignore = "the stock compiler takes minutes over it, so `.ci/run` asks for it by name"]
fn every_standard_package_is_read_as_from_the_stock_compiler() {
    let project = with_reader(Project::new(&[]), &crate::support::GOROOT);
    let [ours, stock] = imported(&project, "std");
    assert_same_lines(&ours, &stock);
}

fn packages(mut command: Command) -> Vec<Value> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
fn the_listing_is_that_of_the_go_command() {
    let project = Project::new(&[
        ("a/a.go", "package p\n// int one(void) { return 1; }\nimport \"C\"\nvar One = C.one()\n"),
        ("a/a_test.go", &test_file("", "")),
        ("a/x_test.go", "package p_test\nimport _ \"example.com/m/b\"\n"),
        ("b/b.go", "package b\nimport _ \"example.com/m/a\"\n"),
    ]);
    let line = "list -e -json -compiled -export -deps -test ./a ./absent";
    let [mut ours, mut stock] = [project.gannet(line), project.go(line)].map(packages);
    for package in ours.iter_mut().chain(&mut stock).map(|it| it.as_object_mut().unwrap()) {
        // The go command does not always say that a test's program has a file to compile.
        let is_test = package["ImportPath"].as_str().unwrap().ends_with(".test");
        package
            .retain(|name, _| !(name.starts_with("Stale") || is_test && name == "CompiledGoFiles"));
        for name in ["Export", "BuildID"] {
            package.entry(name).and_modify(|value| *value = true.into());
        }
        // The files that cgo makes are in each tool's own cache.
        if let Some(files) = package.get_mut("CompiledGoFiles").and_then(Value::as_array_mut) {
            files.iter_mut().filter(|it| it.as_str().unwrap().starts_with('/')).for_each(|it| {
                assert!(
                    std::fs::read_to_string(it.as_str().unwrap()).unwrap().contains("package ")
                );
                *it = true.into();
            });
            files.dedup();
        }
        package.get_mut("Imports").into_iter().for_each(|imports| {
            imports.as_array_mut().unwrap().sort_by_key(Value::to_string);
        });
    }
    ours.iter().zip(&stock).for_each(|(ours, stock)| assert_eq!(ours, stock));
    assert_eq!(ours.len(), stock.len());
}

#[test]
fn a_mistake_is_a_field_under_e_and_a_failure_without() {
    let project = Project::new(&[
        ("bad/a.go", "package bad\nvar X int = absent\n"),
        ("user/a.go", "package user\nimport _ \"example.com/m/bad\"\n"),
    ]);
    assert_has(&project.gannet("list -export ./user").exits_with(1), "bad/a.go:2:13: ");
    let listed = packages(project.gannet("list -e -export -json=Export,Error,DepsErrors ./..."));
    assert_has(listed[0]["Error"]["Err"].as_str().unwrap(), "# example.com/m/bad\nbad/a.go:2:13: ");
    assert_eq!(listed[1], serde_json::json!({"DepsErrors": [listed[0]["Error"]]}));
}

/// Linters key their own caches by it.
#[test]
fn the_build_id_follows_every_edit_and_a_lost_file_is_made_again() {
    let mut project = Project::new(&[
        ("low/a.go", "package low\nfunc F() { println(1) }\n"),
        ("top/a.go", "package top\nimport _ \"example.com/m/low\"\n"),
    ]);
    let cache = project.use_empty_cache();
    let list = || packages(project.gannet("list -export -json=Export,BuildID ./top")).remove(0);
    let first = list();
    let bytes = std::fs::read(first["Export"].as_str().unwrap()).unwrap();
    let blobs = crate::support::files_below(&cache).into_iter();
    blobs
        .filter(|it| it.to_str().unwrap().ends_with("blob"))
        .for_each(|it| std::fs::write(it, "").unwrap());
    assert_eq!(list(), first);
    assert_eq!(std::fs::read(first["Export"].as_str().unwrap()).unwrap(), bytes);
    project.write("low/a.go", "package low\nfunc F() { println(2) }\n");
    assert_ne!(list()["BuildID"], first["BuildID"]);
}
