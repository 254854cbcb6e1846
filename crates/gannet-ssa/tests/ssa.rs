//! The text form, the verifier, and seeded property tests of dominators, variables and folding.

use gannet_base::{Arena, Name, Sym};
use gannet_ssa::{
    BinOp, Block, Builder, Cond, Dominators, Func, Loops, Op, Terminator, Ty, UnOp, Value,
    evaluate_binary, evaluate_compare, evaluate_unary, parse,
};

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }
}

fn builder() -> Builder {
    let signature = parse("func %f(i64, i64) -> (i64) {\n}").unwrap()[0].signature;
    Builder::new(Func::new(Sym::func("f"), signature, Name::new("f.go"), 1))
}

fn finish(mut builder: Builder, result: Value) -> Func {
    let list = builder.func.new_list(&[result]);
    builder.end(Terminator::Return(list), &[]);
    builder.finish()
}

/// Runs a function of arithmetic, or gives nothing if it takes too long.
fn run(func: &Func, arguments: [i64; 2]) -> Option<i64> {
    let mut known = Arena::filled(func.ops.len(), 0);
    let (mut block, mut from) = (Func::ENTRY, 0);
    for _ in 0..200 {
        let before = known.clone();
        for value in func.values(block) {
            let ty = func.types[value];
            known[value] = match func.ops[value] {
                Op::Const(bits) => bits,
                Op::Param(index) => arguments[index as usize],
                Op::Phi(list) => before[func.list(list)[from]],
                Op::Unary(op, x) => evaluate_unary(op, func.types[x], ty, known[x]).unwrap(),
                Op::Binary(op, x, y) => evaluate_binary(op, ty, known[x], known[y]).unwrap(),
                Op::Compare(cond, x, y) => {
                    evaluate_compare(cond, func.types[x], known[x], known[y]).into()
                }
                Op::Select(test, x, y) => known[if known[test] == 1 { x } else { y }],
                op => panic!("unexpected {op:?}"),
            };
        }
        let edge = match func.blocks[block].terminator {
            Terminator::Return(list) => return Some(known[func.list(list)[0]]),
            Terminator::Branch(test) => func.blocks[block].succs[usize::from(known[test] == 0)],
            _ => func.blocks[block].succs[0],
        };
        (block, from) = (edge.block, edge.index as usize);
    }
    None
}

const SAMPLE: &str = r#"func %"main.(*T).f"(ptr, {24 8 p_p @"type:T" overlaps}, stack i8 at 40) -> (i64) inlining never no_split {
  captures ptr 8
  a0 = variable {8 8} 1 "x"
  a1 = boxed %runtime.convT64(i64 none) -> (ptr) {8 8} 1 "box"
  s0 = pinned {16 8 _p}
b0:
  v0 = param.ptr 0
  v1 = alloc.ptr a0
  v2 = load.i64 v0[-8] constant
  store s0+8[0], nil barrier
  v4 = call (f64, ptr) -> (i8) frame 32 abi0 @g:i64, 1.5:f64, @x+4
  v5 = result.i8 0 v4
  branch v5, b1, b2
b1: cold
  boundscheck index signed v2, 4
  v7 = atomic.i32 add v0, -1:i32
  switch [0, 0] v2, b2
b2:
  v8 = phi.i64 b0 v2, b1 3
  return v8
}
"#;

#[test]
fn text_reads_back_as_it_prints() {
    let func = parse(SAMPLE).unwrap().remove(0);
    assert_eq!(func.verify(), Ok(()));
    let expected = SAMPLE
        .replace("  a1 = boxed", "  ; a1")
        .replace("\n  ; a1 %runtime.convT64(i64 none) -> (ptr) {8 8} 1 \"box\"", "");
    assert_eq!(func.compacted().to_string(), expected);
    assert!(func.to_string().contains("boxed %runtime.convT64(i64 none) -> (ptr) {8 8}"));
}

#[test]
fn verifier_finds_faults() {
    for (good, bad, complaint) in [
        ("return v8", "return v7", "use before definition"),
        ("b1 3", "b1 3:i8", "wrong type"),
        ("branch v5, b1, b2", "branch v2, b1, b2", "wrong type"),
        (", @x+4", "", "wrong type"),
    ] {
        let func = parse(&SAMPLE.replace(good, bad)).unwrap().remove(0);
        assert!(func.verify().unwrap_err().contains(complaint), "{bad}");
    }
}

fn reaches(func: &Func, target: Block, avoided: Option<Block>) -> bool {
    let (mut seen, mut stack) = (Vec::new(), vec![Func::ENTRY]);
    while let Some(block) = stack.pop() {
        if Some(block) != avoided && !seen.contains(&block) {
            seen.push(block);
            stack.extend(func.blocks[block].succs.iter().map(|edge| edge.block));
        }
    }
    seen.contains(&target)
}

#[test]
fn dominators_and_loops_match_their_definitions() {
    let mut random = Random(1);
    for _ in 0..400 {
        let mut func = builder().func;
        let blocks: Vec<_> = (0..=random.below(12)).map(|_| func.new_block(func.pos)).collect();
        for block in func.blocks.ids() {
            (0..=random.below(2)).for_each(|_| func.add_edge(block, random.pick(&blocks)));
        }
        let dominators = Dominators::new(&func);
        let loops = Loops::new(&func, &dominators);
        for &below in dominators.order() {
            for above in func.blocks.ids() {
                assert_eq!(dominators.dominates(above, below), !reaches(&func, below, Some(above)));
            }
            for edge in
                func.blocks[below].succs.iter().filter(|e| dominators.dominates(e.block, below))
            {
                assert!(loops.contains(loops.headed_by(edge.block).unwrap(), below));
            }
        }
    }
}

