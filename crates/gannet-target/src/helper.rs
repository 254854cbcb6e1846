//! The runtime functions that generated code calls.

use std::sync::LazyLock;

use gannet_base::Sym;
use rustc_hash::FxHashMap;

/// What one machine register can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// An integer of this many bytes, or an address that the collector ignores.
    Int(u8),
    /// A pointer that the collector traces.
    Pointer,
    /// A float of this many bytes.
    Float(u8),
}

impl Scalar {
    /// An integer as wide as a pointer.
    pub const WORD: Self = Self::Int(8);

    /// The size in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::Int(size) | Self::Float(size) => size.into(),
            Self::Pointer => 8,
        }
    }
}

/// What a helper does with a pointer that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// It keeps nothing.
    None,
    /// It may keep the pointers that the object holds.
    Contents,
    /// It may return the pointer.
    Result,
    /// It may keep the pointer.
    Object,
}

/// Each row gives the function's name in package `runtime`, then a letter for each scalar of its
/// parameters and results: `b`, `s`, `i` and `w` for integers of 1, 2, 4 and 8 bytes (descriptors
/// are `w`); `f` and `d` for floats; and for pointers `p`, or `c`, `r` or `o` for the other kinds of
/// [`Retention`].
macro_rules! helpers {
    ($($variant:ident = $name:literal ($params:literal) $results:literal,)*) => {
        /// A runtime function. All of its parameters and results are in registers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Helper {
            $(#[doc = concat!("`runtime.", $name, "`.")] $variant,)*
        }

        impl Helper {
            /// Every helper, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const fn row(self) -> [&'static str; 3] {
                match self {
                    $(Self::$variant => [$name, $params, $results],)*
                }
            }
        }
    };
}

