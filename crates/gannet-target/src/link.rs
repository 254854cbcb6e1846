//! The symbols that a linker must know by name.

use crate::Release;

/// What stands in for a method that nothing can call.
pub const UNREACHABLE_METHOD: &str = "runtime.unreachableMethod";
/// What stands in for the initializer of a map that nothing uses.
pub const EMPTY_INITIALIZER: &str = "runtime.mapinitnoop";
/// The function at whose call a recovered panic resumes.
pub const DEFER_RETURN: &str = "runtime.deferreturn";
/// The function that leaves the goroutine's stack, and so needs none of it.
pub const GROW_STACK: &str = "runtime.morestack";
/// The function that a program needs in order to read its heap profile.
pub const READ_HEAP_PROFILE: &str = "runtime.memProfileInternal";
/// The function that the runtime calls to run the program.
pub const MAIN: &str = "main.main";

/// The initialization task of the program.
pub const MAIN_TASK: &str = "main..inittask";
/// The initialization task of the runtime, which runs before all others.
pub const RUNTIME_TASK: &str = "runtime..inittask";

/// The record that tells the runtime where everything is.
pub const MODULE: &str = "runtime.firstmoduledata";
/// The pointer to the last of those records.
pub const LAST_MODULE: &str = "runtime.lastmoduledatap";
/// The slice of the runtime's own initialization tasks.
pub const RUNTIME_TASKS: &str = "runtime.runtime_inittasks";
/// The boolean that turns heap sampling off.
pub const NO_HEAP_PROFILE: &str = "runtime.disableMemoryProfiling";
/// The record of the FIPS 140 module's ranges and checksum.
pub const FIPS_INFO: &str = "go:fipsinfo";
/// The string that names the toolchain.
pub const VERSION: &str = "runtime.buildVersion";
/// The string that lists the modules and the settings of the build.
pub const MODULE_INFO: &str = "runtime.modinfo";
/// The string that names the distribution's directory.
pub const ROOT: &str = "runtime.defaultGOROOT";
/// The address after everything.
pub const END: &str = "runtime.end";

/// The standard packages whose C the go command links without the system's linker.
pub const SELF_CONTAINED: [&str; 7] = [
    "crypto/x509",
    "net",
    "os/user",
    "runtime/cgo",
    "runtime/race",
    "runtime/race/internal/amd64v1",
    "runtime/race/internal/amd64v3",
];

/// A stretch of a program's memory whose ends have names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The code.
    Text,
    /// What is never written.
    ReadOnly,
    /// What the offsets in type descriptors count from.
    Types,
    /// The tables of functions.
    FunctionTables,
    /// The stack maps and their like, among those tables.
    FunctionData,
    /// Initialized variables without pointers.
    Scalars,
    /// Initialized variables with pointers.
    Data,
    /// Zeroed variables with pointers.
    Zeroed,
    /// Zeroed variables without pointers.
    ScalarZeroed,
    /// The counters of coverage.
    Coverage,
    /// The counters that guide the fuzzer.
    Fuzz,
}

/// Each area, with the names of its start and its end.
pub const BOUNDS: [(Area, [&str; 2]); 11] = [
    (Area::Text, ["runtime.text", "runtime.etext"]),
    (Area::ReadOnly, ["runtime.rodata", "runtime.erodata"]),
    (Area::Types, ["runtime.types", "runtime.etypes"]),
    (Area::FunctionTables, ["runtime.pclntab", "runtime.epclntab"]),
    (Area::FunctionData, ["go:func.*", "runtime.findfunctab"]),
    (Area::Scalars, ["runtime.noptrdata", "runtime.enoptrdata"]),
    (Area::Data, ["runtime.data", "runtime.edata"]),
    (Area::Zeroed, ["runtime.bss", "runtime.ebss"]),
    (Area::ScalarZeroed, ["runtime.noptrbss", "runtime.enoptrbss"]),
    (Area::Coverage, ["runtime.covctrs", "runtime.ecovctrs"]),
    (Area::Fuzz, ["internal/fuzz._counters", "internal/fuzz._ecounters"]),
];

