//! The typed tree: a checked function body with every name resolved.
//!
//! Parentheses and type expressions are gone, and constant expressions are folded. No expression is
//! untyped: a constant, `nil`, comparison or shift has the type that its context gives it (for a
//! constant assigned to an interface, its default type). Conversions that assignment, argument
//! passing and comparison imply are *not* written out: lowering sees both types. Implicit pointer
//! steps in selectors *are* written out. In generic code, types mention type parameters.

use gannet_base::{Arena, Name, Pos, define_id};
use serde::{Deserialize, Serialize};

use crate::{Constant, Entity, List, Member, Type};

define_id! {
    /// An expression of one [`Body`].
    pub struct ExprId = "e";
}

define_id! {
    /// A statement of one [`Body`].
    pub struct StmtId = "s";
}

define_id! {
    /// A parameter, result or local variable of one [`Body`].
    pub struct LocalId = "l";
}

define_id! {
    /// A function of one [`Body`]: [`Body::ROOT`], or a literal inside it.
    pub struct FuncId = "f";
}

define_id! {
    /// A constant of one [`Body`].
    pub struct ConstId = "c";
}

/// A declared function with the literals inside it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    /// The declared function, then the literals.
    pub funcs: Arena<FuncId, Func>,
    /// The variables of them all.
    pub locals: Arena<LocalId, Local>,
    /// The expressions. Some may be left over from folding, and belong to no statement.
    pub exprs: Arena<ExprId, Expr>,
    /// The statements.
    pub stmts: Arena<StmtId, Stmt>,
    /// The constants.
    #[serde(skip)]
    pub constants: Arena<ConstId, Constant>,
    /// The pool of each `List<ExprId>`.
    pub expr_lists: Vec<ExprId>,
    /// The pool of each `List<StmtId>`.
    pub stmt_lists: Vec<StmtId>,
    /// The pool of each `List<Element>`.
    pub elements: Vec<Element>,
    /// The pool of each `List<Clause>`.
    pub clauses: Vec<Clause>,
    /// The type parameters that its types mention, in the order of the function's type arguments.
    #[serde(skip)]
    pub type_params: List<Type>,
}

impl Body {
    /// The declared function.
    pub const ROOT: FuncId = FuncId::new(0);
}

/// A declared function or a literal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Func {
    /// The receiver, if any, then the parameters. Unnamed and blank ones are here too.
    pub params: Vec<LocalId>,
    /// The results, unnamed ones too.
    pub results: Vec<LocalId>,
    /// The statements.
    pub body: List<StmtId>,
    /// The `func` keyword.
    pub pos: Pos,
    /// The closing brace.
    pub end: Pos,
}

/// A parameter, result or local variable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Local {
    /// Its name, or `_`.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Where it is declared.
    pub pos: Pos,
    /// A `for` statement declares it, in a file of Go 1.22 or later.
    pub per_iteration: bool,
}

/// An expression.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Expr {
    /// What it is.
    pub kind: ExprKind,
    /// Its type. A map index, assertion or receive used with `, ok` has the type of its first value.
    pub ty: Type,
    /// The token that tracebacks name: the operator, the dot, or the opening bracket.
    pub pos: Pos,
}

/// What an expression is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ExprKind {
    /// A constant.
    Const(ConstId),
    /// `nil`.
    Nil,
    /// `_` as the target of an assignment. Its type means nothing.
    Blank,
    /// A local variable, perhaps of an enclosing function.
    Local(LocalId),
    /// A new local variable as a target of `Assign`, `Range` or a select clause.
    Define(LocalId),
    /// A package-level variable.
    Global(Entity),
    /// A declared function with all its type arguments, written or inferred.
    Func(Entity, List<Type>),
    /// A function literal.
    Closure(FuncId),
    /// The type of the expression itself: a case of a type switch.
    Type,

    /// `x.f` of a struct. `p.f` is `Field(Deref(p))`, and a promoted field is a chain.
    Field(ExprId, u32),
    /// `x.m`, called or not, for a declared method. The operand has exactly the receiver's type,
    /// after `Field`, `Deref` and `AddressOf` steps. The type arguments are those of that type,
    /// and then the method's own.
    Method(ExprId, Entity, List<Type>),
    /// `x.m`, called or not, where `x` (after `Field` and `Deref` steps) is an interface or has a
    /// type parameter's type.
    AbstractMethod(ExprId, Member),
    /// `T.m`, where `m` is in the method set of `T`.
    MethodExpr(Type, Member),
    /// `T.m`, where `m` has type parameters of its own. The type arguments are as for `Method`.
    GenericMethodExpr(Type, Entity, List<Type>),
    /// `x[i]` of a string, array, pointer to array, slice or map.
    Index(ExprId, ExprId),
    /// `x[low:high:max]` of a string, addressable array, pointer to array or slice.
    Slice(ExprId, [Option<ExprId>; 3]),
    /// `x.(T)`, where `T` is the expression's type.
    Assert(ExprId),
    /// `*x`.
    Deref(ExprId),
    /// `&x`, of an addressable operand or a `Composite`.
    AddressOf(ExprId),
    /// `<-x`.
    Receive(ExprId),
    /// Another unary operation. `+x` is `x`.
    Unary(UnaryOp, ExprId),
    /// A binary operation. In a comparison with `nil`, that has the other operand's type.
    Binary(BinaryOp, ExprId, ExprId),
    /// `T(x)`, where `T` is the expression's type. A constant `x` has type `T` if `T` can represent
    /// it (for a type parameter, if all its types can), and else its default type.
    Convert(ExprId),
    /// A call. The arguments are as written, so one may be a `Tuple`; the flag is a final `...`.
    Call(ExprId, List<ExprId>, bool),
    /// A call of a built-in function, with arguments as for `Call`, less any type.
    Builtin(Builtin, List<ExprId>, bool),
    /// A struct, array, slice or map literal. One that leaves out `&T` is an `AddressOf` of this.
    Composite(List<Element>),
}

