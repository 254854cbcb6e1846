//! The flags of `vet`. Most are the tool's own, and only the tool knows which of those take a value.

use std::collections::BTreeMap;
use std::process::Command;

use camino::Utf8PathBuf;
use gannet_build::process::query;
use gannet_build::{
    Result, Silent, VetRequest, absolute, current_directory, current_toolchain, fail, split_flag,
};
use serde_json::Value;

use super::flag::Flag;
use super::{Common, Flags, Taken};

#[derive(Default)]
pub struct VetFlags {
    pub request: VetRequest,
    pub json: bool,
    /// `-c`: how many lines to show around each finding.
    pub context: Option<usize>,
    /// Each flag of the tool, and whether it is a switch.
    known: Option<BTreeMap<String, bool>>,
}

impl Flags for VetFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, common: &mut Common) -> Result<Taken> {
        match flag.name {
            "vettool" => self.request.tool = flag.text()?.map(resolved).transpose()?,
            "c" => self.context = flag.number()?.try_into().ok(),
            "json" => {
                self.json = flag.switch()?;
                self.request.flags.get_or_insert_default();
            }
            name @ ("fix" | "diff") => {
                common.hand_over(name, flag.switch()?.then(|| format!("vet -{name}")))
            }
            // The tool has these too, so the go command counts them as a choice of analyses.
            "tags" | "v" => {
                self.request.flags.get_or_insert_default();
                return Ok(Taken::No);
            }
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take_unknown(
        &mut self,
        word: &str,
        flag: &mut Flag<'_, '_>,
        common: &mut Common,
    ) -> Result<()> {
        let known = match self.known.take() {
            Some(known) => known,
            None => self.ask_tool(flag)?,
        };
        let name = flag.name;
        let Some(&is_switch) = known.get(name) else {
            return flag.refuse(common, &Vec::from_iter(known.keys().map(|it| format!("-{it}"))));
        };
        let word = if is_switch { word.to_owned() } else { format!("-{name}={}", flag.value()?) };
        self.request.flags.get_or_insert_default().push(word);
        self.known = Some(known);
        Ok(())
    }
}

impl VetFlags {
    /// `-vettool` may come after `flag`.
    fn ask_tool(&self, flag: &Flag<'_, '_>) -> Result<BTreeMap<String, bool>> {
        let mut rest = flag.rest.clone();
        let later = rest.find(|word| matches!(split_flag(word), Some(("vettool", _))));
        let later =
            later.and_then(|it| it.split_once('=').map(|it| it.1.to_owned()).or(rest.next()));
        let tool = match (later, &self.request.tool) {
            (Some(name), _) => resolved(name)?,
            (None, Some(path)) => path.clone(),
            (None, None) => current_toolchain(&Silent)?.tool_path("vet"),
        };
        let answer = query(Command::new(&tool).arg("-flags"))?;
        let Ok(all) = serde_json::from_str::<Option<Vec<Value>>>(&answer) else {
            fail!("{tool} is not a vet tool: `-flags` should list its flags as JSON");
        };
        let read = |it: &Value| Some((it["Name"].as_str()?.to_owned(), it["Bool"] == true));
        Ok(all.iter().flatten().filter_map(read).collect())
    }
}

fn resolved(name: String) -> Result<Utf8PathBuf> {
    Ok(absolute(&current_directory()?, name))
}
