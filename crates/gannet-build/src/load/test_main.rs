//! Finds the tests, benchmarks, fuzz targets and examples in test files, and writes the program
//! that hands them to package `testing`.

use std::fmt::Write;

use camino::Utf8Path;
use gannet_base::{Name, Source, Span};
use gannet_syntax::{Decl, ExprKind, File, FuncDecl, Options, StmtKind, UnaryOp};

use super::{NAMED_FILES, Package, Variant};
use crate::{Error, Result, Settings};

/// Each kind of function: its prefix, the type that it takes, and the record that lists it.
const KINDS: [(&str, &str, &str); 4] = [
    ("Test", "T", "InternalTest"),
    ("Benchmark", "B", "InternalBenchmark"),
    ("Fuzz", "F", "InternalFuzzTarget"),
    ("Example", "", "InternalExample"),
];

/// What the test files of one package define.
#[derive(Default)]
pub struct TestMain {
    /// The elements of the list of each kind, as Go source.
    lists: [String; KINDS.len()],
    /// The user's `TestMain`.
    entry: Option<String>,
    /// Whether anything of the package itself, and of its external tests, is referred to.
    is_used: [bool; 2],
}

impl TestMain {
    pub fn add_file(&mut self, path: &Utf8Path, text: Vec<u8>, is_external: bool) -> Result<()> {
        let mut source = Source::new(Name::new(path.as_str()), text);
        let options = Options { header_only: false, keep_comments: true };
        let file = gannet_syntax::parse(&mut source, options);
        for decl in file.decls.iter().filter(|_| !file.is_broken) {
            if let Decl::Func(function @ FuncDecl { receiver: None, .. }) = decl {
                let added = self.add_function(&source, &file, function, is_external);
                let added = added.map_err(Error::Message);
                self.is_used[usize::from(is_external)] |=
                    added.map_err(|error| error.located(source.location(function.name.pos)))?;
            }
        }
        Ok(())
    }

    /// Gives whether the program refers to the function.
    fn add_function(
        &mut self,
        source: &Source,
        file: &File,
        function: &FuncDecl,
        is_external: bool,
    ) -> Result<bool, String> {
        let name = function.name.name.as_str();
        let reference = format!("{}.{name}", alias(is_external));
        let parameter = sole_parameter(file, function);
        if name == "TestMain" && parameter != Some("T") {
            return match (parameter, self.entry.replace(reference)) {
                (Some("M"), None) => Ok(true),
                (Some("M"), Some(_)) => {
                    Err("the package's tests have two TestMain functions".into())
                }
                _ => Err("TestMain should be declared `func TestMain(m *testing.M)`".into()),
            };
        }
        let has_prefix = |prefix| {
            name.strip_prefix(prefix).is_some_and(|it| !it.starts_with(char::is_lowercase))
        };
        let Some(kind) = KINDS.iter().position(|kind| has_prefix(kind.0)) else { return Ok(false) };
        let rest = match KINDS[kind].1 {
            "" => match expected_output(source, file, function) {
                Some((output, is_unordered)) => {
                    format!(", {}, {is_unordered}", quote(output.as_bytes()))
                }
                None => return Ok(false),
            },
            wanted if parameter == Some(wanted) => String::new(),
            wanted => {
                let variable = wanted.to_lowercase();
                return Err(format!(
                    "{name} should be declared `func {name}({variable} *testing.{wanted})`"
                ));
            }
        };
        _ = writeln!(self.lists[kind], "\t\t\t{{\"{name}\", {reference}{rest}}},");
        Ok(true)
    }

