//! The allocator: mimalloc, behind a short stack of freed blocks for each thread and size.
//!
//! The compiler makes and drops a great many small vectors. By itself mimalloc hands out the rest of a
//! page before any block that was freed, so most blocks come from outside the processor's caches.
//! The block that was freed last is still in them.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_long};
use std::ptr;

use mimalloc::MiMalloc;

/// The smallest size of a block, and the alignment of all.
const UNIT: usize = 16;
const LARGEST: usize = 32 << 10;
const CLASSES: usize = Class::of_size(LARGEST).index + 1;
/// A stack holds no more blocks than this, and no more bytes than that.
const MOST_BLOCKS: usize = 256;
const MOST_BYTES: usize = 128 << 10;

/// The number of mimalloc's option for how long it keeps free pages, and the milliseconds wanted.
const PURGE_DELAY: (c_int, c_long) = (15, 20_000);

unsafe extern "C" {
    safe fn mi_option_set(option: c_int, value: c_long);
}

pub struct Allocator;

/// By default free pages go back to the system after a second, and a build then has to fault them in
/// again. To be called before any thread starts.
pub fn keep_free_pages() {
    mi_option_set(PURGE_DELAY.0, PURGE_DELAY.1);
}

/// The sizes that get blocks of one size: there are four classes to each doubling, as in mimalloc.
#[derive(Clone, Copy, PartialEq)]
struct Class {
    index: usize,
    size: usize,
}

impl Class {
    #[inline]
    const fn of_size(size: usize) -> Self {
        let last = size - 1;
        let shift = (last | 64).ilog2() as usize - 2;
        Self { index: 4 * (shift - 4) + (last >> shift), size: ((last >> shift) + 1) << shift }
    }

    #[inline]
    fn of(size: usize, align: usize) -> Option<Self> {
        (size.wrapping_sub(1) < LARGEST && align <= UNIT).then(|| Self::of_size(size))
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::from_size_align(self.size, UNIT).expect("the size is small")
    }
}

/// Free blocks of one class, the oldest first. They hold no links, since reading one would often have to
/// wait for memory, while whoever gets a block mostly just writes to it.
struct Stack {
    slots: Cell<&'static [Slot]>,
    /// How many of the slots are in use.
    height: Cell<usize>,
}

type Slot = Cell<*mut u8>;

/// Has the slots of a thread's stacks, and empties those for good when the thread ends.
struct Keeper(Vec<Slot>);

thread_local! {
    static STACKS: [Stack; CLASSES] =
        const { [const { Stack { slots: Cell::new(&[]), height: Cell::new(0) } }; CLASSES] };
    static HAS_KEEPER: Cell<bool> = const { Cell::new(false) };
    static KEEPER: Keeper = Keeper::new();
}

fn classes() -> impl Iterator<Item = Class> {
    let next = |class: &Class| Class::of(class.size + 1, 1);
    std::iter::successors(Class::of(1, 1), next)
}

impl Keeper {
    fn new() -> Self {
        let room = |class: Class| MOST_BLOCKS.min(MOST_BYTES / class.size);
        let keeper = Self(vec![Cell::new(ptr::null_mut()); classes().map(room).sum()]);
        // SAFETY: only the stacks refer to the slots, and `drop` takes them away before they are freed.
        let mut rest: &'static [Slot] = unsafe { &*ptr::from_ref(&*keeper.0) };
        for class in classes() {
            let slots = rest.split_off(..room(class)).expect("there is room for each class");
            STACKS.with(|all| all[class.index].slots.set(slots));
        }
        keeper
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        for class in classes() {
            while let Some(block) = pop(class) {
                // SAFETY: the block came from mimalloc with this layout, and is free.
                unsafe { MiMalloc.dealloc(block, class.layout()) };
            }
            STACKS.with(|all| all[class.index].slots.set(&[]));
        }
    }
}

#[inline]
fn pop(class: Class) -> Option<*mut u8> {
    STACKS.with(|all| {
        let stack = &all[class.index];
        let top = stack.height.get().wrapping_sub(1);
        let block = stack.slots.get().get(top)?.get();
        stack.height.set(top);
        Some(block)
    })
}