/// The link names of the runtime's types that debuggers are shown in place of Go's own.
pub mod shown {
    /// An interface without methods.
    pub const EMPTY_INTERFACE: &str = "runtime.eface";
    /// An interface with methods.
    pub const INTERFACE: &str = "runtime.iface";
    /// A channel.
    pub const CHANNEL: &str = "runtime.hchan";
    /// The goroutines that wait at one end of a channel.
    pub const QUEUE: &str = "runtime.waitq";
    /// One of those.
    pub const WAITER: &str = "runtime.sudog";
    /// A map.
    pub const MAP: &str = "internal/runtime/maps.Map";
    /// One of a map's tables.
    pub const TABLE: &str = "internal/runtime/maps.table";
    /// The groups of a table.
    pub const GROUPS: &str = "internal/runtime/maps.groupsReference";
    /// The types through which debuggers read descriptors and itabs.
    pub const DESCRIPTORS: [&str; 11] = [
        "internal/abi.Type",
        "internal/abi.ArrayType",
        "internal/abi.ChanType",
        "internal/abi.FuncType",
        "internal/abi.Imethod",
        "internal/abi.InterfaceType",
        "internal/abi.ITab",
        "internal/abi.MapType",
        "internal/abi.PtrType",
        "internal/abi.SliceType",
        "internal/abi.StructType",
    ];
}

/// What follows the prefix in the name of a descriptor, or of the DWARF entry that is made from one.
pub fn described_type(name: &[u8]) -> Option<&[u8]> {
    name.strip_prefix(b"type:").or_else(|| name.strip_prefix(b"go:info."))
}

/// Whether `name` is that of a package's initialization task.
pub fn is_task(name: &[u8]) -> bool {
    name.ends_with(b"..inittask")
}

/// Whether data with this name is of use to someone who reads the symbol table.
pub fn is_worth_listing(name: &str) -> bool {
    let prefixes = ["type:", "go:string.", "go:const.", "runtime.gcbits.", "$"];
    !prefixes.iter().any(|prefix| name.starts_with(prefix))
        && !name.ends_with("·f")
        && !name.contains("..stmp_")
}

/// Whether the standard library keeps the function `name` to itself, although a directive opens it.
pub fn is_reserved(name: &str) -> bool {
    const BY_PACKAGE: [(&str, &str); 19] = [
        ("crypto/fips140", "isBypassed setBypass unsetBypass"),
        ("crypto/internal/fips140", "fatal getIndicator setIndicator"),
        ("crypto/internal/rand", "SetTestingReader"),
        ("crypto/internal/sysrand", "fatal"),
        ("crypto/rand", "fatal"),
        ("crypto/subtle", "setDITDisabled setDITEnabled"),
        ("internal/runtime/cgroup", "throw"),
        (
            "internal/runtime/maps",
            "errNilAssign fatal newarray newobject rand typeString typedmemclr typedmemmove",
        ),
        (
            "internal/sync",
            "fatal runtime_SemacquireMutex runtime_Semrelease runtime_canSpin runtime_doSpin \
             runtime_nanotime throw",
        ),
        (
            "internal/synctest",
            "IsInBubble Run Wait acquire associate disassociate inBubble isAssociated release",
        ),
        (
            "runtime",
            "addmoduledata coroswitch getStaticuint64s mapaccess1 mapaccess1_fast32 \
             mapaccess1_fast64 mapaccess1_faststr mapdelete_fast32 mapdelete_fast64 \
             mapdelete_faststr newcoro pprof_goroutineLeakProfileWithLabels",
        ),
        ("runtime/pprof", "runtime_goroutineLeakGC runtime_goroutineleakcount"),
        ("runtime/trace", "runtime_readTrace runtime_traceClockUnitsPerSecond"),
        ("sync", "runtime_SemacquireWaitGroup"),
        ("syscall", "rawsyscalln runtimeClearenv syscalln"),
        ("testing", "checkParallel"),
        ("testing/synctest", "testingSynctestTest"),
        ("time", "runtimeIsBubbled runtimeNano runtimeNow"),
        ("unique", "runtime_blockUntilEmptyCleanupQueue"),
    ];
    let (package, member) = name.rsplit_once('.').unwrap_or_default();
    let is_listed = |it: &(&str, &str)| it.0 == package && it.1.split(' ').any(|it| it == member);
    name == FIPS_INFO || BY_PACKAGE.iter().any(is_listed)
}

/// The bytes of stack that a chain of functions may use without checking for room.
pub fn unchecked_stack(race: bool) -> u32 {
    if race { 1600 } else { 800 }
}

impl Release {
    /// Whether the runtime finds the descriptors that `reflect` searches, and the itabs, by stepping
    /// from one to the next. Otherwise it has a table of each.
    pub fn steps_through_types(self) -> bool {
        self >= Self::Go1_27
    }
}
