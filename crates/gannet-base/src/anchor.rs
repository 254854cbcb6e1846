//! Positions that survive the moving of lines.
//!
//! A body counts its lines from the start of its function, and has an *anchor* where a file name would
//! be. Such positions pass unchanged through the optimizer, interfaces and code generation, and are
//! placed only when the object is written. An importer learns where an anchor is from its small
//! `Place` item.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Imports, InterfaceWriter, ItemKey, ItemKind, Location, Name};

/// No path and no line directive can hold this character.
const MARK: char = '\0';

/// The start of a function, from which its lines are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Anchor {
    /// What stands for it in place of a file name.
    pub name: Name,
    /// Its file, as the executable records it.
    pub file: Name,
    /// Its line.
    pub line: u32,
}

impl Anchor {
    /// The anchor that `package` calls `function`, which is at `start`.
    pub fn new(package: Name, function: &str, start: Location) -> Self {
        let name = Name::new(&format!("{MARK}{package}{MARK}{function}"));
        Self { name, file: start.file, line: start.line }
    }

    /// Whether `file` stands for an anchor.
    pub fn is_anchor(file: Name) -> bool {
        file.as_str().starts_with(MARK)
    }

    /// The key of the `Place` item, if `file` stands for an anchor.
    pub fn key_of(file: Name) -> Option<ItemKey> {
        let (package, name) = file.as_str().strip_prefix(MARK)?.split_once(MARK)?;
        Some(ItemKey { package: Name::new(package), kind: ItemKind::Place, name: Name::new(name) })
    }

    /// The number of `line` when the anchor's is 1. Line directives can put a line out of reach.
    pub fn count_to(self, file: Name, line: u32) -> Option<u32> {
        (file == self.file).then(|| Some(line.checked_sub(self.line)? + 1))?
    }

    /// `location`, counted from the anchor if it is within reach.
    pub fn count(self, location: Location) -> Location {
        let line = self.count_to(location.file, location.line);
        line.map_or(location, |line| Location { file: self.name, line, ..location })
    }

    /// Adds its `Place` item.
    pub fn write(self, writer: &mut InterfaceWriter) {
        let bytes = [&self.line.to_le_bytes(), self.file.as_str().as_bytes()].concat();
        writer.add(Self::key_of(self.name).expect("it is an anchor"), &bytes, &[]);
    }
}

/// Turns anchored positions back into files and lines.
pub struct Places<'a> {
    imports: &'a dyn Imports,
    /// For each file or anchor met, the real file and what to add to a line.
    known: FxHashMap<Name, (Name, u32)>,
}

impl<'a> Places<'a> {
    /// Reads anchors from `imports`, as they are met.
    pub fn new(imports: &'a dyn Imports) -> Self {
        Self { imports, known: FxHashMap::default() }
    }

    /// Takes in anchors of the package that is being compiled.
    pub fn add(&mut self, anchors: &[Anchor]) {
        self.known.extend(anchors.iter().map(|it| (it.name, (it.file, it.line.wrapping_sub(1)))));
    }

    /// Where `line` of `file` really is.
    pub fn place(&mut self, file: Name, line: u32) -> (Name, u32) {
        let &mut (file, shift) = self.known.entry(file).or_insert_with(|| {
            let Some(key) = Anchor::key_of(file) else { return (file, 0) };
            let item = self.imports.item(key).and_then(<[u8]>::split_first_chunk);
            let (line, file) = item.expect("a package gives the places of its anchors");
            (Name::new(&String::from_utf8_lossy(file)), u32::from_le_bytes(*line).wrapping_sub(1))
        });
        (file, line.wrapping_add(shift))
    }

    /// Where `location` really is.
    pub fn locate(&mut self, location: Location) -> Location {
        let (file, line) = self.place(location.file, location.line);
        Location { file, line, ..location }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Interface;

    #[test]
    fn a_counted_line_follows_its_anchor() {
        let (package, file) = (Name::new("p"), Name::new("p/é.go"));
        let at = |line| Anchor::new(package, "F", Location { file, line, column: 1 });
        assert_eq!([9, 10, 12].map(|line| at(10).count_to(file, line)), [None, Some(1), Some(3)]);
        assert_eq!(at(10).count_to(package, 12), None);

        let mut writer = InterfaceWriter::default();
        at(40).write(&mut writer);
        let moved = Interface::open(writer.finish()).unwrap();
        let mut places = Places::new(&moved);
        assert_eq!(places.place(at(10).name, 3), (file, 42));
        assert_eq!(places.place(file, 3), (file, 3));
    }
}
