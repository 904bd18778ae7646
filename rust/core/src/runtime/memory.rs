//! Allocations that end a job with [`Error::OutOfMemory`], where Rust's own abort the process.
//!
//! Buffers that grow with the input come from here. They are made deep inside kernels and `clone`,
//! so a failure unwinds to [`catch`] at the crate's entry points. Small allocations stay Rust's
//! own, and are safe because these functions keep some room free for them.

use crate::error::{Error, Result};
use bytemuck::Zeroable;
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The room that is kept free for small allocations.
const HEADROOM: usize = 3 << 20;

/// A thread checks the headroom whenever it has taken this much more.
const CHECK_EVERY: usize = 1 << 20;

/// What a failed allocation unwinds with: the bytes that were wanted.
struct Refused(usize);

/// Runs a job, and turns a failed allocation in it into an error.
pub(crate) fn catch<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|cause| match cause.downcast::<Refused>() {
        Ok(refused) => Err(Error::OutOfMemory(refused.0)),
        Err(panic) => resume_unwind(panic),
    })
}

/// Fails unless this many bytes, and the headroom, could be allocated now.
pub fn check_room(bytes: usize) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    let wanted = bytes.saturating_add(HEADROOM);
    trial.try_reserve_exact(wanted).map_err(|_| Error::OutOfMemory(wanted))?;
    std::hint::black_box(&mut trial);
    Ok(())
}

/// `len` zeros.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let values = bytemuck::allocation::try_zeroed_vec(len).ok();
    granted(values, len.saturating_mul(size_of::<T>()))
}

/// `len` copies of a value.
pub(crate) fn filled<T: Clone>(len: usize, value: T) -> Vec<T> {
    collect(std::iter::repeat_n(value, len))
}

/// As `Iterator::collect`.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut values = Vec::new();
    reserve(&mut values, items.len());
    values.extend(items);
    values
}

/// As `Vec::reserve`.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) {
    let before = values.capacity();
    if before - values.len() < more {
        let grown = values.try_reserve(more).ok();
        granted(grown, more.max(values.capacity() - before).saturating_mul(size_of::<T>()));
    }
}

/// As `HashMap::reserve`.
pub(crate) fn reserve_map<K: Eq + Hash, V>(map: &mut HashMap<K, V, impl BuildHasher>, more: usize) {
    if map.capacity() - map.len() < more {
        let grown = map.try_reserve(more).ok();
        granted(grown, (map.len() + more).saturating_mul(2 * size_of::<(K, V)>()));
    }
}

/// What was allocated, or else a refusal.
pub(crate) fn granted<T>(allocation: Option<T>, bytes: usize) -> T {
    thread_local!(static UNCHECKED: Cell<usize> = const { Cell::new(0) });
    let unchecked = UNCHECKED.get().saturating_add(bytes);
    let check = unchecked >= CHECK_EVERY;
    UNCHECKED.set(if check { 0 } else { unchecked });
    allocation
        .filter(|_| !check || check_room(0).is_ok())
        .unwrap_or_else(|| resume_unwind(Box::new(Refused(bytes))))
}