helpers! {
    NewObject = "newobject" ("w") "p",
    Allocate = "mallocgc" ("wwb") "p",

    MemMove = "memmove" ("ppw") "",
    MemClear = "memclrNoHeapPointers" ("pw") "",
    MemClearPointers = "memclrHasPointers" ("pw") "",
    MemEqual = "memequal" ("ppw") "b",
    MemHash = "memhash" ("pww") "w",
    Equal = "memequal0" ("pp") "b",
    Hash = "memhash0" ("pw") "w",
    TypedMove = "typedmemmove" ("wpc") "",
    TypedSliceCopy = "typedslicecopy" ("wpwcw") "w",
    MakeSlice = "makeslice" ("www") "p",
    GrowSlice = "growslice" ("cwwww") "pww",

    Panic = "gopanic" ("wo") "",
    Recover = "gorecover" ("") "wp",
    PanicDivide = "panicdivide" ("") "",
    PanicShift = "panicshift" ("") "",
    PanicOverflow = "panicoverflow" ("") "",
    PanicWrap = "panicwrap" ("") "",
    PanicMakeSliceLen = "panicmakeslicelen" ("") "",
    PanicMakeSliceCap = "panicmakeslicecap" ("") "",
    PanicUnsafeSliceLen = "panicunsafeslicelen" ("") "",
    PanicUnsafeSliceNil = "panicunsafeslicenilptr" ("") "",
    PanicUnsafeStringLen = "panicunsafestringlen" ("") "",
    PanicUnsafeStringNil = "panicunsafestringnilptr" ("") "",
    PanicRangeState = "panicrangestate" ("w") "",
    PanicAssertEmpty = "panicdottypeE" ("www") "",
    PanicAssertItab = "panicdottypeI" ("www") "",
    PanicAssertNil = "panicnildottype" ("w") "",

    Go = "newproc" ("o") "",
    Defer = "deferproc" ("o") "",
    DeferInFrame = "deferprocStack" ("p") "",
    DeferToken = "deferrangefunc" ("") "wp",
    DeferAt = "deferprocat" ("owo") "",
    DeferReturn = "deferreturn" ("") "",

    Box16 = "convT16" ("s") "p",
    Box32 = "convT32" ("i") "p",
    Box64 = "convT64" ("w") "p",
    BoxString = "convTstring" ("ow") "p",
    BoxSlice = "convTslice" ("oww") "p",
    TypeAssert = "typeAssert" ("ww") "w",
    EqualEmpty = "efaceeq" ("wpp") "b",
    EqualItab = "ifaceeq" ("wpp") "b",

    Concat2 = "concatstring2" ("rpwpw") "pw",
    Concat3 = "concatstring3" ("rpwpwpw") "pw",
    Concat4 = "concatstring4" ("rpwpwpwpw") "pw",
    Concat = "concatstrings" ("rpww") "pw",
    ConcatBytes = "concatbytes" ("rpww") "pww",
    CompareStrings = "cmpstring" ("pwpw") "w",
    RuneToString = "intstring" ("rw") "pw",
    BytesToString = "slicebytetostring" ("rpw") "pw",
    RunesToString = "slicerunetostring" ("rpww") "pw",
    StringToBytes = "stringtoslicebyte" ("rpw") "pww",
    StringToRunes = "stringtoslicerune" ("rpw") "pww",
    DecodeRune = "decoderune" ("pww") "iw",
    CountRunes = "countrunes" ("pw") "w",
    DivideComplex = "complex128div" ("dddd") "dd",

    MakeMap = "makemap" ("wwr") "p",
    MapGet = "mapaccess1" ("wpp") "p",
    MapGet32 = "mapaccess1_fast32" ("wpi") "p",
    MapGet64 = "mapaccess1_fast64" ("wpw") "p",
    MapGetPointer = "mapaccess1_fast64" ("wpp") "p",
    MapGetString = "mapaccess1_faststr" ("wppw") "p",
    MapFind = "mapaccess2" ("wpp") "pb",
    MapFind32 = "mapaccess2_fast32" ("wpi") "pb",
    MapFind64 = "mapaccess2_fast64" ("wpw") "pb",
    MapFindPointer = "mapaccess2_fast64" ("wpp") "pb",
    MapFindString = "mapaccess2_faststr" ("wppw") "pb",
    MapFindLarge = "mapaccess2_fat" ("wppp") "pb",
    MapAssign = "mapassign" ("wpc") "p",
    MapAssign32 = "mapassign_fast32" ("wpi") "p",
    MapAssign64 = "mapassign_fast64" ("wpw") "p",
    MapAssignPointer = "mapassign_fast64ptr" ("wpo") "p",
    MapAssignString = "mapassign_faststr" ("wpow") "p",
    MapDelete = "mapdelete" ("wpp") "",
    MapDelete32 = "mapdelete_fast32" ("wpi") "",
    MapDelete64 = "mapdelete_fast64" ("wpw") "",
    MapDeletePointer = "mapdelete_fast64" ("wpp") "",
    MapDeleteString = "mapdelete_faststr" ("wppw") "",
    MapClear = "mapclear" ("wp") "",
    MapIterStart = "mapIterStart" ("wpp") "",
    MapIterNext = "mapIterNext" ("p") "",

    MakeChan = "makechan" ("ww") "p",
    Send = "chansend1" ("pc") "",
    Receive = "chanrecv1" ("pp") "",
    ReceiveOk = "chanrecv2" ("pp") "b",
    Close = "closechan" ("p") "",
    ChanLen = "chanlen" ("p") "w",
    ChanCap = "chancap" ("p") "w",
    TrySend = "selectnbsend" ("pc") "b",
    TryReceive = "selectnbrecv" ("pp") "bb",
    Select = "selectgo" ("ppwwwb") "wb",
    SelectWithPlaces = "selectgo" ("pppwwb") "wb",
    SelectPlace = "selectsetpc" ("p") "",
    Block = "block" ("") "",

    CheckExtent = "checkptrAlignment" ("pww") "",
    CheckArithmetic = "checkptrArithmetic" ("ppww") "",
    CheckSlice = "unsafeslicecheckptr" ("wpw") "",
    CheckString = "unsafestringcheckptr" ("pw") "",
    ExposePointer = "checkptrBase" ("o") "w",

    RaceEnter = "racefuncenter" ("w") "",
    RaceExit = "racefuncexit" ("") "",
    RaceRead = "raceread" ("p") "",
    RaceWrite = "racewrite" ("p") "",
    RaceReadRange = "racereadrange" ("pw") "",
    RaceWriteRange = "racewriterange" ("pw") "",

    PrintLock = "printlock" ("") "",
    PrintUnlock = "printunlock" ("") "",
    PrintSpace = "printsp" ("") "",
    PrintNewline = "printnl" ("") "",
    PrintBool = "printbool" ("b") "",
    PrintInt = "printint" ("w") "",
    PrintUint = "printuint" ("w") "",
    PrintHex = "printhex" ("w") "",
    PrintFloat32 = "printfloat32" ("f") "",
    PrintFloat64 = "printfloat64" ("d") "",
    PrintComplex64 = "printcomplex64" ("ff") "",
    PrintComplex128 = "printcomplex128" ("dd") "",
    PrintString = "printstring" ("pw") "",
    PrintQuoted = "printquoted" ("pw") "",
    PrintPointer = "printpointer" ("p") "",
    PrintSlice = "printslice" ("pww") "",
    PrintEmpty = "printeface" ("wp") "",
    PrintItab = "printiface" ("wp") "",
}

