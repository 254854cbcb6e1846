//! Replays the events of all threads in order of time, counting the threads that work for the collector.
//!
//! A thread that runs a goroutine holds exactly one processor, so processors need no tracking of
//! their own. Threads read their clocks apart, and events that are close in time may be out of
//! order. All state is therefore kept as facts and not as counters: an event that comes early
//! misplaces one boundary by that much, and nothing after it.
//!
//! Takes logarithmic time in the number of threads for each event, and keeps only the changes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::format::{Batch, Event, Generation, Reader};
use crate::{Result, Utilization};

const NANOSECONDS_IN_A_SECOND: u128 = 1_000_000_000;

/// The kinds of the collector's work that count against the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Causes {
    /// The collector's stop-the-world pauses.
    pub pauses: bool,
    /// Dedicated and fractional mark workers. Idle ones take nothing from the program.
    pub background: bool,
    /// Goroutines that mark in return for allocating.
    pub assists: bool,
}

impl Causes {
    /// Every kind.
    pub const ALL: Self = Self { pauses: true, background: true, assists: true };
}

/// The utilization from the first event that gives the number of processors to the last event.
pub fn read(trace: &[u8], causes: Causes) -> Result<Utilization> {
    let mut reader = Reader::open(trace)?;
    let mut replay = Replay::new(causes);
    while !reader.is_empty() {
        replay.generation(&mut reader.generation()?)?;
    }
    replay.finish().ok_or_else(|| reader.damaged("no event gives the number of processors"))
}

/// The state of the processors from one time on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Load {
    processors: u32,
    /// How many threads work for the collector.
    collecting: u32,
    is_paused: bool,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    goroutine: Option<u64>,
    /// That goroutine was running already when the trace began.
    runs_since_start: bool,
    /// It works for the collector, and is counted in [`Load::collecting`].
    is_collecting: bool,
}

struct Replay {
    causes: Causes,
    threads: FxHashMap<u64, Thread>,
    /// The goroutines that are in an assist, whether they run or not.
    assisting: FxHashSet<u64>,
    is_first_generation: bool,
    /// The time of the latest event.
    now: u64,
    load: Load,
    /// Each change of the load, with its time.
    changes: Vec<(u64, Load)>,
    /// For each assist that was found to be older than the trace, how many changes came before that.
    late_assists: Vec<usize>,
}

/// The unread events of one thread.
struct Stream<'a, 'b> {
    id: u64,
    thread: Thread,
    batches: &'b mut [Batch<'a>],
    next: Event,
}

impl Stream<'_, '_> {
    /// Moves to the next event, and gives its time.
    #[inline]
    fn advance(&mut self) -> Result<Option<u64>> {
        while let Some(batch) = self.batches.first_mut() {
            if let Some((ticks, event)) = batch.next_event()? {
                self.next = event;
                return Ok(Some(ticks));
            }
            self.batches.split_off_first_mut();
        }
        Ok(None)
    }
}

impl Replay {
    fn new(causes: Causes) -> Self {
        Self {
            causes,
            threads: FxHashMap::default(),
            assisting: FxHashSet::default(),
            is_first_generation: true,
            now: 0,
            load: Load::default(),
            changes: Vec::new(),
            late_assists: Vec::new(),
        }
    }