#[test]
fn variables_hold_what_was_last_assigned() {
    let mut random = Random(2);
    for _ in 0..600 {
        // Each block does `target = left*3 + right + 1`, and branches on a bit of that.
        let count = 2 + random.below(9);
        let steps: Vec<[usize; 5]> = (0..count)
            .map(|_| [4, 4, 4, count + 1, count + 1].map(|limit| random.below(limit)))
            .collect();
        let mut b = builder();
        let vars = [(); 4].map(|()| b.new_var(Ty::I64));
        let blocks: Vec<_> = (0..=count).map(|_| b.new_block()).collect();
        let first = b.add(Op::Param(0), Ty::I64);
        b.set(vars[0], first);
        b.end(Terminator::Jump, &blocks[..1]);
        for (index, &[target, left, right, yes, no]) in steps.iter().enumerate() {
            b.switch_to(blocks[index]);
            let [one, three, four, zero] = [1, 3, 4, 0].map(|bits| b.constant(Ty::I64, bits));
            let (mut sum, right) = (b.get(vars[left]), b.get(vars[right]));
            for (op, operand) in [(BinOp::Mul, three), (BinOp::Add, right), (BinOp::Add, one)] {
                sum = b.add(Op::Binary(op, sum, operand), Ty::I64);
            }
            b.set(vars[target], sum);
            let bit = b.add(Op::Binary(BinOp::And, sum, four), Ty::I64);
            let test = b.add(Op::Compare(Cond::Ne, bit, zero), Ty::I8);
            b.end(Terminator::Branch(test), &[blocks[yes], blocks[no]]);
        }
        b.switch_to(blocks[count]);
        let result = b.get(vars[1]);
        let func = finish(b, result);
        assert_eq!(func.verify(), Ok(()));

        let (mut state, mut index) = ([7i64, 0, 0, 0], 0);
        for _ in 0..198 {
            let Some(&[target, left, right, yes, no]) = steps.get(index) else { break };
            state[target] = state[left].wrapping_mul(3).wrapping_add(state[right]).wrapping_add(1);
            index = if state[target] & 4 != 0 { yes } else { no };
        }
        assert_eq!(run(&func, [7, 0]), (index == count).then_some(state[1]), "{func}");
    }
}

const EDGES: [i64; 14] = [0, 1, -1, 2, 7, 8, 24, 127, 128, 255, -128, 1 << 31, i64::MIN, i64::MAX];

/// A random expression of type `ty`. The same seed gives the same one, folded or not.
fn expression(b: &mut Builder, random: &mut Random, ty: Ty, depth: u32, fold: bool) -> Value {
    use BinOp::*;
    let other = random.pick(&[Ty::I8, Ty::I16, Ty::I32, Ty::I64]);
    let sub = |b: &mut Builder, random: &mut Random, ty| {
        let depth = depth - 1 - (random.below(3) as u32).min(depth - 1);
        expression(b, random, ty, depth, fold)
    };
    let resize = |value, from: Ty, signed| match from.size().cmp(&ty.size()) {
        std::cmp::Ordering::Less if signed => Op::Unary(UnOp::SignExtend, value),
        std::cmp::Ordering::Less => Op::Unary(UnOp::ZeroExtend, value),
        std::cmp::Ordering::Equal => Op::Unary(UnOp::Neg, value),
        std::cmp::Ordering::Greater => Op::Unary(UnOp::Truncate, value),
    };
    let op = match if depth == 0 { random.below(2) } else { 2 + random.below(8) } {
        0 => return b.constant(ty, random.pick(&EDGES)),
        1 if ty == Ty::I64 => return Value::new(random.below(2)),
        1 => resize(Value::new(random.below(2)), Ty::I64, false),
        2 => resize(sub(b, random, other), other, random.below(2) == 0),
        3 => {
            let count = b.constant(Ty::I64, random.below(ty.bits() as usize) as i64);
            Op::Binary(random.pick(&[Shl, Shr, ShrU, RotateLeft]), sub(b, random, ty), count)
        }
        4 => {
            let divisor = b.constant(ty, random.pick(&EDGES[1..11]));
            Op::Binary(random.pick(&[Div, DivU, Rem, RemU]), sub(b, random, ty), divisor)
        }
        5 | 6 => {
            let cond = random.pick(&[Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le, Cond::LtU, Cond::LeU]);
            let compare = Op::Compare(cond, sub(b, random, other), sub(b, random, other));
            let test = place(b, compare, Ty::I8, fold);
            Op::Select(test, sub(b, random, ty), sub(b, random, ty))
        }
        _ => Op::Binary(
            random.pick(&[Add, Sub, Mul, And, Or, Xor]),
            sub(b, random, ty),
            sub(b, random, ty),
        ),
    };
    place(b, op, ty, fold)
}

fn place(b: &mut Builder, op: Op, ty: Ty, fold: bool) -> Value {
    if fold { b.add(op, ty) } else { b.func.append(Func::ENTRY, op, ty, b.pos) }
}

#[test]
fn folding_keeps_the_value() {
    for seed in 0..20_000 {
        let [plain, folded] = [false, true].map(|fold| {
            let mut b = builder();
            (0..2).for_each(|index| _ = b.add(Op::Param(index), Ty::I64));
            let result = expression(&mut b, &mut Random(seed), Ty::I64, 5, fold);
            finish(b, result)
        });
        assert_eq!(folded.verify(), Ok(()));
        let mut random = Random(!seed);
        for _ in 0..6 {
            let arguments = [(); 2].map(|()| random.pick(&EDGES));
            assert_eq!(
                run(&plain, arguments),
                run(&folded, arguments),
                "{plain}{folded}{arguments:?}"
            );
        }
    }
}
