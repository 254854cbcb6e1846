//! The compiler for one package: sources and the interfaces of its imports go in, and an interface
//! and an object come out. It never touches the file system.
//!
//! There are two steps, so that importers can be checked while this package's code is generated.
//! Both use the caller's `rayon` pool, whose threads need [`STACK_SIZE`] bytes of stack.

mod check;
mod conversions;
mod explanation;
mod generate;
mod group;
mod guidance;
mod input;
mod lazy;
mod library;
mod records;
mod round;
mod schedule;
mod usual;

use std::time::Duration;

use gannet_abi::Catalog;
use gannet_base::{Anchor, Diagnostic, Imports, Name, Places};
use gannet_object::{AssemblySymbols, Object};
use gannet_types::Context;
use serde::{Deserialize, Serialize};

pub use check::{Checked, check, check_again};
pub use explanation::{Explanation, Question};
pub use gannet_lower::Coverage;
pub use gannet_ssa::{Row, Stage};
pub use gannet_target::instrument::CounterMode;
pub use gannet_target::runtime::is_runtime_package;
pub use group::Instances;
pub use input::{Embeds, Input, Options, SourceFile};
pub use records::{Base, EncodedRecords, Records};

/// The stack that the deepest input within the compiler's limits needs.
pub const STACK_SIZE: usize = 256 << 20;

impl Checked {
    /// The contents of `go_asm.h`, which the package's assembly may include.
    pub fn assembly_header(&mut self, imports: &dyn Imports) -> String {
        Catalog::new(Context { package: &mut self.package, imports }, self.input.options.target)
            .assembly_header()
    }

    /// Generates code. `imports` must hold both tiers of every package imported, directly or not.
    pub fn generate(
        self,
        imports: &dyn Imports,
        assembly: &AssemblySymbols,
        instances: &Instances,
    ) -> Result<Output, Vec<Diagnostic>> {
        generate::generate(self, imports, assembly, instances)
    }
}

/// The pieces of the Go object, from its magic number on. Its fingerprint and those of its imports are
/// zero. Reads only `Place` items.
pub fn encode(Unplaced { object, anchors }: &mut Unplaced, imports: &dyn Imports) -> Vec<Vec<u8>> {
    let mut places = Places::new(imports);
    places.add(anchors);
    object.place_lines(&mut places);
    object.encode()
}

/// An object whose lines still count from anchors: the package's own, and those of its imports.
#[derive(Serialize, Deserialize)]
pub struct Unplaced {
    object: Object,
    anchors: Vec<Anchor>,
}

/// A compiled package.
pub struct Output {
    /// Its code and data, for [`encode`]. They stay the same when lines move in other packages.
    pub object: Unplaced,
    /// The second tier of the interface: `Code`, `CodeOfDeclaration` and `Place` items.
    pub code: Vec<u8>,
    /// The package's name.
    pub name: Name,
    /// Its cgo directives as JSON, for the header of the object's archive member.
    pub cgo_directives: Option<String>,
    /// What `-S` and the debugging switches print.
    pub listing: String,
    /// The answers to its [`Question`].
    pub explanations: Vec<Explanation>,
    /// For the package's next [`Records`], if it was [checked with some](check_again).
    pub records: Option<EncodedRecords>,
    /// The processor time of each phase.
    pub phases: Vec<(&'static str, Duration)>,
}
