//! Joining what different threads or workers have found.

use super::memory;
use serde::{Deserialize, Serialize};

/// The result must not depend on the order in which parts are merged.
pub trait Merge {
    /// Takes in another part.
    fn merge(&mut self, other: Self);
}

/// All these parts as one.
pub(crate) fn merged<T: Merge + Default>(parts: impl IntoIterator<Item = T>) -> T {
    let join = |mut all: T, part| {
        all.merge(part);
        all
    };
    parts.into_iter().reduce(join).unwrap_or_default()
}

/// Implements `Merge` field by field. A field may name the function that joins its two values.
macro_rules! merge_fields {
    ($type:ty: $($field:ident $(by $join:path)?),*) => {
        impl $crate::runtime::Merge for $type {
            fn merge(&mut self, other: Self) {
                $($crate::runtime::merge_fields!(@ self.$field, other.$field $(, $join)?);)*
            }
        }
    };
    (@ $ours:expr, $theirs:expr) => { $crate::runtime::Merge::merge(&mut $ours, $theirs) };
    (@ $ours:expr, $theirs:expr, $join:path) => { $ours = $join($ours, $theirs) };
}
pub(crate) use merge_fields;

impl Merge for () {
    fn merge(&mut self, _: ()) {}
}

impl Merge for u64 {
    fn merge(&mut self, other: u64) {
        *self = self.saturating_add(other);
    }
}

/// Keeps the least.
impl<T: PartialOrd> Merge for Option<T> {
    fn merge(&mut self, other: Option<T>) {
        if other.is_some() && (self.is_none() || other < *self) {
            *self = other;
        }
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: (A, B)) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// Place by place.
impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Vec<T>) {
        let mut other = other.into_iter();
        self.iter_mut().zip(&mut other).for_each(|(ours, theirs)| ours.merge(theirs));
        memory::reserve(self, other.len());
        self.extend(other);
    }
}

/// The least few distinct items of all that are offered, among up to as many others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Least<T> {
    items: Vec<T>,
    count: usize,
    /// Whether the first `count` items are in order, so that the last of those is a bar.
    is_full: bool,
}

impl<T> Default for Least<T> {
    fn default() -> Self {
        Least { items: Vec::new(), count: 0, is_full: false }
    }
}

impl<T: PartialOrd> Least<T> {
    #[inline]
    pub fn admits(&self, item: &T) -> bool {
        !self.is_full || *item < self.items[self.count - 1]
    }

    /// `count` must be the same each time.
    #[inline]
    pub fn offer(&mut self, item: T, count: usize) {
        if self.admits(&item) {
            self.count = count;
            memory::reserve(&mut self.items, 1);
            self.items.push(item);
            if self.items.len() / 2 >= count {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        self.items.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        self.items.dedup();
        self.items.truncate(self.count);
        self.is_full = self.items.len() == self.count;
    }

    pub fn into_sorted(mut self) -> Vec<T> {
        self.trim();
        self.items
    }
}

impl<T: PartialOrd> Merge for Least<T> {
    fn merge(&mut self, other: Self) {
        other.items.into_iter().for_each(|item| self.offer(item, other.count));
    }
}
