//! Compares the assembler with an independent decoder.

use gannet_codegen::Reg;
use gannet_ssa::Ty;

use super::{Assembler, Memory};
use crate::encoding::{ADD, AND, Condition, Jump, Transfer, float, with_mask, with_number};
use crate::listing::disassemble;
use crate::registers::{SP, X0, X1, X3};

const V2: Reg = Reg::new(34);

fn decode(write: impl FnOnce(&mut Assembler)) -> Vec<String> {
    let mut assembler = Assembler::default();
    write(&mut assembler);
    disassemble(&assembler.finish(16)).into_iter().map(|it| it.1).collect()
}

fn text(write: impl FnOnce(&mut Assembler)) -> String {
    decode(write).join("; ")
}

/// The first immediate in an instruction's text.
fn immediate(text: &str) -> u64 {
    let digits = text.split_once("#0x").expect(text).1.split(',').next().unwrap();
    u64::from_str_radix(digits, 16).unwrap()
}

#[test]
fn every_mask_that_has_an_encoding_gets_it() {
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |it| (ones, it))) {
            let mask = (0..64).filter(|bit| bit % period < ones).map(|bit| 1 << bit).sum::<u64>();
            let mask = mask.rotate_left(rotation);
            for ty in [Ty::I64, Ty::I32].into_iter().filter(|ty| period <= ty.bits()) {
                let word = with_mask(AND, ty, mask).unwrap();
                assert_eq!(immediate(&text(|it| it.op(word, [X0, X1]))), ty.unsigned(mask as i64));
            }
        }
    }
    for mask in [0, u64::MAX, 5, 0x5555_5555, 0xff00_0000_0000_ff00] {
        assert_eq!(with_mask(AND, Ty::I64, mask), None);
    }
}

#[test]
fn a_constant_takes_an_instruction_for_each_part_that_differs() {
    for (bits, expected) in [
        (0, "mov w0, #0x0"),
        (0xffff_fffe, "mov w0, #0xfffffffe"),
        (-2, "mov x0, #0xfffffffffffffffe"),
        (0x0101_0101_0101_0101, "mov x0, #0x101010101010101"),
        (0x5_0000_0007, "mov x0, #0x7; movk x0, #0x5, lsl #32"),
    ] {
        assert_eq!(text(|it| it.load_integer(X0, bits)), expected);
    }
}

#[test]
fn a_float_of_few_digits_is_an_immediate() {
    for (sixteenths, exponent) in (16..32).flat_map(|it| (-4..6).map(move |power| (it, power))) {
        let number = f64::from(-sixteenths) / 16.0 * 2f64.powi(exponent);
        for (bits, name) in [(number.to_bits(), 'd'), ((number as f32).to_bits().into(), 's')] {
            let decoded = float::constant(bits).map(|word| text(|it| it.op(word, [V2])));
            let prefix = format!("fmov {name}2, #");
            let read = decoded.map(|it| it.strip_prefix(&prefix).expect(&it).parse().unwrap());
            assert_eq!(read, (-3..5).contains(&exponent).then_some(number));
        }
    }
}

#[test]
fn a_far_address_goes_through_the_temporary() {
    let load = |memory| text(|it| it.access(Transfer::load(Ty::I64), X0, memory));
    assert_eq!(load(Memory::at(SP, 32760)), "ldr x0, [sp, #0x7ff8]");
    assert_eq!(load(Memory::at(X1, -3)), "ldur x0, [x1, #-0x3]");
    assert_eq!(load(Memory::at(SP, 0x8008)), "add x16, sp, #0x8, lsl #12; ldr x0, [x16, #0x8]");
    assert_eq!(load(Memory::at(X1, 257)), "add x16, x1, #0x101; ldr x0, [x16]");
    assert_eq!(load(Memory::Based(X1, Some((X3, 3)), 0)), "ldr x0, [x1, x3, lsl #3]");
    assert_eq!(with_number(ADD, Ty::I64, 4097), None);
    assert_eq!(text(|it| it.add(SP, SP, 4097)), "mov w16, #0x1001; add sp, sp, x16");
}

#[test]
fn neighbours_pair_up_unless_that_would_change_what_they_do() {
    let both = |transfer, regs: [Reg; 2], offsets: [i32; 2], has_label: bool| {
        text(|it| {
            it.access(transfer, regs[0], Memory::at(X1, offsets[0]));
            _ = has_label.then(|| it.label_here());
            it.access(transfer, regs[1], Memory::at(X1, offsets[1]));
        })
    };
    let (load, store) = (Transfer::load(Ty::I64), Transfer::store(Ty::I32));
    assert_eq!(both(load, [X0, X1], [16, 8], false), "ldp x1, x0, [x1, #0x8]");
    assert_eq!(both(store, [X1, X1], [4, 8], false), "stp w1, w1, [x1, #0x4]");
    for apart in [
        both(load, [X1, X0], [0, 8], false),
        both(load, [X0, X0], [0, 8], false),
        both(load, [X0, X3], [0, 8], true),
        both(load, [X0, X3], [0, -8], false),
        both(load, [X0, X3], [512, 520], false),
    ] {
        assert!(apart.contains(';'), "{apart}");
    }
}

#[test]
fn a_jump_that_does_not_reach_skips_one_that_does() {
    let jumps = [
        (Jump::if_clear(40).testing(X1), 1 << 15, "tbz x1, #0x28,", "tbnz x1, #0x28,"),
        (Jump::if_zero(Ty::I32).testing(X3), 1 << 20, "cbz w3,", "cbnz w3,"),
        (Condition::LESS.into(), 1 << 20, "b.lt", "b.ge"),
    ];
    for (jump, reach, near, far) in jumps {
        let over = |distance: usize| {
            let mut assembler = Assembler::default();
            let end = assembler.new_label();
            assembler.jump_if(jump, end);
            assembler.bytes(&vec![0; distance - 4]);
            assembler.bind(end);
            Vec::from_iter(disassemble(&assembler.finish(16)[..8]).into_iter().map(|it| it.1))
        };
        assert_eq!(over(reach - 4)[0], format!("{near} {:#x}", reach - 4));
        assert_eq!(over(reach), [format!("{far} 0x8"), format!("b {:#x}", reach + 4)]);
    }
}
