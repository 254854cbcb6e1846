//! The runtime's variables and special entries, and what the name of a symbol says about it.

use gannet_base::{Abi, Name, Sym, name};

/// An instruction that a processor may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Rounding a float to an integer.
    Rounding,
    /// Counting the ones of an integer.
    PopCount,
    /// Multiplying and adding with one rounding.
    FusedMultiplyAdd,
    /// Updating memory atomically in one instruction.
    AtomicUpdates,
}

/// Data that generated code shares with the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    /// The address of everything that has size zero.
    ZeroBase,
    /// The words 0 to 255, for interfaces to point to.
    SmallIntegers,
    /// Four bytes that are not zero while stores need barriers.
    WriteBarrier,
    /// The table with which an assertion's cache starts.
    EmptyAssertionCache,
    /// A boolean that says whether the processor has the feature.
    Has(Feature),
    /// A word that says where a goroutine keeps the setting of `debug.SetPanicOnFault`. Gannet adds it.
    FaultFlagOffset,
    /// On Windows, a word that says where a thread keeps the address of its goroutine.
    GoroutineSlot,
}

impl Variable {
    /// Its symbol.
    pub fn sym(self) -> Sym {
        let name = match self {
            Self::ZeroBase => name!("runtime.zerobase"),
            Self::SmallIntegers => name!("runtime.staticuint64s"),
            Self::WriteBarrier => name!("runtime.writeBarrier"),
            Self::EmptyAssertionCache => name!("runtime.emptyTypeAssertCache"),
            Self::Has(Feature::Rounding) => name!("runtime.x86HasSSE41"),
            Self::Has(Feature::PopCount) => name!("runtime.x86HasPOPCNT"),
            Self::Has(Feature::FusedMultiplyAdd) => name!("runtime.x86HasFMA"),
            Self::Has(Feature::AtomicUpdates) => name!("runtime.arm64HasATOMICS"),
            Self::GoroutineSlot => name!("runtime.tls_g"),
            Self::FaultFlagOffset => name!("go:faultFlagOffset"),
        };
        Sym::new(name, Abi::Zero)
    }
}

/// A function that is called in a way of its own, or that the compiler must recognize in a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stub {
    /// Grows the stack of a closure, whose func value is in its register.
    GrowClosureStack,
    /// Grows the stack of any other function.
    GrowStack,
    /// Stops the program when the system stack is full.
    SystemStackFull,
    /// Gives room for this many pointers, from 1 to 8, in the write barrier's buffer.
    WriteBarrier(u8),
    /// Panics for a bounds check, whose operands a table locates.
    PanicBounds,
    /// Runs a func value on the system stack.
    OnSystemStack,
    /// Orders earlier stores before later ones.
    PublicationBarrier,
    /// Stops the program, and never returns.
    Throw,
    /// Takes a package's description of its coverage counters.
    AddCoverage,
    /// Makes a program write its coverage counters. It is told whether that is a test.
    CoverageHook,
}

impl Stub {
    /// Its symbol.
    pub fn sym(self) -> Sym {
        let (name, abi) = match self {
            Self::GrowClosureStack => (name!("runtime.morestack"), Abi::Zero),
            Self::GrowStack => (name!("runtime.morestack_noctxt"), Abi::Zero),
            Self::SystemStackFull => (name!("runtime.morestackc"), Abi::Zero),
            Self::WriteBarrier(count) => {
                return Sym::func(&format!("runtime.gcWriteBarrier{count}"));
            }
            Self::PanicBounds => (name!("runtime.panicBounds"), Abi::Internal),
            Self::OnSystemStack => (name!("runtime.systemstack"), Abi::Internal),
            Self::PublicationBarrier => (name!("runtime.publicationBarrier"), Abi::Internal),
            Self::Throw => (name!("runtime.throw"), Abi::Internal),
            Self::AddCoverage => (name!("runtime.addCovMeta"), Abi::Internal),
            Self::CoverageHook => (name!("runtime/coverage.initHook"), Abi::Internal),
        };
        Sym::new(name, abi)
    }