    fn generation(&mut self, generation: &mut Generation<'_>) -> Result<()> {
        let Generation { frequency, strings, threads } = generation;
        let (mut streams, mut queue) = (Vec::new(), BinaryHeap::new());
        for (&id, batches) in threads {
            let thread = self.threads.get(&id).copied().unwrap_or_default();
            let mut stream = Stream { id, thread, batches, next: Event::Other };
            queue.extend(stream.advance()?.map(|ticks| Reverse((ticks, streams.len()))));
            streams.push(stream);
        }
        let mut latest = 0;
        while let Some(mut earliest) = queue.peek_mut() {
            let Reverse((ticks, index)) = *earliest;
            let stream = &mut streams[index];
            latest = latest.max(ticks);
            self.apply(stream, strings);
            let last = self.changes.last().map(|&(_, load)| load);
            if self.load.processors > 0 && last != Some(self.load) {
                self.set_clock(latest, *frequency);
                self.changes.push((self.now, self.load));
            }
            match stream.advance()? {
                Some(ticks) => *earliest = Reverse((ticks, index)),
                None => _ = PeekMut::pop(earliest),
            }
        }
        self.set_clock(latest, *frequency);
        self.threads.extend(streams.iter().map(|stream| (stream.id, stream.thread)));
        self.is_first_generation = false;
        Ok(())
    }

    /// Time never runs backwards, though generations overlap a little.
    fn set_clock(&mut self, ticks: u64, frequency: u64) {
        let time = u128::from(ticks) * NANOSECONDS_IN_A_SECOND / u128::from(frequency);
        self.now = self.now.max(u64::try_from(time).unwrap_or(u64::MAX));
    }

    #[inline]
    fn apply(&mut self, stream: &mut Stream<'_, '_>, strings: &FxHashMap<u64, &[u8]>) {
        let text = |id| strings.get(&id).copied().unwrap_or_default();
        let thread = &mut stream.thread;
        match stream.next {
            Event::Processors(count) => self.load.processors = count.clamp(1, 1 << 31) as u32,
            Event::Start(goroutine) => self.run(thread, Some(goroutine)),
            Event::Stop => self.run(thread, None),
            Event::Running { goroutine, thread: id }
                if id == stream.id && thread.goroutine != Some(goroutine) =>
            {
                self.run(thread, Some(goroutine));
                thread.runs_since_start = self.is_first_generation;
            }
            Event::Label(mode) => {
                let is_marking = text(mode).starts_with(b"GC ") && text(mode) != b"GC (idle)";
                self.set_collecting(thread, is_marking && self.causes.background);
            }
            Event::StopWorld(reason) => {
                self.load.is_paused = self.causes.pauses && text(reason).starts_with(b"GC ");
            }
            Event::StartWorld => self.load.is_paused = false,
            Event::AssistBegin if self.causes.assists => {
                self.assisting.extend(thread.goroutine);
                self.set_collecting(thread, true);
            }
            Event::AssistEnd if self.causes.assists => {
                thread.goroutine.inspect(|goroutine| _ = self.assisting.remove(goroutine));
                self.set_collecting(thread, false);
            }
            Event::Assisting(goroutine) if self.causes.assists && self.is_first_generation => {
                let is_news = self.assisting.insert(goroutine);
                if is_news && thread.goroutine == Some(goroutine) {
                    self.late_assists.extend(thread.runs_since_start.then_some(self.changes.len()));
                    self.set_collecting(thread, true);
                }
            }
            _ => {}
        }
    }

    fn run(&mut self, thread: &mut Thread, goroutine: Option<u64>) {
        (thread.goroutine, thread.runs_since_start) = (goroutine, false);
        self.set_collecting(thread, goroutine.is_some_and(|it| self.assisting.contains(&it)));
    }

    fn set_collecting(&mut self, thread: &mut Thread, is_collecting: bool) {
        self.load.collecting -= u32::from(thread.is_collecting);
        self.load.collecting += u32::from(is_collecting);
        thread.is_collecting = is_collecting;
    }

    fn finish(self) -> Option<Utilization> {
        let &(start, _) = self.changes.first()?;
        let steps = self.changes.into_iter().enumerate().map(|(index, (time, load))| {
            let known = self.late_assists.partition_point(|&count| count <= index);
            let collecting = f64::from(load.collecting) + (self.late_assists.len() - known) as f64;
            let share = (1.0 - collecting / f64::from(load.processors)).max(0.0);
            (time - start, if load.is_paused { 0.0 } else { share })
        });
        Some(Utilization::new(steps, self.now - start))
    }
}