/// Gives whether there was room.
///
/// # Safety
/// `block` is of this class, and nothing else will use it.
#[inline]
unsafe fn push(class: Class, block: *mut u8) -> bool {
    STACKS.with(|all| {
        let stack = &all[class.index];
        let Some(slot) = stack.slots.get().get(stack.height.get()) else { return false };
        slot.set(block);
        stack.height.set(stack.height.get() + 1);
        true
    })
}

/// Frees a block for which its stack has no room, and with it the older half of that stack.
///
/// # Safety
/// As for [`push`].
#[cold]
unsafe fn overflow(class: Class, block: *mut u8) {
    STACKS.with(|all| {
        let stack = &all[class.index];
        let full = &stack.slots.get()[..stack.height.get()];
        let (older, newer) = full.split_at(full.len() / 2);
        for block in older.iter().map(Cell::get).chain([block]) {
            // SAFETY: the block came from mimalloc with this layout, and is free.
            unsafe { MiMalloc.dealloc(block, class.layout()) };
        }
        full.iter().zip(newer).for_each(|(to, from)| to.set(from.get()));
        stack.height.set(newer.len());
    });
    if !HAS_KEEPER.replace(true) {
        _ = KEEPER.try_with(|_| ());
    }
}

// SAFETY: a layout that has a class always gets a block that mimalloc made with that class's layout, which
// is as large and as aligned, and any thread may give such a block back. Other layouts are passed on.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout.size(), layout.align());
        // SAFETY: neither layout has the size zero.
        let fresh = || unsafe { MiMalloc.alloc(class.map_or(layout, Class::layout)) };
        class.and_then(pop).unwrap_or_else(fresh)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let class = Class::of(layout.size(), layout.align());
        // SAFETY: as in `alloc`, and the block has that many bytes.
        unsafe {
            let Some(block) = class.and_then(pop) else {
                return MiMalloc.alloc_zeroed(class.map_or(layout, Class::layout));
            };
            block.write_bytes(0, layout.size());
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = Class::of(layout.size(), layout.align());
        // SAFETY: the block was made for this layout, and the caller is done with it.
        unsafe {
            match class {
                Some(class) if push(class, block) => {}
                Some(class) => overflow(class, block),
                None => MiMalloc.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let [old, new] = [layout.size(), size].map(|size| Class::of(size, layout.align()));
        // SAFETY: the caller vouches for the block and for both layouts, and two live blocks do not overlap.
        unsafe {
            match (old, new) {
                (None, None) => MiMalloc.realloc(block, layout, size),
                _ if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_fits_its_class_and_no_smaller_one() {
        let all = Vec::from_iter(classes());
        assert!(all.iter().map(|class| class.index).eq(0..CLASSES));
        for size in 1..=LARGEST {
            assert!(Class::of(size, UNIT) == all.iter().copied().find(|class| class.size >= size));
        }
        assert!(all.iter().all(|class| class.size.is_multiple_of(UNIT)));
        assert!(Class::of(LARGEST + 1, 1).is_none() && Class::of(8, 2 * UNIT).is_none());
    }

    /// No other option has this default.
    #[test]
    fn the_purge_delay_has_that_number() {
        unsafe extern "C" {
            safe fn mi_option_get(option: c_int) -> c_long;
        }
        assert_eq!(mi_option_get(PURGE_DELAY.0), 1000);
    }

    /// The tests run on this allocator too.
    #[test]
    fn contents_survive_growing_shrinking_and_a_change_of_thread() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut vectors = vec![Vec::<u8>::new(); 300];
        for _ in 0..4 {
            let stir = || {
                for _ in 0..5000 {
                    let (at, bits) = (random.usize(..vectors.len()), random.usize(..18));
                    let (vector, length) = (&mut vectors[at], random.usize(..1 << bits));
                    assert!(vector.iter().all(|&byte| byte == at as u8));
                    vector.resize(length, at as u8);
                    vector.shrink_to_fit();
                    assert!(vec![0u8; length].iter().all(|&byte| byte == 0));
                }
            };
            std::thread::scope(|scope| scope.spawn(stir).join().unwrap());
        }
    }
}
