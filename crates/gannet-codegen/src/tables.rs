//! What emission notes on the way, and how that becomes a [`Function`].
//!
//! A machine first writes a draft, in which jumps and padding have no final size. Everything here
//! is noted by its offset in the draft, and translated at the end.

use gannet_object::{CodeReloc, Function, FunctionFlags, PcTable, PcTables, Target};
use gannet_ssa::Value;

use crate::arguments::Arguments;
use crate::code::Virtual;
use crate::debug::Recorder;
use crate::machine::Machine;
use crate::moves::Decisions;
use crate::positions::Positions;
use crate::stack_maps::{Maps, defer_table, stack_objects};

/// The layout by which a traceback prints no arguments.
const NO_ARGUMENTS: &[u8] = &[0xff];

/// The changes of one table: each is an offset and the value from there on.
type Changes = Vec<(u32, i32)>;

/// What the runtime and debuggers are told about the function being emitted.
#[derive(Default)]
pub struct Tables<M: Machine> {
    /// Files, lines and inlined calls.
    pub positions: Positions,
    /// Statements and variables.
    pub recorder: Recorder<M>,
    /// The masks of the parameters that are in their spill slots.
    pub arguments: Arguments,
    /// The index of the current one of those masks.
    pub stored_arguments: Changes,
    /// How far the stack pointer is below its value on entry.
    pub stack_depth: Changes,
    /// Whether a signal may preempt the goroutine.
    pub preemption: Changes,
    /// The index of the stack maps.
    pub stack_map: Changes,
    /// What a failed bounds check reports.
    pub bounds: Changes,
}

/// The finished machine code of a function.
pub struct Encoded<'a> {
    /// The bytes.
    pub code: Vec<u8>,
    /// Their address is a multiple of this.
    pub align: u32,
    /// What the linker fills in, by offsets in the draft.
    pub relocs: &'a [CodeReloc],
    /// The final offsets that each jump table leads to.
    pub jump_tables: Vec<Vec<u32>>,
    /// The size of the frame, as the linker counts it.
    pub frame_size: u32,
    /// See [`Function::frame_setup`].
    pub frame_setup: Option<[u8; 2]>,
    /// It starts with a check for room on the stack.
    pub checks_stack: bool,
}

impl<M: Machine> Tables<M> {
    /// Starts on a function. `virtual_of` knows what selection made of a value.
    pub(crate) fn prepare(
        &mut self,
        decisions: Decisions<M>,
        virtual_of: impl Fn(Value) -> Option<Virtual>,
    ) {
        self.positions.reset();
        self.recorder.reset();
        self.recorder.tracker.prepare(decisions, virtual_of);
        self.arguments.prepare(decisions);
        let Self { stored_arguments, stack_depth, preemption, stack_map, bounds, .. } = self;
        for changes in [stored_arguments, stack_depth, preemption, stack_map, bounds] {
            changes.clear();
        }
    }

    /// The whole function. Each `translator` turns rising offsets in the draft into final ones.
    pub fn finish<T: FnMut(u32) -> u32>(
        &mut self,
        decisions: Decisions<M>,
        maps: &Maps,
        encoded: Encoded,
        translator: impl Fn() -> T,
    ) -> Function {
        let Encoded { code, align, relocs, jump_tables, frame_size, frame_setup, checks_stack } =
            encoded;
        let (func, size) = (decisions.func, code.len() as u32);
        let table = |changes: &Changes| {
            let mut translate = translator();
            PcTable::new(changes.iter().map(|&(at, value)| (translate(at), value)), size)
        };
        let located = self.positions.finish(func, translator(), size);
        let debug = self.recorder.finish(decisions, self.positions.runs(), &translator, size);
        let marks = func.marks.iter().map(|mark| CodeReloc {
            offset: 0,
            target: Target::Symbol(mark.kind, mark.target),
            addend: mark.addend,
        });
        let mut translate = translator();
        let relocs = relocs.iter().map(|&it| CodeReloc { offset: translate(it.offset), ..it });
        let [argument_maps, local_maps] = maps.finish();
        Function {
            sym: func.sym,
            profile_name: func.profile_name,
            flags: FunctionFlags {
                shared: func.attrs.shared,
                no_split: !checks_stack,
                reflects_methods: func.attrs.reflects_methods,
                package_init: func.attrs.package_init,
                linknamed: func.attrs.linknamed,
                abi_wrapper: func.attrs.abi_wrapper,
            },
            func_id: func.attrs.func_id,
            start_file: func.location(func.pos).file,
            start_line: func.pos.line,
            args_size: func.signature.frame_size,
            frame_size,
            frame_setup,
            align,
            relocs: marks.chain(relocs).collect(),
            jump_tables,
            tables: PcTables {
                stack_depth: table(&self.stack_depth),
                line: located.line,
                inlined: located.inlined_table,
                preemption: table(&self.preemption),
                stack_map: table(&self.stack_map),
                stored_arguments: table(&self.stored_arguments),
                bounds: table(&self.bounds),
            },
            code,
            files: located.files,
            inlined: located.inlined,
            argument_maps,
            local_maps,
            stack_objects: stack_objects(decisions),
            defer_table: defer_table(decisions),
            argument_info: func.description.arguments.as_deref().unwrap_or(NO_ARGUMENTS).to_vec(),
            stored_arguments: self.arguments.table.clone(),
            debug,
        }
    }
}
