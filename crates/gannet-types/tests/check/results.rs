//! What the checker hands on: values, layouts, orders and trees.

use gannet_base::Name;
use gannet_types::tree::{Body, ExprKind, StmtKind};
use gannet_types::{Constant, Context, EntityKind, Package, TypeKind};

use crate::support::World;

/// The constants of a package, as one that imports it reads them.
fn imported_constants(declarations: &str, count: usize) -> Vec<Constant> {
    let mut world = World::default();
    world.accept("lib", &format!("package lib\n{declarations}"));
    let mut package = world.accept("p", "package p");
    let mut context = Context { package: &mut package, imports: &world.interfaces };
    let read = |index| {
        let entity = context.find(Name::new("lib"), Name::new(&format!("C{index}"))).unwrap();
        let EntityKind::Const(value) = &context.entity(entity).kind else {
            panic!("not a constant")
        };
        value.clone()
    };
    (0..count).map(read).collect()
}

#[test]
fn decimal_literals_round_as_the_standard_parser_does() {
    let mut random = fastrand::Rng::with_seed(2);
    let edges = [
        "4.9406564584124654e-324",
        "2.4703282292062328e-324",
        "1.7976931348623157e308",
        "16777217.0",
        "7.1e-46",
    ];
    let mut literals: Vec<String> = edges.map(String::from).into();
    for exponents in [-345..280, -65..20].into_iter().cycle().take(4000) {
        literals.push(format!("{}.{}e{}", random.u32(..), random.u64(..), random.i32(exponents)));
    }
    let text: String =
        literals.iter().enumerate().map(|(i, it)| format!("const C{i} = {it}\n")).collect();
    for (literal, constant) in literals.iter().zip(imported_constants(&text, literals.len())) {
        assert_eq!(constant.to_f64_parts(), (literal.parse().unwrap(), 0.0), "{literal}");
        assert_eq!(constant.to_f32_parts(), (literal.parse().unwrap(), 0.0), "{literal}");
    }
}

#[test]
fn integer_arithmetic_agrees_with_128_bits() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut operand = || i128::from(random.i64(..) >> random.u32(..64)) | 1;
    let mut cases =
        vec![(format!("{} / -1", i64::MIN), 1 << 63), (format!("{} % -1", i64::MIN), 0)];
    for _ in 0..300 {
        let (x, y) = (operand(), operand());
        let results = [
            ("+", x + y),
            ("-", x - y),
            ("*", x * y),
            ("/", x / y),
            ("%", x % y),
            ("&^", x & !y),
            ("^", x ^ y),
        ];
        cases.extend(results.map(|(op, result)| (format!("{x} {op} {y}"), result)));
        cases.push((format!("{x} << 60 >> {}", y & 63), x << 60 >> (y & 63)));
    }
    let text: String =
        cases.iter().enumerate().map(|(i, (it, _))| format!("const C{i} = {it}\n")).collect();
    for ((text, result), constant) in cases.iter().zip(imported_constants(&text, cases.len())) {
        assert_eq!(
            (constant.to_string(), constant.to_bits()),
            (result.to_string(), *result as i64),
            "{text}"
        );
    }
}

#[test]
fn variables_are_initialized_earliest_first_once_ready() {
    let text = "package p
        var a = c + b
        var b = f()
        var c = T{}.m()
        var d = 3
        var e, g = pair()
        var h = func() int { return i }
        var i = 0
        type T struct{}
        func (T) m() int { return g }
        func f() int { return even(d) }
        func even(n int) int { return odd(n) }
        func odd(n int) int { return even(n) }
        func pair() (int, int) { return 1, 2 }";
    let mut world = World::default();
    let mut package = world.accept("p", text);
    let body = package.initializers.clone();
    let mut context = Context { package: &mut package, imports: &world.interfaces };
    let mut order = String::new();
    for &stmt in body.funcs[Body::ROOT].body.of(&body.stmt_lists) {
        let StmtKind::Assign(targets, _) = body.stmts[stmt].kind else {
            panic!("not an assignment")
        };
        for &target in targets.of(&body.expr_lists) {
            let ExprKind::Global(variable) = body.exprs[target].kind else {
                panic!("not a variable")
            };
            order += context.entity(variable).name.as_str();
        }
    }
    assert_eq!(order, "dbegcaih");
}

/// Each expression of a body as its form, type and line.
fn listing(package: &Package, body: &Body) -> Vec<String> {
    let line = |expr: &gannet_types::tree::Expr| {
        let form: String =
            format!("{:?}", expr.kind).chars().take_while(|it| it.is_alphabetic()).collect();
        format!(
            "{form} {} @{}",
            package.spell(expr.ty).replace("lib.", ""),
            package.location(expr.pos).line
        )
    };
    body.exprs.as_slice().iter().map(line).collect()
}

