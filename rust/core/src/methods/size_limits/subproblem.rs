//! Some rows in memory that may change cluster, beside the sums of all the others.

use super::bounds::{Bounds, Units};
use super::transport::{ArcCosts, Assignment, SPLIT, Shipment, Shipping};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::Columns;
use crate::kernel::matrix::{Matrix, padded};
use crate::runtime::{Executor, memory};
use crate::table::Sphere;
use crate::tuning::momentum;
use crate::tuning::size_limits::{FIRST_REACH, REACH_GROWTH};
use crate::tuning::work::PARALLEL_VALUES;

/// Prices that misplace this share of the weight are compared with none.
const STALE_IMBALANCE: f64 = 0.1;

/// A round ends once a step gains less than this share of what the round has.
const FADED: f64 = 0.03;

/// The reach grows this many times at most, which spans all costs that `f64` can tell apart.
const MOST_ATTEMPTS: usize = 64;

/// Centres, and what each adds to a row's squared distance.
#[derive(Clone)]
pub(super) struct Priced {
    pub centres: Matrix,
    pub prices: Vec<f64>,
}

/// Per cluster and column, the sum of some rows and their weight.
#[derive(Clone)]
pub(super) struct ClusterMoments {
    pub sums: Matrix,
    pub weights: Matrix,
}

impl ClusterMoments {
    pub fn zeros(clusters: usize, width: usize) -> ClusterMoments {
        ClusterMoments {
            sums: Matrix::zeros(clusters, width),
            weights: Matrix::zeros(clusters, width),
        }
    }

    pub fn add(&mut self, row: &[f64], weight: f64, cluster: usize) {
        let columns = self.sums[cluster].iter_mut().zip(&mut self.weights[cluster]);
        for ((sum, total), value) in columns.zip(row) {
            *sum += if value.is_nan() { 0.0 } else { weight * value };
            *total += if value.is_nan() { 0.0 } else { weight };
        }
    }

    /// The rows' sum of squares to these centres, less that to their means.
    pub fn cost_of(&self, centres: &Matrix) -> f64 {
        let columns = self.sums.values().iter().zip(self.weights.values()).zip(centres.values());
        let present = columns.filter(|((_, weight), _)| **weight > 0.0);
        present.map(|((sum, weight), centre)| weight * (sum / weight - centre).powi(2)).sum()
    }
}

/// How a descent ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Settlement {
    Converged,
    /// So many rows have moved, or the prices have gone so far, that other rows may matter now.
    Outgrown,
    /// Not even the first centres could be balanced.
    Unbalanced,
}

/// The rows that may move, in a form that many descents can share.
pub(super) struct FreeRows {
    pub rows: Matrix,
    tiles: Vec<Columns>,
    sphere: Option<Sphere>,
}

impl FreeRows {
    pub fn new(rows: Matrix, sphere: Option<Sphere>) -> FreeRows {
        let tile = |values: &[f64]| {
            let mut columns = Columns::default();
            columns.fill(values, rows.width());
            columns
        };
        let tiles = memory::collect(rows.values().chunks(TILE * padded(rows.width())).map(tile));
        FreeRows { rows, tiles, sphere }
    }
}

pub(super) struct Subproblem<'a> {
    pub free: &'a FreeRows,
    /// A row that is held in a cluster has none.
    pub weights: Vec<Units>,
    /// What each row counts in means and errors. A coreset's `weights` are these, rounded.
    pub masses: Vec<f64>,
    pub fixed_sizes: Vec<Units>,
    pub fixed: ClusterMoments,
    pub bounds: Bounds,
    /// How far prices may move at once, before rows that are not here would move too.
    pub trust: f64,
    /// About a row's squared distance to its centre.
    pub typical_cost: f64,
    pub executor: &'a Executor<'a>,
    pub state: Division,
}

/// What the last balance left.
#[derive(Default)]
pub(super) struct Division {
    pub costs: ArcCosts,
    pub assignment: Assignment,
    reach: Option<f64>,
    /// The moments of the fixed rows and of the whole ones, and the labels that those were added under.
    pub summed: Option<(ClusterMoments, Vec<u32>)>,
}

