//! Interned formulas of and, or and not over numbered atoms.
//!
//! A formula is a decision diagram that asks about the highest atom first, and equal diagrams are
//! made only once. Two formulas therefore mean the same exactly when they are the same, and a
//! contradiction is `FALSE`. Each new step takes fuel; once that has run out, results mean nothing.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Formula(u32);

pub const FALSE: Formula = Formula(0);
pub const TRUE: Formula = Formula(1);

/// `yes` if the atom holds, and else `no`. The two constants have no atom.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Choice {
    atom: Option<u16>,
    yes: Formula,
    no: Formula,
}

#[derive(Default)]
pub struct Formulas {
    choices: Vec<Choice>,
    interned: FxHashMap<Choice, Formula>,
    chosen: FxHashMap<[Formula; 3], Formula>,
    fuel: usize,
}

impl Formulas {
    /// Forgets all formulas, and allows so many steps.
    pub fn reset(&mut self, fuel: usize) {
        self.choices.clear();
        self.choices.extend([FALSE, TRUE].map(|it| Choice { atom: None, yes: it, no: it }));
        self.interned.clear();
        self.interned.shrink_to(fuel);
        self.chosen.clear();
        self.chosen.shrink_to(fuel);
        self.fuel = fuel;
    }

    pub fn is_exhausted(&self) -> bool {
        self.fuel == 0
    }

    /// The formula that `atom` is `truth`.
    pub fn literal(&mut self, atom: usize, truth: bool) -> Formula {
        let (yes, no) = if truth { (TRUE, FALSE) } else { (FALSE, TRUE) };
        self.intern(Choice { atom: Some(atom as u16), yes, no })
    }

    pub fn and(&mut self, first: Formula, second: Formula) -> Formula {
        self.choose(first, second, FALSE)
    }

    pub fn or(&mut self, first: Formula, second: Formula) -> Formula {
        self.choose(first, TRUE, second)
    }

    pub fn not(&mut self, formula: Formula) -> Formula {
        self.choose(formula, FALSE, TRUE)
    }

    /// `yes` where `test` holds, and `no` elsewhere.
    pub fn choose(&mut self, test: Formula, yes: Formula, no: Formula) -> Formula {
        match (test, yes, no) {
            (TRUE, ..) => return yes,
            (FALSE, ..) => return no,
            (_, TRUE, FALSE) => return test,
            _ if yes == no || self.is_exhausted() => return yes,
            _ => {}
        }
        let parts = [test, yes, no];
        if let Some(&known) = self.chosen.get(&parts) {
            return known;
        }
        self.fuel -= 1;
        let atom = parts.iter().map(|it| self.choices[it.0 as usize].atom).max().flatten();
        let [yes, no] = [true, false].map(|truth| {
            let [test, yes, no] = parts.map(|part| match self.choices[part.0 as usize] {
                choice if choice.atom != atom => part,
                choice => [choice.no, choice.yes][usize::from(truth)],
            });
            self.choose(test, yes, no)
        });
        let formula = self.intern(Choice { atom, yes, no });
        self.chosen.insert(parts, formula);
        formula
    }

    /// What `formula` says about the atoms below `first`.
    pub fn forget_from(&mut self, formula: Formula, first: usize) -> Formula {
        let Choice { atom, yes, no } = self.choices[formula.0 as usize];
        if atom < Some(first as u16) || self.is_exhausted() {
            return formula;
        }
        self.fuel -= 1;
        let [yes, no] = [yes, no].map(|part| self.forget_from(part, first));
        self.or(yes, no)
    }

    fn intern(&mut self, choice: Choice) -> Formula {
        if choice.yes == choice.no {
            return choice.yes;
        }
        *self.interned.entry(choice).or_insert_with(|| {
            self.choices.push(choice);
            Formula(self.choices.len() as u32 - 1)
        })
    }
}
