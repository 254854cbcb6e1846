//! Prints a function.

use std::fmt::{self, Display, Formatter};

use gannet_base::{Abi, Sym};

use super::words::{Packer, Word, flags};
use crate::{
    Access, AllocKind, Barriers, Block, Func, Inlining, Layout, Op, Part, Pos, Signature,
    Terminator, Ty, Value,
};

impl Display for Func {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "func {}{}{} {{",
            symbol(self.sym),
            signature(self.signature),
            self.attributes()
        )?;
        self.declarations(f)?;
        for (block, data) in self.blocks.iter() {
            writeln!(f, "{block}:{}", if data.cold { " cold" } else { "" })?;
            for value in self.values(block).filter(|&value| !self.ops[value].is_constant()) {
                self.line(f, &self.instruction_text(value), self.positions[value])?;
            }
            self.line(f, &self.terminator_text(block), data.pos)?;
        }
        writeln!(f, "}}")
    }
}

impl Func {
    fn attributes(&self) -> String {
        let (mut attrs, mut text) = (self.attrs, String::new());
        if attrs.inlining != Inlining::Allowed {
            text += &format!(" inlining {}", attrs.inlining.word());
        }
        if attrs.barriers != Barriers::Allowed {
            text += &format!(" barriers {}", attrs.barriers.word());
        }
        if attrs.func_id != 0 {
            text += &format!(" id {}", attrs.func_id);
        }
        for (name, _) in flags(&mut attrs).iter().filter(|flag| *flag.1) {
            text += &format!(" {name}");
        }
        text
    }

    fn declarations(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (ty, offset) in &self.captures {
            writeln!(f, "  captures {} {offset}", ty.word())?;
        }
        for (id, alloc) in self.allocs.iter() {
            let kind = match alloc.kind {
                AllocKind::Boxed(helper, its) => {
                    format!("boxed {}{}", symbol(helper), signature(its))
                }
                AllocKind::Closure(code) => format!("closure {}", symbol(code)),
                kind => format!("{kind:?}").to_lowercase(),
            };
            writeln!(
                f,
                "  {id} = {kind} {} {} {:?}",
                layout(alloc.layout),
                alloc.count,
                alloc.name
            )?;
        }
        for (id, slot) in self.slots.iter() {
            writeln!(
                f,
                "  {id} = {}{}",
                if slot.pinned { "pinned " } else { "" },
                layout(slot.layout)
            )?;
        }
        for (id, frame) in self.frames.iter() {
            let within = self.sources[usize::from(frame.call.source)].frame;
            let within = within.map(|outer| format!(" in {outer}")).unwrap_or_default();
            writeln!(f, "  ; {id} inlines {} at line {}{within}", frame.callee, frame.call.line)?;
        }
        Ok(())
    }

    fn line(&self, f: &mut Formatter<'_>, text: &str, pos: Pos) -> fmt::Result {
        if !f.alternate() {
            return writeln!(f, "  {text}");
        }
        let frame = self.sources[usize::from(pos.source)].frame;
        let frame = frame.map(|frame| format!(" in {frame}")).unwrap_or_default();
        writeln!(f, "  {text:<48} ; {}{frame}", pos.line)
    }

    fn operand(&self, value: Value) -> String {
        let ty = self.types[value];
        let plus = |offset: i32| if offset == 0 { String::new() } else { format!("{offset:+}") };
        let (text, usual) = match self.ops[value] {
            Op::Const(0) if ty == Ty::Ptr => ("nil".into(), Ty::Ptr),
            Op::Const(bits) if ty == Ty::F64 => {
                (format!("{:?}", f64::from_bits(bits as u64)), Ty::I64)
            }
            Op::Const(bits) if ty == Ty::F32 => {
                (format!("{:?}", f32::from_bits(bits as u32)), Ty::I64)
            }
            Op::Const(bits) => (bits.to_string(), Ty::I64),
            Op::SymAddr(sym, offset) => (
                symbol(sym) + &plus(offset),
                if sym.abi() == Abi::Zero { Ty::Ptr } else { Ty::I64 },
            ),
            Op::SlotAddr(slot, offset) => (format!("{slot}{}", plus(offset)), Ty::Ptr),
            _ => (value.to_string(), ty),
        };
        if ty == usual { text } else { format!("{text}:{}", ty.word()) }
    }