    /// Whether `sym` is this function, under either calling convention.
    pub fn is(self, sym: Sym) -> bool {
        self.sym().name() == sym.name()
    }
}

/// A kind of value that the runtime can compare and hash, given its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// 0, 1, 2, 4, 8 or 16 plain bytes.
    Memory(u8),
    /// As many plain bytes as the func value's second word says.
    AnyMemory,
    /// A `float32`.
    Float32,
    /// A `float64`.
    Float64,
    /// A `complex64`.
    Complex64,
    /// A `complex128`.
    Complex128,
    /// A string.
    String,
    /// An interface without methods.
    EmptyInterface,
    /// An interface with methods.
    Interface,
}

impl Algorithm {
    /// The function that compares two.
    pub fn equal(self) -> Sym {
        self.function("equal")
    }

    /// The function that hashes one with a seed.
    pub fn hash(self) -> Sym {
        self.function("hash")
    }

    fn function(self, verb: &str) -> Sym {
        let subject = match self {
            Self::Memory(size) => {
                return Sym::func(&format!("runtime.mem{verb}{}", 8 * u32::from(size)));
            }
            Self::AnyMemory => return Sym::func(&format!("runtime.mem{verb}_varlen")),
            Self::Float32 => "f32",
            Self::Float64 => "f64",
            Self::Complex64 => "c64",
            Self::Complex128 => "c128",
            Self::String => "str",
            Self::EmptyInterface => "nilinter",
            Self::Interface => "inter",
        };
        Sym::func(&format!("runtime.{subject}{verb}"))
    }
}

/// A function that the optimizer has made from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derived {
    /// The paths that only panic.
    Cold,
    /// A copy of an instance for one func value. Its detail is `parameter=function`.
    Specialized,
    /// A variant that takes fields in place of pointers.
    ByValue,
}

impl Derived {
    const fn mark(self) -> &'static str {
        match self {
            Self::Cold => ".cold",
            Self::Specialized => "=",
            Self::ByValue => ".byvalue",
        }
    }

    /// The function of this kind that is made from `original` and told apart by `detail`.
    pub fn sym(self, original: Sym, detail: &str) -> Sym {
        let name = original.name().as_str();
        Sym::func(&match (self, name.rsplit_once(']')) {
            // Tracebacks leave out what is between the brackets.
            (Self::Specialized, Some((head, tail))) => format!("{head};{detail}]{tail}"),
            _ => format!("{name}{}{detail}", self.mark()),
        })
    }
}

/// What a symbol is, as far as its name says. The linker too goes by these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymKind {
    /// A type's descriptor, or one of the records that go with descriptors.
    Descriptor,
    /// An itab.
    Itab,
    /// The word that serves as this function's func value.
    FuncValue(Sym),
    /// Any other data.
    Data,
    /// A function.
    Function,
}

/// The names that the linker, or a later pass, has to understand.
pub trait SymName: Copy {
    /// The symbol among the descriptors that has this `name`: for a type, its link name.
    fn descriptor(name: impl std::fmt::Display) -> Self;
    /// The itab for the two types with these link names.
    fn itab(concrete: Name, interface: Name) -> Self;
    /// The pointer mask with this `label`.
    fn pointer_mask(label: impl std::fmt::Display) -> Self;
    /// The function that fills the map `number` of the package with this `prefix`.
    fn map_initializer(prefix: &str, number: u32) -> Self;
    /// The read-only word that holds this function's address and serves as its func value.
    fn func_value(self) -> Self;
    /// For an interface's descriptor, the name under which the compiler lists the itabs that such values
    /// usually have. No object defines it.
    fn usual_itabs(self) -> Self;
    /// For a descriptor, the DWARF entry that the linker makes from it.
    fn debug_entry(self) -> String;

