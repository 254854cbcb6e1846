//! What debuggers are told about a function: its name and extent, and the line of each instruction.
//!
//! The linker supplies the units, the abbreviations and the header of the line program, so these
//! are fragments in the forms that it expects.

use crate::Function;
use crate::pc_table::push_varint;

/// The linker's abbreviation for a function.
const FUNCTION: u8 = 3;
const CALL_FRAME_ADDRESS: u8 = 0x9c;

const COPY: u8 = 1;
const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const END_SEQUENCE: [u8; 3] = [0, 1, 1];
const SET_ADDRESS: [u8; 3] = [0, 9, 2];
/// The parameters of the opcodes that advance both the address and the line.
const FIRST_SPECIAL: u32 = 11;
const LINE_STEPS: std::ops::Range<i32> = -4..6;

/// Where a line program needs the function's address.
pub const LINES_ADDRESS: u32 = SET_ADDRESS.len() as u32;

/// Writes the entry of `function`, which is declared in the object's file with index `file`.
/// Returns where it needs the four-byte index of its address.
pub fn write_entry(function: &Function, file: u32, out: &mut Vec<u8>) -> u32 {
    out.push(FUNCTION);
    out.extend_from_slice(function.sym.name().as_str().as_bytes());
    out.push(0);
    let address = out.len() as u32;
    out.extend_from_slice(&[0; 4]);
    push_varint(out, function.code.len() as u32);
    out.extend_from_slice(&[1, CALL_FRAME_ADDRESS]);
    out.extend_from_slice(&(file + 1).to_le_bytes());
    push_varint(out, function.start_line);
    // It is visible outside its unit, and has no children.
    out.extend_from_slice(&[1, 0]);
    address
}

/// Writes the line program of `function`. Each of `files` is an offset and an index in the object.
pub fn write_lines(function: &Function, files: &[(u32, u32)], out: &mut Vec<u8>) {
    out.extend_from_slice(&SET_ADDRESS);
    out.extend_from_slice(&[0; 8]);
    let (mut lines, mut files) = (function.tables.line.runs().peekable(), files.iter().peekable());
    let (mut address, mut line) = (0, 1);
    loop {
        let starts = [lines.peek().map(|run| run.0), files.peek().map(|run| run.0)];
        let Some(start) = starts.into_iter().flatten().min() else { break };
        if let Some(&(_, file)) = files.next_if(|run| run.0 == start) {
            out.push(SET_FILE);
            push_varint(out, file + 1);
        }
        let next = lines.next_if(|run| run.0 == start).map_or(line, |run| run.1);
        write_row(start - address, next.wrapping_sub(line), out);
        (address, line) = (start, next);
    }
    out.push(ADVANCE_PC);
    push_varint(out, function.code.len() as u32 - address);
    out.extend_from_slice(&END_SEQUENCE);
}

fn write_row(bytes: u32, mut lines: i32, out: &mut Vec<u8>) {
    if !LINE_STEPS.contains(&lines) {
        out.push(ADVANCE_LINE);
        push_signed(out, std::mem::take(&mut lines));
    }
    let steps = u64::from(bytes) * LINE_STEPS.len() as u64 + (lines - LINE_STEPS.start) as u64;
    if let Ok(special) = u8::try_from(steps + u64::from(FIRST_SPECIAL)) {
        return out.push(special);
    }
    out.push(ADVANCE_PC);
    push_varint(out, bytes);
    out.push(ADVANCE_LINE);
    push_signed(out, lines);
    out.push(COPY);
}

fn push_signed(out: &mut Vec<u8>, mut number: i32) {
    while !(-64..64).contains(&number) {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8 & 0x7f);
}
