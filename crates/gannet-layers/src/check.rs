//! Holds each import against the rules.

use gannet_base::{Diagnostic, Location, Note};
use rustc_hash::FxHashSet;

use crate::rules::Definition;
use crate::{Package, Rules};

/// An import that the rules do not allow.
#[derive(Clone, Copy, Debug)]
pub struct Violation<'a> {
    /// The path of the package that has the import.
    pub importer: &'a str,
    /// The path that it imports.
    pub imported: &'a str,
    /// Where the import is.
    pub location: Location,
}

impl Rules {
    /// The forbidden imports, in the order of `packages`. Any other package is outside the module.
    pub fn violations<'a>(&self, packages: &'a [Package]) -> Vec<Violation<'a>> {
        let own: FxHashSet<_> = packages.iter().map(|package| package.path.as_str()).collect();
        let mut violations = Vec::new();
        for package in packages.iter().filter(|package| package.is_checked) {
            let importer = self.find(&package.path);
            for &(ref imported, location) in &package.imports {
                let is_allowed = match (importer, self.find(imported)) {
                    (_, None) => !own.contains(imported.as_str()),
                    (None, Some(_)) => false,
                    (Some(upper), Some(lower)) => {
                        upper == lower || self.order.below(upper).contains(lower)
                    }
                };
                let violation = Violation { importer: &package.path, imported, location };
                violations.extend((!is_allowed).then_some(violation));
            }
        }
        violations
    }

    /// The message for a violation, with the rules that it is about.
    pub fn explain(&self, violation: &Violation<'_>) -> Diagnostic {
        let &Violation { importer, imported, location } = violation;
        let mut diagnostic =
            Diagnostic::at(location, format!("{importer} may not import {imported}"));
        diagnostic.notes = vec![self.rule_of(importer), self.rule_of(imported)];
        if let Some((upper, lower)) = self.find(importer).zip(self.find(imported))
            && self.order.below(lower).contains(upper)
        {
            diagnostic.hint = Some(format!("the rules put {imported} above {importer}"));
        }
        diagnostic
    }

    fn rule_of(&self, path: &str) -> Note {
        let Some(element) = self.find(path) else {
            return Note { place: None, message: format!("no rule names {path}") };
        };
        let Definition { name, span, lower } = &self.definitions[element];
        let message = format!("the rule for {path} is `{lower} < {name}`");
        Note { place: Some(self.source.place(*span)), message }
    }
}