    fn operand_list(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| self.operand(value)))
    }

    /// The instruction `value` as a line of the text form.
    pub fn instruction_text(&self, value: Value) -> String {
        let op = self.ops[value];
        let operands = self.operand_list(&self.operands(value));
        let place = |addr, offset: i32| format!("{}[{offset}]", self.operand(addr));
        let variant = format!("{op:?}").to_lowercase();
        let name = match op {
            Op::Unary(op, _) => op.word(),
            Op::Binary(op, ..) => op.word(),
            Op::Compare(cond, ..) => cond.word(),
            Op::Intrinsic(intrinsic, _) => intrinsic.word(),
            _ => variant.chars().take_while(char::is_ascii_alphabetic).collect(),
        };
        let rest = match op {
            Op::Const(_) | Op::SymAddr(..) | Op::SlotAddr(..) => self.operand(value),
            Op::Phi(list) => {
                let preds = self
                    .block_of(value)
                    .iter()
                    .flat_map(|&b| &self.blocks[b].preds)
                    .collect::<Vec<_>>();
                let pairs = preds.iter().zip(self.list(list));
                joined(
                    pairs.map(|(edge, &value)| format!("{} {}", edge.block, self.operand(value))),
                )
            }
            Op::Param(index) | Op::Capture(index) => index.to_string(),
            Op::Load { addr, offset, access: Access::Plain } => place(addr, offset),
            Op::Load { addr, offset, access: Access::Length } => place(addr, offset) + " length",
            Op::Load { addr, offset, .. } => place(addr, offset) + " constant",
            Op::Store { addr, offset, value, barrier } => {
                let barrier = if barrier { " barrier" } else { "" };
                format!("{}, {}{barrier}", place(addr, offset), self.operand(value))
            }
            Op::Move { layout: shape, .. } | Op::Zero { layout: shape, .. } => {
                format!("{} {operands}", layout(shape))
            }
            Op::Atomic(op, _) => format!("{} {operands}", op.word()),
            Op::Alloc(alloc) | Op::Box(alloc, _) | Op::Closure(alloc, _) => {
                format!("{alloc} {operands}")
            }
            Op::Declare(slot) => slot.to_string(),
            Op::Call(its, _) | Op::CallClosure(its, _) => format!("{} {operands}", signature(its)),
            Op::Result(_, index) => format!("{index} {operands}"),
            Op::BoundsCheck(bounds, signed, ..) => {
                format!("{}{} {operands}", bounds.word(), if signed { " signed" } else { "" })
            }
            Op::PanicIf(_, target) => format!("{} {operands}", symbol(target)),
            _ => operands,
        };
        let text = match self.types[value] {
            Ty::Void if self.results(value).next().is_some() && op.is_call() => {
                format!("{value} = {name} {rest}")
            }
            Ty::Void => format!("{name} {rest}"),
            ty => format!("{value} = {name}.{} {rest}", ty.word()),
        };
        text.trim_end().to_owned()
    }

    pub(crate) fn terminator_text(&self, block: Block) -> String {
        let operands = self.operand_list(self.terminator_operands(block));
        let successors = joined(self.blocks[block].succs.iter().map(|edge| edge.block.to_string()));
        match self.blocks[block].terminator {
            Terminator::Unreachable => "unreachable".into(),
            Terminator::Jump => format!("jump {successors}"),
            Terminator::Branch(_) => format!("branch {operands}, {successors}"),
            Terminator::Switch(_, table) => {
                format!("switch {:?} {operands}, {successors}", self.tables[table])
            }
            Terminator::Return(_) => format!("return {operands}").trim_end().to_owned(),
            Terminator::Recover => format!("recover {successors}"),
        }
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn symbol(sym: Sym) -> String {
    let (sigil, name) = (if sym.abi() == Abi::Zero { '@' } else { '%' }, sym.name());
    if name.as_str().chars().all(super::parse::is_word_character) {
        format!("{sigil}{name}")
    } else {
        format!("{sigil}{name:?}")
    }
}

fn layout(layout: Layout) -> String {
    let mut text = format!("{{{} {}", layout.size, layout.align);
    if layout.has_pointers() {
        let words = 0..(layout.size / 8).min(layout.pointers.len() as u32 * 8);
        let letters: String =
            words.map(|word| if layout.is_pointer(word) { 'p' } else { '_' }).collect();
        text += &format!(" {letters}");
    }
    if let Some(descriptor) = layout.descriptor {
        text += &format!(" {}", symbol(descriptor));
    }
    text + if layout.may_overlap { " overlaps}" } else { "}" }
}

fn signature(signature: Signature) -> String {
    let mut packer = Packer::default();
    let mut parts = |parts: &[Part], is_result| {
        joined(parts.iter().enumerate().map(|(index, &part)| {
            let mut text = match part {
                Part::Register(ty, _) => ty.word(),
                Part::Stack(ty, _) => format!("stack {}", ty.word()),
                Part::Memory(shape, _) => layout(shape),
            };
            if part.offset() != packer.usual_offset(part, is_result) {
                text += &format!(" at {}", part.offset());
            }
            packer.add(part, is_result);
            match signature.leaks.as_ref().and_then(|leaks| leaks.get(index)) {
                Some(leak) if !is_result => format!("{text} {}", leak.word()),
                _ => text,
            }
        }))
    };
    let mut text = format!("({})", parts(&signature.params, false));
    if !signature.results.is_empty() {
        text += &format!(" -> ({})", parts(&signature.results, true));
    }
    if signature.frame_size != packer.frame_size() {
        text += &format!(" frame {}", signature.frame_size);
    }
    if signature.leaks.as_ref().is_some_and(Vec::is_empty) {
        text += " helper";
    }
    text += if signature.abi == Abi::Zero { " abi0" } else { "" };
    text.extend(signature.usual_itabs.map(|table| format!(" usual {}", symbol(table))));
    text
}