    /// What it is.
    fn kind(self) -> SymKind;
    /// The function whose [`func_value`](Self::func_value) it is.
    fn func_of_value(self) -> Option<Self>;
    /// Whether it is a function whose name has type arguments, or some other brackets.
    fn is_instance(self) -> bool;
    /// Whether it is a [`map_initializer`](Self::map_initializer).
    fn is_map_initializer(self) -> bool;
    /// How the optimizer has made it, if it has.
    fn derivation(self) -> Option<Derived>;
    /// Whether it is named after a package of the FIPS 140 module. Their external tests are not in it.
    fn is_in_fips_module(self) -> bool;
    /// Whether it is an object that a package's source has, but gives no name.
    fn is_anonymous_object(self) -> bool;
    /// Whether it is a variable of the source, which is aligned as far as its size allows.
    fn is_variable(self) -> bool;
    /// The name of this function, which is nested in an instance, with the type arguments of `outer`.
    fn nested_in(self, outer: Name) -> Name;
}

impl SymName for Sym {
    fn descriptor(name: impl std::fmt::Display) -> Self {
        Self::data(&format!("type:{name}"))
    }

    fn itab(concrete: Name, interface: Name) -> Self {
        Self::data(&format!("go:itab.{concrete},{interface}"))
    }

    fn pointer_mask(label: impl std::fmt::Display) -> Self {
        Self::data(&format!("runtime.gcbits.{label}"))
    }

    fn map_initializer(prefix: &str, number: u32) -> Self {
        Self::func(&format!("{prefix}.map.init.{number}"))
    }

    fn func_value(self) -> Self {
        Self::data(&format!("{}·f", self.name()))
    }

    fn usual_itabs(self) -> Self {
        Self::data(&format!("go:usual.{}", self.name()))
    }

    fn debug_entry(self) -> String {
        self.name().as_str().replacen("type:", "go:info.", 1)
    }

    fn kind(self) -> SymKind {
        let name = self.name().as_str();
        match self.func_of_value() {
            _ if self.abi() == Abi::Internal => SymKind::Function,
            Some(func) => SymKind::FuncValue(func),
            None if name.starts_with("type:") => SymKind::Descriptor,
            None if name.starts_with("go:itab.") => SymKind::Itab,
            None => SymKind::Data,
        }
    }

    fn func_of_value(self) -> Option<Self> {
        (self.abi() == Abi::Zero).then(|| self.name().as_str().strip_suffix("·f"))?.map(Self::func)
    }

    fn is_instance(self) -> bool {
        self.abi() == Abi::Internal && self.name().as_str().contains('[')
    }

    fn is_map_initializer(self) -> bool {
        let split = self.name().as_str().rsplit_once(".map.init.");
        split.is_some_and(|(_, number)| number.parse::<u32>().is_ok())
    }

    fn derivation(self) -> Option<Derived> {
        let name = self.name().as_str();
        if name.ends_with(Derived::Cold.mark()) {
            return Some(Derived::Cold);
        }
        [Derived::Specialized, Derived::ByValue].into_iter().find(|it| name.contains(it.mark()))
    }

    fn is_in_fips_module(self) -> bool {
        let rest = self.name().as_str().strip_prefix(crate::library::FIPS_MODULE);
        let path =
            rest.filter(|rest| rest.starts_with(['.', '/'])).and_then(|it| it.split_once('.'));
        path.is_some_and(|(path, _)| !path.ends_with("_test"))
    }

    fn is_anonymous_object(self) -> bool {
        ["..stmp_", "..const."].iter().any(|mark| self.name().as_str().contains(mark))
    }

    fn is_variable(self) -> bool {
        let name = self.name().as_str();
        self.kind() == SymKind::Data && !name.starts_with("go:") && !name.contains("..")
    }

    fn nested_in(self, outer: Name) -> Name {
        let split = |name: Name| name.as_str().rsplit_once(']').expect("an instance has brackets");
        Name::new(&format!("{}]{}", split(outer).0, split(self.name()).1))
    }
}
