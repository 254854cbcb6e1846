//! The functions and types of the standard library that the compiler treats in a way of their own.

use gannet_base::{Abi, Name, Sym, name};

/// The path that the packages of the FIPS 140 module start with.
pub const FIPS_MODULE: &str = "crypto/internal/fips140";

/// A function that becomes instructions: because it has no body, or for speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most are named after the function that they stand for")]
pub enum Special {
    CurrentG,
    CallerPc,
    CallerSp,
    ClosurePtr,
    EntryAddress(Abi),
    KeepAlive,
    EscapeNonStrings,
    /// It copies a string before it keeps it, unless that is inside an interface. So a parameter
    /// that is a string may borrow a slice's bytes.
    CopiesString,
    Prefetch,
    Identity,
    Atomic(Atomic),
    /// An atomic `And` or `Or` that gives the old value.
    FetchAndMask(Atomic),
    Sqrt,
    Abs,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    FusedMultiplyAdd,
    /// A float's bits as an integer, or the reverse.
    Bitcast,
    ByteSwap,
    TrailingZeros,
    BitLen,
    PopCount,
    Rotate,
    AddWithCarry,
    SubtractWithBorrow,
    MultiplyWide,
    MultiplyChecked,
    DivideWide,
}

/// An atomic operation on an integer, or a load of a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after the function that it stands for")]
pub enum Atomic {
    Load,
    Store,
    Swap,
    Add,
    CompareAndSwap,
    And,
    Or,
}

impl Special {
    /// What the function `name` of `package` is. The `race` detector makes some operations itself,
    /// and so learns their order.
    pub fn of(package: &str, name: &str, race: bool) -> Option<Self> {
        const SYS: &str = "internal/runtime/sys";
        Some(match (package, name) {
            ("runtime", "getg") => Self::CurrentG,
            ("runtime", "KeepAlive") => Self::KeepAlive,
            (SYS, "GetCallerPC") => Self::CallerPc,
            (SYS, "GetCallerSP") => Self::CallerSp,
            (SYS, "GetClosurePtr") => Self::ClosurePtr,
            (SYS, "Prefetch" | "PrefetchStreamed") => Self::Prefetch,
            ("internal/abi", "FuncPCABI0") => Self::EntryAddress(Abi::Zero),
            ("internal/abi", "FuncPCABIInternal") => Self::EntryAddress(Abi::Internal),
            ("internal/abi", "EscapeNonString") => Self::EscapeNonStrings,
            ("unique", "Make") => Self::CopiesString,
            ("crypto/internal/constanttime", "boolToUint8") => Self::Identity,
            ("sync/atomic", _) if race => return None,
            ("sync/atomic" | "internal/runtime/atomic", _) => match Atomic::of(name)? {
                op @ (Atomic::And | Atomic::Or)
                    if !matches!(name, "And" | "And8" | "Or" | "Or8") =>
                {
                    Self::FetchAndMask(op)
                }
                op => Self::Atomic(op),
            },
            ("math", "Sqrt" | "sqrt") => Self::Sqrt,
            ("math", "Abs") => Self::Abs,
            ("math", "Floor") => Self::Floor,
            ("math", "Ceil") => Self::Ceil,
            ("math", "Trunc") => Self::Trunc,
            ("math", "RoundToEven") => Self::RoundEven,
            ("math", "FMA") => Self::FusedMultiplyAdd,
            ("math", "Float32bits" | "Float64bits" | "Float32frombits" | "Float64frombits") => {
                Self::Bitcast
            }
            ("math/bits", "Div64") => Self::DivideWide,
            ("internal/runtime/math", "MulUintptr") => Self::MultiplyChecked,
            ("math/bits" | "internal/runtime/math", "Mul" | "Mul64") => Self::MultiplyWide,
            ("math/bits" | "internal/runtime/math", "Add" | "Add64") => Self::AddWithCarry,
            ("math/bits", "Sub" | "Sub64") => Self::SubtractWithBorrow,
            ("math/bits" | SYS, _) => match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "TrailingZeros" => Self::TrailingZeros,
                "Len" => Self::BitLen,
                "OnesCount" => Self::PopCount,
                "ReverseBytes" | "Bswap" => Self::ByteSwap,
                "RotateLeft" => Self::Rotate,
                _ => return None,
            },
            _ => return None,
        })
    }
}

impl Atomic {
    fn of(name: &str) -> Option<Self> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        Some(match name {
            _ if starts(&["Load"]) => Self::Load,
            // Writing a pointer needs a barrier, and makes it escape.
            _ if name.ends_with("Pointer") || starts(&["Storep", "Casp"]) => return None,
            _ if starts(&["Store"]) => Self::Store,
            _ if starts(&["Swap", "Xchg"]) => Self::Swap,
            _ if starts(&["Add", "Xadd"]) => Self::Add,
            _ if starts(&["CompareAndSwap", "Cas"]) => Self::CompareAndSwap,
            _ if starts(&["And"]) => Self::And,
            _ if starts(&["Or"]) => Self::Or,
            _ => return None,
        })
    }
}

/// A defined type that means something to the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownType {
    /// Whatever holds one is never in the Go heap.
    NotInHeap,
    /// `print` shows it in hexadecimal.
    Hex,
    /// `print` shows it in quotes.
    Quoted,
    /// The runtime's record of a goroutine.
    Goroutine,
    /// A slice as three numbers.
    SliceHeader,
    /// A string as two numbers.
    StringHeader,
    /// What `reflect` says of a method.
    ReflectedMethod,
    /// What `reflect` says of a value.
    ReflectedValue,
}

impl KnownType {
    /// The path of its package, and its name.
    pub fn name(self) -> (Name, Name) {
        match self {
            Self::NotInHeap => (name!("internal/runtime/sys"), name!("nih")),
            Self::Hex => (runtime_package(), name!("hex")),
            Self::Quoted => (runtime_package(), name!("quoted")),
            Self::Goroutine => (runtime_package(), name!("g")),
            Self::SliceHeader => (name!("reflect"), name!("SliceHeader")),
            Self::StringHeader => (name!("reflect"), name!("StringHeader")),
            Self::ReflectedMethod => (name!("reflect"), name!("Method")),
            Self::ReflectedValue => (name!("reflect"), name!("Value")),
        }
    }
}

/// The path of the package that every program starts in, and that describes the predeclared types.
pub fn runtime_package() -> Name {
    name!("runtime")
}

/// The field of a [`KnownType::Goroutine`] that holds the setting of `debug.SetPanicOnFault`.
pub fn fault_flag() -> Name {
    name!("paniconfault")
}

/// Whether `func` only passes on a request to find a method by reflection. Whoever makes it is marked.
pub fn forwards_reflection(func: Sym) -> bool {
    let name = func.name().as_str();
    name.starts_with("reflect.") && (name.ends_with(".Method") || name.ends_with(".MethodByName"))
}

/// Whether the stock compiler counts a call of `func` as no more than an operator when it decides
/// what to inline.
pub fn is_free_to_call(func: Sym) -> bool {
    let readers =
        ["internal/byteorder.", "encoding/binary.bigEndian.", "encoding/binary.littleEndian."];
    readers.iter().any(|prefix| func.name().as_str().starts_with(prefix))
}

/// Whether the function `name` of `package` does nothing but make an error.
pub fn makes_error(package: &str, name: &str) -> bool {
    matches!((package, name), ("errors", "New") | ("fmt", "Errorf"))
}
