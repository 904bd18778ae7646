//! The two precisions that sums are kept in.

use bytemuck::Pod;
use num_traits::Float;

/// Sweeps wait on memory, so `f32` takes about half the time.
pub(super) trait Real: Float + Default + Pod + Send + Sync {
    /// A move must gain this share of the squared lengths that its costs are differences of.
    const LEAST_GAIN: f64;
    /// Whether a game in these only leads up to one that decides.
    const IS_ROUGH: bool;
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    /// An integer that sorts as this does, if it is not below 0, and else lower.
    fn key(self) -> impl Ord + Pod;
}

impl Real for f32 {
    const LEAST_GAIN: f64 = 1e-7;
    const IS_ROUGH: bool = true;
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }
    #[inline(always)]
    fn key(self) -> impl Ord + Pod {
        self.to_bits() as i32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    const LEAST_GAIN: f64 = 1e-12;
    const IS_ROUGH: bool = false;
    #[inline(always)]
    fn of(value: f64) -> f64 {
        value
    }
    #[inline(always)]
    fn key(self) -> impl Ord + Pod {
        self.to_bits() as i64
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
}

/// The least value, or one that rounding has taken below 0.
#[inline(always)]
pub(super) fn lowest<T: Real>(values: &[T]) -> T {
    let mut lowest = values[0].key();
    for value in values {
        lowest = lowest.min(value.key());
    }
    bytemuck::cast(lowest)
}

/// The first place of the `lowest` value.
#[inline(always)]
pub(super) fn least<T: Real>(values: &[T]) -> usize {
    let (lowest, mut first) = (lowest(values).key(), u32::MAX);
    for (at, &value) in (0..).zip(values) {
        first = first.min(if value.key() == lowest { at } else { u32::MAX });
    }
    first as usize
}
