//! A client of the `GOCACHEPROG` protocol, by which a helper program shares a team's cache.
//!
//! Requests from many threads are in flight at once, and none waits for a `put`. A helper that fails after it has started
//! costs only misses, but the user is told: a dead cache could otherwise go unnoticed for months.

use std::fs;
use std::io::{BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use gannet_host::process::{Tracked, lock};
use gannet_host::{Event, Reporter, Result, fail};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::{Digest as _, Sha256};

use crate::Digest;

/// How long the helper may take over an answer before the user hears what the wait is for.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    id: u64,
    err: String,
    #[serde(rename = "knowncommands")]
    known_commands: Vec<String>,
    miss: bool,
    #[serde(rename = "diskpath")]
    disk_path: String,
}

impl Response {
    /// Helpers are written against Go's JSON reader, which ignores nulls and the case of keys.
    fn of(object: Map<String, Value>) -> serde_json::Result<Self> {
        let fields = object.into_iter().filter(|(_, value)| !value.is_null());
        serde_json::from_value(fields.map(|(key, value)| (key.to_lowercase(), value)).collect())
    }
}

/// What the threads that ask share with the one that reads the answers.
struct Exchange {
    program: String,
    reporter: Arc<dyn Reporter>,
    /// Who waits for each response. `None` once the helper has stopped answering.
    waiting: Mutex<Option<FxHashMap<u64, Sender<Response>>>>,
    is_closing: AtomicBool,
    has_complained: AtomicBool,
    has_waited: AtomicBool,
}

pub(super) struct Remote {
    _helper: Tracked,
    commands: Vec<String>,
    /// The helper's input, and the id of the last request.
    input: Mutex<(Option<ChildStdin>, u64)>,
    exchange: Arc<Exchange>,
    reader: Option<JoinHandle<()>>,
    /// The keys that it has been asked for and does not have.
    lacking: Mutex<FxHashSet<Digest>>,
    /// The answers to `put`, which are awaited at the end.
    uploads: Mutex<Vec<Receiver<Response>>>,
}

impl Remote {
    pub fn start(words: &[String], reporter: Arc<dyn Reporter>) -> Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut helper = Tracked::spawn_helper(&mut command)?;
        let output = helper.child.stdout.take().expect("the output is piped");
        // The list of commands comes unasked, as the answer to request 0.
        let (sender, greeting) = channel();
        let exchange = Arc::new(Exchange {
            program: words[0].clone(),
            reporter,
            waiting: Mutex::new(Some(FxHashMap::from_iter([(0, sender)]))),
            is_closing: AtomicBool::new(false),
            has_complained: AtomicBool::new(false),
            has_waited: AtomicBool::new(false),
        });
        let shared = Arc::clone(&exchange);
        let reader = Some(std::thread::spawn(move || shared.read_all(output)));
        let commands = exchange.wait_for(&greeting).unwrap_or_default().known_commands;
        if commands.is_empty() {
            exchange.is_closing.store(true, Ordering::Relaxed);
            fail!("the GOCACHEPROG program {} did not list its commands", words[0]);
        }
        let input = Mutex::new((helper.child.stdin.take(), 0));
        let (lacking, uploads) = Default::default();
        Ok(Self { _helper: helper, commands, input, exchange, reader, lacking, uploads })
    }

    pub fn lacks(&self, key: Digest) -> bool {
        lock(&self.lacking).contains(&key)
    }

    pub fn get(&self, key: Digest) -> Option<Vec<u8>> {
        let request = json!({ "ActionID": BASE64_STANDARD.encode(key.0) });
        let answer = (!self.lacks(key)).then(|| self.send("get", request, &[]))??;
        let Response { miss, disk_path: path, .. } = self.receive("get", &answer)?;
        if miss {
            lock(&self.lacking).insert(key);
            return None;
        }
        let complain = |cause| self.exchange.complain(&format!("named the file `{path}`: {cause}"));
        fs::read(&path).map_err(complain).ok()
    }

    pub fn put(&self, key: Digest, body: &[u8]) {
        let request = json!({
            "ActionID": BASE64_STANDARD.encode(key.0),
            "OutputID": BASE64_STANDARD.encode(Sha256::digest(body)),
            "BodySize": body.len(),
        });
        let answer = self.send("put", request, body);
        lock(&self.uploads).extend(answer);
    }

    fn send(&self, command: &str, mut request: Value, body: &[u8]) -> Option<Receiver<Response>> {
        self.commands.iter().find(|known| *known == command)?;
        let body = match body {
            [] => String::new(),
            _ => format!("\"{}\"\n", BASE64_STANDARD.encode(body)),
        };
        let (sender, receiver) = channel();
        let mut input = lock(&self.input);
        input.1 += 1;
        request["ID"] = input.1.into();
        request["Command"] = command.into();
        lock(&self.exchange.waiting).as_mut()?.insert(input.1, sender);
        // The go command leaves an empty line after each request, and a helper may count on it.
        if let Err(cause) = input.0.as_mut()?.write_all(format!("{request}\n\n{body}").as_bytes()) {
            self.exchange.note_end(&format!("stopped reading: {cause}"));
            return None;
        }
        Some(receiver)
    }

    fn receive(&self, command: &str, answer: &Receiver<Response>) -> Option<Response> {
        let response = self.exchange.wait_for(answer)?;
        if response.err.is_empty() {
            return Some(response);
        }
        self.exchange.complain(&format!("failed to {command}: {}", response.err));
        None
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        lock(&self.uploads).iter().for_each(|answer| _ = self.receive("put", answer));
        self.exchange.is_closing.store(true, Ordering::Relaxed);
        self.send("close", json!({}), &[]).and_then(|answer| self.receive("close", &answer));
        lock(&self.input).0 = None;
        // The helper is done when it shuts its output. It may live on, to finish its uploads.
        _ = self.reader.take().map(JoinHandle::join);
    }
}

impl Exchange {
    fn read_all(&self, output: ChildStdout) {
        let objects = serde_json::Deserializer::from_reader(BufReader::new(output)).into_iter();
        let fault = objects.map(|object| Response::of(object?)).find_map(|response| {
            let response = match response {
                Ok(response) => response,
                Err(cause) => return Some(format!("wrote something that is no answer: {cause}")),
            };
            let waiter = lock(&self.waiting).as_mut().and_then(|all| all.remove(&response.id));
            let Some(waiter) = waiter else {
                let Response { id, err, .. } = response;
                return Some(format!("answered a request {id} that was not made. {err}"));
            };
            _ = waiter.send(response);
            None
        });
        self.note_end(fault.as_deref().unwrap_or("ended early").trim_end());
        *lock(&self.waiting) = None;
    }

    fn wait_for(&self, answer: &Receiver<Response>) -> Option<Response> {
        match answer.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) => {
                self.say_once(&self.has_waited, "has yet to answer");
                answer.recv().ok()
            }
            response => response.ok(),
        }
    }

    /// A helper that has been told to close may leave without a word.
    fn note_end(&self, text: &str) {
        if !self.is_closing.load(Ordering::Relaxed) {
            self.complain(text);
        }
    }

    fn complain(&self, text: &str) {
        self.say_once(&self.has_complained, text);
    }

    fn say_once(&self, was_said: &AtomicBool, text: &str) {
        if !was_said.swap(true, Ordering::Relaxed) {
            let notice = format!("warning: the GOCACHEPROG program {} {text}", self.program);
            self.reporter.report(Event::Notice(&notice));
        }
    }
}
