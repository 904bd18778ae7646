//! Values that all the threads of a pass share, so that none needs its own copy of a large model.

use super::memory;
use super::pool::lock;
use serde::{Deserialize, Serialize};
use std::sync::{Mutex, MutexGuard, OnceLock};

/// A lock and a value for each place. A worker is sent only their number.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Slots<T> {
    len: usize,
    #[serde(skip, default = "OnceLock::new")]
    values: OnceLock<Vec<Mutex<T>>>,
}

impl<T: Default> Slots<T> {
    pub fn new(len: usize) -> Self {
        Slots { len, values: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn lock(&self, place: usize) -> MutexGuard<'_, T> {
        let fresh = || memory::collect((0..self.len).map(|_| Mutex::default()));
        lock(&self.values.get_or_init(fresh)[place])
    }

    /// Takes out the values. There are none if no place was locked.
    pub fn take(&self) -> impl Iterator<Item = T> {
        self.values.get().into_iter().flatten().map(|value| std::mem::take(&mut *lock(value)))
    }
}
