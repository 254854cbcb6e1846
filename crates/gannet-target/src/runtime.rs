//! Numbers and layouts that generated code shares with the runtime.

use gannet_base::Sym;

/// The offset of the hash in a type descriptor and in an itab.
pub const HASH_OFFSET: i32 = 16;
/// The offset of the concrete type in an itab.
pub const ITAB_TYPE_OFFSET: i32 = 8;
/// The offset of the first method in an itab.
pub const ITAB_METHODS_OFFSET: i32 = 24;

/// The offset in a goroutine of the lowest address that its stack may reach.
pub const STACK_GUARD_OFFSET: i32 = 16;
/// The same for code that runs on the system stack.
pub const SYSTEM_STACK_GUARD_OFFSET: i32 = 24;

/// The string that the linker sets to a program's default `GODEBUG`.
pub const DEFAULT_GODEBUG: &str = "runtime.godebugDefault";
/// The string that the linker sets to `1` in a test's executable.
pub const IS_TEST_BINARY: &str = "testing.testBinary";

/// The size of the zeros that a map lookup returns for a missing key.
pub const ZERO_VALUE_SIZE: u64 = 1024;
/// The bytes of room that the string helpers can use.
pub const STRING_BUFFER_SIZE: u32 = 32;
/// The runes of room that the string helpers can use.
pub const RUNE_BUFFER_LEN: u32 = 32;

/// A runtime structure that lives in a stack frame: its size, and a bit for each pointer word.
#[derive(Clone, Copy, Debug)]
pub struct Record(pub u32, pub &'static [u8]);

/// A map's header. Its first word is the number of entries.
pub const MAP_HEADER: Record = Record(48, &[0b100]);
/// The offset in a map's header of the address of its only group, while it is small.
pub const MAP_GROUP_OFFSET: i32 = 16;
/// The control word of a group without entries.
pub const MAP_EMPTY_GROUP: u64 = 0x8080_8080_8080_8080;
/// The entries that one group holds.
pub const MAP_GROUP_ENTRIES: u64 = 8;
/// A map iterator. It starts with the addresses of the key and the element.
pub const MAP_ITERATOR: Record = Record(96, &[0b1111, 0b110]);
/// The record of a deferred call.
pub const DEFER_RECORD: Record = Record(48, &[0b11_1000]);
/// The offset of the func value in the record of a deferred call.
pub const DEFER_FUNC_OFFSET: i32 = 24;

/// The states of a range-over-func loop, as `runtime.panicrangestate` knows them.
#[derive(Clone, Copy, Debug)]
pub enum RangeState {
    /// The body has returned false.
    Done = 0,
    /// The body may be called.
    Ready = 1,
    /// The body is running, or has panicked.
    Running = 2,
    /// The iterator has returned.
    Exhausted = 3,
    /// The iterator recovered from the body's panic.
    SwallowedPanic = 4,
}

/// The function id of generated wrappers, which tracebacks and `recover` skip.
pub const WRAPPER_ID: u8 = 23;

/// The id by which the runtime knows `func`: 0 for an ordinary function.
pub fn func_id(func: Sym) -> u8 {
    const BY_ID: &str = "abort asmcgocall asyncPreempt cgocallback corostart debugCallV2 \
        gcBgMarkWorker goexit gogo gopanic handleAsyncEvent mcall morestack mstart panicwrap \
        rt0_go main runFinalizers runCleanups sigpanic systemstack systemstack_switch deferreturn";
    if serves_reflect_stub(func) {
        return WRAPPER_ID;
    }
    let Some(name) = func.name().as_str().strip_prefix("runtime.") else { return 0 };
    BY_ID.split(' ').position(|known| known == name).map_or(0, |index| index as u8 + 1)
}

/// Whether `func` is what the assembly behind a func value that `reflect` has made calls.
pub fn serves_reflect_stub(func: Sym) -> bool {
    matches!(func.name().as_str(), "reflect.callReflect" | "reflect.callMethod")
}

/// Whether the standard package `path` runs as part of the runtime.
pub fn is_runtime_package(path: &str) -> bool {
    const INTERNAL: &str = "abi bytealg byteorder chacha8rand coverage/rtcov cpu goarch godebugs \
        goexperiment goos profilerecord strconv stringslite runtime/atomic runtime/cgroup \
        runtime/exithook runtime/gc runtime/gc/scan runtime/maps runtime/math runtime/sys \
        runtime/syscall/linux runtime/syscall/windows";
    let is_listed = |rest| INTERNAL.split(' ').any(|known| known == rest);
    path == "runtime" || path.strip_prefix("internal/").is_some_and(is_listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_functions_have_the_runtimes_ids() {
        assert_eq!(func_id(Sym::func("runtime.gopanic")), 10);
        assert_eq!(func_id(Sym::func("runtime.main")), 17);
        assert_eq!(func_id(Sym::func("runtime.deferreturn")), WRAPPER_ID);
        assert_eq!(func_id(Sym::func("main.main")), 0);
    }
}
