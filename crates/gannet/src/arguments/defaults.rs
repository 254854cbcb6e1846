//! `GOFLAGS`: the flags that every command starts with, if it has them.

use gannet_build::{Environment, Result, fail, split_flag};

use super::flag::is_among;
use super::test::is_test_flag;

/// The flags of every command of the go command, but for those of package `testing`.
const GO_FLAGS: &str = "C a asan asmflags buildmode buildvcs c cache changed compat compiled \
    compiler cover covermode coverpkg coverprofile d debug-actiongraph debug-runtime-trace \
    debug-trace deps diff dropexclude dropgodebug dropignore dropreplace droprequire dropretract \
    droptool dropuse e exclude exec export f find fix fixtool fmt fuzzcache gccgoflags gcflags go \
    godebug i ignore insecure installsuffix json ldflags linkshared m mod modcache modcacherw \
    modfile module msan n o overlay p pgo pkgdir print r race replace require retract retracted \
    reuse t tags test test.coverprofile testcache tool toolchain toolexec trimpath u use vendor \
    versions vet vettool w work x";

/// The words of `GOFLAGS`. Each is a flag that some command of the go command has.
pub fn default_flags(environment: &Environment) -> Result<Vec<String>> {
    let words = environment.words("GOFLAGS", "")?;
    for word in &words {
        match split_flag(word) {
            None => fail!("GOFLAGS may hold only flags, but it has `{word}`"),
            Some(("watch" | "why" | "timings", _)) => {
                fail!("give `{word}` on the command line: the go command reads GOFLAGS too")
            }
            Some((name, _)) if is_among(name, GO_FLAGS) || is_test_flag(name) => {}
            Some((name, _)) => fail!("GOFLAGS has -{name}, which is a flag of no command"),
        }
    }
    Ok(words)
}
