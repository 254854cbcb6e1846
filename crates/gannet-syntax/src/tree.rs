//! The syntax tree: small `Copy` records in vectors, named by 32-bit ids and ranges.
//!
//! Types are expressions here, since only the checker can tell `a[b]` or `*p` from a type.

use std::marker::PhantomData;
use std::ops::Index;

use gannet_base::{Arena, Name, Pos, Problem, Span, define_id};

use crate::Directive;

define_id! {
    /// An expression or type of one [`File`].
    pub struct ExprId = "e";
}

define_id! {
    /// A statement of one [`File`].
    pub struct StmtId = "s";
}

define_id! {
    /// A function signature of one [`File`].
    pub struct SignatureId = "f";
}

define_id! {
    /// The three bounds of a slice expression of one [`File`].
    pub struct BoundsId = "b";
}

/// One parsed file. Index it with an id or a [`List`].
#[derive(Default)]
pub struct File {
    /// The name in the package clause, if there is one.
    pub package: Option<Ident>,
    /// The `package` keyword.
    pub package_pos: Pos,
    /// The imports, in order.
    pub imports: Vec<Import>,
    /// The other top-level declarations, in order.
    pub decls: Vec<Decl>,
    /// Every `//go:` comment, in order.
    pub directives: Vec<Directive>,
    /// Every comment with its markers, in order, if they were asked for.
    pub comments: Vec<Span>,
    /// The `N` of the oldest `go1.N` that the `//go:build` line allows, if it implies one.
    pub language: Option<u32>,
    /// The mistakes found, in no particular order.
    pub problems: Vec<Problem>,
    /// Some text was not understood, so the tree is incomplete.
    pub is_broken: bool,
    pub(crate) exprs: Arena<ExprId, Expr>,
    pub(crate) stmts: Arena<StmtId, Stmt>,
    pub(crate) signatures: Arena<SignatureId, Signature>,
    pub(crate) bounds: Arena<BoundsId, [Option<ExprId>; 3]>,
    pub(crate) lists: Pools,
}

impl File {
    /// The expression inside any parentheses.
    #[inline]
    pub fn unparen(&self, mut id: ExprId) -> ExprId {
        while let ExprKind::Paren(inner) = self[id].kind {
            id = inner;
        }
        id
    }

    /// Every signature, wherever it is written.
    pub fn signatures(&self) -> &[Signature] {
        self.signatures.as_slice()
    }

    /// The name that `id` is, if it is just a name.
    #[inline]
    pub fn ident(&self, id: ExprId) -> Option<Ident> {
        match self[id] {
            Expr { kind: ExprKind::Name(name), span } => Some(Ident { name, pos: span.start }),
            _ => None,
        }
    }

    /// The indices of the [`directives`](Self::directives) that lie in `span`.
    pub fn directives_in(&self, span: Span) -> std::ops::Range<usize> {
        let count_before = |pos| self.directives.partition_point(|it| it.span.start < pos);
        count_before(span.start)..count_before(span.end)
    }
}

macro_rules! index_by_id {
    ($($id:ty => $field:ident: $node:ty,)*) => {$(
        impl Index<$id> for File {
            type Output = $node;

            #[inline]
            fn index(&self, id: $id) -> &$node {
                &self.$field[id]
            }
        }
    )*};
}

index_by_id! {
    ExprId => exprs: Expr,
    StmtId => stmts: Stmt,
    SignatureId => signatures: Signature,
    BoundsId => bounds: [Option<ExprId>; 3],
}

/// A run of `T`s in a [`File`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct List<T> {
    start: u32,
    len: u32,
    element: PhantomData<T>,
}

impl<T> List<T> {
    /// The list of nothing.
    pub const EMPTY: Self = Self::new(0, 0);

