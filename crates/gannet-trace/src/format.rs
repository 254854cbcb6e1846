//! The wire format of traces, which `internal/trace/tracev2` defines. Go 1.27 writes that of
//! Go 1.26, header and all.
//!
//! After a header come generations, each a run of batches and an end mark. A batch holds either a
//! table or some events of one thread. Nothing is copied: all results borrow from the file.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{Error, Result};

const HEADER: &[u8] = b"go 1.26 trace\0\0\0";
const GZIP: &[u8] = b"\x1f\x8b";

const BATCH: u8 = 1;
const STACKS: u8 = 2;
const STRINGS: u8 = 4;
const STRING: u8 = 5;
const CPU_SAMPLES: u8 = 6;
const FREQUENCY: u8 = 8;
const EXPERIMENTAL_BATCH: u8 = 49;
const SYNC: u8 = 50;
const CLOCK_SNAPSHOT: u8 = 51;
const END_OF_GENERATION: u8 = 52;
/// The status of a goroutine that is on a processor.
const RUNNING: u64 = 2;

/// What an event says about utilization.
#[derive(Clone, Copy)]
pub enum Event {
    /// `GOMAXPROCS` has this value from now on.
    Processors(u64),
    /// This goroutine now runs on the thread.
    Start(u64),
    /// The thread's goroutine no longer runs.
    Stop,
    /// The goroutine has been running on the thread since the generation began.
    Running {
        goroutine: u64,
        thread: u64,
    },
    /// The thread's goroutine is a mark worker, and this string names its mode.
    Label(u64),
    /// The world stops, for the reason that this string gives.
    StopWorld(u64),
    StartWorld,
    AssistBegin,
    AssistEnd,
    /// This goroutine has been in an assist since the generation began.
    Assisting(u64),
    Other,
}

/// A part of a trace that can be read on its own.
#[derive(Default)]
pub struct Generation<'a> {
    /// Ticks of its clock in a second. Never zero.
    pub frequency: u64,
    pub strings: FxHashMap<u64, &'a [u8]>,
    /// The batches of each thread, in order.
    pub threads: BTreeMap<u64, Vec<Batch<'a>>>,
}

/// Some events of one thread.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The time of the last event that was read.
    ticks: u64,
    events: Reader<'a>,
}

impl Batch<'_> {
    /// The next event with its time in ticks, unless the batch is over.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<(u64, Event)>> {
        if self.events.is_empty() {
            return Ok(None);
        }
        let kind = self.events.byte()?;
        let count = argument_count(kind).ok_or_else(|| self.events.damaged("an unknown event"))?;
        self.ticks = self.ticks.saturating_add(self.events.number()?);
        let mut arguments = [0; 4];
        for argument in &mut arguments[..count] {
            *argument = self.events.number()?;
        }
        Ok(Some((self.ticks, event(kind, arguments))))
    }
}

/// How many numbers follow the time of an event.
fn argument_count(kind: u8) -> Option<usize> {
    Some(match kind {
        11 | 17 | 18 | 23 | 24 | 27 | 36 => 0,
        15 | 28 | 30..=32 | 34 | 35 | 37..=39 | 130 | 133 | 136 => 1,
        9 | 10 | 13 | 16 | 19 | 20 | 22 | 26 | 29 | 33 | 41 | 45 | 46 | 131 | 132 | 134 | 135 => 2,
        12 | 14 | 21 | 25 | 42 | 43 | 47 | 128 | 129 => 3,
        40 | 44 | 48 => 4,
        _ => return None,
    })
}

fn event(kind: u8, [first, second, third, _]: [u64; 4]) -> Event {
    match kind {
        // ProcsChange
        9 => Event::Processors(first),
        // GoStart, GoSwitch and GoSwitchDestroy
        16 | 45 | 46 => Event::Start(first),
        // GoDestroy, GoDestroySyscall, GoStop, GoBlock and GoSyscallEndBlocked
        17..=20 | 24 => Event::Stop,
        // GoStatus and GoStatusStack
        25 | 48 if third == RUNNING => Event::Running { goroutine: first, thread: second },
        26 => Event::StopWorld(first),
        27 => Event::StartWorld,
        34 => Event::Assisting(first),
        35 => Event::AssistBegin,
        36 => Event::AssistEnd,
        39 => Event::Label(first),
        _ => Event::Other,
    }
}

