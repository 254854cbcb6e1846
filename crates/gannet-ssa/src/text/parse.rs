//! Reads the text form.

use gannet_base::{Abi, Name, Sym};
use rustc_hash::FxHashMap;

use super::words::{Packer, Word, flags};
use crate::{
    Access, Alloc, AllocId, AllocKind, Block, Func, Layout, LayoutData, Leak, List, Op, Part, Pos,
    Signature, SignatureData, Slot, SlotId, Terminator, Ty, Value,
};

type Parsed<T> = Result<T, String>;

/// The functions in `text`, or what is wrong with it. Each instruction has its own line's number.
pub fn parse(text: &str) -> Parsed<Vec<Func>> {
    let mut funcs = Vec::new();
    let mut reader: Option<Reader> = None;
    for (number, text) in (1..).zip(text.lines()) {
        let mut line = Line { rest: text };
        let outcome = match &mut reader {
            _ if line.is_done() => Ok(()),
            None => line.header(number).map(|func| reader = Some(Reader::new(func))),
            Some(_) if line.eat("}") => {
                reader.take().map_or(Ok(()), |r| r.finish().map(|f| funcs.push(f)))
            }
            Some(reader) => reader.line(&mut line, number),
        };
        let outcome =
            outcome.and_then(|()| line.is_done().then_some(()).ok_or("extra text".into()));
        outcome.map_err(|why| format!("line {number}: {why} at `{}`", line.rest))?;
    }
    reader.map_or(Ok(funcs), |_| Err("the last function is not closed".into()))
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || "_./·".contains(character)
}

/// What is left of one line.
struct Line<'a> {
    rest: &'a str,
}

