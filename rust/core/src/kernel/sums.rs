//! Per-cluster sums that do not depend on the order of their terms.
//!
//! They are kept in fixed point. So blocks merge in any order, and a row that leaves a cluster
//! takes out just what it put in.

use super::TILE;
use super::fixed_point::{FixedPoint, ROUNDER};
use super::matrix::{Aligned, Matrix};
use super::simd::dispatch;
use super::wide::Wide;
use crate::runtime::slots::Slots;
use crate::runtime::{Merge, merge_fields};
use crate::tuning::work::CACHED_VALUES;
use serde::{Deserialize, Serialize};

/// Per cluster, the weighted sum of its rows and their total weight, in one format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    clusters: Vec<Sum>,
}

impl Sums {
    #[inline(always)]
    fn counters(&mut self, format: &FixedPoint, cluster: usize) -> &mut [i64] {
        if self.clusters.get(cluster).is_none_or(|sum| sum.0.is_empty()) {
            self.open(cluster, format);
        }
        &mut self.clusters[cluster].0
    }

    #[cold]
    fn open(&mut self, cluster: usize, format: &FixedPoint) {
        self.cluster_mut(cluster).counters(format);
    }

    /// Adds each row to the cluster that its label names.
    pub fn add_rows(
        &mut self,
        format: &FixedPoint,
        rows: &Matrix,
        labels: &[u32],
        weights: &[f64],
    ) {
        dispatch!(s => for ((row, &label), &weight) in rows.rows().zip(labels).zip(weights) {
            format.add_row(s, row, weight, self.counters(format, label as usize));
        })
    }

    /// Adds a row to a cluster.
    pub fn add(&mut self, format: &FixedPoint, row: &[f64], weight: f64, cluster: usize) {
        dispatch!(s => format.add_row(s, row, weight, self.counters(format, cluster)))
    }

    /// Moves a row between clusters. Rounding is symmetric, so a negative weight undoes a sum.
    pub fn transfer(
        &mut self,
        format: &FixedPoint,
        row: &[f64],
        weight: f64,
        from: usize,
        to: usize,
    ) {
        dispatch!(s => {
            format.add_row(s, row, -weight, self.counters(format, from));
            format.add_row(s, row, weight, self.counters(format, to));
        })
    }

    /// Adds a tile of rows, given by column, to one cluster with the given weights. Each is taken
    /// as its difference from `anchor`.
    #[inline(always)]
    pub(crate) fn add_columns(
        &mut self,
        format: &FixedPoint,
        columns: &[[f64; TILE]],
        anchor: &[f64],
        cluster: usize,
        weights: &[f64; TILE],
    ) {
        format.add_columns(columns, anchor, weights, self.counters(format, cluster));
    }

    /// One touched cluster's sum.
    pub fn cluster(&self, cluster: usize) -> &Sum {
        &self.clusters[cluster]
    }

    fn cluster_mut(&mut self, cluster: usize) -> &mut Sum {
        &mut self.first_mut(cluster + 1)[cluster]
    }

    /// The sums of the first `len` clusters.
    pub fn first_mut(&mut self, len: usize) -> &mut [Sum] {
        self.clusters.resize_with(self.clusters.len().max(len), Sum::default);
        &mut self.clusters[..len]
    }

    /// The sums with every row in cluster 0.
    pub fn pooled(&self) -> Sums {
        let mut pooled = Sums::default();
        for cluster in self.touched() {
            pooled.cluster_mut(0).add(&self.clusters[cluster], 1);
        }
        pooled
    }

    /// The clusters that any row has entered or left.
    pub fn touched(&self) -> impl Iterator<Item = usize> {
        (0..self.clusters.len()).filter(|&cluster| !self.clusters[cluster].0.is_empty())
    }

    /// A cluster's total weight.
    pub fn weight(&self, format: &FixedPoint, cluster: usize) -> f64 {
        self.clusters.get(cluster).map_or(0.0, |sum| sum.weight(format).value())
    }

    /// Per cluster, the weight of each column's values.
    pub fn column_weights(&self, format: &FixedPoint, clusters: usize) -> Matrix {
        let mut weights = Matrix::zeros(clusters, format.steps.width());
        for (sum, row) in self.clusters.iter().zip(weights.rows_mut()) {
            sum.column_weights(format, &mut row[..format.steps.width()]);
        }
        weights
    }

    /// As [`Sum::mean`].
    pub fn mean(&self, format: &FixedPoint, cluster: usize, mean: &mut [f64]) -> MeanFacts {
        self.clusters.get(cluster).unwrap_or(&Sum::default()).mean(format, mean)
    }

    /// Moves each of `points` to its cluster's mean, if it has one, and returns the weights.
    pub fn means(&self, format: &FixedPoint, points: &mut Matrix) -> Vec<f64> {
        points.rows_mut().enumerate().map(|(c, point)| self.mean(format, c, point).weight).collect()
    }
}

merge_fields!(Sums: clusters);

impl Merge for Sum {
    fn merge(&mut self, other: Sum) {
        if self.0.is_empty() { *self = other } else { self.add(&other, 1) }
    }
}

/// One cluster's counters. There are none until a row has touched it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sum(Aligned<i64>);

impl Sum {
    #[inline(always)]
    fn counters(&mut self, format: &FixedPoint) -> &mut [i64] {
        if self.0.is_empty() {
            self.0 = Aligned::zeros(format.counters());
        }
        &mut self.0
    }

