//! Runs a test's executable, and sees to it that neither it nor its children can hang the command.

use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use gannet_build::process::Tracked;
use gannet_build::system::Signal;
use gannet_build::{Context, Result};

/// How long Gannet waits for a test that has a time limit, and should have stopped by itself.
#[derive(Clone, Copy)]
pub struct Limits {
    /// From its start until it is told to quit.
    pub running: Duration,
    /// From then until it is killed. Also from its end until its output is given up, which a child
    /// that it left behind may hold open.
    pub winding_up: Duration,
}

impl Limits {
    /// A long test may need long to print its goroutines.
    pub fn for_timeout(timeout: Duration) -> Self {
        let winding_up = Duration::max(timeout / 10, Duration::from_secs(5));
        Self { running: timeout + winding_up.max(Duration::from_secs(60)), winding_up }
    }
}

/// How a run ended.
pub struct Ending {
    pub status: ExitStatus,
    /// It was told to quit.
    pub was_stopped: bool,
    /// Its output was still open when Gannet stopped waiting.
    pub was_cut_short: bool,
}

enum News {
    Output(Vec<u8>),
    Closed,
    Exited,
}

/// Both of its streams go to `receive`. Without that, they are Gannet's own standard output.
pub fn execute(
    mut command: Command,
    limits: Option<Limits>,
    mut receive: Option<impl FnMut(&[u8]) -> Result<()>>,
) -> Result<Ending> {
    let (sender, news) = sync_channel(16);
    command.stdin(Stdio::null());
    if receive.is_some() {
        let (reader, writer) = io::pipe().cannot("run", "a test")?;
        command.stdout(writer.try_clone().cannot("run", "a test")?).stderr(writer);
        let sender = sender.clone();
        std::thread::spawn(move || relay(reader, &sender));
    } else {
        command.stderr(io::stdout());
    }
    let test = Tracked::spawn(&mut command)?;
    // The command holds the pipe's writing end open.
    drop(command);
    test.on_exit(move || _ = sender.send(News::Exited));

    let after = |wait: fn(Limits) -> Duration| limits.map(|limits| Instant::now() + wait(limits));
    let mut deadline = after(|limits| limits.running);
    let (mut is_open, mut is_running, mut was_stopped) = (receive.is_some(), true, false);
    while is_open || is_running {
        let next = match deadline.map(|it| it.checked_duration_since(Instant::now())) {
            Some(left) => left.and_then(|left| news.recv_timeout(left).ok()),
            None => news.recv().ok(),
        };
        match next {
            Some(News::Output(bytes)) => {
                let start = Instant::now();
                let received = receive.as_mut().map_or(Ok(()), |receive| receive(&bytes));
                received.inspect_err(|_| test.signal(Signal::Kill))?;
                // A reader that pauses, as a pager does, is not the test's fault.
                let pause = Some(start.elapsed()).filter(|&it| it > Duration::from_secs(1));
                deadline = deadline.map(|it| it + pause.unwrap_or_default());
            }
            Some(News::Closed) => is_open = false,
            Some(News::Exited) => (is_running, deadline) = (false, after(|it| it.winding_up)),
            None if is_running && was_stopped => {
                test.signal(Signal::Kill);
                deadline = None;
            }
            None if is_running => {
                test.signal(Signal::Quit);
                (was_stopped, deadline) = (true, after(|limits| limits.winding_up));
            }
            None => break,
        }
    }
    Ok(Ending { status: test.wait()?, was_stopped, was_cut_short: is_open })
}

/// Once nobody listens, the pipe is closed, which ends a child that goes on writing.
fn relay(mut reader: io::PipeReader, sender: &SyncSender<News>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = reader.read(&mut buffer) {
        if sender.send(News::Output(buffer[..count].to_vec())).is_err() {
            return;
        }
    }
    _ = sender.send(News::Closed);
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);

    fn run(script: &str, running: Duration, winding_up: Duration) -> (Ending, Vec<u8>) {
        let (mut command, mut output) = (Command::new("sh"), Vec::new());
        command.args(["-c", script]);
        let mut receive = |bytes: &[u8]| {
            output.extend(bytes);
            Ok(())
        };
        let ending = execute(command, Some(Limits { running, winding_up }), Some(&mut receive));
        (ending.unwrap(), output)
    }

    #[test]
    fn what_a_child_writes_after_the_end_is_waited_for() {
        let (ending, output) = run("echo a; (sleep 0.1; echo b >&2) &", NEVER, NEVER);
        assert_eq!((ending.status.success(), ending.was_cut_short), (true, false));
        assert_eq!(output, b"a\nb\n");
    }

    #[test]
    fn a_child_that_never_stops_writing_is_left_behind() {
        let (ending, _) = run("while echo more; do :; done &", NEVER, Duration::ZERO);
        assert!(ending.status.success() && ending.was_cut_short && !ending.was_stopped);
    }

    #[test]
    fn a_test_that_overruns_is_stopped() {
        let (ending, _) =
            run("ulimit -c 0; exec sleep 3600", Duration::from_millis(50), Duration::ZERO);
        assert!(ending.was_stopped && ending.status.code().is_none());
    }

    #[test]
    fn a_long_time_limit_has_a_long_grace() {
        let seconds = |timeout| {
            let limits = Limits::for_timeout(Duration::from_secs(timeout));
            (limits.running.as_secs(), limits.winding_up.as_secs())
        };
        assert_eq!([10, 600, 3600].map(seconds), [(70, 5), (660, 60), (3960, 360)]);
    }
}
