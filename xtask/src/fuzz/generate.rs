//! Writes random Go programs by expanding the rules of a grammar.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use gannet_target::Release;

const TYPES: [&str; 8] = ["int", "int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"];
/// How deep statements nest, and then expressions.
const STATEMENT_DEPTH: u32 = 3;
const EXPRESSION_DEPTH: u32 = 3;

/// Every function has the same variables, so that any statement fits anywhere.
const LOCALS: &str = "\
    k, flag0, flag1, float0, float1, text := b&1, a < b, a&1 == 0, float64(a&255), 0.5, \"gannet\"
    s0, s1, p0, p1, value0, value1, array := s, t, p, q, *p, record{}, [4]int{1: a}
    large0, large1, number, form := large{inner: *q}, large{}, &global1, shape(square(b))
    action := func(x int) int { return x + 1 }
    _, _, _, _, _, _, _, _, _, _ = k, flag0, flag1, float0, float1, text, s0, s1, p0, p1
    _, _, _, _, _, _, _, _ = value0, value1, array, large0, large1, number, form, action
";

/// The variables that a statement of `order.txt` may use beside those of the package.
const OWN_VARIABLES: &str = "c st big p sl m e fl s ifc";

/// What the programs try out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Subject {
    /// The optimizer and the back end, with expressions that have no effects.
    Code,
    /// The order of evaluation, where the specification leaves it open.
    Order,
    /// Allocation, maps, interfaces and closures, under the collector.
    Objects,
}

#[derive(Clone, Copy)]
struct Context {
    ty: &'static str,
    statements: u32,
    expressions: u32,
    in_loop: bool,
}

struct Generator {
    /// Each rule's expansions, with whether they are allowed at any depth.
    rules: HashMap<&'static str, Vec<(bool, &'static str)>>,
    seed: u64,
    random: Random,
    function: usize,
    labels: usize,
    text: String,
}

/// One program of so many `functions` for each seed. Together they print a line for each.
pub fn programs(subject: Subject, release: Release, seeds: Range<u64>, functions: usize) -> String {
    let (grammar, prelude) = match subject {
        Subject::Code => (include_str!("grammar.txt"), include_str!("prelude.go")),
        Subject::Order => (include_str!("order.txt"), include_str!("order.go")),
        Subject::Objects => (include_str!("objects.txt"), include_str!("objects.go")),
    };
    let (more_grammar, more_prelude) = match subject {
        Subject::Objects => ("", ""),
        _ if release < Release::Go1_27 => ("", ""),
        Subject::Code => (include_str!("grammar_go127.txt"), include_str!("prelude_go127.go")),
        Subject::Order => (include_str!("order_go127.txt"), include_str!("order_go127.go")),
    };
    let mut rules = HashMap::<_, Vec<_>>::new();
    let lines = grammar.lines().chain(more_grammar.lines()).filter(|line| !line.starts_with('#'));
    for (name, expansion) in lines.filter_map(|line| line.split_once(' ')) {
        rules.entry(name.trim_end_matches('!')).or_default().push((name.ends_with('!'), expansion));
    }
    let text = prelude.to_owned() + &more_prelude.replacen("package main\n", "", 1);
    let mut generator =
        Generator { rules, seed: 0, random: Random::new(0), function: 0, labels: 0, text };
    let mut table = String::new();
    for seed in seeds {
        generator =
            Generator { seed, random: Random::new(seed), function: 0, labels: 0, ..generator };
        let context = Context { ty: "int", statements: 1, expressions: 2, in_loop: false };
        match subject {
            Subject::Code => {
                generator.expand("\n<reader>\n", context);
                (0..functions).for_each(|_| generator.function_on_numbers());
            }
            Subject::Order => (0..functions).for_each(|_| generator.single_statement(context)),
            Subject::Objects => {
                generator.expand("\n<declarations>\n", context);
                (0..functions).for_each(|_| generator.function_on_objects(context));
            }
        }
        let names: Vec<_> = (1..=functions).map(|number| format!("test{seed}_{number}")).collect();
        _ = writeln!(table, "{{{seed}, []function{{{}}}}},", names.join(", "));
    }
    generator.text + &format!("\nvar programs = []program{{\n{table}}}\n")
}

