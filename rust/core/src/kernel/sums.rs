//! Sums that do not depend on the order of their terms.
//!
//! Each term is cut into fixed-point integers, whose addition is exact. So blocks merge in any
//! order, and a row that leaves a cluster takes out just what it put in.

use super::matrix::{Aligned, Matrix, padded};
use super::simd::{Simd, dispatch};
use super::wide::Wide;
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

/// Adding `ROUNDER * step` to a smaller number rounds it to a multiple of `step`, and leaves that
/// multiple in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Enough to keep every digit of 1 beside the largest value that is accepted.
const MOST_BITS: i32 = 1100;

/// How terms are cut into integers: per column, a few limbs of ever finer steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grid {
    /// One row per limb.
    rounders: Matrix,
    /// What one count stands for: each rounder over `ROUNDER`.
    steps: Matrix,
    /// The same for the weights, which are at most 1.
    weight_rounders: Vec<f64>,
}

impl Grid {
    /// A grid for up to `terms` values within `±bounds`, that resolves `bits` binary digits below
    /// each bound, and `weight_bits` digits of each weight.
    pub fn new(bounds: &[f64], bits: i32, weight_bits: i32, terms: u64) -> Grid {
        let per_limb = (61 - terms.max(1).ilog2() as i32).min(50);
        let limbs = |bits: i32| (bits.clamp(1, MOST_BITS) + per_limb - 1) / per_limb;
        let rounder =
            |bound: f64, limb: i32| ROUNDER * two_to(exponent_above(bound) - per_limb * (limb + 1));
        let mut rounders = Matrix::zeros(limbs(bits) as usize, bounds.len());
        for (limb, row) in (0..).zip(rounders.rows_mut()) {
            row.iter_mut().zip(bounds).for_each(|(to, &bound)| *to = rounder(bound, limb));
        }
        let weight_rounders = (0..limbs(weight_bits)).map(|limb| rounder(1.0, limb)).collect();
        let mut steps = rounders.clone();
        steps.values_mut().iter_mut().for_each(|step| *step /= ROUNDER);
        Grid { rounders, steps, weight_rounders }
    }

    /// An upper bound on the distance by which rounding moves one term.
    pub fn resolution(&self) -> f64 {
        self.steps[self.steps.len() - 1].iter().sum()
    }

    fn len(&self) -> usize {
        self.rounders.values().len()
    }

    /// Adds `weight * row` to `counters`: the limbs of the values, then those of the weight.
    #[inline(always)]
    fn tally<S: Simd>(&self, s: S, row: &[f64], weight: f64, counters: &mut [i64]) {
        let (n, stride, rounders) = (S::LANES_D, row.len(), self.rounders.values());
        let (counters, weight_counters) = counters.split_at_mut(rounders.len());
        let times = s.splat_d(weight);
        if rounders.len() == 2 * stride {
            // The common cases, laid out so that no index is checked inside the loop.
            let (high, low) = counters.split_at_mut(stride);
            let counters = high.chunks_exact_mut(n).zip(low.chunks_exact_mut(n));
            let rounders = rounders.chunks_exact(n).zip(rounders[stride..].chunks_exact(n));
            for ((values, counters), rounders) in row.chunks_exact(n).zip(counters).zip(rounders) {
                let values = s.load_d(values);
                let minus_taken = cut(s, s.mul_d(values, times), rounders.0, counters.0);
                // Taking the product again keeps the digits that rounding it lost.
                cut(s, s.exact_fma_d(values, times, minus_taken), rounders.1, counters.1);
            }
        } else if rounders.len() == stride {
            let limbs = rounders.chunks_exact(n).zip(counters.chunks_exact_mut(n));
            for (values, (rounders, counters)) in row.chunks_exact(n).zip(limbs) {
                cut(s, s.mul_d(s.load_d(values), times), rounders, counters);
            }
        } else {
            for (first, values) in (0..).step_by(8).zip(row.as_chunks::<8>().0) {
                let (mut products, mut lost) = ([0.0; 8], [0.0; 8]);
                for lane in 0..8 {
                    products[lane] = values[lane] * weight;
                    lost[lane] = values[lane].mul_add(weight, -products[lane]);
                }
                cut_through(products, &rounders[first..], &mut counters[first..], stride);
                cut_through(lost, &rounders[first..], &mut counters[first..], stride);
            }
        }
        let mut rest = weight;
        for (counter, &rounder) in weight_counters.iter_mut().zip(&self.weight_rounders) {
            *counter += cut_scalar(&mut rest, rounder);
        }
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
fn cut_lanes<const N: usize>(rest: &mut [f64; N], rounder: f64) -> i64 {
    let mut sum = 0;
    for value in rest {
        sum += cut_scalar(value, rounder);
    }
    sum
}

/// Per cluster, the weighted sum of its rows and their total weight, on one `Grid`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    /// Empty for a cluster that no row has touched.
    clusters: Vec<Aligned<i64>>,
}

impl Sums {
    #[inline(always)]
    fn counters(&mut self, grid: &Grid, cluster: usize) -> &mut [i64] {
        if self.clusters.get(cluster).is_none_or(|counters| counters.is_empty()) {
            self.open(cluster, grid.len() + grid.weight_rounders.len());
        }
        &mut self.clusters[cluster]
    }

