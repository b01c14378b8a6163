//! The system's allocator, which counts on request. At other times it adds only the load of a flag that never changes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[global_allocator]
static ALLOCATOR: Counting = Counting {
    is_on: AtomicBool::new(false),
    count: AtomicU64::new(0),
};

struct Counting {
    is_on: AtomicBool,
    count: AtomicU64,
}

/// Also returns how often any thread allocated or reallocated while `work` ran.
pub async fn count_during<T>(work: impl Future<Output = T>) -> (T, u64) {
    ALLOCATOR.is_on.store(true, Relaxed);
    let outcome = work.await;
    ALLOCATOR.is_on.store(false, Relaxed);
    (outcome, ALLOCATOR.count.swap(0, Relaxed))
}

impl Counting {
    fn note(&self) {
        if self.is_on.load(Relaxed) {
            self.count.fetch_add(1, Relaxed);
        }
    }
}

// SAFETY: each call goes to `System` unchanged, under the contract that its own caller has met.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.note();
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.note();
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.note();
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