fn body_of(world: &World, package: &mut Package, path: &str, name: &str) -> Vec<String> {
    let mut context = Context { package, imports: &world.interfaces };
    let func = context.find(Name::new(path), Name::new(name)).unwrap();
    let body = context.body(func).unwrap();
    listing(package, &body)
}

#[test]
fn implicit_steps_and_final_types_are_written_out() {
    let text = "package p
        type inner struct{ n int8 }
        func (*inner) m() {}
        type outer struct{ inner }
        func F(p *outer, s uint) { p.m(); p.n = 1<<s + 2 }";
    let mut world = World::default();
    let mut package = world.accept("p", text);
    let expected = "Local *outer, Deref outer, Field inner, AddressOf *inner, Method func(), Call (), \
        Local *outer, Deref outer, Field inner, Field int8, \
        Const int8, Local uint, Binary int8, Const int8, Binary int8";
    assert_eq!(body_of(&world, &mut package, "p", "F").join(", ").replace(" @5", ""), expected);
}

#[test]
fn a_generic_body_reads_back_as_it_was_written() {
    let text = "package lib
        type box[T any] struct{ v T }
        func (b *box[U]) get() U { return b.v }
        var calls int
        func id[T any](x T) T { return x }
        func F[T ~int | ~float64](x T) any {
            type local struct{ box[T] }
            calls++
            l := local{box[T]{x * 2}}
            return func() any { return []any{l.get(), id(l), (*box[T]).get, 1.5i, `s`} }
        }";
    let mut world = World::default();
    let mut library = world.accept("lib", text);
    let mut user = world.accept("p", "package p; import `lib`; var _ = lib.F(1)");
    let original = body_of(&world, &mut library, "lib", "F");
    // An importer counts lines from the start of the function.
    let anchors = library.generic_anchors();
    let start = anchors.iter().find(|anchor| anchor.name.as_str().ends_with(" F")).unwrap().line;
    let place = |node: &String| {
        let (text, line) = node.rsplit_once('@').unwrap();
        format!("{text}@{}", line.parse::<u32>().unwrap() + start - 1)
    };
    let imported: Vec<_> = body_of(&world, &mut user, "lib", "F").iter().map(place).collect();
    assert!(original.contains(&"Func func(local) local @10".to_owned()), "{original:?}");
    assert_eq!(imported.join("\n").replace("local·1[T]", "local"), original.join("\n"));
}

#[test]
fn method_sets_follow_embedding_and_pointers() {
    let text = "package p
        type A struct{}
        func (A) Value() {}
        func (*A) Pointer() {}
        func (A) Twice() {}
        type B struct{}
        func (*B) b() {}
        func (B) Twice() {}
        type T struct{ A; *B; error }";
    let mut world = World::default();
    let mut package = world.accept("p", text);
    let mut context = Context { package: &mut package, imports: &world.interfaces };
    let entity = context.find(Name::new("p"), Name::new("T")).unwrap();
    let value = context.entity(entity).ty;
    let pointer = context.package.types.intern(TypeKind::Pointer(value));
    let [value, pointer] = [value, pointer].map(|ty| {
        context
            .method_set(ty)
            .iter()
            .map(|it| format!("{}{:?} ", it.member.name, it.path))
            .collect::<String>()
    });
    assert_eq!(value, "Error[2] Value[0] b[1] ");
    assert_eq!(pointer, "Error[2] Pointer[0] Value[0] b[1] ");
}

#[test]
fn an_export_does_not_change_when_lines_move() {
    let text =
        "package p\ntype T struct{ x int }\nfunc (T) M() { _ = 1 }\nfunc F() T { return T{} }\n";
    let moved = text.replace('\n', "\n\n// A comment.\n").replace("= 1", "= 2");
    let [first, second] = [text, &moved].map(|text| World::default().accept("p", text).export());
    assert_eq!(first, second);
}

#[test]
fn a_package_that_is_only_checked_exports_what_its_exported_names_lead_to() {
    let mut world = World { is_only_checked: true, ..World::default() };
    let library = "package lib\ntype first struct{ Next *second }\ntype second int\n\
        func (second) Last() (t third) { return }\ntype third [2]byte\ntype apart int\n\
        func helper() apart { return 0 }\nfunc Start[T any]() first { _ = helper(); return first{} }\n";
    world.accept("lib", library);
    let items = world.interfaces[0].iter().map(|(key, _)| key.name.as_str());
    let wanted = ["", "", "unexported", "Start", "first", "second", "third"];
    assert_eq!(Vec::from_iter(items), wanted);
    world.accept("p", "package p\nimport \"lib\"\nvar _ byte = lib.Start[int]().Next.Last()[1]\n");
}
