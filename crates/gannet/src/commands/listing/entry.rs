//! One package of `go list -json`, kept as the go command wrote it.

use std::collections::BTreeMap;

use gannet_build::{Result, fail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::ser::{PrettyFormatter, Serializer};

/// The fields of a package, in the order in which they are printed.
pub const FIELDS: &str = "Dir ImportPath ImportComment Name Doc Target Shlib Root ConflictDir \
    ForTest Export BuildID Module Match Goroot Standard DepOnly BinaryOnly Incomplete \
    DefaultGODEBUG Stale StaleReason GoFiles CgoFiles CompiledGoFiles IgnoredGoFiles InvalidGoFiles \
    IgnoredOtherFiles CFiles CXXFiles MFiles HFiles FFiles SFiles SwigFiles SwigCXXFiles SysoFiles \
    EmbedPatterns EmbedFiles CgoCFLAGS CgoCPPFLAGS CgoCXXFLAGS CgoFFLAGS CgoLDFLAGS CgoPkgConfig \
    Imports ImportMap Deps Error DepsErrors TestGoFiles TestImports TestEmbedPatterns \
    TestEmbedFiles XTestGoFiles XTestImports XTestEmbedPatterns XTestEmbedFiles";

/// The text of each field's value.
#[derive(Default)]
pub struct Entry(BTreeMap<String, String>);

impl Entry {
    /// Reads what the go command printed, in which a field starts each line that has one tab.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let read = |object: &str| {
            let fields = object.strip_prefix('{')?.split("\n\t\"").skip(1).map(|field| {
                let (name, value) = field.split_once("\": ")?;
                Some((name.to_owned(), value.strip_suffix(',').unwrap_or(value).to_owned()))
            });
            fields.collect::<Option<_>>().map(Self)
        };
        match text.split_terminator("\n}\n").map(read).collect() {
            Some(entries) => Ok(entries),
            None => fail!("`go list -json` printed something that is not a list of packages"),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// The value of a field, which is left out when it is empty.
    pub fn get<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        self.0.get(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        let mut text = Vec::new();
        let mut serializer =
            Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"\t"));
        value.serialize(&mut serializer).expect("plain data can be encoded");
        self.0.insert(name.to_owned(), String::from_utf8_lossy(&text).replace('\n', "\n\t"));
    }

    /// Its text, with only the fields that are `wanted`, unless that names none.
    pub fn print(&self, wanted: &[String]) -> String {
        let names = FIELDS
            .split(' ')
            .filter(|name| wanted.is_empty() || wanted.iter().any(|it| it == name));
        let fields: Vec<_> =
            names.filter_map(|name| Some(format!("\t\"{name}\": {}", self.0.get(name)?))).collect();
        if fields.is_empty() {
            "{}\n".to_owned()
        } else {
            format!("{{\n{}\n}}\n", fields.join(",\n"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_put_in_its_place_and_the_others_stay_as_they_were() {
        let text = "{\n\t\"Dir\": \"/a\\u003c\",\n\t\"Imports\": [\n\t\t\"b\"\n\t]\n}\n";
        let mut entries = Entry::parse_all(&text.repeat(2)).unwrap();
        assert_eq!(entries[0].print(&[]), text);
        entries[1].set("CgoFiles", &["c.go"]);
        let added =
            text.replace("\t\"Imports", "\t\"CgoFiles\": [\n\t\t\"c.go\"\n\t],\n\t\"Imports");
        assert_eq!(entries[1].print(&[]), added);
        assert_eq!(entries[1].get::<Vec<String>>("Imports"), ["b"]);
        assert_eq!(entries[1].print(&["Doc".to_owned()]), "{}\n");
    }
}