    pub(crate) const fn new(start: usize, len: usize) -> Self {
        Self { start: start as u32, len: len as u32, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// A kind of list element.
pub(crate) trait Pooled: Copy {
    fn pool(pools: &mut Pools) -> &mut Vec<Self>;
}

macro_rules! pools {
    ($($field:ident: $element:ty,)*) => {
        /// The elements of all lists.
        #[derive(Default)]
        pub(crate) struct Pools {
            $($field: Vec<$element>,)*
        }

        $(impl Pooled for $element {
            #[inline]
            fn pool(pools: &mut Pools) -> &mut Vec<Self> {
                &mut pools.$field
            }
        }

        impl Index<List<$element>> for File {
            type Output = [$element];

            #[inline]
            fn index(&self, list: List<$element>) -> &[$element] {
                &self.lists.$field[list.start as usize..][..list.len as usize]
            }
        })*
    };
}

pools! {
    exprs: ExprId,
    stmts: StmtId,
    idents: Ident,
    fields: Field,
    clauses: Clause,
    decls: Decl,
}

/// A name where it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ident {
    /// The spelling.
    pub name: Name,
    /// The first byte.
    pub pos: Pos,
}

impl From<Ident> for Span {
    fn from(ident: Ident) -> Self {
        ident.pos.span(ident.name.as_str().len())
    }
}

/// One imported package.
#[derive(Clone, Copy, Debug)]
pub struct Import {
    /// The name before the path, which may be `.` or `_`.
    pub name: Option<Ident>,
    /// The path, unquoted.
    pub path: Name,
    /// The quoted path.
    pub span: Span,
    /// The space before it, where its doc comment is: before the `import` keyword when there are
    /// no parentheses.
    pub lead: Span,
}

/// A declaration. A parenthesized group gives one for each of its lines.
#[derive(Clone, Copy, Debug)]
pub enum Decl {
    /// `const`.
    Const(ConstDecl),
    /// `var`.
    Var(VarDecl),
    /// `type`.
    Type(TypeDecl),
    /// `func`, at the top level only.
    Func(FuncDecl),
}

/// `names ty = values` after `const`.
#[derive(Clone, Copy, Debug)]
pub struct ConstDecl {
    /// The constants.
    pub names: List<Ident>,
    /// Their type.
    pub ty: Option<ExprId>,
    /// Their values.
    pub values: List<ExprId>,
    /// The line's index in its group.
    pub iota: u32,
    /// `ty` and `values` are those of an earlier line.
    pub is_repeat: bool,
}

/// `names ty = values` after `var`.
#[derive(Clone, Copy, Debug)]
pub struct VarDecl {
    /// The variables.
    pub names: List<Ident>,
    /// Their type.
    pub ty: Option<ExprId>,
    /// Their values.
    pub values: List<ExprId>,
    /// The space before it, where its directives are.
    pub lead: Span,
}

/// `name[type_params] ty` after `type`.
#[derive(Clone, Copy, Debug)]
pub struct TypeDecl {
    /// The name declared.
    pub name: Ident,
    /// Its type parameters, with their constraints.
    pub type_params: List<Field>,
    /// There is a `=`.
    pub is_alias: bool,
    /// The type on the right.
    pub ty: ExprId,
}

/// A function or method.
#[derive(Clone, Copy, Debug)]
pub struct FuncDecl {
    /// The `func` keyword is at its end, and the directives and doc comment are in it.
    pub lead: Span,
    /// The receiver of a method.
    pub receiver: Option<Field>,
    /// The name declared.
    pub name: Ident,
    /// Its type parameters, with their constraints.
    pub type_params: List<Field>,
    /// Its parameters and results.
    pub signature: SignatureId,
    /// A [`StmtKind::Block`].
    pub body: Option<StmtId>,
}

/// Parameters and results.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// The parameters. The type of a variadic one is an [`ExprKind::Ellipsis`].
    pub params: List<Field>,
    /// The results.
    pub results: List<Field>,
}

/// A field, parameter, result, type parameter or interface element. `a, b T` is two of these with
/// the same `ty`.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Its name, unless it is embedded or anonymous.
    pub name: Option<Ident>,
    /// Its type or constraint.
    pub ty: ExprId,
    /// The string literal after a struct field.
    pub tag: Option<ExprId>,
}

/// An expression or type.
#[derive(Clone, Copy, Debug)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// All of its text.
    pub span: Span,
}

const _: () = assert!(size_of::<Expr>() == 28);

/// The forms of expressions and types.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's comment shows its fields in place")]
pub enum ExprKind {
    /// Text that has been reported as wrong.
    Bad,
    /// An identifier.
    Name(Name),
    /// A well-formed literal, whose text is the span.
    Literal(LiteralKind),
    /// `ty{elements}`, with the brace at `open`.
    Composite { ty: Option<ExprId>, elements: List<ExprId>, open: Pos },
    /// `key: value`, as an element of a composite literal.
    KeyValue { key: ExprId, value: ExprId },
    /// `func signature body`.
    FuncLit { signature: SignatureId, body: StmtId },
    /// `(x)`.
    Paren(ExprId),
    /// `base.name`, with the dot at `dot`.
    Selector { base: ExprId, name: Ident, dot: Pos },
    /// `base[indices]`, with at least one index and the bracket at `open`.
    Index { base: ExprId, indices: List<ExprId>, open: Pos },
    /// `base[bounds]`, with the bracket at `open`.
    Slice { base: ExprId, bounds: BoundsId, open: Pos },
    /// `base.(ty)`, or `base.(type)`, with the dot at `dot`.
    Assert { base: ExprId, ty: Option<ExprId>, dot: Pos },
    /// `callee(args)`, or `callee(args...)` when `spreads`, with the parenthesis at `open`.
    Call { callee: ExprId, args: List<ExprId>, spreads: bool, open: Pos },
    /// `op operand`.
    Unary { op: UnaryOp, operand: ExprId },
    /// `left op right`, with the operator at `at`.
    Binary { op: BinaryOp, left: ExprId, right: ExprId, at: Pos },
    /// `[len]element`, or `[...]element`.
    ArrayType { len: Option<ExprId>, element: ExprId },
    /// `[]T`.
    SliceType(ExprId),
    /// `...T`.
    Ellipsis(ExprId),
    /// `map[key]value`.
    MapType { key: ExprId, value: ExprId },
    /// `chan element`, with or without an arrow.
    ChanType { direction: Direction, element: ExprId },
    /// `func signature`.
    FuncType(SignatureId),
    /// `struct{fields}`.
    StructType(List<Field>),
    /// `interface{elements}`. A method is a named field whose type is a `FuncType`.
    InterfaceType(List<Field>),
}

