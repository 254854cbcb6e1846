//! Prints a compiled function as assembly, by decoding what was emitted.

use std::fmt::Write;

use gannet_object::{CodeReloc, Function, Target};

use crate::machine::Machine;

/// The instructions of `function`, each with its offset and line.
pub fn list<M: Machine>(function: &Function) -> String {
    let Function { sym, code, args_size, frame_size, .. } = function;
    let mut out = format!("{sym} size={} args={args_size} frame={frame_size}\n", code.len());
    let (mut lines, mut line) = (function.tables.line.runs().peekable(), 0);
    let (mut files, mut file) = (function.files.iter().peekable(), "");
    for (start, text) in instructions::<M>(function) {
        while let Some((_, next)) = lines.next_if(|run| run.0 <= start) {
            line = next;
        }
        while let Some((_, next)) = files.next_if(|run| run.0 <= start) {
            file = next.as_str().rsplit('/').next().unwrap_or_default();
        }
        let _ = writeln!(out, "\t{start:#06x} {:<24}{text}", format!("{file}:{line}"));
    }
    out
}

/// The offset and text of each instruction of `function`.
pub fn instructions<M: Machine>(function: &Function) -> Vec<(u32, String)> {
    let mut relocs = function.relocs.iter().peekable();
    let annotated = M::disassemble(&function.code).into_iter().map(|(bytes, mut text)| {
        while let Some(reloc) = relocs.next_if(|reloc| reloc.offset < bytes.end) {
            text += &describe(reloc);
        }
        (bytes.start, text)
    });
    annotated.collect()
}

fn describe(reloc: &CodeReloc) -> String {
    match reloc.target {
        Target::Symbol(_, sym) if reloc.addend == 0 => format!(" ; {sym}"),
        Target::Symbol(_, sym) => format!(" ; {sym}{:+}", reloc.addend),
        Target::Constant(bits) => format!(" ; constant {bits:#x}"),
        Target::JumpTable(index) => format!(" ; jump table {index}"),
        Target::ThreadLocal => " ; the current goroutine".into(),
        Target::IndirectCall => String::new(),
    }
}
