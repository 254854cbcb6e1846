//! Prints a compiled function as assembly, by decoding what was emitted.

use std::fmt::Write;

use gannet_object::{CodeReloc, Function, Target};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// The instructions of `function`, each with its offset and line.
pub fn list(function: &Function) -> String {
    let Function { sym, code, args_size, frame_size, .. } = function;
    let mut out = format!("{sym} size={} args={args_size} frame={frame_size}\n", code.len());
    let (mut lines, mut line) = (function.tables.line.runs().peekable(), 0);
    let (mut files, mut file) = (function.files.iter().peekable(), "");
    for (start, text) in instructions(function) {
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
pub fn instructions(function: &Function) -> impl Iterator<Item = (u32, String)> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let mut relocs = function.relocs.iter().peekable();
    Decoder::new(64, &function.code, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        while let Some(reloc) = relocs.next_if(|reloc| reloc.offset < instruction.next_ip() as u32)
        {
            text += &describe(reloc);
        }
        (instruction.ip() as u32, text)
    })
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
