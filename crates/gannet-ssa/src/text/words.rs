//! The spelling of each fieldless variant, and the defaults that the text form leaves out.

use crate::{
    Access, AtomicOp, Attrs, Barriers, BinOp, Bounds, Cond, Inlining, Intrinsic, Leak, Part, Ty,
    UnOp,
};

/// An enum that is spelled as its variant's name in lower case.
pub(super) trait Word: Copy + std::fmt::Debug + 'static {
    const ALL: &[Self];

    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn from_word(word: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.word() == word)
    }
}

macro_rules! words {
    ($($name:ident: $($variant:ident)*;)*) => {
        $(impl Word for $name {
            const ALL: &[Self] = &[$(Self::$variant),*];
        })*
    };
}

words! {
    Ty: Void I8 I16 I32 I64 Ptr F32 F64 Vector LongVector;
    UnOp: Neg Complement Not ZeroExtend SignExtend Truncate IntToFloat FloatToInt FloatToFloat
        Bitcast Sqrt Abs TrailingZeros BitLen PopCount ByteSwap Floor Ceil Trunc RoundEven
        FloatToUnsigned Rounded;
    BinOp: Add Sub Mul Div DivU Rem RemU MulHigh MulHighU And Or Xor Shl Shr ShrU RotateLeft IfPositive NotBelow;
    Access: Plain Length Constant;
    Cond: Eq Ne Lt Le LtU LeU;
    AtomicOp: Load Store Swap Add CompareAndSwap And Or;
    Bounds: Index SliceHighLen SliceHighCap SliceLow Slice3MaxLen Slice3MaxCap Slice3High Slice3Low
        Convert;
    Intrinsic: CurrentG CallerPc CallerSp ClosurePtr Prefetch Escape AddCarry AddCarryOut SubBorrow
        SubBorrowOut DivWide RemWide FusedMulAdd MustYield Statement WatchRead WatchWrite Origins
        StoresThrough KnownItab;
    Leak: None Contents Result ContentsAndResult Heap;
    Inlining: Allowed Eager Never;
    Barriers: Allowed Forbidden ForbiddenInCallees AllowedAgain;
}

/// Each flag of `attrs`, with its name.
pub(super) fn flags(attrs: &mut Attrs) -> [(&'static str, &mut bool); 12] {
    [
        ("no_split", &mut attrs.no_split),
        ("system_stack", &mut attrs.system_stack),
        ("in_runtime", &mut attrs.in_runtime),
        ("no_hidden_allocation", &mut attrs.no_hidden_allocation),
        ("watched", &mut attrs.watched),
        ("never_watched", &mut attrs.never_watched),
        ("shared", &mut attrs.shared),
        ("abi_wrapper", &mut attrs.abi_wrapper),
        ("package_init", &mut attrs.package_init),
        ("linknamed", &mut attrs.linknamed),
        ("reflects_methods", &mut attrs.reflects_methods),
        ("addresses_escape", &mut attrs.addresses_escape),
    ]
}

/// Gives the parts of a signature their usual offsets: each after the one before it.
#[derive(Default)]
pub(super) struct Packer {
    end: u32,
}

impl Packer {
    pub(super) fn usual_offset(&self, part: Part, is_result: bool) -> u32 {
        match part {
            Part::Register(..) if is_result => 0,
            Part::Memory(layout, _) => self.end.next_multiple_of(layout.align),
            _ => self.end.next_multiple_of(part.size()),
        }
    }

    pub(super) fn add(&mut self, part: Part, is_result: bool) {
        if !(is_result && matches!(part, Part::Register(..))) {
            self.end = self.end.max(part.offset() + part.size());
        }
    }

    pub(super) fn frame_size(&self) -> u32 {
        self.end.next_multiple_of(8)
    }
}
