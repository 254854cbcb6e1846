//! Gives an object's positions their final files and lines.

use gannet_base::{Name, Places};

use crate::{Function, Object, PcTable};

impl Object {
    /// Replaces each anchored position by the place that it stands for.
    pub fn place_lines(&mut self, places: &mut Places<'_>) {
        self.functions.iter_mut().for_each(|function| function.place_lines(places));
    }
}

impl Function {
    /// Replaces each anchored position by the place that it stands for.
    pub fn place_lines(&mut self, places: &mut Places<'_>) {
        (self.start_file, self.start_line) = places.place(self.start_file, self.start_line);
        for call in &mut self.inlined {
            (call.file, call.line) = places.place(call.file, call.line);
        }
        if self.files.iter().any(|&(_, file)| places.place(file, 0).0 != file) {
            self.place_instructions(places);
        }
    }

    fn place_instructions(&mut self, places: &mut Places<'_>) {
        let mut lines = self.tables.line.runs().peekable();
        let mut rows = Vec::with_capacity(self.files.len() + self.tables.line.bytes().len() / 2);
        let (mut line, mut files) = (0, Vec::<(u32, Name)>::with_capacity(self.files.len()));
        for (index, &(start, file)) in self.files.iter().enumerate() {
            let end = self.files.get(index + 1).map_or(u32::MAX, |next| next.0);
            let (file, shift) = places.place(file, 0);
            if files.last().is_none_or(|last| last.1 != file) {
                files.push((start, file));
            }
            rows.push((start, shift.wrapping_add_signed(line) as i32));
            while let Some((offset, next)) = lines.next_if(|run| run.0 < end) {
                line = next;
                rows.push((offset, shift.wrapping_add_signed(line) as i32));
            }
        }
        drop(lines);
        (self.tables.line, self.files) = (PcTable::new(rows, self.code.len() as u32), files);
    }
}
