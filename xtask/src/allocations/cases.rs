//! Puts together the bodies of functions from the pieces in `forms.txt`.

/// The most steps between the making of a value and its use.
const MOST_STEPS: usize = 3;

/// One line of the table.
struct Form {
    role: &'static str,
    ty: &'static str,
    text: &'static str,
}

/// Every whole statement, every value in every use that fits it, and then `random` more cases in
/// which the value takes a few steps on its way.
pub fn generate(seed: u64, random: usize) -> Vec<String> {
    let rows = include_str!("forms.txt").lines().filter(|line| !line.starts_with('#'));
    let forms: Vec<Form> = rows
        .filter_map(|row| {
            let (head, text) = row.split_once(" | ")?;
            let (role, ty) = head.split_once(' ').unwrap_or((head, "*"));
            Some(Form { role, ty, text })
        })
        .collect();
    let fitting = |role: &str, ty: &str| -> Vec<&Form> {
        let fits = |form: &&Form| form.role == role && (ty == "*" || [ty, "*"].contains(&form.ty));
        forms.iter().filter(fits).collect()
    };
    let values = fitting("value", "*");
    let mut cases: Vec<String> =
        fitting("whole", "*").iter().map(|it| it.text.to_owned()).collect();
    for value in &values {
        cases.extend(fitting("use", value.ty).iter().map(|used| body(value, &[], used)));
    }
    let mut state = seed;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for _ in 0..random {
        let value = values[below(values.len())];
        let (steps, uses) = (fitting("step", value.ty), fitting("use", value.ty));
        let steps: Vec<_> = (0..=below(MOST_STEPS)).map(|_| steps[below(steps.len())]).collect();
        cases.push(body(value, &steps, uses[below(uses.len())]));
    }
    cases
}

fn body(value: &Form, steps: &[&Form], used: &Form) -> String {
    let (mut text, mut current) = (String::new(), String::new());
    for (number, form) in [value].iter().chain(steps).chain([&used]).enumerate() {
        let filled = form.text.replace('$', &current).replace('@', &format!("v{number}"));
        let filled = filled.replace("TYPE", value.ty);
        let (statements, result) = filled.rsplit_once(" => ").unwrap_or(("", &filled));
        text += statements;
        text += if statements.is_empty() { "" } else { "; " };
        current = result.to_owned();
    }
    text + &current
}
