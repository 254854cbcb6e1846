//! Remembers the output of tests that passed.
//!
//! Package `testing` can log each environment variable and file that a test looks at. A result
//! stands while the executable, its arguments and all those answers are the same. Files outside the
//! package's module are not followed.
//!
//! The answers are taken after the run, so a pass counts only if they cannot have changed since the
//! run began, whether by the test's own doing or by an edit.
//!
//! Where the cache is shared, a pass is stored a second time, under a key that leaves out what is
//! particular to this machine.

use std::fs;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{CachePart, Digest, Reach};
use gannet_host::Stamp;
use gannet_host::system::Status;
use serde::{Deserialize, Serialize};

use crate::test_log::{Observed, TestLog};
use crate::{Program, Session};

/// A file above this size is known by its stamp alone, once that can be trusted.
const LARGE_FILE: u64 = 64 << 20;
/// How far the times of files may lag behind the clock, which the kernel reads once in a tick.
const TICK: Duration = Duration::from_millis(10);

/// The place in the cache for one test executable with one list of arguments.
pub struct TestCache<'a> {
    session: &'a Session,
    key: Digest,
    shared_key: Option<Digest>,
    directory: &'a Utf8Path,
    /// The answers of the last pass, sorted, if they were all found to hold before this run.
    verified: Vec<Answer>,
}

/// What is remembered of a pass.
#[derive(Default, Serialize, Deserialize)]
pub struct Pass {
    /// What was shown of its output.
    pub output: Vec<u8>,
    /// What follows the time on its `ok` line.
    pub remark: String,
    /// Its coverage profile, if one was asked for.
    pub profile: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    answers: Vec<Answer>,
    /// Nothing if a file that is missing may have been there when the test looked. Should the test
    /// pass again, with that file known to be missing beforehand, that pass is remembered.
    pass: Option<Pass>,
}

#[derive(Serialize, Deserialize)]
struct SharedRecord {
    record: Record,
    start: SystemTime,
    /// The package's directory, if the test looked at any file, as the answers are about those.
    only_in: Option<Utf8PathBuf>,
}

/// What a test found when it looked at something.
#[derive(Serialize, Deserialize)]
struct Answer {
    question: Observed,
    /// The hash of a variable's value, or of sizes, modes and modification times.
    facts: Digest,
    /// For a file that was opened. Either part shows that the contents are the same.
    contents: Option<(Option<Stamp>, Option<Digest>)>,
}

impl<'a> TestCache<'a> {
    /// The place for `program`. `conditions` is all else that decides its output.
    pub fn new(program: &Program<'a>, conditions: &[String]) -> Self {
        let (session, package) = program.context();
        let key = ("test", session.cache.compiler, program.key, &package.directory, conditions);
        let shared_key = program.shared_key().map(|it| Digest::of(&("test", it, conditions)));
        let (key, directory) = (Digest::of(&key), &package.directory);
        Self { session, key, shared_key, directory, verified: Vec::new() }
    }

    /// Another machine's record, or another checkout's.
    fn shared(&self) -> Option<Record> {
        let SharedRecord { record, start, only_in } =
            self.session.cache.get(self.shared_key?, Reach::Shared)?;
        let is_here = only_in.is_none_or(|directory| directory == self.directory);
        (is_here && !CachePart::were_tests_cleaned_since(start)).then_some(record)
    }

    /// Brings in what [`get`](Self::get) would wait for another machine to give.
    pub fn look_ahead(&self) {
        self.shared();
    }

    /// The last pass and the files that it read, if nothing that it looked at has changed.
    pub fn get(&mut self) -> Option<(Pass, Vec<Utf8PathBuf>)> {
        let stands = |record: &Record| {
            !self.session.settings.rebuild_all && record.answers.iter().all(Answer::holds)
        };
        let own = self.session.cache.get(self.key, Reach::TestResult).filter(stands);
        let record = own.or_else(|| self.shared().filter(stands))?;
        self.verified = record.answers;
        let files = self.verified.iter().filter_map(|answer| answer.question.file());
        Some((record.pass?, files.map(Utf8Path::to_owned).collect()))
    }

