//! Works out the type or value of a declaration, when it is first needed.

use gannet_syntax::{ConstDecl, FuncDecl, Ident, TypeDecl, VarDecl};

use super::scope::Target;
use super::*;

/// How deep the checker may be when it turns to another declaration, in units of one expression.
const MAX_DEPTH: u32 = 50_000;
/// What turning to another declaration adds to the depth.
const DECLARATION_DEPTH: u32 = 4;
/// The most type parameters that one declaration may have.
const MAX_TYPE_PARAMS: usize = 1000;

/// The source of an entity of this package.
#[derive(Clone, Copy)]
pub(super) struct Declaration {
    pub file: usize,
    /// It is inside a function, and sees that function's names.
    is_local: bool,
    pub form: Form,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    /// One of the names of a line, by index.
    Const(ConstDecl, usize),
    /// One of the names of a line, by index. The variables of a line are consecutive entities.
    Var(VarDecl, usize),
    Type(TypeDecl),
    Func(FuncDecl),
    /// A type parameter with its constraint, and the list that it is in.
    TypeParam(syntax::ExprId, List<Type>),
    /// A method's name for the type parameter `original`, which is one of `originals`.
    ReceiverParam {
        original: Type,
        originals: List<Type>,
        renamed: List<Type>,
    },
}