/// The kinds of literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiteralKind {
    /// `42`.
    Int,
    /// `4.2`.
    Float,
    /// `4.2i`.
    Imaginary,
    /// `'a'`.
    Rune,
    /// `"a"`, or the same in backquotes.
    String,
}

/// Which way values may pass through a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// `chan T`.
    Both,
    /// `chan<- T`.
    Send,
    /// `<-chan T`.
    Receive,
}

macro_rules! operators {
    ($(#[$meta:meta])* $name:ident { $($op:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $op,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    $(Self::$op => $text,)*
                })
            }
        }
    };
}

operators! {
    /// An operator before its operand.
    UnaryOp {
        Plus = "+", Negate = "-", Not = "!", Complement = "^", Star = "*", Address = "&",
        Receive = "<-", Tilde = "~",
    }
}

operators! {
    /// An operator between two operands.
    BinaryOp {
        Add = "+", Sub = "-", Mul = "*", Div = "/", Rem = "%", And = "&", Or = "|", Xor = "^",
        AndNot = "&^", Shl = "<<", Shr = ">>", Eq = "==", Ne = "!=", Lt = "<", Le = "<=", Gt = ">",
        Ge = ">=", LogicalAnd = "&&", LogicalOr = "||",
    }
}

impl BinaryOp {
    /// How tightly it binds, from 1 to 5.
    #[inline]
    pub fn precedence(self) -> u8 {
        use BinaryOp::*;
        match self {
            LogicalOr => 1,
            LogicalAnd => 2,
            Eq | Ne | Lt | Le | Gt | Ge => 3,
            Add | Sub | Or | Xor => 4,
            Mul | Div | Rem | And | AndNot | Shl | Shr => 5,
        }
    }

    /// Whether it compares its operands.
    #[inline]
    pub fn is_comparison(self) -> bool {
        self.precedence() == 3
    }
}

/// A statement.
#[derive(Clone, Copy, Debug)]
pub struct Stmt {
    /// What it is.
    pub kind: StmtKind,
    /// Its first byte.
    pub pos: Pos,
}

/// The forms of statements. Every `body` and `then` is a `Block`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each variant's comment shows its fields in place")]
pub enum StmtKind {
    /// Nothing.
    Empty,
    /// An expression on its own.
    Expr(ExprId),
    /// `channel <- value`, with the arrow at `at`.
    Send { channel: ExprId, value: ExprId, at: Pos },
    /// `target op= value`, or without a value `target++` and `target--`. The operator is at `at`.
    Update { op: BinaryOp, target: ExprId, value: Option<ExprId>, at: Pos },
    /// `targets = values`, or `:=` when it `defines`. The operator is at `at`.
    Assign { targets: List<ExprId>, values: List<ExprId>, defines: bool, at: Pos },
    /// `const`, `var` or `type`.
    Decl(List<Decl>),
    /// `go call`.
    Go(ExprId),
    /// `defer call`.
    Defer(ExprId),
    /// `return values`.
    Return(List<ExprId>),
    /// `break label`.
    Break(Option<Ident>),
    /// `continue label`.
    Continue(Option<Ident>),
    /// `goto label`.
    Goto(Ident),
    /// `fallthrough`.
    Fallthrough,
    /// `label: stmt`.
    Labeled { label: Ident, stmt: StmtId },
    /// `{stmts}`, with the closing brace at `close`.
    Block { stmts: List<StmtId>, close: Pos },
    /// `if init; condition then else otherwise`.
    If { init: Option<StmtId>, condition: ExprId, then: StmtId, otherwise: Option<StmtId> },
    /// `for init; condition; post body`.
    For { init: Option<StmtId>, condition: Option<ExprId>, post: Option<StmtId>, body: StmtId },
    /// `for targets = range subject body`, or `:=` when it `defines`.
    Range { targets: List<ExprId>, defines: bool, subject: ExprId, body: StmtId },
    /// `switch init; tag {clauses}`.
    Switch { init: Option<StmtId>, tag: Option<ExprId>, clauses: List<Clause> },
    /// `switch init; binding := subject.(type) {clauses}`, where `binding` is a `Name`.
    TypeSwitch {
        init: Option<StmtId>,
        binding: Option<ExprId>,
        subject: ExprId,
        clauses: List<Clause>,
    },
    /// `select {clauses}`.
    Select(List<Clause>),
}

/// A `case` or `default` with its statements.
#[derive(Clone, Copy, Debug)]
pub struct Clause {
    /// The keyword.
    pub pos: Pos,
    /// The values or types of a switch's case.
    pub cases: List<ExprId>,
    /// The operation of a select's case.
    pub communication: Option<StmtId>,
    /// The statements.
    pub body: List<StmtId>,
    /// The token after the statements.
    pub end: Pos,
}

impl Clause {
    /// Whether this is `default`.
    pub fn is_default(&self) -> bool {
        self.cases.is_empty() && self.communication.is_none()
    }
}