    #[cold]
    fn open(&mut self, cluster: usize, len: usize) {
        self.clusters.resize_with(self.clusters.len().max(cluster + 1), Aligned::default);
        self.clusters[cluster] = Aligned::zeros(len);
    }

    /// Adds each row to the cluster that its label names.
    pub fn add_rows(&mut self, grid: &Grid, rows: &Matrix, labels: &[u32], weights: &[f64]) {
        dispatch!(s => for ((row, &label), &weight) in rows.rows().zip(labels).zip(weights) {
            grid.tally(s, row, weight, self.counters(grid, label as usize));
        })
    }

    /// Moves a row between clusters. Rounding is symmetric, so a negative weight undoes a sum.
    pub fn transfer(&mut self, grid: &Grid, row: &[f64], weight: f64, from: usize, to: usize) {
        dispatch!(s => {
            grid.tally(s, row, -weight, self.counters(grid, from));
            grid.tally(s, row, weight, self.counters(grid, to));
        })
    }

    /// Adds `lanes` of rows, given by column, to one cluster with the given weights. Each is taken
    /// as its difference from `anchor`.
    #[inline(always)]
    pub(crate) fn add_columns<const N: usize>(
        &mut self,
        grid: &Grid,
        columns: &[[f64; N]],
        anchor: &[f64],
        cluster: usize,
        weights: &[f64; N],
    ) {
        let (counters, stride) = (self.counters(grid, cluster), padded(columns.len()));
        let rounders = grid.rounders.values();
        for (j, (column, anchor)) in columns.iter().zip(anchor).enumerate() {
            if rounders.len() == stride {
                let mut sum = 0;
                for lane in 0..N {
                    sum += cut_scalar(&mut ((column[lane] - anchor) * weights[lane]), rounders[j]);
                }
                counters[j] += sum;
                continue;
            }
            let mut rest = *column;
            for lane in 0..N {
                rest[lane] = (rest[lane] - anchor) * weights[lane];
            }
            for limb in 0..grid.rounders.len() {
                counters[limb * stride + j] += cut_lanes(&mut rest, rounders[limb * stride + j]);
            }
        }
        let mut rest = *weights;
        for (limb, &rounder) in grid.weight_rounders.iter().enumerate() {
            counters[rounders.len() + limb] += cut_lanes(&mut rest, rounder);
        }
    }

    /// Adds other sums on the same grid, `times` over.
    pub fn merge(&mut self, other: &Sums, times: i64) {
        for cluster in other.touched() {
            let theirs = &other.clusters[cluster];
            if self.clusters.get(cluster).is_none_or(|ours| ours.is_empty()) {
                self.open(cluster, theirs.len());
            }
            let ours = &mut self.clusters[cluster];
            dispatch!(_s => for (ours, theirs) in ours.iter_mut().zip(theirs.iter()) {
                *ours += times * theirs;
            })
        }
    }

    /// The sums with every row in cluster 0.
    pub fn pooled(&self) -> Sums {
        let mut pooled = Sums::default();
        for cluster in self.touched() {
            pooled.merge(&Sums { clusters: vec![self.clusters[cluster].clone()] }, 1);
        }
        pooled
    }

    /// The clusters that any row has entered or left.
    pub fn touched(&self) -> impl Iterator<Item = usize> {
        (0..self.clusters.len()).filter(|&cluster| !self.clusters[cluster].is_empty())
    }

