//! Which way the runtime usually goes when it allocates, marks and looks up.
//!
//! That is the same in every program, so it needs no profile. These are hints: a name that a release
//! lacks is ignored.

use gannet_base::Sym;

fn is_among(func: Sym, in_runtime: &[&str], in_maps: &[&str]) -> bool {
    let name = func.name().as_str();
    let is_listed = |prefix, names: &[&str]| {
        name.strip_prefix(prefix).is_some_and(|rest| names.contains(&rest))
    };
    is_listed("runtime.", in_runtime) || is_listed("internal/runtime/maps.", in_maps)
}

/// Whether `func` is a step of a fast path, with so few callers that each can have a copy.
pub fn is_step(func: Sym) -> bool {
    const RUNTIME: &[&str] = &[
        "mallocgcTiny",
        "mallocgcSmallNoscan",
        "mallocgcSmallScanNoHeader",
        "heapSetTypeNoHeader",
        "(*mspan).writeHeapBitsSmall",
        "deductAssistCredit",
        "nextFreeFast",
        "nextslicecap",
        "extractHeapBitsSmall",
        "tryDeferToSpanScan",
    ];
    const MAPS: &[&str] = &[
        "(*Map).getWithoutKeySmallFastStr",
        "(*Map).putSlotSmallFastStr",
        "(*Map).putSlotSmallFast32",
        "(*Map).putSlotSmallFast64",
        "(*Map).putSlotSmallFastPtr",
    ];
    is_among(func, RUNTIME, MAPS)
}

/// Whether a fast path calls `func` only once in a long while.
pub fn is_detour(func: Sym) -> bool {
    const RUNTIME: &[&str] = &[
        "preMallocgcDebug",
        "postMallocgcDebug",
        "gcAssistAlloc",
        "(*mcache).nextFree",
        "profilealloc",
        "gcTrigger.test",
        "mallocgcLarge",
        "getGCMaskOnDemand",
        "badPointer",
        "wbBufFlush",
        "throw",
        "fatal",
    ];
    const MAPS: &[&str] = &["fatal", "(*table).rehash", "(*Map).growToTable"];
    is_among(func, RUNTIME, MAPS)
}
