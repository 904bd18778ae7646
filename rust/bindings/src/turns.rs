//! Makes it cheap for Polars' threads to go in and out of Python, once for each small group.

use pyo3::Python;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The wait ends after this, since the other thread may have no next group.
const LONGEST_WAIT: Duration = Duration::from_micros(150);

static IN_PYTHON: AtomicBool = AtomicBool::new(false);

/// Keeps this thread's Python state, which would otherwise be mapped and unmapped for every group.
pub fn keep_thread_state(_attached: Python) {
    thread_local!(static KEPT: Cell<bool> = const { Cell::new(false) });
    if !KEPT.replace(true) {
        // SAFETY: the thread is attached, so this only raises its state's reference count.
        unsafe { pyo3::ffi::PyGILState_Ensure() };
    }
}

/// Runs `work`, which must not hold the GIL, and then waits for a turn in Python.
///
/// A thread that finds the GIL taken goes to sleep, and waking it takes longer than a small fit.
/// So it spins instead, until the last thread to go back into Python has started its next group.
pub fn between_turns<T>(work: impl FnOnce() -> T) -> T {
    IN_PYTHON.store(false, Relaxed);
    let (result, finished) = (work(), Instant::now());
    while IN_PYTHON.swap(true, Relaxed) && finished.elapsed() < LONGEST_WAIT {
        std::thread::yield_now();
    }
    result
}