impl<'a> Line<'a> {
    fn is_done(&mut self) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.is_empty() || self.rest.starts_with(';')
    }

    fn peek(&self) -> &'a str {
        let rest = self.rest.trim_start();
        rest.split(|character| !is_word_character(character)).next().unwrap_or_default()
    }

    fn word(&mut self) -> &'a str {
        let word = self.peek();
        self.rest = &self.rest.trim_start()[word.len()..];
        word
    }

    fn eat(&mut self, token: &str) -> bool {
        let whole = !token.starts_with(is_word_character) || self.peek() == token;
        let rest = self.rest.trim_start().strip_prefix(token).filter(|_| whole);
        rest.map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        self.eat(token).then_some(()).ok_or_else(|| format!("expected `{token}`"))
    }

    fn variant<T: Word>(&mut self) -> Parsed<T> {
        let word = self.word();
        T::from_word(word).ok_or_else(|| format!("unknown word `{word}`"))
    }

    /// A number, or what looks like one, up to the next separator.
    fn numeral(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end =
            rest.find(|c: char| !is_word_character(c) && !"+-".contains(c)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.numeral().parse().map_err(|_| "expected a number".into())
    }

    /// The number of a name such as `b3`, if the next word is one.
    fn id(&mut self, prefix: char) -> Option<usize> {
        let index = self.peek().strip_prefix(prefix)?.parse().ok()?;
        self.word();
        Some(index)
    }

    fn name(&mut self) -> Parsed<Name> {
        if !self.eat("\"") {
            return Ok(Name::new(self.word()));
        }
        let (mut name, mut characters) = (String::new(), self.rest.chars());
        loop {
            match characters.next().ok_or("unclosed name")? {
                '"' => break,
                '\\' => name.extend(characters.next()),
                character => name.push(character),
            }
        }
        self.rest = characters.as_str();
        Ok(Name::new(&name))
    }

    fn symbol(&mut self) -> Parsed<Sym> {
        let abi =
            if self.eat("@") { Abi::Zero } else { self.expect("%").map(|()| Abi::Internal)? };
        Ok(Sym::new(self.name()?, abi))
    }

    fn sees(&self, starts: &[char]) -> bool {
        self.rest.trim_start().starts_with(starts)
    }

    fn offset(&mut self) -> Parsed<i32> {
        if self.sees(&['+', '-']) { self.number() } else { Ok(0) }
    }

    /// Items with commas between them, up to `close`.
    fn items<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    fn layout(&mut self) -> Parsed<Layout> {
        self.expect("{")?;
        let (size, align, mut pointers) = (self.number()?, self.number()?, Vec::new());
        let letters = if self.peek() == "overlaps" { "" } else { self.word() };
        for (word, _) in letters.match_indices('p') {
            pointers.resize(word / 8 + 1, 0);
            pointers[word / 8] |= 1 << (word % 8);
        }
        let descriptor = self.sees(&['@']).then(|| self.symbol()).transpose()?;
        let may_overlap = self.eat("overlaps");
        self.expect("}")?;
        Ok(Layout::new(&LayoutData { size, align, pointers, descriptor, may_overlap }))
    }

    fn part(&mut self, packer: &mut Packer, is_result: bool) -> Parsed<Part> {
        let mut part = match self.eat("stack") {
            true => Part::Stack(self.variant()?, 0),
            false if self.sees(&['{']) => Part::Memory(self.layout()?, 0),
            false => Part::Register(self.variant()?, 0),
        };
        let given =
            if self.eat("at") { self.number()? } else { packer.usual_offset(part, is_result) };
        let (Part::Register(_, offset) | Part::Stack(_, offset) | Part::Memory(_, offset)) =
            &mut part;
        *offset = given;
        packer.add(part, is_result);
        Ok(part)
    }

    fn signature(&mut self) -> Parsed<Signature> {
        let (mut packer, mut leaks, mut results) =
            (Packer::default(), Vec::<Leak>::new(), Vec::new());
        self.expect("(")?;
        let params = self.items(")", |line| {
            let part = line.part(&mut packer, false)?;
            if !line.peek().is_empty() {
                leaks.push(line.variant()?);
            }
            Ok(part)
        })?;
        if self.eat("->") {
            self.expect("(")?;
            results = self.items(")", |line| line.part(&mut packer, true))?;
        }
        let frame_size = if self.eat("frame") { self.number()? } else { packer.frame_size() };
        let leaks = (self.eat("helper") || !leaks.is_empty()).then_some(leaks);
        let abi = if self.eat("abi0") { Abi::Zero } else { Abi::Internal };
        let usual_itabs = if self.eat("usual") { Some(self.symbol()?) } else { None };
        let array = None;
        Ok(Signature::new(&SignatureData {
            abi,
            params,
            results,
            frame_size,
            leaks,
            array,
            usual_itabs,
        }))
    }

    fn header(&mut self, number: u32) -> Parsed<Func> {
        self.expect("func")?;
        let mut func = Func::new(self.symbol()?, self.signature()?, Name::new("text"), number);
        while !self.eat("{") {
            match self.word() {
                "inlining" => func.attrs.inlining = self.variant()?,
                "barriers" => func.attrs.barriers = self.variant()?,
                "id" => func.attrs.func_id = self.number()?,
                word => {
                    let flag = flags(&mut func.attrs).into_iter().find(|flag| flag.0 == word);
                    *flag.ok_or("unknown attribute")?.1 = true;
                }
            }
        }
        Ok(func)
    }

    fn alloc(&mut self) -> Parsed<Alloc> {
        let kind = match self.word() {
            "variable" => AllocKind::Variable,
            "object" => AllocKind::Object,
            "temporary" => AllocKind::Temporary,
            "pinned" => AllocKind::Pinned,
            "defertable" => AllocKind::DeferTable,
            "buffer" => AllocKind::Buffer,
            "boxed" => AllocKind::Boxed(self.symbol()?, self.signature()?),
            "closure" => AllocKind::Closure(self.symbol()?),
            _ => return Err("unknown kind of allocation".into()),
        };
        Ok(Alloc::new(self.layout()?, self.number()?, kind, self.name()?))
    }
}

/// A function being read.
struct Reader {
    func: Func,
    block: Block,
    names: FxHashMap<usize, Value>,
    /// Each phi, with the predecessor that each of its values is written with.
    phis: Vec<(Value, Vec<(Block, Value)>)>,
}

impl Reader {
    fn new(func: Func) -> Self {
        Self { func, block: Func::ENTRY, names: FxHashMap::default(), phis: Vec::new() }
    }

