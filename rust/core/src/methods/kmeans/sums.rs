//! A partition's exact sums, and the means that follow from them.

use super::first::FirstAssignment;
use super::moves::{Accepted, GAIN_ROUNDING, Mover};
use super::players::{Players, row_state};
use super::{Start, on_sphere};
use crate::error::{Error, Result};
use crate::hartigan::{Geometry, Means};
use crate::kernel::TILE;
use crate::kernel::distance::{squared, to_labelled};
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{Sum, Sums};
use crate::kernel::total::Total;
use crate::methods::prepared::Prepared;
use crate::runtime::Executor;
use crate::table::{Space, Sphere, Table, role};
use crate::tuning::work::PARALLEL_VALUES;

/// The sums are exact, so the means depend on the partition alone, and gather no rounding.
pub(super) struct ClusterSums {
    pub means: Means,
    pub sums: Sums,
    pub format: FixedPoint,
    /// The length of the lists that the rows were given with it.
    pub list_len: usize,
    resolution: f64,
}

impl ClusterSums {
    /// Gives the rows their first labels. Also returns the points that their first bounds refer to, and about
    /// the sum of squares. An empty cluster keeps its starting point.
    pub fn new(
        table: &mut Table,
        prepared: &Prepared,
        start: Start,
        list_len: usize,
    ) -> Result<(Self, Matrix, f64)> {
        let (first, sums, cost) = match start {
            Start::Points(points) => {
                let points = on_sphere(table, points);
                let (sums, cost) =
                    table.run(&FirstAssignment::new(&points, &prepared.format, list_len))?;
                (points, sums, Some(cost.value()))
            }
            Start::Labels(labels, clusters) => {
                set_labels(table, labels, clusters, list_len)?;
                (
                    Matrix::zeros(clusters, table.width()),
                    prepared.sums_by_label(table, clusters)?,
                    None,
                )
            }
        };
        let mut new = ClusterSums {
            means: Means::new(first.clone(), prepared.stats.has_gaps(), Sphere::of(&table.space)),
            sums,
            format: prepared.format.clone(),
            list_len,
            resolution: prepared.resolution(),
        };
        let gain = new.update_means(&Vec::from_iter(new.sums.touched()), None, table.executor)?;
        let cost = cost.map_or_else(|| new.sum_of_squares(table), |cost| Ok(cost - gain))?;
        Ok((new, first, cost))
    }

    /// The means. Where a cluster has no value at all, its point is the table's mean.
    pub fn points(&self, space: &Space) -> Matrix {
        let mut points = self.means.points.clone();
        let inverse_weights = self.means.by_column().map_or(&[][..], Matrix::values);
        for (value, inverse) in points.values_mut().iter_mut().zip(inverse_weights) {
            *value = if inverse.is_infinite() { f64::NAN } else { *value };
        }
        space.gaps.fill(&mut points);
        points
    }

    /// The weight of all rows.
    pub fn weight(&self) -> f64 {
        (0..self.means.len()).map(|cluster| self.sums.weight(&self.format, cluster)).sum()
    }

    fn sum_of_squares(&self, table: &mut Table) -> Result<f64> {
        let total = table.fold(|block, work, total: &mut Total| {
            let mut distances = [0.0; TILE];
            for rows in block.with_role(role::MEMBER).chunks(TILE) {
                block.rows.exact(rows, &mut work.exact);
                to_labelled(&work.exact, &block.labels(rows), &self.means.points, &mut distances);
                total.add(&distances[..rows.len()], &block.rows.weights(rows));
            }
            Ok(())
        })?;
        Ok(total.value())
    }

    /// Adds changes to the sums.
    pub fn add(&mut self, changes: &Sums, executor: &Executor) -> Result<()> {
        self.update_means(&Vec::from_iter(changes.touched()), Some(changes), executor).map(drop)
    }

    /// Returns what the new means gain: `Σ W·|new mean - old mean|²` over these clusters, which are in order.
    fn update_means(
        &mut self,
        clusters: &[usize],
        changes: Option<&Sums>,
        executor: &Executor,
    ) -> Result<f64> {
        let Means { points, inverse_weight, mean_error, geometry } = &mut self.means;
        let stride = points[0].len();
        let sums = self.sums.first_mut(points.len()).iter_mut().enumerate();
        let all = sums.zip(points.rows_mut()).zip(inverse_weight.iter_mut().zip(mean_error));
        let mut gains = vec![0.0; clusters.len()];
        let rule = MeanRule {
            format: &self.format,
            sphere: geometry.sphere(),
            resolution: self.resolution,
        };
        let chosen = at_places(all, clusters).zip(&mut gains);
        let parallel = clusters.len() * stride > PARALLEL_VALUES;
        executor.fold(
            chosen,
            parallel,
            || vec![0.0; stride],
            |old, (cluster, gain)| {
                let (((number, sum), point), (inverse_weight, error)) = cluster;
                if let Some(changes) = changes {
                    sum.add(changes.cluster(number), 1);
                }
                old.copy_from_slice(point);
                let weight;
                (weight, *error) = rule.apply(sum, point);
                *inverse_weight = weight.recip();
                *gain = weight * squared(old, point);
                Ok(())
            },
        )?;
        clusters.iter().for_each(|&cluster| self.weigh_columns(cluster));
        Ok(gains.iter().sum())
    }

