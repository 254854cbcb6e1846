//! The program of `run --watch`. It goes on running until a build has made its successor.

use std::process::Command;
use std::sync::mpsc::channel;
use std::time::Duration;

use camino::Utf8Path;
use gannet_build::process::{Scratch, Tracked};
use gannet_build::system::Signal;
use gannet_build::{Context, Result, Silent, current_toolchain, fail};

use super::describe_exit;
use super::shim::search_path;
use crate::delegate::is_named_go;

/// How long it has to end by itself, once it has been asked to.
const GRACE: Duration = Duration::from_secs(5);

pub struct Service<'a> {
    launcher: &'a [String],
    arguments: &'a [String],
    /// The process, and the directory of its executable.
    running: Option<(Tracked, Scratch)>,
}

impl<'a> Service<'a> {
    pub fn new(launcher: &'a [String], arguments: &'a [String]) -> Self {
        Self { launcher, arguments, running: None }
    }

    /// Ends the program, and starts the executable that a build has left in `directory`.
    pub fn restart(&mut self, directory: Scratch) -> Result<()> {
        let mut entries = directory.path.read_dir_utf8().cannot("read", &directory.path)?;
        let Some(Ok(entry)) = entries.next() else { fail!("the build made no executable") };
        let mut command = self.command(entry.path())?;
        if let Some((process, _)) = self.running.take() {
            let (sender, ended) = channel();
            process.on_exit(move || _ = sender.send(()));
            process.signal(Signal::Terminate);
            if ended.recv_timeout(GRACE).is_err() {
                process.signal(Signal::Kill);
            }
            process.wait()?;
        }
        self.running = Some((Tracked::spawn(&mut command)?, directory));
        Ok(())
    }

    fn command(&self, executable: &Utf8Path) -> Result<Command> {
        let mut start = self.launcher.iter().map(String::as_str).chain([executable.as_str()]);
        let mut command = Command::new(start.next().unwrap_or_default());
        command.args(start).args(self.arguments);
        command.env("PATH", search_path(&current_toolchain(&Silent)?.root, is_named_go()));
        Ok(command)
    }

    /// Says so if the program has ended by itself.
    pub fn notice_end(&mut self) {
        let status = self.running.as_mut().and_then(|(it, _)| it.child.try_wait().ok().flatten());
        if let Some(status) = status {
            self.running = None;
            eprintln!("gannet: the program ended ({}); waiting for changes", describe_exit(status));
        }
    }
}