    fn finish(mut self) -> Parsed<Func> {
        for (phi, mut pairs) in self.phis {
            let mut values = Vec::new();
            for edge in &self.func.blocks[self.func.before(phi).block].preds {
                let index = pairs.iter().position(|pair| pair.0 == edge.block);
                values.push(pairs.remove(index.ok_or("a phi lacks a predecessor")?).1);
            }
            self.func.ops[phi] = Op::Phi(self.func.new_list(&values));
        }
        Ok(self.func)
    }

    fn named(&mut self, name: usize) -> Value {
        let func = &mut self.func;
        *self.names.entry(name).or_insert_with(|| func.create(Op::Const(0), Ty::Void, func.pos))
    }

    fn numbered_block(&mut self, index: usize) -> Block {
        while self.func.blocks.len() <= index {
            self.func.new_block(self.func.pos);
        }
        Block::new(index)
    }

    fn line(&mut self, line: &mut Line, number: u32) -> Parsed<()> {
        let pos = Pos { line: number, ..Pos::default() };
        if let Some(index) = line.id('b') {
            line.expect(":")?;
            self.block = self.numbered_block(index);
            self.func.blocks[self.block].cold = line.eat("cold");
        } else if line.id('a').is_some() {
            line.expect("=")?;
            self.func.allocs.push(line.alloc()?);
        } else if line.id('s').is_some() {
            line.expect("=")?;
            self.func.slots.push(Slot { pinned: line.eat("pinned"), layout: line.layout()? });
        } else if line.eat("captures") {
            self.func.captures.push((line.variant()?, line.number()?));
        } else if let Some(terminator) = self.terminator(line)? {
            self.func.blocks[self.block].pos = pos;
            self.func.blocks[self.block].terminator = terminator;
            while let Some(index) = line.id('b') {
                let successor = self.numbered_block(index);
                self.func.add_edge(self.block, successor);
                line.eat(",");
            }
        } else {
            let value = match line.id('v') {
                Some(name) => line.expect("=").map(|()| self.named(name))?,
                None => self.func.create(Op::Const(0), Ty::Void, pos),
            };
            let word = line.word();
            let (name, ty) = word.split_once('.').unwrap_or((word, "void"));
            self.func.types[value] = Ty::from_word(ty).ok_or("unknown type")?;
            self.func.ops[value] = self.op(line, name, value)?;
            self.func.positions[value] = pos;
            self.func.link(value, self.block, None);
        }
        Ok(())
    }

    fn terminator(&mut self, line: &mut Line) -> Parsed<Option<Terminator>> {
        let before = line.rest;
        Ok(Some(match line.word() {
            "unreachable" => Terminator::Unreachable,
            "jump" => Terminator::Jump,
            "recover" => Terminator::Recover,
            "branch" => Terminator::Branch(self.operand(line)?),
            "return" => Terminator::Return(self.list(line)?),
            "switch" => {
                line.expect("[")?;
                let table = self.func.tables.push(line.items("]", Line::number)?);
                Terminator::Switch(self.operand(line)?, table)
            }
            _ => {
                line.rest = before;
                return Ok(None);
            }
        }))
    }

    /// An operand, and the comma after it.
    fn operand(&mut self, line: &mut Line) -> Parsed<Value> {
        let value = match line.id('v') {
            Some(name) => self.named(name),
            None => self.constant(line)?,
        };
        line.eat(",");
        Ok(value)
    }

    fn constant(&mut self, line: &mut Line) -> Parsed<Value> {
        let mut numeral = "";
        let (mut op, usual) = if line.eat("nil") {
            (Op::Const(0), Ty::Ptr)
        } else if let Some(slot) = line.id('s') {
            (Op::SlotAddr(SlotId::new(slot), line.offset()?), Ty::Ptr)
        } else if line.sees(&['@', '%']) {
            let usual = if line.sees(&['@']) { Ty::Ptr } else { Ty::I64 };
            (Op::SymAddr(line.symbol()?, line.offset()?), usual)
        } else {
            numeral = line.numeral();
            (Op::Const(numeral.parse().unwrap_or(0)), Ty::I64)
        };
        let ty = if line.eat(":") { line.variant()? } else { usual };
        if let (Op::Const(bits), Ty::I64) = (&mut op, usual) {
            let parsed = match ty {
                Ty::F32 => numeral.parse().ok().map(|number: f32| number.to_bits().into()),
                Ty::F64 => numeral.parse().ok().map(|number: f64| number.to_bits() as i64),
                _ => numeral.parse().ok(),
            };
            *bits = ty.wrap(parsed.ok_or("expected a value")?);
        }
        Ok(self.func.intern(op, ty))
    }