    /// The program's only file.
    pub fn source<'a>(
        &self,
        settings: &Settings,
        tested: &Package,
        variants: impl Iterator<Item = &'a Package>,
    ) -> String {
        let mut text = String::from("package main\n\nimport (\n\t\"os\"\n");
        text += if self.entry.is_some() { "\t\"reflect\"\n" } else { "" };
        text += if settings.cover { "\t\"internal/coverage/cfile\"\n" } else { "" };
        text += "\t\"testing\"\n\t\"testing/internal/testdeps\"\n\n";
        for package in variants {
            let is_external = package.variant == Variant::ExternalTests;
            let name =
                if self.is_used[usize::from(is_external)] { alias(is_external) } else { "_" };
            _ = writeln!(text, "\t{name} {}", quote(package.import_path.as_bytes()));
        }
        let module = tested.module.as_ref().map_or("", |module| &module.id.path);
        let path = if tested.import_path == NAMED_FILES { "" } else { &tested.import_path };
        _ = writeln!(
            text,
            ")\n\nfunc main() {{\n\ttestdeps.ModulePath = {}",
            quote(module.as_bytes())
        );
        _ = writeln!(text, "\ttestdeps.ImportPath = {}", quote(path.as_bytes()));
        text += &coverage_setup(settings, tested).unwrap_or_default();
        text += "\tm := testing.MainStart(testdeps.TestDeps{},\n";
        for ((.., record), list) in KINDS.iter().zip(&self.lists) {
            _ = writeln!(text, "\t\t[]testing.{record}{{\n{list}\t\t}},");
        }
        let status = match &self.entry {
            Some(entry) => {
                _ = writeln!(text, "\t)\n\t{entry}(m)");
                // When TestMain returns, the outcome of its m.Run is only in this field.
                "int(reflect.ValueOf(m).Elem().FieldByName(\"exitCode\").Int())"
            }
            None => {
                text += "\t)\n";
                "m.Run()"
            }
        };
        text + &format!("\tos.Exit({status})\n}}\n")
    }
}

/// The statements that make package `testing` report coverage.
fn coverage_setup(settings: &Settings, tested: &Package) -> Option<String> {
    let mode = settings.coverage_mode()?.name();
    // An empty list stands for every package that has counters.
    let (scope, list) = match &settings.covered_packages[..] {
        [] => (String::new(), quote(tested.import_path.as_bytes())),
        patterns => (format!(" in {}", patterns.join(", ")), String::new()),
    };
    let scope = quote(scope.as_bytes());
    Some(format!(
        "\tcfile.InitHook(true)\n\
         \ttestdeps.CoverMode, testdeps.Covered = \"{mode}\", {scope}\n\
         \ttestdeps.CoverSelectedPackages = []string{{{list}}}\n\
         \ttestdeps.CoverSnapshotFunc = cfile.Snapshot\n\
         \ttestdeps.CoverProcessTestDirFunc = cfile.ProcessCoverTestDir\n\
         \ttestdeps.CoverMarkProfileEmittedFunc = cfile.MarkProfileEmitted\n"
    ))
}

fn alias(is_external: bool) -> &'static str {
    if is_external { "external" } else { "tested" }
}

/// The `T` of a function of the form `func(x *pkg.T)`.
fn sole_parameter(file: &File, function: &FuncDecl) -> Option<&'static str> {
    let signature = file[function.signature];
    let [parameter] = file[signature.params] else { return None };
    let ExprKind::Unary { op: UnaryOp::Star, operand } = file[parameter.ty].kind else {
        return None;
    };
    let name = match file[operand].kind {
        ExprKind::Name(name) => name,
        ExprKind::Selector { name, .. } => name.name,
        _ => return None,
    };
    (signature.results.is_empty() && function.type_params.is_empty()).then(|| name.as_str())
}

/// What the last comment of an example says that it prints, and whether in any order.
fn expected_output(source: &Source, file: &File, function: &FuncDecl) -> Option<(String, bool)> {
    let (signature, body) = (file[function.signature], file[function.body?]);
    let StmtKind::Block { close, .. } = body.kind else { return None };
    if !(signature.params.is_empty()
        && signature.results.is_empty()
        && function.type_params.is_empty())
    {
        return None;
    }
    let before = |pos| file.comments.partition_point(|comment| comment.start < pos);
    let text =
        comment_text(source, last_group(source, &file.comments[before(body.pos)..before(close)]));
    let (label, output) = text.split_once(':')?;
    let is_unordered = match label.trim_start().to_lowercase().as_str() {
        "output" => false,
        "unordered output" => true,
        _ => return None,
    };
    let output = output.trim_start_matches(' ');
    Some((output.strip_prefix('\n').unwrap_or(output).to_owned(), is_unordered))
}

