//! A partition's exact sums, and the means that follow from them.

use super::lists::first::{FirstLists, Groups};
use super::moves::{Accepted, GAIN_ROUNDING, Mover};
use super::row_state::{AT_ONCE, FirstAssignment, NEVER, PLAYERS, Players};
use super::rule::Means;
use crate::error::{Error, Result};
use crate::kernel::TILE;
use crate::kernel::distance::{squared, to_labelled};
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{Sum, Sums};
use crate::kernel::total::Total;
use crate::methods::assign::Assign;
use crate::methods::prepared::Prepared;
use crate::runtime::Executor;
use crate::table::{Sphere, Table, role};
use crate::tuning::work::PARALLEL_VALUES;

/// The sums are exact, so the means depend on the partition alone, and gather no rounding.
pub(super) struct ClusterSums {
    pub means: Means,
    pub sums: Sums,
    pub format: FixedPoint,
    /// The points that the rows were first assigned to, and that their first bounds refer to.
    pub start: Matrix,
    /// About the sum of squares of the first partition, if it was asked for.
    pub first_cost: f64,
    /// Whether the rows were given candidate lists with it.
    pub has_lists: bool,
    resolution: f64,
}

impl ClusterSums {
    /// An empty cluster keeps its starting point.
    fn new(
        table: &Table,
        prepared: &Prepared,
        start: Matrix,
        sums: Sums,
        cost: f64,
    ) -> Result<Self> {
        let mut new = ClusterSums {
            means: Means::new(start.clone()).with_gaps(prepared.stats.has_gaps()),
            sums,
            format: prepared.format.clone(),
            start,
            first_cost: cost,
            has_lists: false,
            resolution: prepared.resolution(),
        };
        new.means.sphere = Sphere::of(&table.space);
        let touched = Vec::from_iter(new.sums.touched());
        new.first_cost -= new.update_means(&touched, None, table.executor)?;
        Ok(new)
    }

    /// Puts each row with its nearest point.
    pub fn from_points(
        table: &mut Table,
        prepared: &Prepared,
        mut points: Matrix,
        wants_cost: bool,
    ) -> Result<Self> {
        if let Some(sphere) = Sphere::of(&table.space) {
            sphere.project_all(&mut points);
        }
        let assign = Assign::new(&points, &prepared.format);
        let (sums, cost) = table.run(&FirstAssignment { assign, wants_cost })?;
        ClusterSums::new(table, prepared, points, sums, cost.value())
    }

    /// Puts each row with a near point, which it finds through the groups that the points are in.
    pub fn from_groups(
        table: &mut Table,
        prepared: &Prepared,
        mut points: Matrix,
        groups: &Groups,
    ) -> Result<Self> {
        if let Some(sphere) = Sphere::of(&table.space) {
            sphere.project_all(&mut points);
        }
        let (sums, cost) = table.run(&FirstLists::new(&points, groups, &prepared.format))?;
        Ok(ClusterSums {
            has_lists: true,
            ..ClusterSums::new(table, prepared, points, sums, cost.value())?
        })
    }

    /// Gives each row its label, which must be under `clusters` for every row that takes part.
    pub fn from_labels(
        table: &mut Table,
        prepared: &Prepared,
        labels: &[u32],
        clusters: usize,
    ) -> Result<Self> {
        table.walk(Some(PLAYERS), |block, _| {
            let members = block.with_role(role::MEMBER);
            let mut players = Players::new(block.label, block.state);
            players.recheck_at.fill(NEVER);
            for row in members.into_iter().map(|row| row as usize) {
                let position = block.rows.position as usize + row;
                players.relabel(row, checked_label(labels, position, clusters)?);
                players.recheck_at[row] = AT_ONCE;
            }
            Ok(())
        })?;
        let sums = prepared.sums_by_label(table, clusters)?;
        let mut new =
            ClusterSums::new(table, prepared, Matrix::zeros(clusters, table.width()), sums, 0.0)?;
        new.start = new.means.points.clone();
        new.first_cost = new.sum_of_squares(table)?;
        Ok(new)
    }

    fn sum_of_squares(&self, table: &mut Table) -> Result<f64> {
        let totals = table.fold(|block, work, total: &mut Total| {
            let mut distances = [0.0; TILE];
            for rows in block.with_role(role::MEMBER).chunks(TILE) {
                block.rows.exact(rows, &mut work.exact);
                to_labelled(&work.exact, &block.labels(rows), &self.means.points, &mut distances);
                total.add(&distances[..rows.len()], &block.rows.weights(rows));
            }
            Ok(())
        })?;
        let mut all = Total::default();
        totals.iter().for_each(|total| all.merge(total));
        Ok(all.value())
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
        let Means { points, inverse_weight, mean_error, sphere, .. } = &mut self.means;
        let stride = points[0].len();
        let sums = self.sums.first_mut(points.len()).iter_mut().enumerate();
        let all = sums.zip(points.rows_mut()).zip(inverse_weight.iter_mut().zip(mean_error));
        let mut gains = vec![0.0; clusters.len()];
        let rule =
            MeanRule { format: &self.format, sphere: sphere.as_ref(), resolution: self.resolution };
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
        if let Some(by_column) = &mut self.means.by_column {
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
                sphere: self.means.sphere.as_ref(),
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

fn checked_label(labels: &[u32], position: usize, clusters: usize) -> Result<usize> {
    let label = labels.get(position).map(|&label| label as usize);
    label.filter(|&label| label < clusters).ok_or_else(|| {
        Error::Invalid(format!(
            "row {position} takes part in the fit, so it needs a label from 0 to {}",
            clusters - 1
        ))
    })
}
