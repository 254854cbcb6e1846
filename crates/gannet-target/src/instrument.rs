//! What the race detector, the coverage runtime and the fuzzer expect of instrumented code.

use crate::runtime::is_runtime_package;

/// How a package's coverage counters count. The numbers are the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterMode {
    /// Whether a block ran.
    Set = 1,
    /// How often it ran.
    Count = 2,
    /// How often it ran, exactly even on several threads.
    Atomic = 3,
    /// There are no counters, but the package is known to the runtime.
    RegisterOnly = 4,
    /// It is the generated program of a test.
    TestMain = 5,
}

impl CounterMode {
    const ALL: [Self; 5] =
        [Self::Set, Self::Count, Self::Atomic, Self::RegisterOnly, Self::TestMain];

    /// The name by which the distribution's tools know it.
    pub fn name(self) -> &'static str {
        ["set", "count", "atomic", "regonly", "testmain"][self as usize - 1]
    }

    /// The mode that has this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }
}

/// Whether the race detector is told of the accesses that the package `path` makes. The runtime and
/// the packages that synchronize tell it what they mean instead.
pub fn is_watched(path: &str) -> bool {
    // It does the work of package `bytes`, and is watched where it is inlined outside the runtime.
    path == "internal/bytealg"
        || !is_runtime_package(path)
            && !matches!(path, "runtime/race" | "sync" | "sync/atomic" | "internal/sync")
}

/// Whether the paths taken in the package `path` say something about a fuzz input. Those that the
/// fuzzing engine runs by itself would only add noise.
pub fn guides_fuzzer(path: &str) -> bool {
    const ENGINE: &str = "context internal/fuzz internal/godebug internal/sync reflect sync sync/atomic syscall testing time";
    !is_runtime_package(path) && !ENGINE.split(' ').any(|known| known == path)
}

/// The number that the counters of `path` carry because it runs before any package is initialized,
/// or -1. The order is that of `internal/coverage/pkid.go`.
pub fn fixed_coverage_id(path: &str) -> i64 {
    const INTERNAL: &str = "asan byteorder coverage/rtcov cpu bytealg goarch abi chacha8rand godebugs \
        goexperiment goos msan profilerecord race runtime/atomic runtime/exithook runtime/gc \
        runtime/math runtime/sys runtime/maps runtime/syscall/linux runtime/syscall/windows \
        runtime/cgroup strconv stringslite";
    let mut paths =
        INTERNAL.split(' ').map(|rest| format!("internal/{rest}")).chain(["runtime".into()]);
    paths.position(|known| known == path).map_or(-1, |index| -2 - index as i64)
}
