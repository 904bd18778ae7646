//! Cutting numbers into integers, whose addition is exact and so does not depend on order.
//!
//! A term is rounded to a multiple of a coarse step, what is left to a multiple of a finer step,
//! and so on. Each multiple is added to its own counter, called a limb.

use super::TILE;
use super::matrix::Matrix;
use super::simd::Simd;
use serde::{Deserialize, Serialize};

/// `2^exponent`, held within the normal range.
pub fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}

/// The least `e` with `|x| < 2^e`, for a finite `x`.
pub fn exponent_above(x: f64) -> i32 {
    let bits = x.abs().to_bits();
    match bits >> 52 {
        0 => 64 - bits.leading_zeros() as i32 - 1074,
        biased => biased as i32 - 1022,
    }
}

/// Numbers near `1.5·2⁵²` are spaced 1 apart. So adding `ROUNDER * step` to a number under
/// `2⁵¹·step` rounds it to a multiple of `step`, and leaves that multiple in the sum's low bits.
pub(super) const ROUNDER: f64 = (3u64 << 51) as f64;

/// The most bits in one limb that keep a term within the rounder's range.
const MOST_LIMB_BITS: i32 = 50;

/// Enough to keep every digit of 1 beside the largest value that is accepted.
const MOST_BITS: i32 = 1100;

/// A fixed-point format: per column, a few limbs of ever finer steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FixedPoint {
    /// One row per limb.
    rounders: Matrix,
    /// What one count stands for: each rounder over `ROUNDER`.
    pub(super) steps: Matrix,
    /// The rounders for the weights, which are at most 1.
    pub(super) weight_rounders: Vec<f64>,
    /// Whether values may be missing. The weight that each column lacks is then counted too.
    pub(super) gaps: bool,
}

impl FixedPoint {
    /// A format for up to `terms` values within `±bounds`, that resolves `bits` binary digits below
    /// each bound, and `weight_bits` digits of each weight.
    pub fn new(bounds: &[f64], bits: i32, weight_bits: i32, terms: u64) -> FixedPoint {
        // A term adds at most 2^limb_bits to a limb, and there are under 2^(log + 1) terms. So a
        // counter stays under 2⁶², which leaves an `i64` room for the difference of two sums.
        let log = terms.max(1).ilog2() as i32;
        let limb_bits = (61 - log).min(MOST_LIMB_BITS);
        let limbs = |bits: i32| (bits.clamp(1, MOST_BITS) + limb_bits - 1) / limb_bits;
        let step = |bound: f64, limb: i32| two_to(exponent_above(bound) - limb_bits * (limb + 1));

        let mut steps = Matrix::zeros(limbs(bits) as usize, bounds.len());
        for (limb, row) in (0..).zip(steps.rows_mut()) {
            for (to, &bound) in row.iter_mut().zip(bounds) {
                *to = step(bound, limb);
            }
        }
        let mut rounders = steps.clone();
        rounders.values_mut().iter_mut().for_each(|step| *step *= ROUNDER);
        let weight_rounders = (0..limbs(weight_bits)).map(|limb| ROUNDER * step(1.0, limb));
        FixedPoint { rounders, steps, weight_rounders: weight_rounders.collect(), gaps: false }
    }

    /// The same format, for rows that have gaps if `gaps` says so.
    pub fn with_gaps(self, gaps: bool) -> FixedPoint {
        FixedPoint { gaps, ..self }
    }

    /// An upper bound on the distance by which rounding moves one term.
    pub fn resolution(&self) -> f64 {
        self.steps[self.steps.len() - 1].iter().sum()
    }

    /// The counters of the values. Those of the weight follow them, and then with gaps, limb by
    /// limb, those of the weight that each column lacks.
    pub(super) fn value_counters(&self) -> usize {
        self.rounders.values().len()
    }

    pub(super) fn counters(&self) -> usize {
        let lacking = if self.gaps { self.steps[0].len() } else { 0 };
        self.value_counters() + self.weight_rounders.len() * (1 + lacking)
    }