/// The last run of comments with no code and no blank line between them.
fn last_group<'a>(source: &Source, comments: &'a [Span]) -> &'a [Span] {
    let starts_group = |&index: &usize| {
        let (previous, comment) = (comments[index - 1], comments[index]);
        let gap = source.slice(Span { start: previous.end, end: comment.start });
        let line_breaks = gap.iter().filter(|&&byte| byte == b'\n').count();
        let column = source.actual_location(previous.start).column;
        let line_start = gannet_base::Pos(previous.start.0 + 1 - column.max(1));
        let follows_code =
            !source.slice(Span { start: line_start, end: previous.start }).trim_ascii().is_empty();
        !gap.trim_ascii().is_empty() || line_breaks > usize::from(!follows_code)
    };
    &comments[(1..comments.len()).rev().find(starts_group).unwrap_or(0)..]
}

/// The text of comments without their markers, directives, trailing spaces and repeated blanks.
fn comment_text(source: &Source, comments: &[Span]) -> String {
    let is_word = |text: &str| {
        !text.is_empty()
            && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let mut lines: Vec<String> = Vec::new();
    for &comment in comments {
        let text = String::from_utf8_lossy(source.slice(comment));
        let body = match text.strip_prefix("//") {
            Some(body) => {
                let parts = body.split_once(':');
                if parts
                    .is_some_and(|(tool, rest)| is_word(tool) && rest.get(..1).is_some_and(is_word))
                {
                    continue;
                }
                body.strip_prefix(' ').unwrap_or(body)
            }
            None => &text[2..text.len() - 2],
        };
        lines.extend(
            body.split('\n').map(|line| line.trim_end_matches([' ', '\t', '\r']).to_owned()),
        );
    }
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    lines.join("\n").trim_matches('\n').to_owned() + "\n"
}

/// A Go string literal for any bytes.
pub fn quote(bytes: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => literal.push(byte.into()),
            _ => _ = write!(literal, "\\x{byte:02x}"),
        }
    }
    literal + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<TestMain> {
        let mut program = TestMain::default();
        program.add_file("/a_test.go".into(), format!("package a\n{text}").into(), false)?;
        Ok(program)
    }

    #[test]
    fn only_examples_that_end_in_an_output_comment_run() {
        let text = "func ExampleA() {\n\tf() // no\n\t// Output:\n\t// a \n\t//\n\t//\n\t//  b\n}\n\
                    func ExampleB() {\n\t// Output: x\n\n\t// Not this.\n}\n\
                    func ExampleC() { /* Unordered output: c */ }\n";
        let wanted = "\t\t\t{\"ExampleA\", tested.ExampleA, \"a\\x0a\\x0a b\\x0a\", false},\n\
                      \t\t\t{\"ExampleC\", tested.ExampleC, \"c\\x0a\", true},\n";
        assert_eq!(read(text).unwrap().lists[3], wanted);
    }

    #[test]
    fn a_test_needs_the_right_signature() {
        let program =
            read("func Testing() {}\nfunc Test(t *T) {}\nfunc TestMain(m *testing.M) {}").unwrap();
        assert_eq!(program.lists[0], "\t\t\t{\"Test\", tested.Test},\n");
        assert_eq!(program.entry.as_deref(), Some("tested.TestMain"));
        let error = read("func TestA(b *testing.B) {}").err().unwrap();
        assert_eq!(error.to_string(), "TestA should be declared `func TestA(t *testing.T)`");
    }
}