/// Choices that depend on a seed alone.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        // Neighbouring seeds must not start with the same choices.
        Self((seed ^ seed << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.below(limit)
    }

    fn function_on_numbers(&mut self) {
        self.function += 1;
        let header = format!(
            "\nfunc test{}_{}(a, b int, s, t []int32, p, q *record) (r int) {{\n",
            self.seed, self.function
        );
        self.text += &(header + LOCALS);
        for ty in TYPES {
            _ = writeln!(self.text, "{ty}_0, {ty}_1 := {ty}(a), {ty}(b); _, _ = {ty}_0, {ty}_1");
        }
        self.body(STATEMENT_DEPTH);
    }

    fn function_on_objects(&mut self, context: Context) {
        self.function += 1;
        _ = write!(self.text, "\nfunc test{}_{}", self.seed, self.function);
        self.expand("(a, b int, p, q *node) (r int) {\n<locals>\n", context);
        self.body(STATEMENT_DEPTH - 1);
    }

    fn body(&mut self, statements: u32) {
        let context = Context { ty: "int", statements, expressions: 0, in_loop: false };
        self.expand("<opening>\n", context);
        (0..2 + self.below(8)).for_each(|_| self.expand("<stmt>\n", context));
        self.expand("<ending>\n<ending>\n<ending>\nreturn r\n}\n", context);
    }

    fn single_statement(&mut self, context: Context) {
        self.function += 1;
        let shared = OWN_VARIABLES.replace(' ', ", ");
        let own = format!("own_{}", OWN_VARIABLES.replace(' ', ", own_"));
        _ = writeln!(self.text, "\nfunc test{}_{}() {{", self.seed, self.function);
        _ = writeln!(self.text, "{own} := {shared}\nrefresh = func() {{ {own} = {shared} }}");
        self.expand("<stmt>\n", context);
        _ = writeln!(self.text, "out({own})\n}}");
    }

    fn expand(&mut self, mut template: &'static str, mut context: Context) {
        self.labels += 1;
        let label = self.labels;
        while let Some((before, name, after)) = next_placeholder(template) {
            self.text += before;
            template = after;
            match name {
                "T" => self.text += context.ty,
                "nl" => self.text += "\n",
                "in" | "out" => context.in_loop = name == "in",
                "label" => self.text += &label.to_string(),
                "seed" => self.text += &self.seed.to_string(),
                "earlier" => match self.below(self.function) {
                    0 => self.text += "0",
                    earlier => _ = write!(self.text, "{}_{earlier}", self.seed),
                },
                "jump" => {
                    let choices = if context.in_loop { 5 } else { 1 };
                    let jump =
                        ["return r", "break", "continue", "break", "continue"][self.below(choices)];
                    self.text += jump;
                }
                _ => self.rule(name, context),
            }
        }
        self.text += template;
    }

    fn rule(&mut self, name: &'static str, mut context: Context) {
        let (name, ty) = name.split_once(':').unwrap_or((name, context.ty));
        context.ty = if ty == "*" { TYPES[self.below(TYPES.len())] } else { ty };
        let for_type = self.rules.get_key_value(format!("{name}.{}", context.ty).as_str());
        let name = for_type.map_or(name, |(&name, _)| name);
        let depth = match name {
            "stmt" => {
                context.expressions = 1 + self.below(EXPRESSION_DEPTH as usize) as u32;
                Some(&mut context.statements)
            }
            "loop" | "reader" => None,
            _ => Some(&mut context.expressions)
                .filter(|_| self.rules[name].iter().any(|rule| !rule.0)),
        };
        let is_exhausted =
            depth.is_some_and(|depth| std::mem::replace(depth, depth.saturating_sub(1)) == 0);
        let allowed = self.rules[name].iter().filter(|rule| rule.0 || !is_exhausted);
        let allowed: Vec<_> = allowed.map(|rule| rule.1).collect();
        let chosen = allowed[self.below(allowed.len())];
        self.expand(chosen, context);
    }
}

/// The text before the first `<name>`, the name, and the text after it.
fn next_placeholder(template: &str) -> Option<(&str, &str, &str)> {
    template.match_indices('<').find_map(|(start, _)| {
        let (name, after) = template[start + 1..].split_once('>')?;
        let is_name = name.starts_with(char::is_alphabetic) && !name.contains([' ', '<']);
        is_name.then_some((&template[..start], name, after))
    })
}