impl Checker<'_> {
    /// Makes the entity of a declaration, to be resolved later.
    pub(super) fn declare(
        &mut self,
        ident: Ident,
        form: Form,
        is_local: bool,
    ) -> (Entity, Declaration) {
        let mut data =
            EntityData::new(ident.name, Some(self.package.path), EntityKind::Var, ident.pos);
        match form {
            Form::Const(..) => data.kind = EntityKind::Const(0.into()),
            Form::Func(decl) => {
                // A method's type parameters wait for its receiver's, which their constraints see.
                if decl.receiver.is_none() {
                    data.params = self.declare_type_params(decl.type_params, List::EMPTY, false);
                }
                data.kind = EntityKind::Func {
                    receiver: None,
                    type_params: data.params,
                    own_arity: decl.type_params.len().min(MAX_TYPE_PARAMS) as u32,
                    has_body: decl.body.is_some(),
                };
            }
            Form::Type(decl) => {
                data.params = self.declare_type_params(decl.type_params, List::EMPTY, is_local);
                data.kind = EntityKind::Alias;
                if !decl.is_alias {
                    self.name_type(&mut data, is_local);
                }
            }
            _ => {}
        }
        let entity = self.package.entities.push(data);
        (entity, self.postpone(entity, form, is_local))
    }

    /// Makes `data`, which is about to become the next entity, a defined type.
    fn name_type(&mut self, data: &mut EntityData, is_local: bool) {
        let entity = self.package.entities.next_id();
        let outer = if is_local { self.site.type_params } else { List::EMPTY };
        let all = [self.types().list(outer), self.types().list(data.params)].concat();
        data.params = self.package.types.intern_list(&all);
        data.ty = self.package.types.intern(TypeKind::Named(entity, data.params));
        let (arity, outer_arity) = (all.len() as u32, outer.len() as u32);
        data.kind = EntityKind::TypeName(TypeName { arity, outer_arity, local_number: None });
        self.local_types.extend(is_local.then_some(entity));
    }

    pub(super) fn postpone(&mut self, entity: Entity, form: Form, is_local: bool) -> Declaration {
        let declaration = Declaration { file: self.file_index, is_local, form };
        self.package.entities[entity].state = State::Declared(self.declarations.len() as u32);
        self.declarations.push(declaration);
        declaration
    }

    /// Gives the type parameters `earlier`, followed by those that `fields` declare.
    pub(super) fn declare_type_params(
        &mut self,
        fields: syntax::List<syntax::Field>,
        earlier: List<Type>,
        is_local: bool,
    ) -> List<Type> {
        let mut fields = &self.file[fields];
        let Some(first) = fields.first().and_then(|field| field.name) else { return earlier };
        self.require(18, first, "a type parameter");
        if fields.len() > MAX_TYPE_PARAMS {
            self.error(
                first,
                format!("a declaration can have at most {MAX_TYPE_PARAMS} type parameters"),
            );
            fields = &fields[..MAX_TYPE_PARAMS];
        }
        let names = fields.iter().filter_map(|field| field.name);
        let (entities, types): (Vec<_>, Vec<_>) =
            names.map(|it| self.package.add_type_param(it.name, it.pos)).unzip();
        let own = self.package.types.intern_list(&types);
        let list = self.package.types.join_lists(earlier, own);
        for (entity, field) in entities.into_iter().zip(fields) {
            self.postpone(entity, Form::TypeParam(field.ty, list), is_local);
        }
        list
    }

    /// Completes an entity that is not complete yet. Returns false if it is in progress.
    pub(super) fn resolve(&mut self, entity: Entity) -> bool {
        let declaration = match self.data(entity).state {
            State::Declared(index) => self.declarations[index as usize],
            State::Resolving => {
                self.report_cycle(entity);
                return false;
            }
            _ => {
                self.package.read_declaration(self.imports, entity);
                return true;
            }
        };
        if self.depth > MAX_DEPTH {
            let message = "too many declarations each need a later one to be worked out first";
            self.error(self.declared_at(entity), message).hint("declare things before their uses");
        } else {
            self.package.entities[entity].state = State::Resolving;
            self.resolving.push(entity);
            self.depth += DECLARATION_DEPTH;
            self.at_declaration(entity, declaration, |this| {
                this.resolve_form(entity, declaration.form)
            });
            self.depth -= DECLARATION_DEPTH;
            self.resolving.pop();
        }
        self.package.entities[entity].state = State::Complete;
        true
    }

    /// The source of `entity`, if nothing has needed it yet.
    pub(super) fn pending_declaration(&self, entity: Entity) -> Option<Declaration> {
        match self.data(entity).state {
            State::Declared(index) => Some(self.declarations[index as usize]),
            _ => None,
        }
    }

    /// Runs `check` with the names that `declaration` sees.
    pub(super) fn at_declaration(
        &mut self,
        entity: Entity,
        declaration: Declaration,
        check: impl FnOnce(&mut Self),
    ) {
        let (floor, site, effects) = (self.scopes.floor, self.site, self.effects);
        let file = self.enter_file(declaration.file);
        if !declaration.is_local {
            self.scopes.floor = self.scopes.len();
            self.site = Site { owner: Some(entity), ..Site::default() };
        }
        self.site.outer_names = self.scopes.len();
        self.in_block(check);
        (self.scopes.floor, self.site, self.effects) = (floor, site, effects);
        self.enter_file(file);
    }

    fn resolve_form(&mut self, entity: Entity, form: Form) {
        match form {
            Form::Const(decl, index) => self.resolve_const(entity, decl, index),
            Form::Var(VarDecl { ty: Some(ty), .. }, _) => {
                self.package.entities[entity].ty = self.value_type(ty);
            }
            Form::Var(decl, index) => self.initialize_global(entity, decl, index),
            Form::Type(decl) => self.resolve_type(entity, decl),
            Form::Func(decl) => {
                // Nothing in a signature is evaluated, so it makes no variable wait for another.
                self.site.owner = None;
                self.resolve_func(entity, decl);
            }
            Form::TypeParam(constraint, siblings) => {
                self.bind_type_params(siblings);
                self.package.entities[entity].inner = self.type_constraint(constraint);
            }
            Form::ReceiverParam { original, originals, renamed } => {
                let constraint = self.constraint(original);
                self.package.entities[entity].inner =
                    self.package.types.substitute(constraint, originals, renamed);
            }
        }
    }

    /// Checks all of a package-level declaration but a function's body.
    pub(super) fn check_declaration(&mut self, entity: Entity, declaration: Declaration) {
        self.complete_with_params(entity);
        match declaration.form {
            Form::Var(decl, index) => {
                if decl.ty.is_some() {
                    self.at_declaration(entity, declaration, |it| {
                        it.initialize_global(entity, decl, index)
                    });
                }
                self.check_global_size(entity);
            }
            Form::Func(decl) => self.check_receiver(entity, decl, declaration.file),
            _ => {}
        }
        while self.has_waiting_work() {
            self.check_postponed_bodies();
            self.run_deferred();
        }
    }

    fn complete_with_params(&mut self, entity: Entity) {
        self.complete(entity);
        for param in self.types().to_vec(self.data(entity).params) {
            self.constraint(param);
        }
    }

    /// Checks a `const` or `type` line inside a function.
    pub(super) fn local_declaration(&mut self, decl: syntax::Decl) {
        match decl {
            syntax::Decl::Const(decl) => {
                let names = &self.file[decl.names];
                let declare =
                    |(index, &ident)| self.declare(ident, Form::Const(decl, index), true).0;
                let entities: Vec<_> = names.iter().enumerate().map(declare).collect();
                entities.iter().for_each(|&entity| _ = self.complete(entity));
                self.check_postponed_bodies();
                for (&ident, entity) in names.iter().zip(entities) {
                    self.bind(ident, Target::Entity(entity));
                }
            }
            syntax::Decl::Type(decl) => {
                let (entity, _) = self.declare(decl.name, Form::Type(decl), true);
                self.bind(decl.name, Target::Entity(entity));
                self.complete_with_params(entity);
                self.check_postponed_bodies();
            }
            _ => {}
        }
    }

    fn resolve_const(&mut self, entity: Entity, decl: ConstDecl, index: usize) {
        let (names, values) = (&self.file[decl.names], &self.file[decl.values]);
        let name = names[index];
        if let Some(&extra) = values.get(names.len()).filter(|_| index == 0) {
            let span = if decl.is_repeat { name.into() } else { self.span(extra) };
            self.error(span, "this line has more values than constants");
        }
        let Some(&value) = values.get(index) else {
            if index == values.len() {
                self.error(name, format!("the constant `{}` has no value", name.name));
            }
            return;
        };
        let (iota, reported) = (self.site.iota.replace(decl.iota), self.problems.len());
        let written = decl.ty.map(|ty| self.constant_type(ty));
        let (ty, kind) = match self.constant_value(written, value) {
            Some((ty, constant)) => (ty, EntityKind::Const(constant)),
            None => (written.unwrap_or(Type::INVALID), EntityKind::BrokenConst),
        };
        (self.package.entities[entity].ty, self.package.entities[entity].kind) = (ty, kind);
        self.site.iota = iota;
        // A repeated expression may be right on its own line and wrong on this one.
        let Span { start, end } = self.span(value);
        for problem in self.problems[reported..].iter_mut().filter(|_| decl.is_repeat) {
            if (start..end).contains(&problem.span.start) {
                let written = std::mem::replace(&mut problem.span, name.into());
                problem.note(written, "it repeats this expression");
            }
        }
    }

    fn constant_type(&mut self, id: syntax::ExprId) -> Type {
        let ty = self.type_expr(id);
        if self.can_be_constant(ty) {
            return ty;
        }
        self.error(self.span(id), format!("a constant cannot have the type {}", self.show(ty)));
        Type::INVALID
    }

    fn constant_value(
        &mut self,
        written: Option<Type>,
        id: syntax::ExprId,
    ) -> Option<(Type, Constant)> {
        if written == Some(Type::INVALID) {
            self.discard(id);
            return None;
        }
        let mut operand = self.required_constant(id, "the value of a constant")?;
        if let Some(ty) = written {
            self.assign(&mut operand, ty, "in the declaration")?;
        }
        Some((operand.ty, self.constant(operand)?.clone()))
    }

    /// Checks an expression that must be constant.
    pub(super) fn required_constant(&mut self, id: syntax::ExprId, what: &str) -> Option<Operand> {
        let broken = self.broken_constants;
        let operand = self.value(id).filter(|_| self.broken_constants == broken)?;
        if self.constant(operand).is_some() {
            return Some(operand);
        }
        self.fail(
            operand.span,
            format!("{what} must be known at compile time, and {} is not", self.describe(operand)),
        )
    }

    /// Checks the value of a package-level variable, which gives its type if none is written.
    fn initialize_global(&mut self, entity: Entity, decl: VarDecl, index: usize) {
        let (mut names, mut values) = (&self.file[decl.names], &self.file[decl.values]);
        if values.is_empty() {
            return;
        }
        if names.len() == values.len() {
            (names, values) = (&names[index..=index], &values[index..=index]);
        } else if index > 0 {
            let first = Entity::new(entity.index() - index);
            self.dependencies.push((entity, first));
            self.complete(first);
            return;
        }
        let written = decl.ty.map(|_| self.data(entity).ty);
        let (types, values) =
            self.assigned_values(&vec![written; names.len()], values, names[0].into());
        let mut targets = Vec::new();
        for (offset, (ident, ty)) in names.iter().zip(types).enumerate() {
            let variable = Entity::new(entity.index() + offset);
            let ty = written.unwrap_or(ty);
            self.package.entities[variable].ty = ty;
            let kind =
                if ident.name == name!("_") { ExprKind::Blank } else { ExprKind::Global(variable) };
            targets.push(self.add_expr(kind, ty, ident.pos));
        }
        let kind = StmtKind::Assign(self.expr_list(targets), values);
        self.initializers
            .insert(entity, self.body.stmts.push(tree::Stmt { kind, pos: names[0].pos }));
    }

    fn resolve_type(&mut self, entity: Entity, decl: TypeDecl) {
        let own = self.own_type_params(entity);
        self.bind_type_params(own);
        let ty = self.type_expr(decl.ty);
        let is_param = matches!(self.kind(ty), TypeKind::Param(_));
        if is_param && (!decl.is_alias || self.types().list(own).contains(&ty)) {
            self.error(self.span(decl.ty), "a type cannot be declared as just a type parameter");
        } else if decl.is_alias {
            let (minor, feature) =
                if own.is_empty() { (9, "an alias") } else { (23, "a generic alias") };
            self.require(minor, decl.name, feature);
            self.package.entities[entity].ty = ty;
        } else {
            let underlying = self.underlying(ty);
            if self.is_finite(underlying, decl.name.into()) {
                self.package.entities[entity].inner = underlying;
            }
        }
    }

    /// The type parameters that are written in the declaration of `entity`.
    pub(super) fn own_type_params(&mut self, entity: Entity) -> List<Type> {
        let data = self.data(entity);
        match data.kind {
            EntityKind::TypeName(TypeName { outer_arity: outer @ 1.., .. }) => {
                let all = self.types().to_vec(data.params);
                self.package.types.intern_list(&all[outer as usize..])
            }
            _ => data.params,
        }
    }
}
