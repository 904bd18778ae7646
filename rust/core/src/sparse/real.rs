//! The two precisions that sums are kept in.

use crate::kernel::simd::Simd;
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
    fn key(self) -> impl Ord + Copy;
    /// Adds so many times the sums, which are padded. No step is fused, so every processor rounds alike.
    fn add_times<S: Simd>(self, s: S, sums: &[Self], out: &mut [Self]);
}

impl Real for f32 {
    const LEAST_GAIN: f64 = 1e-7;
    const IS_ROUGH: bool = true;
    #[inline(always)]
    fn of(value: f64) -> f32 {
        value as f32
    }
    #[inline(always)]
    fn key(self) -> impl Ord + Copy {
        self.to_bits() as i32
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
    #[inline(always)]
    fn add_times<S: Simd>(self, s: S, sums: &[f32], out: &mut [f32]) {
        for (out, sums) in out.chunks_exact_mut(S::LANES).zip(sums.chunks_exact(S::LANES)) {
            s.store(s.add(s.load(out), s.mul(s.splat(self), s.load(sums))), out);
        }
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
    fn key(self) -> impl Ord + Copy {
        self.to_bits() as i64
    }
    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
    #[inline(always)]
    fn add_times<S: Simd>(self, s: S, sums: &[f64], out: &mut [f64]) {
        for (out, sums) in out.chunks_exact_mut(S::LANES_D).zip(sums.chunks_exact(S::LANES_D)) {
            s.store_d(s.add_d(s.load_d(out), s.mul_d(s.splat_d(self), s.load_d(sums))), out);
        }
    }
}

/// The place of the first least value, or of one that rounding has taken below 0.
#[inline(always)]
pub(super) fn least<T: Real>(values: &[T]) -> usize {
    let mut lowest = values[0].key();
    for value in values {
        lowest = lowest.min(value.key());
    }
    let mut first = u32::MAX;
    for (at, &value) in (0..).zip(values) {
        first = first.min(if value.key() == lowest { at } else { u32::MAX });
    }
    first as usize
}