    /// Adds `weight * row`, and the weight, to `counters`.
    #[inline(always)]
    pub(super) fn add_row<S: Simd>(&self, s: S, row: &[f64], weight: f64, counters: &mut [i64]) {
        debug_assert!(weight.abs() <= 1.0 && row.len() == self.steps[0].len());
        let zeroed;
        let mut row = row;
        if self.gaps && row.iter().fold(false, |any, value| any | value.is_nan()) {
            self.count_gaps(row, weight, counters);
            zeroed =
                Vec::from_iter(row.iter().map(|&value| if value.is_nan() { 0.0 } else { value }));
            row = &zeroed;
        }
        let rounders = self.rounders.values();
        let (counters, weight_counters) = counters.split_at_mut(rounders.len());
        match self.rounders.len() {
            1 => add_one_limb(s, row, weight, rounders, counters),
            2 => add_two_limbs(s, row, weight, rounders, counters),
            _ => add_many_limbs(row, weight, rounders, counters),
        }
        let mut rest = weight;
        for (counter, &rounder) in weight_counters.iter_mut().zip(&self.weight_rounders) {
            *counter += cut_scalar(&mut rest, rounder);
        }
    }

    /// Adds a row's weight to what each of its missing columns lacks.
    #[inline(always)]
    fn count_gaps(&self, row: &[f64], weight: f64, counters: &mut [i64]) {
        let lacking = &mut counters[self.value_counters() + self.weight_rounders.len()..];
        let mut rest = weight;
        for (lacking, &rounder) in lacking.chunks_exact_mut(row.len()).zip(&self.weight_rounders) {
            let steps = cut_scalar(&mut rest, rounder);
            for (counter, value) in lacking.iter_mut().zip(row) {
                *counter += if value.is_nan() { steps } else { 0 };
            }
        }
    }

    /// The same for one column of `TILE` rows. Returns the column with `anchor` in its gaps.
    #[inline(always)]
    fn count_column_gaps(
        &self,
        (j, column): (usize, &[f64; TILE]),
        anchor: f64,
        weights: &[f64; TILE],
        counters: &mut [i64],
    ) -> [f64; TILE] {
        let (mut filled, mut rest) = (*column, [0.0; TILE]);
        for lane in 0..TILE {
            let is_missing = column[lane].is_nan();
            filled[lane] = if is_missing { anchor } else { column[lane] };
            rest[lane] = if is_missing { weights[lane] } else { 0.0 };
        }
        let lacking = &mut counters[self.value_counters() + self.weight_rounders.len()..];
        for (lacking, &rounder) in
            lacking.chunks_exact_mut(self.steps[0].len()).zip(&self.weight_rounders)
        {
            lacking[j] += cut_lanes(&mut rest, rounder);
        }
        filled
    }

    /// Adds `TILE` rows, given by column and taken as differences from `anchor`, with these weights.
    #[inline(always)]
    pub(super) fn add_columns(
        &self,
        columns: &[[f64; TILE]],
        anchor: &[f64],
        weights: &[f64; TILE],
        counters: &mut [i64],
    ) {
        let rounders = self.rounders.values();
        let stride = anchor.len();
        for (j, (column, anchor)) in columns.iter().zip(anchor).enumerate() {
            let filled;
            let mut column = column;
            if self.gaps {
                filled = self.count_column_gaps((j, column), *anchor, weights, counters);
                column = &filled;
            }
            if rounders.len() == stride {
                let mut sum = 0;
                for lane in 0..TILE {
                    sum += cut_scalar(&mut ((column[lane] - anchor) * weights[lane]), rounders[j]);
                }
                counters[j] += sum;
                continue;
            }
            let mut rest = *column;
            for lane in 0..TILE {
                rest[lane] = (rest[lane] - anchor) * weights[lane];
            }
            for limb in 0..self.rounders.len() {
                counters[limb * stride + j] += cut_lanes(&mut rest, rounders[limb * stride + j]);
            }
        }
        let mut rest = *weights;
        for (limb, &rounder) in self.weight_rounders.iter().enumerate() {
            counters[rounders.len() + limb] += cut_lanes(&mut rest, rounder);
        }
    }
}