    /// A cluster's total weight.
    pub fn weight(&self, grid: &Grid, cluster: usize) -> f64 {
        self.wide_weight(grid, cluster).value()
    }

    fn wide_weight(&self, grid: &Grid, cluster: usize) -> Wide {
        let counters = self.clusters.get(cluster).and_then(|all| all.get(grid.len()..));
        let limbs = counters.unwrap_or_default().iter().zip(&grid.weight_rounders);
        limbs.fold(Wide::ZERO, |sum, (&count, rounder)| sum.add_steps(count, rounder / ROUNDER))
    }

    /// Writes a cluster's mean, unless it has no weight. Where its rows agree in a column, the mean
    /// is exactly their value.
    pub fn mean(&self, grid: &Grid, cluster: usize, mean: &mut [f64]) -> MeanFacts {
        let weight = self.wide_weight(grid, cluster);
        let mut error = 0.0;
        if weight.value() > 0.0 {
            let (counters, steps) = (&self.clusters[cluster], grid.steps.values());
            error = dispatch!(_s => divide(counters, steps, weight, mean));
        }
        MeanFacts { weight: weight.value(), error }
    }

    /// Moves each of `points` to its cluster's mean, if it has one, and returns the weights.
    pub fn means(&self, grid: &Grid, points: &mut Matrix) -> Vec<f64> {
        points.rows_mut().enumerate().map(|(c, point)| self.mean(grid, c, point).weight).collect()
    }
}

/// What goes with a cluster's mean.
pub struct MeanFacts {
    /// The cluster's total weight.
    pub weight: f64,
    /// The distance by which rounding to `f64` moved the mean.
    pub error: f64,
}

/// Writes the sums in `counters` over `weight`, and returns the length of their rounding errors.
#[inline(always)]
fn divide(counters: &[i64], steps: &[f64], weight: Wide, mean: &mut [f64]) -> f64 {
    let (stride, mut squared_errors) = (mean.len(), [0.0; 8]);
    for (first, mean) in (0..).step_by(8).zip(mean.as_chunks_mut::<8>().0) {
        let (mut high, mut low) = ([0.0; 8], [0.0; 8]);
        let mut at = first;
        while at < steps.len() {
            let (counts, steps) = (&counters[at..][..8], &steps[at..][..8]);
            for lane in 0..8 {
                let sum = Wide { high: high[lane], low: low[lane] };
                Wide { high: high[lane], low: low[lane] } =
                    sum.add_steps(counts[lane], steps[lane]);
            }
            at += stride;
        }
        for lane in 0..8 {
            let (quotient, error) = Wide { high: high[lane], low: low[lane] }.over(weight);
            mean[lane] = quotient;
            squared_errors[lane] += error * error;
        }
    }
    squared_errors.iter().sum::<f64>().sqrt()
}

/// The exact sum of non-negative numbers of any magnitude.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Total {
    /// Mantissas, binned by the top six bits of their exponent and shifted by the other five.
    bins: Vec<u128>,
}

impl Total {
    /// Adds `weight * value` for each pair.
    pub fn add(&mut self, values: &[f64], weights: &[f64]) {
        self.bins.resize(64, 0);
        let (mut current, mut sum) = (0, 0u128);
        for (value, weight) in values.iter().zip(weights) {
            let bits = (value * weight).to_bits();
            let exponent = (bits >> 52 & 0x7ff) as usize;
            if exponent == 0 {
                continue;
            }
            if exponent / 32 != current {
                self.bins[current] += sum;
                (current, sum) = (exponent / 32, 0);
            }
            sum += u128::from(bits & ((1 << 52) - 1) | 1 << 52) << (exponent % 32);
        }
        self.bins[current] += sum;
    }

    /// Adds another total.
    pub fn merge(&mut self, other: &Total) {
        self.bins.resize(64, 0);
        self.bins.iter_mut().zip(&other.bins).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// The sum, rounded.
    pub fn value(&self) -> f64 {
        let filled = (0..).zip(&self.bins).filter(|&(_, &sum)| sum > 0);
        let scaled = filled.map(|(bin, &sum)| sum as f64 * two_to(-53) * two_to(32 * bin - 1022));
        scaled.fold(0.0, |total, part| total + part)
    }
}
