//! Instructions and their meaning.

use gannet_base::{Sym, define_id};
use serde::{Deserialize, Serialize};

use crate::{AllocId, LaneOp, Layout, Signature, SlotId};

define_id! {
    /// An instruction of one function, and the value that it computes.
    pub struct Value = "v";
}

/// The type of a value. Integers have no sign, and a boolean is an `I8` that is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ty {
    /// No value.
    Void,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer, or an address that the collector must not see: code, type descriptors in
    /// interfaces, and memory outside the heap. It may be the address of any memory operation.
    I64,
    /// A pointer that the collector traces and that moves with the stack. Wherever one is live at a
    /// call it must be nil or point into its object, never just past it.
    Ptr,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// 16 bytes of numbers side by side. Only the last pass makes them, and none is live at a call.
    Vector,
    /// Like `Vector`, with 32 bytes. Only some targets have it.
    LongVector,
}

impl Ty {
    /// The size in bytes.
    pub const fn size(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::Ptr | Self::F64 => 8,
            Self::Vector => 16,
            Self::LongVector => 32,
        }
    }

    /// The size in bits.
    pub const fn bits(self) -> u32 {
        self.size() * 8
    }

    /// `bits` as a constant of this type holds them: an integer is sign-extended, an `F32` is not.
    pub const fn wrap(self, bits: i64) -> i64 {
        match self {
            Self::I8 => bits as i8 as i64,
            Self::I16 => bits as i16 as i64,
            Self::I32 => bits as i32 as i64,
            Self::F32 => bits as u32 as i64,
            _ => bits,
        }
    }

    /// A constant of this type, read without a sign.
    pub const fn unsigned(self, bits: i64) -> u64 {
        match self {
            Self::I8 => bits as u8 as u64,
            Self::I16 => bits as u16 as u64,
            Self::I32 | Self::F32 => bits as u32 as u64,
            _ => bits as u64,
        }
    }

    /// The integer type of `size` bytes.
    pub const fn integer(size: u32) -> Option<Self> {
        match size {
            1 => Some(Self::I8),
            2 => Some(Self::I16),
            4 => Some(Self::I32),
            8 => Some(Self::I64),
            _ => None,
        }
    }

    /// Whether this is `I8`, `I16`, `I32` or `I64`.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is `Vector` or `LongVector`.
    pub const fn is_vector(self) -> bool {
        matches!(self, Self::Vector | Self::LongVector)
    }

    /// Whether this is `F32` or `F64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// A run of values in a function's pool. Read it with [`Func::list`](crate::Func::list).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct List {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl List {
    /// The number of values.
    pub const fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no values.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// Stands for another value until its users are rewritten.
    Copy(Value),
    /// One value for each predecessor, in their order. Phis come first in a block.
    Phi(List),
    /// The part of the parameters with this index; for a memory part, its address, which is only
    /// used in place and never escapes. Only in the entry block.
    Param(u32),
    /// The captured value with this index (see [`Func::captures`](crate::Func::captures)). Only in
    /// the entry block.
    Capture(u32),
    /// An integer, sign-extended from its type; a float's bits; or nil.
    Const(i64),
    /// The address of a symbol plus an offset, as a `Ptr` or an `I64`.
    SymAddr(Sym, i32),
    /// The address of a stack slot plus an offset.
    SlotAddr(SlotId, i32),

    /// An operation on one value.
    Unary(UnOp, Value),
    /// An operation on two values of the result's type, except for the counts of shifts.
    Binary(BinOp, Value, Value),
    /// Compares two values of one type and gives a boolean.
    Compare(Cond, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// A `Ptr` plus an `I64`, pointing into the same object.
    PtrAdd(Value, Value),
    /// A `Ptr` as an `I64`. Stacks move, so it is neither reordered with calls nor reused after one.
    /// Unknown pointers may then reach the object, so it stays on the heap if that is its `Fate`.
    PtrToInt(Value),
    /// An `I64` as a `Ptr`, ordered like `PtrToInt`. The second value, if any, is a pointer to the
    /// same object; without it, escape analysis sees no flow.
    IntToPtr(Value, Option<Value>),

    /// Reads memory. The address has been checked already.
    Load {
        /// The base address.
        addr: Value,
        /// Added to the base.
        offset: i32,
        /// What is known of the memory.
        access: Access,
    },
    /// Writes memory. The address has been checked already.
    Store {
        /// The base address.
        addr: Value,
        /// Added to the base.
        offset: i32,
        /// What is written.
        value: Value,
        /// Whether a write barrier goes with it. The last optimizer pass decides.
        barrier: bool,
    },
    /// Copies an object to `dst` from `src`. They are the same or do not overlap, unless the layout
    /// [may overlap](crate::LayoutData::may_overlap). In code generation it needs no barrier.
    Move {
        /// The destination.
        dst: Value,
        /// The source.
        src: Value,
        /// The object.
        layout: Layout,
    },
    /// Clears an object. In code generation it needs no barrier.
    Zero {
        /// The destination.
        dst: Value,
        /// The object.
        layout: Layout,
    },
    /// A sequentially consistent operation. The first value is the checked address.
    Atomic(AtomicOp, List),

    /// The address of a new object. Gone before code generation: it becomes values, a slot or a call.
    Alloc(AllocId),
    /// The address of a new immutable object that holds these values side by side, for an
    /// interface. Its kind is [`Boxed`](crate::AllocKind::Boxed). Gone before code generation.
    Box(AllocId, List),
    /// A func value for a function and its captured values. Without any it is the address of
    /// [`Sym::func_value`]. Gone before code generation.
    Closure(AllocId, List),
    /// What a slot held is dead from here on. Each of its pointer words is written before the next
    /// call. Every other use of a slot is dominated by one of these.
    Declare(SlotId),

    /// Calls code. The values are its `I64` address (a `SymAddr` for a direct call), one for each
    /// parameter part, and then for each memory result the address of stack memory to receive it.
    Call(Signature, List),
    /// Like `Call`, but the first value is a func value, and a nil one panics.
    CallClosure(Signature, List),
    /// The scalar result part with this index of a call. These directly follow their call.
    Result(Value, u32),

    /// Panics if the address is nil.
    NilCheck(Value),
    /// Panics unless the first `I64` is below the second (for [`Bounds::Index`]) or at most the
    /// second, compared without sign. The flag says that the first is reported as signed.
    BoundsCheck(Bounds, bool, Value, Value),
    /// Calls a function that takes nothing and never returns, if the value is true.
    PanicIf(Value, Sym),
    /// Keeps the object that a pointer points to alive until here.
    KeepAlive(Value),
    /// An operation that reads or steers the machine, or takes more than two values.
    Intrinsic(Intrinsic, List),
}

