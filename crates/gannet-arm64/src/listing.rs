//! Prints machine code in Arm's syntax.

use std::ops::Range;

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

/// The bytes and the text of each instruction in `code`.
pub fn disassemble(code: &[u8]) -> Vec<(Range<u32>, String)> {
    let listed = (0u32..).step_by(4).zip(code.chunks(4)).map(|(start, bytes)| {
        let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(bytes)) else {
            return (start..start + 4, "udf".to_owned());
        };
        let mut text = instruction.to_string();
        // A jump is easier to follow by where it goes than by how far.
        if let Some(&Operand::PCOffset(distance)) =
            instruction.operands.iter().find(|it| matches!(it, Operand::PCOffset(_)))
            && let Some(sign) = text.find('$')
        {
            let is_linked = matches!(instruction.opcode, Opcode::ADRP | Opcode::BL);
            let place = if is_linked { 0 } else { i64::from(start) + distance };
            text.replace_range(sign.., &format!("{place:#x}"));
        }
        (start..start + 4, text)
    });
    listed.collect()
}
