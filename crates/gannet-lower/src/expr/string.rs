//! Strings: constants, concatenation, and conversions to and from them.

use gannet_base::name;
use gannet_ssa::{AllocKind, Intrinsic, Ty, Value};
use gannet_target::Helper;
use gannet_target::runtime::{RUNE_BUFFER_LEN, STRING_BUFFER_SIZE};
use gannet_types::tree::{BinaryOp, ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::memory::{Place, Val};

const STRING: Type = Type::basic(Basic::String);

impl Emitter<'_, '_> {
    pub fn string_constant(&mut self, bytes: &[u8]) -> Val {
        if bytes.is_empty() {
            return self.zero(STRING);
        }
        let sym = self.catalog().string(bytes);
        Val::of(&[self.pointer_to(sym), self.word(bytes.len() as i64)])
    }

    /// The slice that `expr` converts to a string, if its elements are `element_size` bytes each.
    pub fn slice_behind(&mut self, expr: ExprId, element_size: u64) -> Option<ExprId> {
        let ExprKind::Convert(x) = self.body.exprs[expr].kind else { return None };
        let TypeKind::Slice(element) = self.kind_of(x) else { return None };
        let converts = self.kind_of(expr) == TypeKind::Basic(Basic::String);
        (converts
            && self.shape(element).size == element_size
            && self.evaluated_early(expr).is_none())
        .then_some(x)
    }

    /// The value of `expr`, for a use that ends before any Go code runs: `string(bytes)` is no copy.
    pub fn transient(&mut self, expr: ExprId) -> Val {
        match self.slice_behind(expr, 1) {
            Some(bytes) => {
                let [start, len, _] = self.expr(bytes).parts();
                self.watch_bytes(Intrinsic::WatchRead, start, len);
                Val::of(&[start, len])
            }
            None => self.expr(expr),
        }
    }

    /// Whether `key` is `string(bytes)`, or a literal that holds one.
    pub fn borrows_bytes(&mut self, key: ExprId) -> bool {
        let mut conversions = Vec::new();
        self.find_borrowed(key, &mut conversions);
        !conversions.is_empty()
    }

    fn find_borrowed(&mut self, key: ExprId, conversions: &mut Vec<ExprId>) {
        match self.body.exprs[key].kind {
            ExprKind::Convert(_) if self.slice_behind(key, 1).is_some() => conversions.push(key),
            ExprKind::Convert(x) if self.evaluated_early(key).is_none() => {
                if matches!(self.kind_of(key), TypeKind::Interface(_) | TypeKind::Basic(_)) {
                    self.find_borrowed(x, conversions);
                }
            }
            ExprKind::Composite(_) if self.evaluated_early(key).is_none() => {
                if matches!(self.kind_of(key), TypeKind::Struct(_) | TypeKind::Array(..)) {
                    let elements = self.elements_of(key).iter();
                    elements.for_each(|element| self.find_borrowed(element.value, conversions));
                }
            }
            _ => {}
        }
    }

    /// The value of `key` as a `ty`, for a map operation that does not keep it.
    pub fn transient_key(&mut self, key: ExprId, ty: Type) -> Val {
        let mut conversions = Vec::new();
        self.find_borrowed(key, &mut conversions);
        for &conversion in &conversions {
            let text = self.transient(conversion);
            self.evaluated.insert(conversion, text);
        }
        let val = self.expr_as(key, ty);
        conversions.iter().for_each(|conversion| drop(self.evaluated.remove(conversion)));
        val
    }

    /// The value of a chain of string additions.
    pub fn concatenation(&mut self, expr: ExprId) -> Val {
        let operands = self.added_strings(expr);
        // The runtime returns an operand itself when all the others are empty.
        let text_of =
            |&operand: &ExprId| self.constant_of(operand).and_then(|text| text.as_bytes());
        let always_copies = operands.iter().filter_map(text_of).any(|text| !text.is_empty());
        let evaluate = if always_copies { Self::transient } else { Self::expr };
        let strings: Vec<Val> = operands.iter().map(|&operand| evaluate(self, operand)).collect();
        self.at_expr(expr);
        self.concatenate(&strings)
    }

    fn added_strings(&self, sum: ExprId) -> Vec<ExprId> {
        let (mut operands, mut open) = (Vec::new(), vec![sum]);
        while let Some(next) = open.pop() {
            match self.body.exprs[next].kind {
                ExprKind::Binary(BinaryOp::Add, x, y) if self.evaluated_early(next).is_none() => {
                    open.extend([y, x])
                }
                _ => operands.push(next),
            }
        }
        operands
    }

    pub fn concatenate(&mut self, strings: &[Val]) -> Val {
        let helper = match strings.len() {
            2 => Helper::Concat2,
            3 => Helper::Concat3,
            4 => Helper::Concat4,
            _ => Helper::Concat,
        };
        self.join_strings(helper, strings)
    }

    fn join_strings(&mut self, helper: Helper, strings: &[Val]) -> Val {
        let mut args = vec![self.buffer(STRING_BUFFER_SIZE)];
        if matches!(helper, Helper::Concat | Helper::ConcatBytes) {
            let array = self.catalog().intern(TypeKind::Array(STRING, strings.len() as u64));
            let (array, len) = (self.temporary(array), self.word(strings.len() as i64));
            for (string, index) in strings.iter().zip(0..) {
                self.store(&Place::Memory(array, 16 * index), string, STRING);
            }
            args.extend([array, len, len]);
        } else {
            args.extend(strings.iter().flat_map(Val::all));
        }
        Val::Parts(self.call_helper(helper, &args))
    }

    /// The conversion `expr` of the integer or slice `x` to a string.
    pub fn convert_to_string(&mut self, expr: ExprId, x: ExprId) -> Val {
        let (helper, size, operand) = match self.kind_of(x) {
            TypeKind::Slice(element) if self.shape(element).size == 1 => {
                (Helper::BytesToString, STRING_BUFFER_SIZE, self.transient(expr))
            }
            TypeKind::Slice(_) => (Helper::RunesToString, STRING_BUFFER_SIZE, self.expr(x)),
            _ => (Helper::RuneToString, 4, self.index_value(x).0.into()),
        };
        self.at_expr(expr);
        let args = [&[self.buffer(size)], operand.all()].concat();
        Val::Parts(self.call_helper(helper, &args))
    }

    /// The conversion `expr` of the string `x` to a slice of bytes or runes.
    pub fn string_to_slice(&mut self, expr: ExprId, x: ExprId, element: Type) -> Val {
        let is_bytes = self.shape(element).size == 1;
        let operands = self.added_strings(x);
        if is_bytes && operands.len() > 1 {
            self.hoist_operands(x);
            let strings: Vec<Val> = operands.iter().map(|&it| self.transient(it)).collect();
            self.at_expr(expr);
            return self.join_strings(Helper::ConcatBytes, &strings);
        }
        let [start, len] = self.evaluate(x).parts();
        self.at_expr(expr);
        if let Some(count) = self.known(len).filter(|_| is_bytes) {
            let array = self.catalog().intern(TypeKind::Array(element, count as u64));
            let copy = self.allocate(array, AllocKind::Object, name!("[]byte(string)"));
            if count != 0 {
                self.copy(copy, start, array);
            }
            return Val::of(&[copy, len, len]);
        }
        let (helper, size) = match is_bytes {
            true => (Helper::StringToBytes, STRING_BUFFER_SIZE),
            false => (Helper::StringToRunes, RUNE_BUFFER_LEN * Ty::I32.size()),
        };
        let buffer = self.buffer(size);
        Val::Parts(self.call_helper(helper, &[buffer, start, len]))
    }

    fn buffer(&mut self, size: u32) -> Value {
        let layout = self.lowerer.raw_layout(size.next_multiple_of(8), &[]);
        self.allocate_raw(layout, 1, AllocKind::Buffer, name!("string conversion"))
    }
}
