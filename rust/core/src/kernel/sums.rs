//! Per-cluster sums that do not depend on the order of their terms.
//!
//! They are kept in fixed point. So blocks merge in any order, and a row that leaves a cluster
//! takes out just what it put in.

use super::fixed_point::{FixedPoint, ROUNDER};
use super::matrix::{Aligned, Matrix};
use super::simd::dispatch;
use super::wide::Wide;
use serde::{Deserialize, Serialize};

/// Per cluster, the weighted sum of its rows and their total weight, in one format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sums {
    /// Empty for a cluster that no row has touched.
    clusters: Vec<Aligned<i64>>,
}

impl Sums {
    #[inline(always)]
    fn counters(&mut self, format: &FixedPoint, cluster: usize) -> &mut [i64] {
        if self.clusters.get(cluster).is_none_or(|counters| counters.is_empty()) {
            self.open(cluster, format.counters());
        }
        &mut self.clusters[cluster]
    }

    #[cold]
    fn open(&mut self, cluster: usize, len: usize) {
        self.clusters.resize_with(self.clusters.len().max(cluster + 1), Aligned::default);
        self.clusters[cluster] = Aligned::zeros(len);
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

    /// Adds `lanes` of rows, given by column, to one cluster with the given weights. Each is taken
    /// as its difference from `anchor`.
    #[inline(always)]
    pub(crate) fn add_columns<const N: usize>(
        &mut self,
        format: &FixedPoint,
        columns: &[[f64; N]],
        anchor: &[f64],
        cluster: usize,
        weights: &[f64; N],
    ) {
        format.add_columns(columns, anchor, weights, self.counters(format, cluster));
    }

    /// Adds other sums in the same format, `times` over.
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
    pub fn weight(&self, format: &FixedPoint, cluster: usize) -> f64 {
        self.wide_weight(format, cluster).value()
    }

    fn wide_weight(&self, format: &FixedPoint, cluster: usize) -> Wide {
        let counters =
            self.clusters.get(cluster).and_then(|all| all.get(format.value_counters()..));
        let limbs = counters.unwrap_or_default().iter().zip(&format.weight_rounders);
        limbs.fold(Wide::ZERO, |sum, (&count, rounder)| sum.add_steps(count, rounder / ROUNDER))
    }

    /// Writes a cluster's mean, unless it has no weight. Where its rows agree in a column, the mean
    /// is exactly their value.
    pub fn mean(&self, format: &FixedPoint, cluster: usize, mean: &mut [f64]) -> MeanFacts {
        let weight = self.wide_weight(format, cluster);
        let mut error = 0.0;
        if weight.value() > 0.0 {
            let counters = &self.clusters[cluster];
            error = dispatch!(_s => divide(counters, format.steps.values(), weight, mean));
        }
        MeanFacts { weight: weight.value(), error }
    }

    /// Moves each of `points` to its cluster's mean, if it has one, and returns the weights.
    pub fn means(&self, format: &FixedPoint, points: &mut Matrix) -> Vec<f64> {
        points.rows_mut().enumerate().map(|(c, point)| self.mean(format, c, point).weight).collect()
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