impl Subproblem<'_> {
    pub fn measure(&mut self, centres: &Matrix) -> Result<()> {
        let (tiles, costs) = (&self.free.tiles, &mut self.state.costs.0);
        costs.resize_with(tiles.len(), Vec::new);
        let parallel = self.free.rows.values().len() * centres.len() > 4 * PARALLEL_VALUES;
        let measure = |_: &mut (), (tile, costs): (&Columns, &mut Vec<_>)| {
            tile.distances(centres, costs);
            Ok(())
        };
        self.executor.fold(tiles.iter().zip(costs), parallel, || (), measure).map(drop)
    }

    /// Sets the prices at which the rows fill these centres within the bounds, and returns whether it could.
    pub fn balance(&mut self, priced: &mut Priced) -> Result<bool> {
        self.measure(&priced.centres)?;
        let Division { costs, assignment, reach, .. } = &mut self.state;
        let problem = Shipping {
            costs,
            weights: &self.weights,
            fixed: &self.fixed_sizes,
            bounds: &self.bounds,
        };
        let reach = reach.get_or_insert(FIRST_REACH * self.typical_cost);
        let mut left = self.trust;
        for attempt in 0..MOST_ATTEMPTS {
            let mut transport = Shipment::new(problem, &priced.prices, reach.min(left));
            // After a long step of the centres, their old prices can be worse than none.
            if attempt == 0 && left.is_infinite() && transport.imbalance() > STALE_IMBALANCE {
                let cold = Shipment::new(problem, &vec![0.0; priced.prices.len()], *reach);
                transport = if cold.imbalance() < transport.imbalance() { cold } else { transport };
            }
            let is_balanced = transport.balance(self.executor)?;
            let rise = transport.largest_rise();
            (priced.prices, *assignment) = (transport.prices(), transport.assignment);
            if is_balanced {
                *reach = (2.0 * rise)
                    .max(*reach / 2.0)
                    .clamp(f64::EPSILON * self.typical_cost, self.typical_cost);
                return Ok(true);
            }
            if *reach >= left {
                break;
            }
            left -= *reach;
            *reach *= REACH_GROWTH;
        }
        Ok(false)
    }

    /// The best centres for the assignment, and the sum of squares to them, less a constant.
    pub fn recentre(&mut self, centres: &Matrix) -> (Matrix, f64) {
        let Division { costs, assignment, summed, .. } = &mut self.state;
        let (rows, masses) = (&self.free.rows, &self.masses);
        let (whole, summed_labels) =
            summed.get_or_insert_with(|| (self.fixed.clone(), memory::filled(rows.len(), SPLIT)));
        let mut cost = self.fixed.cost_of(centres);
        for (row, (&label, old)) in assignment.labels.iter().zip(summed_labels).enumerate() {
            let weight = masses[row];
            if label != *old {
                let changes = [(std::mem::replace(old, label), -weight), (label, weight)];
                for (cluster, weight) in changes.into_iter().filter(|change| change.0 != SPLIT) {
                    whole.add(&rows[row], weight, cluster as usize);
                }
            }
            cost += if label == SPLIT { 0.0 } else { weight * costs.get(row, label as usize) };
        }
        let mut all = whole.clone();
        for (&row, parts) in &assignment.splits {
            for &(cluster, amount) in parts {
                let mass = masses[row] / self.weights[row] as f64 * amount as f64;
                all.add(&rows[row], mass, cluster);
                cost += mass * costs.get(row, cluster);
            }
        }
        let mut means = centres.clone();
        let columns = all.sums.values().iter().zip(all.weights.values()).zip(means.values_mut());
        for ((sum, weight), mean) in columns.filter(|((_, weight), _)| **weight > 0.0) {
            *mean = sum / weight;
        }
        self.free.sphere.iter().for_each(|sphere| sphere.project_all(&mut means));
        let gain = all.cost_of(centres) - all.cost_of(&means);
        (means, cost - gain)
    }

    /// Lloyd steps with momentum, until one gains no more than `least_gain`, or `most_moved` rows are in
    /// other clusters than at the start. Returns the error too. The state is left as that of `priced`.
    pub fn descend(
        &mut self,
        priced: &mut Priced,
        least_gain: f64,
        most_moved: usize,
    ) -> Result<(Settlement, f64)> {
        if !self.balance(priced)? {
            return Ok((Settlement::Unbalanced, f64::INFINITY));
        }
        let first_labels = self.state.assignment.labels.clone();
        let (mut means, mut error) = self.recentre(&priced.centres);
        let first_error = error;
        let (mut before, mut good_steps) = (means.clone(), 0.0);
        loop {
            let mut trial = Priced { centres: means.clone(), prices: priced.prices.clone() };
            add_scaled(trial.centres.values_mut(), means.values(), momentum(good_steps));
            add_scaled(trial.centres.values_mut(), before.values(), -momentum(good_steps));
            let is_balanced = self.balance(&mut trial)?;
            let (new_means, new_error) = self.recentre(&trial.centres);
            let gains = is_balanced && new_error < error - least_gain;
            if !gains && good_steps > 0.0 {
                good_steps = 0.0;
                continue;
            }
            *priced = trial;
            let labels = self.state.assignment.labels.iter().zip(&first_labels);
            let moved = labels.filter(|(new, old)| new != old).count();
            // Steps fade once the rows that could move here have, while others still might.
            let is_fading =
                moved > most_moved / 8 && error - new_error < FADED * (first_error - new_error);
            if !is_balanced || (gains && (moved > most_moved || is_fading)) {
                return Ok((Settlement::Outgrown, if is_balanced { new_error } else { error }));
            }
            if !gains {
                return Ok((Settlement::Converged, new_error));
            }
            (before, means) = (means, new_means);
            (error, good_steps) = (new_error, good_steps + 1.0);
        }
    }
}
