//! Compares the assembler with an independent decoder.

use gannet_codegen::Reg;
use gannet_ssa::Ty;
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use super::{Assembler, Rm};
use crate::encoding::{Alu, Condition, Encoding, Shift};
use crate::registers::Register as _;

fn decode(write: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut assembler = Assembler::default();
    write(&mut assembler);
    Decoder::new(64, &assembler.finish(64), DecoderOptions::NONE).into_iter().collect()
}

fn only(encoding: Encoding, reg: Option<Reg>, rm: Rm, extra: Option<Reg>) -> Instruction {
    let [instruction] = decode(|it| it.encode(encoding, reg, rm, extra, -3))[..] else {
        panic!("{encoding:?} of {reg:?} and {rm:?} is not one instruction")
    };
    instruction
}

fn wide(reg: Option<Reg>) -> Register {
    reg.map_or(Register::None, |reg| Register::RAX + u32::from(reg.number()))
}

fn integers() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(Reg::new)
}

#[test]
fn every_pair_of_registers_is_named_at_every_size() {
    for ty in [Ty::I8, Ty::I16, Ty::I32, Ty::I64] {
        for (left, right) in integers().flat_map(|left| integers().map(move |right| (left, right)))
        {
            let found = only(Encoding::alu(Alu::Sub, ty), Some(left), right.into(), None);
            assert_eq!(found.mnemonic(), Mnemonic::Sub);
            // The decoder lists the four high bytes between the first four low ones and the rest.
            let name = |reg: Reg| match (ty, u32::from(reg.number())) {
                (Ty::I8, number) => Register::AL + number + if number >= 4 { 4 } else { 0 },
                (Ty::I16, number) => Register::AX + number,
                (Ty::I32, number) => Register::EAX + number,
                (_, number) => Register::RAX + number,
            };
            assert_eq!([found.op0_register(), found.op1_register()], [name(left), name(right)]);
        }
    }
}

#[test]
fn every_addressing_mode_is_read_back() {
    let indexes = integers().filter(|reg| reg.number() != 4).map(Some).chain([None]);
    for base in integers().map(Some).chain([None]) {
        for (index, shift) in indexes.clone().zip((0..4).cycle()) {
            for offset in [0, 1, -128, 127, 128, i32::MIN] {
                let memory = Rm::Memory(base, index.map(|index| (index, shift)), offset);
                let found =
                    only(Encoding::alu_immediate(Alu::And, Ty::I64, -3), None, memory, None);
                assert_eq!((found.op0_kind(), found.immediate(1) as i64), (OpKind::Memory, -3));
                assert_eq!([found.memory_base(), found.memory_index()], [wide(base), wide(index)]);
                assert_eq!(found.memory_index_scale(), index.map_or(1, |_| 1 << shift));
                assert_eq!(found.memory_displacement64() as i64, offset.into());
            }
        }
    }
}

#[test]
fn three_operand_forms_name_all_three() {
    for regs in integers().zip(integers().cycle().skip(5)).zip(integers().cycle().skip(11)) {
        let ((to, from), count) = regs;
        let found = only(
            Encoding::shift_anywhere(Shift::Right, Ty::I64),
            Some(to),
            from.into(),
            Some(count),
        );
        assert_eq!(found.mnemonic(), Mnemonic::Sarx);
        assert_eq!(
            [0, 1, 2].map(|it| found.op_register(it)),
            [to, from, count].map(|it| wide(Some(it)))
        );
    }
    let [to, left, right] = [17, 25, 28].map(Reg::new);
    let found = only(Encoding::FUSED_MULTIPLY_ADD, Some(to), right.into(), Some(left));
    assert_eq!(found.mnemonic(), Mnemonic::Vfmadd231sd);
    assert_eq!(
        [0, 1, 2].map(|it| found.op_register(it)),
        [Register::XMM1, Register::XMM9, Register::XMM12]
    );
}

#[test]
fn jumps_are_short_exactly_when_they_reach() {
    for gap in 115..135 {
        let found = decode(|assembler| {
            let (top, end) = (assembler.label_here(), assembler.new_label());
            assembler.jump_if(Condition::LESS, end);
            assembler.bytes(&vec![0x90; gap]);
            assembler.jump(top);
            assembler.bind(end);
        });
        let (first, last) = (found[0], found[found.len() - 1]);
        assert_eq!((first.near_branch_target(), last.near_branch_target()), (last.next_ip(), 0));
        // When the backward jump grows, it pushes the forward one out of reach.
        assert_eq!([first.len(), last.len()], if gap <= 124 { [2, 2] } else { [6, 5] });
    }
}