    /// Adds another sum in the same format, `times` over.
    pub fn add(&mut self, other: &Sum, times: i64) {
        if self.0.is_empty() {
            self.0 = Aligned::zeros(other.0.len());
        }
        let pairs = self.0.iter_mut().zip(other.0.iter());
        match times {
            1 => dispatch!(_s => pairs.for_each(|(ours, theirs)| *ours += theirs)),
            _ => pairs.for_each(|(ours, theirs)| *ours += times * theirs),
        }
    }

    fn weight(&self, format: &FixedPoint) -> Wide {
        let counters = self.0.get(format.value_counters()..).unwrap_or_default();
        let limbs = counters.iter().zip(&format.weight_rounders);
        limbs.fold(Wide::ZERO, |sum, (&count, rounder)| sum.add_steps(count, rounder / ROUNDER))
    }

    /// Per limb and column, the counts of the weight that the column lacks. There are none without gaps.
    fn lacking(&self, format: &FixedPoint) -> &[i64] {
        self.0.get(format.value_counters() + format.weight_rounders.len()..).unwrap_or_default()
    }

    /// The weight of the rows that have a value in column `j`.
    fn column_weight(&self, format: &FixedPoint, j: usize) -> Wide {
        let counters = self.0.get(format.value_counters()..).unwrap_or_default();
        let limbs = counters.iter().zip(&format.weight_rounders).enumerate();
        limbs.fold(Wide::ZERO, |sum, (limb, (&count, rounder))| {
            let lacking = self.lacking(format).get(limb * format.steps[0].len() + j);
            sum.add_steps(count - lacking.unwrap_or(&0), rounder / ROUNDER)
        })
    }

    /// Writes the weight of each column's values.
    pub fn column_weights(&self, format: &FixedPoint, out: &mut [f64]) {
        if self.lacking(format).iter().all(|&count| count == 0) {
            return out.fill(self.weight(format).value());
        }
        out.iter_mut()
            .enumerate()
            .for_each(|(j, out)| *out = self.column_weight(format, j).value());
    }

    /// Corrects the columns with gaps of a mean, which was `before`. Returns the length of their errors.
    fn mend_gaps(&self, format: &FixedPoint, before: &[f64], mean: &mut [f64]) -> f64 {
        let (stride, steps) = (mean.len(), format.steps.values());
        let has_gap =
            |j: &usize| self.lacking(format)[*j..].iter().step_by(stride).any(|&count| count != 0);
        let mut squared_error = 0.0;
        for j in (0..stride).filter(has_gap) {
            let weight = self.column_weight(format, j);
            let limbs = (j..steps.len()).step_by(stride);
            let sum = limbs.fold(Wide::ZERO, |sum, at| sum.add_steps(self.0[at], steps[at]));
            let error;
            (mean[j], error) =
                if weight.value() > 0.0 { sum.over(weight) } else { (before[j], 0.0) };
            squared_error += error * error;
        }
        squared_error.sqrt()
    }

    /// Writes the cluster's mean, in each column that has any weight. Where its rows agree in a column,
    /// the mean is exactly their value.
    pub fn mean(&self, format: &FixedPoint, mean: &mut [f64]) -> MeanFacts {
        let weight = self.weight(format);
        let mut error = 0.0;
        if weight.value() > 0.0 {
            let before =
                self.lacking(format).iter().any(|&count| count != 0).then(|| mean.to_vec());
            error = dispatch!(_s => divide(&self.0, format.steps.values(), weight, mean));
            error += before.map_or(0.0, |before| self.mend_gaps(format, &before, mean));
        }
        MeanFacts { weight: weight.value(), error }
    }
}

/// Sums that all threads add to, for models too large for each thread to have its own.
#[derive(Default, Serialize, Deserialize)]
pub struct SharedSums(Slots<Sum>);

impl SharedSums {
    /// Empty sums for this many clusters.
    pub fn new(clusters: usize) -> SharedSums {
        SharedSums(Slots::new(clusters))
    }

    /// Whether each thread is to have sums of its own, since they fit its cache.
    fn is_small(&self, width: usize) -> bool {
        self.0.len() * width <= CACHED_VALUES
    }

    /// Adds a row to a cluster, here or in the thread's `own` sums.
    pub fn add(
        &self,
        own: &mut Sums,
        format: &FixedPoint,
        row: &[f64],
        weight: f64,
        cluster: usize,
    ) {
        if self.is_small(row.len()) {
            return own.add(format, row, weight, cluster);
        }
        let mut sum = self.0.lock(cluster);
        dispatch!(s => format.add_row(s, row, weight, sum.counters(format)));
    }

    /// As [`Sums::add_rows`].
    pub fn add_rows(
        &self,
        own: &mut Sums,
        format: &FixedPoint,
        rows: &Matrix,
        labels: &[u32],
        weights: &[f64],
    ) {
        if self.is_small(rows.width()) {
            return own.add_rows(format, rows, labels, weights);
        }
        for ((row, &label), &weight) in rows.rows().zip(labels).zip(weights) {
            self.add(own, format, row, weight, label as usize);
        }
    }

    /// As [`Sums::transfer`].
    pub fn transfer(
        &self,
        own: &mut Sums,
        format: &FixedPoint,
        row: &[f64],
        weight: f64,
        from: usize,
        to: usize,
    ) {
        self.add(own, format, row, -weight, from);
        self.add(own, format, row, weight, to);
    }

    /// Moves all that was added to these sums.
    pub fn drain_into(&self, sums: &mut Sums) {
        sums.merge(Sums { clusters: self.0.take().collect() });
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
    let stride = mean.len();
    let mut squared_errors = [0.0; 8];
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
