//! The spellings of names, end to end in chunks that are never freed. An id says where one is, so reading
//! it touches a single place in memory.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// An id is the number of a chunk above the index of a word in it. It leaves a bit free for [`Sym`](crate::Sym).
const WORD_BITS: u32 = 15;
const CHUNK_WORDS: usize = 1 << WORD_BITS;
const MOST_CHUNKS: usize = 1 << (31 - WORD_BITS);

static CHUNKS: [AtomicPtr<u32>; MOST_CHUNKS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; MOST_CHUNKS];
static CHUNK_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The id of the first free word in this thread's chunk, and how many words are free.
    static ROOM: Cell<(u32, usize)> = const { Cell::new((0, 0)) };
}

/// The place of a spelling: a word with its length, and then its bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Text(u32);

impl Text {
    /// Stores a copy of `text`.
    pub fn new(text: &str) -> Self {
        let length = u32::try_from(text.len()).expect("a name is shorter than 4 GiB");
        let words = 1 + text.len().div_ceil(4);
        let (id, free) = match ROOM.get() {
            room if words <= room.1 => room,
            _ => new_chunk(words.max(CHUNK_WORDS)),
        };
        ROOM.set((id + words.min(CHUNK_WORDS) as u32, free - words));
        let start = Self(id).start();
        // SAFETY: these words lie within one chunk, and no other text has them or will.
        unsafe {
            start.write(length);
            start.add(1).cast::<u8>().copy_from_nonoverlapping(text.as_ptr(), text.len());
        }
        Self(id)
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        let start = self.start();
        // SAFETY: `new` wrote a length and that many bytes of UTF-8 here, before it gave out the id.
        // They are never written again, and never freed.
        unsafe {
            let bytes = std::slice::from_raw_parts(start.add(1).cast(), start.read() as usize);
            str::from_utf8_unchecked(bytes)
        }
    }

    #[inline]
    pub fn id(self) -> u32 {
        self.0
    }

    /// # Safety
    /// `id` is what [`id`](Self::id) gave for some text.
    #[inline]
    pub unsafe fn from_id(id: u32) -> Self {
        Self(id)
    }

    #[inline]
    fn start(self) -> *mut u32 {
        let chunk = CHUNKS[(self.0 >> WORD_BITS) as usize % MOST_CHUNKS].load(Acquire);
        chunk.wrapping_add(self.0 as usize % CHUNK_WORDS)
    }
}

/// Gives the id of its first word, and its size.
#[cold]
fn new_chunk(words: usize) -> (u32, usize) {
    let number = CHUNK_COUNT.fetch_add(1, Relaxed);
    let chunk = CHUNKS.get(number).expect("all names together are shorter than 8 GiB");
    chunk.store(Box::leak(Box::<[u32]>::new_uninit_slice(words)).as_mut_ptr().cast(), Release);
    ((number as u32) << WORD_BITS, words)
}
