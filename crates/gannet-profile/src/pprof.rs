//! The pprof format: one protocol buffer, usually compressed. Only the fields that matter here are named.

use std::io::Read;

use prost::Message;
use rustc_hash::FxHashMap;

use crate::tally::{Frame, Tally};
use crate::{Error, Profile};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const MOST_BYTES: u64 = 1 << 30;
/// The nanoseconds between two of the runtime's samples.
const PERIOD: i64 = 10_000_000;

/// Texts are indexes into `strings`.
#[derive(Message)]
struct File {
    #[prost(message, repeated, tag = "1")]
    measures: Vec<Measure>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(bytes = "vec", repeated, tag = "6")]
    strings: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Measure {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// The innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    /// One for each measure.
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Inlined calls come before their callers.
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
    #[prost(int64, tag = "5")]
    start_line: i64,
}

pub(crate) fn read(bytes: &[u8]) -> Result<Profile, Error> {
    let file = decode(bytes)?;
    let strings: Vec<_> = file.strings.iter().map(|it| String::from_utf8_lossy(it)).collect();
    let text = |index: u64| strings.get(index as usize).map(|it| &**it).ok_or(Error::Foreign);
    let measures = file.measures.iter().map(|it| Ok((text(it.name)?, text(it.unit)?)));
    let measures: Vec<_> = measures.collect::<Result<_, _>>()?;
    let find = |measure, scale| Some((measures.iter().position(|&it| it == measure)?, scale));
    let Some((column, scale)) =
        find(("samples", "count"), 1).or(find(("cpu", "nanoseconds"), PERIOD))
    else {
        return Err(measures.last().map_or(Error::Foreign, |it| Error::OtherKind(it.0.to_owned())));
    };

    let names = file.functions.iter().map(|it| Ok((text(it.name)?, text(it.file)?)));
    let (mut tally, numbers) = Tally::new(&names.collect::<Result<Vec<_>, _>>()?);
    let functions = file.functions.iter().zip(numbers);
    let functions: FxHashMap<_, _> = functions.map(|(it, n)| (it.id, (n, it.start_line))).collect();
    let frame = |line: &Line| {
        let &(number, start) = functions.get(&line.function).ok_or(Error::Foreign)?;
        Ok((number, line.line.saturating_sub(start).try_into().unwrap_or(0)))
    };
    let mut locations = FxHashMap::<_, Vec<Frame>>::default();
    for location in &file.locations {
        locations.insert(location.id, location.lines.iter().map(frame).collect::<Result<_, _>>()?);
    }
    let mut stack = Vec::new();
    for sample in &file.samples {
        stack.clear();
        for id in &sample.locations {
            stack.extend_from_slice(locations.get(id).ok_or(Error::Foreign)?);
        }
        let value = sample.values.get(column).ok_or(Error::Foreign)?;
        // The difference of two profiles has negative values.
        tally.add(&stack, u64::try_from(*value).unwrap_or(0).div_ceil(scale as u64));
    }
    Ok(tally.finish(true))
}

fn decode(bytes: &[u8]) -> Result<File, Error> {
    if !bytes.starts_with(&GZIP_MAGIC) {
        return File::decode(bytes).map_err(|_| Error::Foreign);
    }
    let (mut stream, mut unpacked) =
        (flate2::read::GzDecoder::new(bytes).take(MOST_BYTES), Vec::new());
    stream.read_to_end(&mut unpacked).map_err(|_| Error::Damaged)?;
    if stream.limit() == 0 {
        return Err(Error::TooLarge);
    }
    File::decode(&unpacked[..]).map_err(|_| Error::Foreign)
}

/// Makes up a CPU profile, for tests. Each stack has its count of samples and its frames, the innermost
/// first: a function's name, and a line that is counted from its start.
pub fn write(stacks: &[(i64, Vec<(&str, u32)>)]) -> Vec<u8> {
    const START_LINE: i64 = 100;
    let mut file = File {
        measures: vec![Measure { name: 1, unit: 2 }],
        strings: ["", "samples", "count"].map(Vec::from).into(),
        ..File::default()
    };
    for (count, frames) in stacks {
        let mut sample = Sample { locations: Vec::new(), values: vec![*count] };
        for &(function, line) in frames {
            let (id, name) = (file.locations.len() as u64 + 1, file.strings.len() as u64);
            file.strings.push(function.into());
            file.functions.push(Function { id, name, file: 0, start_line: START_LINE });
            let lines = vec![Line { function: id, line: START_LINE + i64::from(line) }];
            file.locations.push(Location { id, lines });
            sample.locations.push(id);
        }
        file.samples.push(sample);
    }
    file.encode_to_vec()
}