/// The unread part of a file, or of one batch.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    /// The file, up to the end of that part.
    bytes: &'a [u8],
    offset: usize,
    is_batch: bool,
}

impl<'a> Reader<'a> {
    /// Checks the header of a file, and reads past it.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        match bytes {
            [] => Err(Error::Empty),
            _ if HEADER.starts_with(bytes) => Err(Error::Truncated),
            _ if bytes.starts_with(HEADER) => {
                Ok(Self { bytes, offset: HEADER.len(), is_batch: false })
            }
            _ if bytes.starts_with(GZIP) => Err(Error::Compressed),
            _ => Err(other_version(bytes).map_or(Error::Foreign, Error::Version)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.offset == self.bytes.len()
    }

    #[cold]
    pub fn damaged(&self, cause: &'static str) -> Error {
        Error::Damaged { offset: self.offset, cause }
    }

    /// Reads up to the next end mark.
    pub fn generation(&mut self) -> Result<Generation<'a>> {
        let mut generation = Generation::default();
        loop {
            match self.byte()? {
                BATCH => {
                    let (thread, batch) = self.batch()?;
                    generation.add(thread, batch)?;
                }
                EXPERIMENTAL_BATCH => _ = self.byte().and_then(|_experiment| self.batch())?,
                END_OF_GENERATION if generation.frequency > 0 => return Ok(generation),
                END_OF_GENERATION => return Err(self.damaged("the clock's frequency is missing")),
                _ => return Err(self.damaged("a batch of events should start here")),
            }
        }
    }

    fn batch(&mut self) -> Result<(u64, Batch<'a>)> {
        let (_generation, thread, ticks) = (self.number()?, self.number()?, self.number()?);
        let offset = self.counted_bytes()?.len();
        let (bytes, offset) = (&self.bytes[..self.offset], self.offset - offset);
        Ok((thread, Batch { ticks, events: Self { bytes, offset, is_batch: true } }))
    }

    #[cold]
    fn ends_early(&self) -> Error {
        if self.is_batch { self.damaged("an event overruns its batch") } else { Error::Truncated }
    }

    #[inline]
    fn byte(&mut self) -> Result<u8> {
        let &byte = self.bytes.get(self.offset).ok_or_else(|| self.ends_early())?;
        self.offset += 1;
        Ok(byte)
    }

    /// An unsigned LEB128 number.
    #[inline]
    fn number(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(self.damaged("a number is too long"))
    }

    /// A length, and that many bytes.
    fn counted_bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.number()? as usize;
        let bytes = self.bytes[self.offset..].get(..len).ok_or_else(|| self.ends_early())?;
        self.offset += len;
        Ok(bytes)
    }
}

impl<'a> Generation<'a> {
    fn add(&mut self, thread: u64, batch: Batch<'a>) -> Result<()> {
        let mut table = batch.events;
        match table.byte() {
            Ok(STRINGS) => self.read_strings(table)?,
            Ok(SYNC) => self.read_clock(table)?,
            Ok(STACKS | CPU_SAMPLES) | Err(_) => {}
            Ok(_) => self.threads.entry(thread).or_default().push(batch),
        }
        Ok(())
    }

    fn read_strings(&mut self, mut table: Reader<'a>) -> Result<()> {
        while !table.is_empty() {
            if table.byte()? != STRING {
                return Err(table.damaged("the table of strings holds something else"));
            }
            self.strings.insert(table.number()?, table.counted_bytes()?);
        }
        Ok(())
    }

    fn read_clock(&mut self, mut table: Reader<'a>) -> Result<()> {
        while !table.is_empty() {
            match table.byte()? {
                FREQUENCY => self.frequency = table.number()?,
                CLOCK_SNAPSHOT => (0..4).try_for_each(|_| table.number().map(drop))?,
                _ => return Err(table.damaged("the description of the clock holds something else")),
            }
        }
        Ok(())
    }
}

/// The `N` of a header that says `go 1.N trace`.
fn other_version(bytes: &[u8]) -> Option<u32> {
    let header = std::str::from_utf8(bytes.get(..HEADER.len())?).ok()?;
    let number = header.strip_prefix("go 1.")?.trim_end_matches('\0').strip_suffix(" trace")?;
    number.parse().ok()
}
