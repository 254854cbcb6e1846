//! Functions: receivers, signatures, bodies and literals.

use gannet_base::{Name, Pos, Span, name};
use gannet_syntax::{self as syntax, ExprKind as Syntax, FuncDecl, Ident, UnaryOp};

use crate::check::body::Function;
use crate::check::decl::resolve::Form;
use crate::check::expr::operand::{Meaning, Mode, Operand};
use crate::check::report::counted;
use crate::check::scope::Target;
use crate::check::stmt::jump::Jumps;
use crate::check::{Checker, Site};
use crate::query::{Members, Query};
use crate::table::TypeVec;
use crate::tree::{self, Body, ExprKind, FuncId, LocalId};
use crate::{Basic, Entity, EntityData, EntityKind, List, Type, TypeKind};

/// The body of a function literal in a declaration. It may well use what is being declared.
pub(super) struct PostponedBody {
    func: FuncId,
    ty: Type,
    signature: syntax::SignatureId,
    block: syntax::StmtId,
    file: usize,
    site: Site,
    /// It is at package level, and sees no function's names.
    is_global: bool,
    /// The names that the declaration itself had bound.
    names: Vec<(Name, Target)>,
}

impl Checker<'_> {
    pub(super) fn resolve_func(&mut self, entity: Entity, decl: FuncDecl) {
        match decl.receiver {
            Some(receiver) => {
                self.package.entities[entity].inner = self.receiver_type(entity, receiver.ty);
                self.declare_method_type_params(entity, decl.type_params);
            }
            None => self.bind_type_params(self.data(entity).params),
        }
        let ty = self.signature(decl.signature);
        self.package.entities[entity].ty = ty;
        let name = decl.name.name;
        if decl.receiver.is_none() && self.is_entry_point(name) {
            let is_plain =
                ty == self.package.types.func(&[], &[], false) && decl.type_params.is_empty();
            if !is_plain {
                self.error(
                    decl.name,
                    format!("`{name}` can have no parameters, results or type parameters"),
                );
            }
        }
    }

    /// The type of a method's receiver. Declares and binds the type parameters that it names.
    fn receiver_type(&mut self, method: Entity, written: syntax::ExprId) -> Type {
        let file = self.file;
        let (inner, is_pointer) = match file[file.unparen(written)].kind {
            Syntax::Unary { op: UnaryOp::Star, operand } => (operand, true),
            _ => (written, false),
        };
        let Syntax::Index { base, indices, .. } = file[file.unparen(inner)].kind else {
            return self.value_type(written);
        };
        let owner = self.generic_owner(base, indices.len());
        let mut declared = Vec::new();
        for &index in &file[indices] {
            let span = self.span(index);
            let ident = file.ident(index).or_else(|| {
                self.fail(span, "a receiver names its type parameters, and gives no types")
            });
            declared.push(
                self.package.add_type_param(ident.map_or(name!("_"), |it| it.name), span.start),
            );
        }
        let renamed = self
            .package
            .types
            .intern_list(&declared.iter().map(|&(_, ty)| ty).collect::<TypeVec>());
        self.set_type_params(method, renamed);
        self.bind_type_params(renamed);
        let Some(owner) = owner else { return Type::INVALID };
        let originals = self.data(owner).params;
        for ((entity, param), original) in declared.into_iter().zip(self.types().to_vec(originals))
        {
            self.postpone(entity, Form::ReceiverParam { original, originals, renamed }, false);
            self.instances.add_synonym(param, original);
        }
        let ty = self.package.types.intern(TypeKind::Named(owner, renamed));
        if is_pointer { self.package.types.pointer(ty) } else { ty }
    }

    pub fn set_type_params(&mut self, method: Entity, params: List<Type>) {
        let data = &mut self.package.entities[method];
        if let EntityKind::Func { type_params, .. } = &mut data.kind {
            (data.params, *type_params) = (params, params);
        }
    }

    /// The generic type that a receiver with `count` type parameters names.
    fn generic_owner(&mut self, base: syntax::ExprId, count: usize) -> Option<Entity> {
        let span = self.span(base);
        self.require(18, span, "a method of a generic type");
        let owner = match self.meaning(base)? {
            Meaning::GenericType(owner) => owner,
            Meaning::Type(ty) if self.is_invalid(ty) => return None,
            _ => return self.fail(span, format!("{} is not a generic type", self.quote(span))),
        };
        let &EntityData { ref kind, name, params, .. } = self.data(owner);
        if let EntityKind::Alias = kind {
            return self.fail(span, format!("the generic alias `{name}` cannot have methods"));
        }
        if params.len() != count {
            let expected = counted(params.len(), "type parameter");
            return self
                .fail(span, format!("`{name}` has {expected}, and the receiver names {count}"));
        }
        Some(owner)
    }

    /// Makes sure that a method's receiver can have it.
    pub(super) fn check_receiver(&mut self, method: Entity, decl: FuncDecl, file: usize) {
        let &EntityData { inner: receiver, params, name, .. } = self.data(method);
        let Some(written) = decl.receiver else { return };
        let inherited = params.len().saturating_sub(self.data(method).own_arity());
        let (params, _) = self.package.types.split_list(params, inherited);
        let base = match self.kind(receiver) {
            TypeKind::Pointer(base) => base,
            _ => receiver,
        };
        let reason = match (self.kind(base), self.shape(base)) {
            (TypeKind::Named(owner, _), _) if self.data(owner).pos == Pos::NONE => {
                "it is not declared in this package"
            }
            (TypeKind::Named(owner, _), _)
                if self.data(owner).name.as_str().starts_with("_Ctype_") =>
            {
                "it is a C type"
            }
            (TypeKind::Named(_, args), _)
                if args != params || self.data(method).receiver().is_none() =>
            {
                "it is an instance of a generic type"
            }
            (TypeKind::Named(..), TypeKind::Pointer(_) | TypeKind::Basic(Basic::UnsafePointer)) => {
                "it is a pointer"
            }
            (TypeKind::Named(..), TypeKind::Interface(_) | TypeKind::Constraint(_)) => {
                "it is an interface"
            }
            (TypeKind::Named(..), TypeKind::Struct(fields))
                if name != name!("_") && self.field_index(fields, self.member(name)).is_some() =>
            {
                self.error(
                    decl.name,
                    format!("{} has both a field and a method named `{name}`", self.show(base)),
                );
                return self.decls.clashing_members.push(name);
            }
            (TypeKind::Named(..), _) => return,
            _ => "it is not a type that this package defines",
        };
        self.error(
            self.input.files[file][written.ty].span,
            format!("{} cannot have methods: {reason}", self.show(base)),
        );
    }

    /// Checks the `block` of a declared function.
    pub fn declared_body(
        &mut self,
        entity: Entity,
        decl: FuncDecl,
        block: syntax::StmtId,
    ) -> Option<Body> {
        let &EntityData { ty, params, inner: receiver, .. } = self.data(entity);
        self.site = Site { owner: Some(entity), type_params: params, ..Site::default() };
        self.body.tree.type_params = params;
        let root = self.reserve_func(decl.lead.end);
        self.in_block(|this| {
            this.bind_type_params(params);
            if let Some(field) = decl.receiver {
                this.body.tree.funcs[root].params = this.bind_params(&[field], &[receiver]);
            }
            this.function_body(root, ty, decl.signature, block);
        });
        self.run_deferred();
        let tree = (!self.input.config.is_only_checked).then(|| self.body.copy_out());
        self.body.clear();
        tree
    }

    pub(super) fn reserve_func(&mut self, pos: Pos) -> FuncId {
        self.body.tree.funcs.push(tree::Func {
            params: Vec::new(),
            results: Vec::new(),
            body: List::EMPTY,
            pos,
            end: pos,
        })
    }

    pub fn closure(
        &mut self,
        signature: syntax::SignatureId,
        block: syntax::StmtId,
        span: Span,
    ) -> Option<Operand> {
        let (ty, func, effects) =
            (self.signature(signature), self.reserve_func(span.start), self.body.effects);
        if self.decls.resolving.is_empty() {
            self.in_block(|this| this.function_body(func, ty, signature, block));
            self.body.effects = effects;
        } else {
            let (file, site, names) =
                (self.file_index, self.site, self.scopes.bound_since(self.site.outer_names));
            let is_global = site.outer_names == self.scopes.floor;
            self.decls.postponed_bodies.push(PostponedBody {
                func,
                ty,
                signature,
                block,
                file,
                site,
                is_global,
                names,
            });
        }
        self.operand(Mode::Value, ExprKind::Closure(func), ty, span.start, span)
    }

    /// Checks the bodies that were met since the last time that no declaration was in progress.
    pub(super) fn check_postponed_bodies(&mut self) {
        let (outer, floor) = ((self.site, self.body.effects), self.scopes.floor);
        for PostponedBody { func, ty, signature, block, file, site, is_global, names } in
            std::mem::take(&mut self.decls.postponed_bodies)
        {
            let outer_file = self.enter_file(file);
            self.site = site;
            self.scopes.floor = if is_global { self.scopes.len() } else { floor };
            self.in_block(|this| {
                names
                    .into_iter()
                    .for_each(|(name, target)| this.bind(Ident { name, pos: Pos::NONE }, target));
                this.in_block(|this| this.function_body(func, ty, signature, block));
            });
            self.enter_file(outer_file);
        }
        ((self.site, self.body.effects), self.scopes.floor) = (outer, floor);
    }

    fn function_body(
        &mut self,
        func: FuncId,
        ty: Type,
        written: syntax::SignatureId,
        block: syntax::StmtId,
    ) {
        let (
            TypeKind::Func(signature),
            syntax::Stmt { kind: syntax::StmtKind::Block { stmts, close }, pos },
        ) = (self.kind(ty), self.file[block])
        else {
            return;
        };
        let (params, results) =
            (&self.file[self.file[written].params], &self.file[self.file[written].results]);
        let params = self.bind_params(params, &self.types().to_vec(signature.params));
        let variables = self.bind_params(results, &self.types().to_vec(signature.results));
        let has_names = results.first().is_some_and(|result| result.name.is_some());
        let named_results = if has_names { variables.clone() } else { Vec::new() };
        let function =
            Function { results: signature.results, named_results, jumps: Jumps::default() };
        let outer = std::mem::replace(&mut self.body.function, function);
        let (body, terminates) = self.statements(stmts, Span { start: pos, end: close });
        if !terminates && !results.is_empty() {
            self.error(close, "the function can reach its end without a `return`");
        }
        let finished = std::mem::replace(&mut self.body.function, outer);
        self.check_labels(finished.jumps);
        let func = &mut self.body.tree.funcs[func];
        func.params.extend(params);
        (func.results, func.body, func.end) = (variables, body, close);
    }

    fn bind_params(&mut self, fields: &[syntax::Field], types: &[Type]) -> Vec<LocalId> {
        let bind = |(field, &ty): (&syntax::Field, &Type)| {
            let ident = field
                .name
                .unwrap_or_else(|| Ident { name: name!("_"), pos: self.span(field.ty).start });
            let local = self.add_local(ident, ty);
            self.body.is_used[local.index()] = true;
            self.bind(ident, Target::Local(local));
            local
        };
        fields.iter().zip(types).map(bind).collect()
    }

    pub(super) fn check_missing_body(&mut self, entity: Entity, decl: FuncDecl) {
        let EntityData { name, linkname, .. } = *self.data(entity);
        let message = format!("the function `{name}` has no body");
        if !decl.type_params.is_empty() || decl.receiver.is_none() && name == name!("init") {
            self.error(decl.name, message);
        } else if self.input.config.is_complete && linkname.is_none() {
            self.late_error(decl.name, message)
                .because("the package has no assembly that could define it");
        }
    }
}