// Every pass streams through these, so growing one is a decision to measure.
const _: () = assert!(size_of::<Op>() == 16);

/// What is known of the memory that a load reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    /// Nothing.
    Plain,
    /// It is the length or capacity of a slice or string, and so is not negative.
    Length,
    /// It never changes, and any pointer in it leads out of the stack: an itab or a descriptor.
    Constant,
}

/// An operation on one value. The instruction's type is the result's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnOp {
    /// Negation of an integer or a float.
    Neg,
    /// Bitwise complement.
    Complement,
    /// Negation of a boolean.
    Not,
    /// Widens an integer with zeros.
    ZeroExtend,
    /// Widens an integer with its sign.
    SignExtend,
    /// Narrows an integer.
    Truncate,
    /// A signed `I32` or `I64` to a float.
    IntToFloat,
    /// A float to a signed `I32` or `I64`, toward zero. Out of range the machine decides, so that
    /// is never folded: see [`gannet_target::FloatOverflow`].
    FloatToInt,
    /// A float to an unsigned `I64`, like `FloatToInt`. Only some targets have it.
    FloatToUnsigned,
    /// The same float, which must not be fused with an operation on it. Gone before code generation.
    Rounded,
    /// One width of float to the other.
    FloatToFloat,
    /// The same bits, between an integer and a float of its size.
    Bitcast,
    /// The square root.
    Sqrt,
    /// A float without its sign.
    Abs,
    /// The zero bits below the lowest one of an `I32` or `I64`, or its width; same type.
    TrailingZeros,
    /// The bits that an `I32` or `I64` needs, 0 for 0; same type.
    BitLen,
    /// The one bits of an `I32` or `I64`; same type. The processor is known to have the instruction.
    PopCount,
    /// Reverses the bytes of an integer.
    ByteSwap,
    /// Rounds a float down. The processor is known to have the instruction, as for the next three.
    Floor,
    /// Rounds a float up.
    Ceil,
    /// Rounds a float toward zero.
    Trunc,
    /// Rounds a float to the nearest integer, ties to even.
    RoundEven,
}