    /// Remembers a pass that began at `start`, unless it may not be repeatable.
    pub fn put(&self, log: &TestLog, start: SystemTime, pass: Pass) {
        let answers: Vec<_> = log.observed.iter().cloned().map(Answer::to).collect();
        let mut is_certain = true;
        for question in &log.observed {
            let Some(path) = question.path().filter(|path| log.is_followed(path)) else { continue };
            if examined(question).iter().flat_map(|it| &it.1).any(|it| is_newer(it, start)) {
                return;
            }
            if !path.exists() && may_have_been_removed(path, start) {
                is_certain &=
                    self.verified.binary_search_by(|it| it.question.cmp(question)).is_ok();
            }
        }
        let record = Record { answers, pass: is_certain.then_some(pass) };
        // The tests have passed, whether or not that can be noted.
        _ = self.session.cache.put(self.key, Reach::TestResult, &record);
        if let Some(key) = self.shared_key.filter(|_| is_certain) {
            let has_paths = log.observed.iter().any(|question| question.path().is_some());
            let only_in = has_paths.then(|| self.directory.to_owned());
            _ = self.session.cache.put(
                key,
                Reach::Shared,
                &SharedRecord { record, start, only_in },
            );
        }
    }
}

impl Answer {
    fn to(question: Observed) -> Self {
        let contents = opened_file(&question).map(|(path, status)| {
            let stamp = Some(Stamp::from(status)).filter(|stamp| stamp.is_settled());
            let is_hashed = stamp.is_none() || status.size <= LARGE_FILE;
            (stamp, is_hashed.then(|| Digest::of_file(path).ok()).flatten())
        });
        Self { facts: facts(&question), question, contents }
    }

    fn holds(&self) -> bool {
        let has_contents = |(stamp, digest): (Option<Stamp>, Option<Digest>)| {
            opened_file(&self.question).is_some_and(|(path, status)| {
                stamp == Some(Stamp::from(status))
                    || digest.is_some() && digest == Digest::of_file(path).ok()
            })
        };
        facts(&self.question) == self.facts && self.contents.is_none_or(has_contents)
    }
}

fn opened_file(question: &Observed) -> Option<(&Utf8Path, Status)> {
    let Observed::Contents(path) = question else { return None };
    Some((path, Status::of(path).filter(|_| path.is_file())?))
}

fn facts(question: &Observed) -> Digest {
    if let Observed::Variable(name) = question {
        return Digest::of(&std::env::var_os(name));
    }
    let facts = |it: Status| (it.size, it.mode, it.modified);
    let all = examined(question).into_iter().map(|(name, status)| (name, status.map(facts)));
    Digest::of(&Vec::from_iter(all))
}

/// The file, the link that may lead to it, and the entries of a directory that was opened.
fn examined(question: &Observed) -> Vec<(std::ffi::OsString, Option<Status>)> {
    let Some(path) = question.path() else { return Vec::new() };
    let mut all = Vec::new();
    if matches!(question, Observed::Contents(_)) && path.is_dir() {
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        all.extend(entries.map(|entry| (entry.file_name(), Status::of_link(entry.path()))));
        all.sort_by(|a, b| a.0.cmp(&b.0));
    }
    all.extend([Status::of(path), Status::of_link(path)].map(|it| (Default::default(), it)));
    all
}

fn may_have_been_removed(path: &Utf8Path, start: SystemTime) -> bool {
    let nearest = path.ancestors().find_map(Status::of);
    nearest.is_none_or(|directory| is_newer(&directory, start))
}

/// Whether a file may have changed at `start` or later. No program can set the time that is used.
fn is_newer(status: &Status, start: SystemTime) -> bool {
    // Some file systems round times down to one or two seconds.
    let lag = if status.changed.1 == 0 { Duration::from_secs(2) + TICK } else { TICK };
    status.changed_at() + lag >= start
}
