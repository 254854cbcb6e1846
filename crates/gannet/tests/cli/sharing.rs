//! A cache that is shared through a `GOCACHEPROG` program.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::support::{
    Project, Run, assert_has, files_below, optional_program, test_file, wait_until,
};

const FILES: [(&str, &str); 2] = [
    ("main.go", "package main\nimport \"example.com/m/p\"\nfunc main() { println(p.F()) }\n"),
    ("p/p.go", "package p\nfunc F() int { return 42 }\n"),
];

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The helper and the server of `github.com/bradfitz/go-tool-cache`.
#[test]
fn a_new_machine_gets_packages_executables_and_passes_from_a_server() {
    let Some((helper, server)) =
        optional_program("go-cacher").zip(optional_program("go-cacher-server"))
    else {
        return;
    };
    let home = Project::new(&[]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = Command::new(server);
    server
        .arg(format!("-listen={address}"))
        .arg("-cache-dir")
        .arg(&home.root)
        .stderr(Stdio::null());
    let _server = Server(server.spawn().unwrap());
    wait_until(|| TcpStream::connect(address).is_ok());

    let machine = || {
        let mut project = Project::new(&FILES);
        project.write("p/p_test.go", &test_file("os", "t.Log(os.Getenv(\"COLOUR\"))"));
        project.use_empty_cache();
        project
    };
    let gannet = |project: &Project, line: &str| {
        let (helper, own) = (helper.display(), project.beside("helper"));
        let helper =
            format!("{helper} -cache-server=http://{address} -cache-dir={}", own.display());
        let mut command = project.gannet(line);
        command.env("GOCACHEPROG", helper).env("GOFLAGS", "-trimpath");
        command
    };
    let (first, second) = (machine(), machine());
    assert_eq!(gannet(&first, "run .").ok(), "42\n");
    assert!(!gannet(&first, "test ./p").ok().contains("(cached)"));

    // Nothing is compiled, no tool runs, and the program is the only command.
    let text = gannet(&second, "run -why -x .").ok();
    assert!(text.ends_with("\n42\n") && text.lines().count() == 2, "{text}");
    assert_eq!(gannet(&second, "test -why -x ./p").ok(), "ok  \texample.com/m/p\t(cached)\n");
    assert!(!gannet(&second, "test ./p").env("COLOUR", "red").ok().contains("(cached)"));
    gannet(&second, "clean -testcache").env("GOCACHE", second.beside("go")).ok();
    assert!(!gannet(&second, "test ./p").ok().contains("(cached)"));
    second.write("p/p.go", "package p\nfunc F() int { return 43 }\n");
    assert_eq!(gannet(&second, "run .").ok(), "43\n");
}

#[test]
fn wrong_bytes_from_a_helper_are_not_used() {
    let helper = Project::new(&[("main.go", include_str!("cache_program.go"))]);
    helper.gannet("build -o helper").ok();
    let store = helper.beside("store");
    let program = format!("{} {}", helper.root.join("helper").display(), store.display());
    let mut project = Project::new(&FILES);
    let mut run = || {
        project.use_runtime_cache();
        project.gannet("run -why .").env("GOCACHEPROG", &program).ok()
    };
    assert_has(&run(), "example.com/m/p: it is not in the cache\n");
    assert_eq!(run(), "42\n");

    let entries = files_below(&store);
    let contents: Vec<_> = entries.iter().map(|path| fs::read(path).unwrap()).collect();
    for damaged in 0..entries.len() {
        for (index, path) in entries.iter().enumerate() {
            // It holds what belongs to another key.
            fs::write(path, &contents[(index + usize::from(index == damaged)) % entries.len()])
                .unwrap();
        }
        assert!(run().lines().any(|line| line == "42"));
    }
}