    fn weigh_columns(&mut self, cluster: usize) {
        if let Geometry::Gaps(by_column) = &mut self.means.geometry {
            let width = by_column.width();
            let weights = &mut by_column[cluster][..width];
            self.sums.cluster(cluster).column_weights(&self.format, weights);
            weights.iter_mut().for_each(|weight| *weight = weight.recip());
        }
    }

    /// Moves the copies of one row, each of this weight.
    pub fn transfer(&mut self, row: &[f64], weight: f64, copies: u64, from: usize, to: usize) {
        debug_assert_ne!(from, to);
        // The usual case allocates nothing.
        if copies == 1 {
            self.sums.transfer(&self.format, row, weight, from, to);
        } else {
            let mut one = Sums::default();
            one.transfer(&self.format, row, weight, 0, 1);
            let sums = self.sums.first_mut(self.means.len());
            sums[from].add(one.cluster(0), copies as i64);
            sums[to].add(one.cluster(1), copies as i64);
        }
        for cluster in [from, to] {
            let rule = MeanRule {
                format: &self.format,
                sphere: self.means.geometry.sphere(),
                resolution: self.resolution,
            };
            let (weight, error) =
                rule.apply(self.sums.cluster(cluster), &mut self.means.points[cluster]);
            self.means.set_weight(cluster, weight, error);
            self.weigh_columns(cluster);
        }
    }

    /// Moves each mover that still gains against the current means, notes it as accepted, and returns
    /// the fall in the sum of squares. Copies move together: if one gains, each further one gains more.
    pub fn move_singly(&mut self, movers: &[Mover], accepted: &mut Accepted) -> f64 {
        debug_assert!(accepted.is_empty(), "the rows were not told of the last moves");
        let mut empty = Vec::from_iter(self.empty_clusters());
        let mut gain = 0.0;
        for mover in movers {
            let weight = mover.weight * mover.copies as f64;
            let among = [mover.to].into_iter().chain(empty.last().copied());
            let response = self.means.best_response(&mover.values, weight, mover.from, among);
            if response.improves {
                gain += weight * (response.stay * (1.0 - GAIN_ROUNDING) - response.join);
                self.transfer(&mover.values, mover.weight, mover.copies, mover.from, response.to);
                accepted.insert(mover.key, response.to as u32);
                empty.retain(|&cluster| cluster != response.to);
            }
        }
        gain
    }

    pub fn empty_clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.means.len()).filter(|&cluster| self.means.is_empty(cluster))
    }

    pub fn has_empty(&self) -> bool {
        self.empty_clusters().next().is_some()
    }
}

/// How a cluster's point follows from its sum.
struct MeanRule<'a> {
    format: &'a FixedPoint,
    sphere: Option<&'a Sphere>,
    resolution: f64,
}

impl MeanRule<'_> {
    /// Writes the point, and returns the weight that the move rule takes and the point's error.
    fn apply(&self, sum: &Sum, point: &mut [f64]) -> (f64, f64) {
        let mean = sum.mean(self.format, point);
        debug_assert!(mean.weight >= 0.0, "a row left a cluster that it was not in");
        // Doubling covers the rounding of the error itself.
        let error = 2.0 * mean.error + self.resolution;
        let Some(sphere) = self.sphere.filter(|_| mean.weight > 0.0) else {
            return (mean.weight, error);
        };
        // Rows are off the sphere by a few roundings too, and projecting stretches all errors.
        let length = sphere.project(point);
        let error = error + SPHERE_ROUNDING * sphere.radius;
        (mean.weight * length, if length > 0.0 { error / length } else { error })
    }
}

/// How far scaling and projecting can leave a point off the sphere, as a share of its radius.
const SPHERE_ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The items at these places, which are in order.
pub(super) fn at_places<T>(
    mut items: impl Iterator<Item = T>,
    places: &[usize],
) -> impl ExactSizeIterator<Item = T> {
    let mut passed = 0;
    places.iter().map(move |&place| {
        let skipped = place - std::mem::replace(&mut passed, place + 1);
        items.nth(skipped).expect("a place is among the items")
    })
}

/// Each label must be under `clusters`, for every row that takes part.
fn set_labels(table: &mut Table, labels: &[u32], clusters: usize, list_len: usize) -> Result<()> {
    table.walk(Some(row_state(list_len)), |block, _| {
        let (members, first) = (block.with_role(role::MEMBER), block.rows.position as usize);
        let mut players = Players::new(block, list_len);
        players.clear();
        for row in members.into_iter().map(|row| row as usize) {
            players.relabel(row, checked_label(labels, first + row, clusters)?);
        }
        Ok(())
    })
}

fn checked_label(labels: &[u32], position: usize, clusters: usize) -> Result<usize> {
    let label = labels.get(position).map(|&label| label as usize);
    label.filter(|&label| label < clusters).ok_or_else(|| {
        Error::Invalid(format!(
            "row {position} takes part in the fit, so it needs a label from 0 to {}",
            clusters - 1
        ))
    })
}