/// An operation on two values. Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinOp {
    /// Integer or float addition.
    Add,
    /// Integer or float subtraction.
    Sub,
    /// Integer or float multiplication.
    Mul,
    /// Float division, or signed division by a divisor that is not zero. Dividing by -1 wraps.
    Div,
    /// Unsigned division by a divisor that is not zero.
    DivU,
    /// The remainder of signed `Div`.
    Rem,
    /// The remainder of `DivU`.
    RemU,
    /// The high half of a signed `I64` product.
    MulHigh,
    /// The high half of an unsigned `I64` product.
    MulHighU,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Shifts left. The count is any integer; unless it is below the width, the result is arbitrary.
    Shl,
    /// Shifts right, copying the sign. The count is as for `Shl`.
    Shr,
    /// Shifts right, filling with zeros. The count is as for `Shl`.
    ShrU,
    /// Rotates left by any integer, modulo the width.
    RotateLeft,
    /// The offset of a slice in its array, or zero if the second `I64`, its capacity, is zero. Gone before
    /// code generation.
    IfPositive,
    /// The first `I64`, a capacity, which is not below the second, its length. Only for `IfPositive`.
    NotBelow,
}

/// A comparison. With a NaN only `Ne` holds. For "greater", swap the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cond {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Less, of signed integers or floats.
    Lt,
    /// Less or equal, of signed integers or floats.
    Le,
    /// Less, of unsigned integers.
    LtU,
    /// Less or equal, of unsigned integers.
    LeU,
}

/// An atomic operation, with the values that follow the address. None has a write barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    /// Gives the contents.
    Load,
    /// Takes the new contents.
    Store,
    /// Takes the new contents and gives the old.
    Swap,
    /// Takes an amount and gives the old contents.
    Add,
    /// Takes the expected and the new contents, and gives whether it stored.
    CompareAndSwap,
    /// Takes a mask and gives nothing.
    And,
    /// Takes a mask and gives nothing.
    Or,
}

/// Which bound a check guards. The order is the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bounds {
    /// `s[x]` against the length.
    Index,
    /// `s[:x]` against the length.
    SliceHighLen,
    /// `s[:x]` against the capacity.
    SliceHighCap,
    /// `s[x:y]`.
    SliceLow,
    /// `s[::x]` against the length.
    Slice3MaxLen,
    /// `s[::x]` against the capacity.
    Slice3MaxCap,
    /// `s[:x:y]`.
    Slice3High,
    /// `s[x:y:]`.
    Slice3Low,
    /// An array's length against that of the slice converted to it.
    Convert,
}

/// The operations of [`Op::Intrinsic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Intrinsic {
    /// The current goroutine, as a `Ptr`. A call may change it.
    CurrentG,
    /// The return address, as an `I64`.
    CallerPc,
    /// The caller's stack pointer, as an `I64`. A call may change it.
    CallerSp,
    /// The closure register on entry, as an `I64`. Only in the entry block.
    ClosurePtr,
    /// Fetches an address into the cache.
    Prefetch,
    /// Makes a pointer escape, and emits nothing.
    Escape,
    /// A pointer into the object of any one of its values. Only an `IntToPtr` uses it.
    Origins,
    /// Notes that the source stores its other values through the first, a pointer, though that is
    /// known to lead to a local object. Gone before the first pass.
    StoresThrough,
    /// The itab for the type behind an interface's first word and for another interface's descriptor.
    /// It is zero unless the optimizer finds it. Gone before code generation.
    KnownItab,
    /// Starts a statement with an instruction that does nothing, for a debugger to stop at.
    Statement,
    /// Tells the race detector of a read at an address: of one byte, or of as many as a second
    /// value says. It touches no memory, and is gone before code generation.
    WatchRead,
    /// Like `WatchRead`, for a write.
    WatchWrite,
    /// `x + y + carry` of three `I64`s, the last 0 or 1.
    AddCarry,
    /// The carry out of `AddCarry`, as an `I64`.
    AddCarryOut,
    /// `x - y - borrow` of three `I64`s, the last 0 or 1.
    SubBorrow,
    /// The borrow out of `SubBorrow`, as an `I64`.
    SubBorrowOut,
    /// The unsigned quotient of `high:low` by `y`, where `high < y` has been checked.
    DivWide,
    /// The remainder of `DivWide`.
    RemWide,
    /// `x*y + z` of three floats, rounded once. The processor is known to have the instruction.
    FusedMulAdd,
    /// Whether the scheduler has asked the goroutine to stop, as a boolean.
    MustYield,
    /// An operation on vectors with lanes of this type.
    Lanes(LaneOp, Ty),
}
