//! How to find a function's caller from each of its instructions.

use gimli::constants as dw;

use super::{push_unsigned, set_length};
use crate::machine::Facts;
use crate::part::{Info, Item};

/// The unit in which the places of saved registers are given.
const STEP: u8 = 4;

/// The entry that all functions refer to, at the start of the section.
pub fn common(facts: &Facts) -> Vec<u8> {
    let (stack, address) = (facts.stack_register, facts.return_register);
    let mut out = vec![0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 3, 0, 1, 0x80 - STEP, address];
    out.extend([
        dw::DW_CFA_def_cfa.0,
        stack,
        facts.call_size as u8,
        dw::DW_CFA_val_offset.0,
        stack,
        0,
    ]);
    push_return_address(&mut out, facts, facts.call_size);
    end(&mut out, 0);
    out
}

/// Appends the entry of one function.
pub fn write(out: &mut Vec<u8>, function: &Item<'_>, facts: &Facts) {
    let start = out.len();
    out.extend(
        [0, function.address.into(), function.size.into()].map(u64::to_le_bytes).as_flattened(),
    );
    let is_outermost = Info::of(function.symbol).is_some_and(Info::is_outermost);
    if is_outermost {
        out.extend([dw::DW_CFA_undefined.0, facts.return_register]);
    }
    let mut at = 0;
    for (offset, depth) in function.symbol.stack_depths(facts.quantum).skip_while(|it| it.1 == 0) {
        match offset - std::mem::replace(&mut at, offset) {
            step @ ..0x40 => out.push(dw::DW_CFA_advance_loc.0 | step as u8),
            step @ ..0x100 => out.extend([dw::DW_CFA_advance_loc1.0, step as u8]),
            step => out.extend([dw::DW_CFA_advance_loc4.0].into_iter().chain(step.to_le_bytes())),
        }
        let depth = depth.max(0) as u32;
        out.push(dw::DW_CFA_def_cfa_offset.0);
        push_unsigned(out, (depth + facts.call_size).into());
        // Where a call pushes nothing, a function with a frame keeps the address at the bottom of it.
        if facts.call_size == 0 && !is_outermost {
            push_return_address(out, facts, depth);
        }
    }
    end(out, start);
}

/// Says that it is this far below the caller's stack pointer, or else still in its register.
fn push_return_address(out: &mut Vec<u8>, facts: &Facts, below: u32) {
    if below == 0 {
        return out.extend([dw::DW_CFA_same_value.0, facts.return_register]);
    }
    out.extend([dw::DW_CFA_offset_extended.0, facts.return_register]);
    push_unsigned(out, (below / u32::from(STEP)).into());
}

fn end(out: &mut Vec<u8>, start: usize) {
    out.resize(out.len().next_multiple_of(8), dw::DW_CFA_nop.0);
    set_length(&mut out[start..]);
}
