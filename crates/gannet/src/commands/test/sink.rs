//! Where the output of each package goes.

use camino::Utf8PathBuf;
use gannet_build::{Result, Session, has_godebug};

use super::build_tool;
use super::events::Events;
use crate::arguments::{Arguments, TestFlags};
use crate::commands::outcome::Layout;
use crate::terminal::print;

/// The form of the command's output.
pub struct Sinks {
    /// How the errors of the build are printed.
    pub layout: Layout,
    /// The `test2json` program, under `-json`.
    converter: Option<Utf8PathBuf>,
}

/// The output of one package.
pub enum Sink<'a> {
    Stdout,
    /// It waits its turn.
    Held(&'a mut Vec<u8>),
    Events(Events),
}

impl Sinks {
    pub fn new(session: &Session, arguments: &Arguments<TestFlags>) -> Result<Self> {
        // This setting is for tools that do not expect the events of a build.
        let is_text = has_godebug("gotestjsonbuildtext", "1");
        Ok(Self {
            layout: if is_text { Layout::ByPackage } else { Layout::of(arguments.flags.json) },
            converter: arguments
                .flags
                .json
                .then(|| build_tool(session, "cmd/test2json"))
                .transpose()?,
        })
    }

    /// Text goes to `held`, or else straight out. Events never wait.
    pub fn open<'a>(&self, package: &str, held: Option<&'a mut Vec<u8>>) -> Result<Sink<'a>> {
        match &self.converter {
            Some(converter) => Events::start(converter, package).map(Sink::Events),
            None => Ok(held.map_or(Sink::Stdout, Sink::Held)),
        }
    }

    /// `action` is that of the closing event, and `culprit` the package that could not be built.
    pub fn close(&self, sink: Sink<'_>, action: &str, culprit: Option<&str>) -> Result<()> {
        let Sink::Events(events) = sink else { return Ok(()) };
        events.close(action, culprit.filter(|_| self.layout == Layout::Events))
    }
}

impl Sink<'_> {
    pub fn write(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        match self {
            Self::Stdout => print(&text)?,
            Self::Held(held) => held.extend(text.as_ref()),
            Self::Events(events) => events.write(text.as_ref())?,
        }
        Ok(())
    }
}