/// An element of a composite literal. They are in source order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Element {
    /// Where it goes.
    pub key: Key,
    /// Its value.
    pub value: ExprId,
}

/// Where an element of a composite literal goes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Key {
    /// The index of a field or element, written or not.
    Index(u64),
    /// A promoted field. No pointer is on the way to it, and no other element overlaps it.
    Promoted(Member),
    /// The key of a map.
    Expr(ExprId),
}

/// A unary operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnaryOp {
    /// `-`.
    Neg,
    /// `!`.
    Not,
    /// `^`.
    Complement,
}

/// A binary operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the Go operator of that name")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    AndNot,
    Shl,
    Shr,
    LogicalAnd,
    LogicalOr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A built-in function. `make` and `new` find their type in the call's; `new(expr)` has one
/// argument. `Sizeof`, `Alignof` and `Offsetof` (of a `Field` chain, counted from the operand that
/// was written, which is this many fields up) appear only where type parameters keep them from
/// being constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the Go function of that name")]
pub enum Builtin {
    Append,
    Cap,
    Clear,
    Close,
    Complex,
    Copy,
    Delete,
    Imag,
    Len,
    Make,
    Max,
    Min,
    New,
    Panic,
    Print,
    Println,
    Real,
    Recover,
    Add,
    Alignof,
    Offsetof(u8),
    Sizeof,
    Slice,
    SliceData,
    String,
    StringData,
}

/// A statement.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stmt {
    /// What it is.
    pub kind: StmtKind,
    /// Its keyword, or the operator of an assignment or send.
    pub pos: Pos,
}

/// What a statement is. Empty statements and declarations of constants and types are left out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum StmtKind {
    /// An expression whose values are dropped.
    Expr(ExprId),
    /// `=`, `:=` or `var`: targets and values. There is a value for each target; or one `Tuple`; or
    /// one `, ok` form for two targets; or, for `var` without an initializer, none.
    Assign(List<ExprId>, List<ExprId>),
    /// `x op= y`. For `x++` and `x--`, `y` is the constant 1 of `x`'s type.
    Update(BinaryOp, ExprId, ExprId),
    /// `channel <- value`.
    Send(ExprId, ExprId),
    /// `go` with a `Call` or `Builtin`.
    Go(ExprId),
    /// `defer` with a `Call` or `Builtin`.
    Defer(ExprId),
    /// `return`, with no values, one for each result, or one `Tuple`.
    Return(List<ExprId>),
    /// Statements in order. The init statement of an `if` or a switch is in a block with it.
    Block(List<StmtId>),
    /// `if`, with its two branches.
    If(ExprId, List<StmtId>, Option<StmtId>),
    /// A `for` that is not a range.
    For {
        /// Runs first.
        init: Option<StmtId>,
        /// Ends the loop when false.
        condition: Option<ExprId>,
        /// Runs after each iteration.
        post: Option<StmtId>,
        /// The body.
        body: List<StmtId>,
    },
    /// `for key, value = range over`. Over an integer constant, that has the key's type.
    Range {
        /// The first target.
        key: Option<ExprId>,
        /// The second target.
        value: Option<ExprId>,
        /// What is ranged over.
        over: ExprId,
        /// The body.
        body: List<StmtId>,
    },
    /// An expression switch, with its tag if it has one.
    Switch(Option<ExprId>, List<Clause>),
    /// A type switch on an interface value.
    TypeSwitch(ExprId, List<Clause>),
    /// A `select`.
    Select(List<Clause>),
    /// Leaves the `For`, `Range`, `Switch`, `TypeSwitch` or `Select` with this id.
    Break(StmtId),
    /// Goes on with the `For` or `Range` with this id.
    Continue(StmtId),
    /// Jumps to the `Label` with this id.
    Goto(StmtId),
    /// A place to jump to, before the statement that it labels. It does nothing.
    Label,
    /// Goes on with the next clause's body.
    Fallthrough,
}

/// A clause of a switch or select, in source order. The default has no `cases` and no `comm`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Clause {
    /// The values; in a type switch, each is `Type` or `Nil`.
    pub cases: List<ExprId>,
    /// In a select: a `Send`, or an `Expr` or `Assign` of a `Receive`.
    pub comm: Option<StmtId>,
    /// In a type switch that names its value: this clause's variable.
    pub binding: Option<LocalId>,
    /// The statements.
    pub body: List<StmtId>,
    /// The `case` or `default` keyword.
    pub pos: Pos,
}