    fn list(&mut self, line: &mut Line) -> Parsed<List> {
        let mut values = Vec::new();
        while !line.is_done() {
            values.push(self.operand(line)?);
        }
        Ok(self.func.new_list(&values))
    }

    fn place(&mut self, line: &mut Line) -> Parsed<(Value, i32)> {
        let addr = self.operand(line)?;
        line.expect("[")?;
        let offset = line.number()?;
        line.expect("]")?;
        line.eat(",");
        Ok((addr, offset))
    }

    fn op(&mut self, line: &mut Line, name: &str, value: Value) -> Parsed<Op> {
        let alloc = |line: &mut Line| line.id('a').map(AllocId::new).ok_or("expected a site");
        Ok(match name {
            "copy" => Op::Copy(self.operand(line)?),
            "phi" => {
                let mut pairs = Vec::new();
                while let Some(block) = line.id('b') {
                    pairs.push((Block::new(block), self.operand(line)?));
                }
                self.phis.push((value, pairs));
                Op::Phi(List::default())
            }
            "param" => Op::Param(line.number()?),
            "capture" => Op::Capture(line.number()?),
            "select" => Op::Select(self.operand(line)?, self.operand(line)?, self.operand(line)?),
            "ptradd" => Op::PtrAdd(self.operand(line)?, self.operand(line)?),
            "ptrtoint" => Op::PtrToInt(self.operand(line)?),
            "inttoptr" => {
                let bits = self.operand(line)?;
                Op::IntToPtr(bits, (!line.is_done()).then(|| self.operand(line)).transpose()?)
            }
            "load" => {
                let (addr, offset) = self.place(line)?;
                let access = if line.is_done() { Access::Plain } else { line.variant()? };
                Op::Load { addr, offset, access }
            }
            "store" => {
                let (addr, offset) = self.place(line)?;
                Op::Store { addr, offset, value: self.operand(line)?, barrier: line.eat("barrier") }
            }
            "move" => Op::Move {
                layout: line.layout()?,
                dst: self.operand(line)?,
                src: self.operand(line)?,
            },
            "zero" => Op::Zero { layout: line.layout()?, dst: self.operand(line)? },
            "atomic" => Op::Atomic(line.variant()?, self.list(line)?),
            "alloc" => Op::Alloc(alloc(line)?),
            "box" => Op::Box(alloc(line)?, self.list(line)?),
            "closure" => Op::Closure(alloc(line)?, self.list(line)?),
            "declare" => Op::Declare(SlotId::new(line.id('s').ok_or("expected a slot")?)),
            "call" => Op::Call(line.signature()?, self.list(line)?),
            "callclosure" => Op::CallClosure(line.signature()?, self.list(line)?),
            "result" => {
                let index = line.number()?;
                Op::Result(self.operand(line)?, index)
            }
            "nilcheck" => Op::NilCheck(self.operand(line)?),
            "boundscheck" => {
                let (bounds, signed) = (line.variant()?, line.eat("signed"));
                Op::BoundsCheck(bounds, signed, self.operand(line)?, self.operand(line)?)
            }
            "panicif" => {
                let target = line.symbol()?;
                Op::PanicIf(self.operand(line)?, target)
            }
            "keepalive" => Op::KeepAlive(self.operand(line)?),
            _ => self.operator(line, name)?,
        })
    }

    fn operator(&mut self, line: &mut Line, name: &str) -> Parsed<Op> {
        Ok(if let Some(op) = Word::from_word(name) {
            Op::Unary(op, self.operand(line)?)
        } else if let Some(op) = Word::from_word(name) {
            Op::Binary(op, self.operand(line)?, self.operand(line)?)
        } else if let Some(cond) = Word::from_word(name) {
            Op::Compare(cond, self.operand(line)?, self.operand(line)?)
        } else {
            Op::Intrinsic(Word::from_word(name).ok_or("unknown instruction")?, self.list(line)?)
        })
    }
}
