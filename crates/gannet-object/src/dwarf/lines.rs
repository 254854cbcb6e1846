//! A function's line program.

use gimli::constants as dw;

use super::{Fragment, Hole};
use crate::Function;

/// The parameters of the opcodes that advance both the address and the line.
const FIRST_SPECIAL: u64 = 11;
const LINE_STEPS: std::ops::Range<i32> = -4..6;

/// Writes the line program of `function`. Each of `files` is an offset and an index in the object.
pub fn write_lines(function: &Function, files: &[(u32, u32)], out: &mut Fragment) {
    let debug = &function.debug;
    let end = debug.code_end.min(function.code.len() as u32);
    begin_extended(dw::DW_LNE_set_address, Hole::Address(0).size(), out);
    out.hole(Hole::Address(0));
    let (mut lines, mut files) = (function.tables.line.runs().peekable(), files.iter().peekable());
    let mut statements = debug.statements.iter().copied().peekable();
    let (mut address, mut line, mut was_statement) = (0, 1, true);
    loop {
        let next_line = lines.peek().map_or(end, |run| run.0);
        let next_file = files.peek().map_or(end, |run| run.0);
        let start = next_line.min(next_file).min(statements.peek().map_or(end, |&at| at));
        if start >= end {
            break;
        }
        while let Some(&(_, file)) = files.next_if(|run| run.0 == start) {
            out.bytes.push(dw::DW_LNS_set_file.0);
            out.unsigned(file + 1);
        }
        let is_statement = statements.next_if_eq(&start).is_some();
        if is_statement != std::mem::replace(&mut was_statement, is_statement) {
            out.bytes.push(dw::DW_LNS_negate_stmt.0);
        }
        if start == debug.prologue_end {
            out.bytes.push(dw::DW_LNS_set_prologue_end.0);
        }
        let next = lines.next_if(|run| run.0 == start).map_or(line, |run| run.1);
        write_row(start - address, next.wrapping_sub(line), out);
        (address, line) = (start, next);
    }
    out.bytes.push(dw::DW_LNS_advance_pc.0);
    out.unsigned(end - address);
    begin_extended(dw::DW_LNE_end_sequence, 0, out);
}

/// Starts an extended instruction whose operands take `size` bytes.
fn begin_extended(opcode: dw::DwLne, size: u8, out: &mut Fragment) {
    out.put(&[0, 1 + size, opcode.0]);
}

fn write_row(bytes: u32, mut lines: i32, out: &mut Fragment) {
    if !LINE_STEPS.contains(&lines) {
        out.bytes.push(dw::DW_LNS_advance_line.0);
        out.signed(std::mem::take(&mut lines).into());
    }
    let steps = u64::from(bytes) * LINE_STEPS.len() as u64 + (lines - LINE_STEPS.start) as u64;
    if let Ok(special) = u8::try_from(steps + FIRST_SPECIAL) {
        return out.bytes.push(special);
    }
    out.bytes.push(dw::DW_LNS_advance_pc.0);
    out.unsigned(bytes);
    out.bytes.push(dw::DW_LNS_advance_line.0);
    out.signed(lines.into());
    out.bytes.push(dw::DW_LNS_copy.0);
}