// The two common cases are laid out so that no index is checked inside the loop.
#[inline(always)]
fn add_one_limb<S: Simd>(s: S, row: &[f64], weight: f64, rounders: &[f64], counters: &mut [i64]) {
    let n = S::LANES_D;
    let limbs = rounders.chunks_exact(n).zip(counters.chunks_exact_mut(n));
    for (values, (rounders, counters)) in row.chunks_exact(n).zip(limbs) {
        cut(s, s.mul_d(s.load_d(values), s.splat_d(weight)), rounders, counters);
    }
}

#[inline(always)]
fn add_two_limbs<S: Simd>(s: S, row: &[f64], weight: f64, rounders: &[f64], counters: &mut [i64]) {
    let n = S::LANES_D;
    let weight = s.splat_d(weight);
    let (coarse, fine) = counters.split_at_mut(row.len());
    let counters = coarse.chunks_exact_mut(n).zip(fine.chunks_exact_mut(n));
    let rounders = rounders.chunks_exact(n).zip(rounders[row.len()..].chunks_exact(n));
    for ((values, counters), rounders) in row.chunks_exact(n).zip(counters).zip(rounders) {
        let values = s.load_d(values);
        let minus_taken = cut(s, s.mul_d(values, weight), rounders.0, counters.0);
        // Taking the product again keeps the digits that rounding it lost.
        cut(s, s.exact_fma_d(values, weight, minus_taken), rounders.1, counters.1);
    }
}

#[inline(always)]
fn add_many_limbs(row: &[f64], weight: f64, rounders: &[f64], counters: &mut [i64]) {
    for (first, values) in (0..).step_by(8).zip(row.as_chunks::<8>().0) {
        let mut products = [0.0; 8];
        let mut lost = [0.0; 8];
        for lane in 0..8 {
            products[lane] = values[lane] * weight;
            lost[lane] = values[lane].mul_add(weight, -products[lane]);
        }
        cut_through(products, &rounders[first..], &mut counters[first..], row.len());
        cut_through(lost, &rounders[first..], &mut counters[first..], row.len());
    }
}

/// Adds the whole steps in `values` to `counters`, and returns minus what that took.
#[inline(always)]
fn cut<S: Simd>(s: S, values: S::D, rounders: &[f64], counters: &mut [i64]) -> S::D {
    let rounders = s.load_d(rounders);
    let rounded = s.add_d(values, rounders);
    s.tally_d(counters, rounded, rounders);
    s.sub_d(rounders, rounded)
}

/// Cuts eight columns limb by limb until nothing is left, so that one column with a vast range
/// does not slow the others.
#[inline(always)]
fn cut_through(mut rest: [f64; 8], rounders: &[f64], counters: &mut [i64], stride: usize) {
    let mut at = 0;
    while at < rounders.len() && rest.iter().fold(false, |any, &value| any | (value != 0.0)) {
        let (rounders, counters) = (&rounders[at..][..8], &mut counters[at..][..8]);
        for lane in 0..8 {
            counters[lane] += cut_scalar(&mut rest[lane], rounders[lane]);
        }
        at += stride;
    }
}

#[inline(always)]
fn cut_scalar(rest: &mut f64, rounder: f64) -> i64 {
    let rounded = *rest + rounder;
    *rest -= rounded - rounder;
    rounded.to_bits().wrapping_sub(rounder.to_bits()) as i64
}

#[inline(always)]
fn cut_lanes(rest: &mut [f64; TILE], rounder: f64) -> i64 {
    let mut sum = 0;
    for value in rest {
        sum += cut_scalar(value, rounder);
    }
    sum
}