impl Helper {
    /// Its symbol.
    pub fn sym(self) -> Sym {
        static SYMBOLS: LazyLock<Vec<Sym>> = LazyLock::new(|| {
            Helper::ALL.iter().map(|it| Sym::func(&format!("runtime.{}", it.row()[0]))).collect()
        });
        SYMBOLS[self as usize]
    }

    /// The helper that `sym` is. Of those that share a symbol, it gives one.
    pub fn of(sym: Sym) -> Option<Self> {
        static HELPERS: LazyLock<FxHashMap<Sym, Helper>> =
            LazyLock::new(|| Helper::ALL.iter().map(|&it| (it.sym(), it)).collect());
        HELPERS.get(&sym).copied()
    }

    /// A bit for each argument that it writes through, unless it may write elsewhere too.
    pub fn writes(self) -> Option<u32> {
        use Helper::*;
        match self {
            MemEqual | CompareStrings | DecodeRune | CountRunes | MakeSlice | GrowSlice => Some(0),
            MapGet | MapGet32 | MapGet64 | MapGetPointer | MapGetString | MapFindLarge => Some(0),
            MapFind | MapFind32 | MapFind64 | MapFindPointer | MapFindString => Some(0),
            MemMove | MemClear | MemClearPointers => Some(0b1),
            TypedMove | TypedSliceCopy => Some(0b10),
            _ => None,
        }
    }

    /// A bit for each argument that it only reads through, and does not give back.
    pub fn only_reads(self) -> u32 {
        use Helper::*;
        match self {
            MemEqual | CompareStrings | DecodeRune | CountRunes => u32::MAX,
            MemMove | BytesToString => 0b10,
            MapGetString | MapFindString | MapDeleteString => 0b100,
            _ => 0,
        }
    }

    /// Whether it checks for room on the stack and then never returns. Its caller needs no check of
    /// its own, as it cannot recurse through it.
    pub fn starts_panic(self) -> bool {
        use Helper::*;
        matches!(
            self,
            Panic
                | PanicWrap
                | PanicAssertEmpty
                | PanicAssertItab
                | PanicAssertNil
                | PanicRangeState
        )
    }

    /// Its parameters.
    pub fn params(self) -> impl Iterator<Item = (Scalar, Retention)> {
        self.row()[1].bytes().map(decode)
    }

    /// Its results.
    pub fn results(self) -> impl Iterator<Item = Scalar> {
        self.row()[2].bytes().map(|letter| decode(letter).0)
    }
}

fn decode(letter: u8) -> (Scalar, Retention) {
    match letter {
        b'b' => (Scalar::Int(1), Retention::None),
        b's' => (Scalar::Int(2), Retention::None),
        b'i' => (Scalar::Int(4), Retention::None),
        b'w' => (Scalar::WORD, Retention::None),
        b'f' => (Scalar::Float(4), Retention::None),
        b'd' => (Scalar::Float(8), Retention::None),
        b'p' => (Scalar::Pointer, Retention::None),
        b'c' => (Scalar::Pointer, Retention::Contents),
        b'r' => (Scalar::Pointer, Retention::Result),
        b'o' => (Scalar::Pointer, Retention::Object),
        _ => unreachable!("a helper has the unknown letter {letter}"),
    }
}
