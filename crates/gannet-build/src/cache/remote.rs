//! A client of the `GOCACHEPROG` protocol, by which a helper program shares a team's cache.
//!
//! Requests from many threads are in flight at once. A helper that fails after it has started
//! costs only misses.

use std::fs;
use std::io::{BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::process::{Tracked, lock};
use crate::{Digest, Result, fail};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Response {
    #[serde(rename = "ID")]
    id: u64,
    known_commands: Vec<String>,
    miss: bool,
    disk_path: String,
}

/// Who waits for each response. `None` once the helper has stopped answering.
type Waiting = Mutex<Option<FxHashMap<u64, Sender<Response>>>>;

pub(super) struct Remote {
    helper: Option<Tracked>,
    commands: Vec<String>,
    /// The helper's input, and the id of the last request.
    input: Mutex<(Option<ChildStdin>, u64)>,
    waiting: Arc<Waiting>,
}

impl Remote {
    pub fn start(words: &[String]) -> Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut helper = Tracked::spawn(&mut command)?;
        let output = BufReader::new(helper.child.stdout.take().expect("the output is piped"));
        let mut responses = serde_json::Deserializer::from_reader(output).into_iter::<Response>();
        let Some(Ok(greeting)) = responses.next() else {
            fail!("the GOCACHEPROG program {} did not list its commands", words[0]);
        };
        let waiting: Arc<Waiting> = Arc::new(Mutex::new(Some(FxHashMap::default())));
        let shared = Arc::clone(&waiting);
        std::thread::spawn(move || {
            for response in responses.map_while(Result::ok) {
                let waiter = lock(&shared).as_mut().and_then(|all| all.remove(&response.id));
                _ = waiter.map(|waiter| waiter.send(response));
            }
            *lock(&shared) = None;
        });
        let input = Mutex::new((helper.child.stdin.take(), 0));
        Ok(Self { helper: Some(helper), commands: greeting.known_commands, input, waiting })
    }

    pub fn get(&self, key: Digest) -> Option<Vec<u8>> {
        let response =
            self.ask("get", json!({ "ActionID": BASE64_STANDARD.encode(key.0) }), &[])?;
        if response.miss { None } else { fs::read(response.disk_path).ok() }
    }

    pub fn put(&self, key: Digest, body: &[u8]) {
        let request = json!({
            "ActionID": BASE64_STANDARD.encode(key.0),
            "OutputID": BASE64_STANDARD.encode(Sha256::digest(body)),
            "BodySize": body.len(),
        });
        self.ask("put", request, body);
    }

    fn ask(&self, command: &str, mut request: Value, body: &[u8]) -> Option<Response> {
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
        lock(&self.waiting).as_mut()?.insert(input.1, sender);
        input.0.as_mut()?.write_all(format!("{request}\n{body}").as_bytes()).ok()?;
        drop(input);
        receiver.recv().ok()
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.ask("close", json!({}), &[]);
        lock(&self.input).0 = None;
        _ = self.helper.take().map(Tracked::wait);
    }
}
