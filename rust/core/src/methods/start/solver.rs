//! Hartigan's method on a sample, where a whole centre can be moved, repaired and put back in
//! microseconds. It keeps running means, since it only has to find a start.

use super::work;
use crate::error::Result;
use crate::hartigan::drift::{AT_ONCE, Drift, NEVER, schedule};
use crate::hartigan::{Geometry, Means};
use crate::kernel::algebra::approach;
use crate::kernel::bounds::rows_to_recheck;
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::kernel::{TILE, distance, set_bits};
use crate::nearest::{Depth, Rows, Search};
use crate::runtime::Executor;
use crate::sampling::{PackedSample, Sample};

/// A repair is given up when this many more rounds like its last could not make the swap pay.
const HOPEFUL_ROUNDS: f64 = 8.0;

/// Running means gather rounding, which could keep rows moving for ever.
const MOST_ROUNDS: usize = 200;

/// Rounding must not leave a cluster that has rows with less than this share of a row's weight.
const LEAST_WEIGHT_LEFT: f64 = 1e-9;

/// Everything that a failed swap must put back. Per-row vectors are padded to whole tiles.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub means: Means,
    /// The sum of squares.
    pub cost: f64,
    pub labels: Vec<u32>,
    second_best: Vec<u32>,
    /// Each row's root costs when it was last screened.
    pub stay: Vec<f32>,
    pub join: Vec<f32>,
    recheck_at: Vec<f32>,
    /// Each cluster's number of rows.
    pub sizes: Vec<u32>,
    weights: Vec<f64>,
    /// With gaps, each cluster's number of values in each column, and their weight.
    columns: [Matrix; 2],
    drift: Drift,
    centres: PackedCentres,
}

impl Snapshot {
    /// Empty clusters at these points.
    fn new(points: &Matrix, rows: usize, gaps: bool) -> Snapshot {
        let slots = rows.next_multiple_of(TILE);
        Snapshot {
            means: Means::new(points.clone(), gaps, None),
            cost: 0.0,
            labels: vec![0; slots],
            second_best: vec![0; slots],
            stay: vec![0.0; slots],
            join: vec![0.0; slots],
            recheck_at: vec![NEVER; slots],
            sizes: vec![0; points.len()],
            weights: vec![0.0; points.len()],
            columns: [(); 2]
                .map(|()| Matrix::zeros(if gaps { points.len() } else { 0 }, points.width())),
            drift: Drift::new(points),
            centres: PackedCentres::movable(points),
        }
    }
}

pub(super) struct SampleSolver<'a> {
    pub packed: &'a PackedSample,
    executor: &'a Executor<'a>,
    pub state: Snapshot,
    /// The work done so far.
    pub work: u64,
    work_at_last_check: u64,
    /// The clusters whose means have changed since they were packed.
    changed: Vec<bool>,
    search: Search,
    list: Vec<u32>,
}

impl<'a> SampleSolver<'a> {
    /// Starts with each row in the cluster of its nearest point.
    pub fn new(
        packed: &'a PackedSample,
        points: &Matrix,
        executor: &'a Executor<'a>,
    ) -> Result<Self> {
        let mut solver = SampleSolver {
            packed,
            executor,
            state: Snapshot::new(points, packed.len(), packed.has_gaps()),
            work: 0,
            work_at_last_check: 0,
            changed: vec![true; points.len()],
            search: Search::default(),
            list: Vec::new(),
        };
        for rows in packed.all().chunks(TILE) {
            solver.check()?;
            solver.search.load(rows);
            let labels =
                solver.search.nearest(packed, &solver.state.centres, Depth::Cheapest).labels;
            solver.note_shortlist(rows);
            for lane in set_bits(solver.search.shortlist.doubtful) {
                solver.state.recheck_at[rows[lane] as usize] = AT_ONCE;
            }
            for (&row, label) in rows.iter().zip(labels) {
                solver.join(row as usize, label as usize);
            }
        }
        solver.recount();
        Ok(solver)
    }

    fn sample(&self) -> &'a Sample {
        &self.packed.sample
    }

    fn check(&mut self) -> Result<()> {
        if self.work - self.work_at_last_check < work::BETWEEN_CHECKS {
            return Ok(());
        }
        self.work_at_last_check = self.work;
        self.executor.check()
    }

    /// Computes the sum of squares afresh, without the rounding that tracking it gathers.
    pub fn recount(&mut self) -> f64 {
        let Sample { rows, weights, .. } = self.sample();
        let mut distances = vec![0.0; rows.len()];
        distance::to_labelled(rows, &self.state.labels, &self.state.means.points, &mut distances);
        self.state.cost =
            distances.iter().zip(weights).map(|(distance, weight)| distance * weight).sum();
        self.work += work::recount(rows.len(), rows.width());
        self.state.cost
    }

    /// Plays rounds until one gains this share of the cost or less, or the cost has no hope of getting
    /// under `goal`.
    pub fn settle(&mut self, share: f64, goal: f64) -> Result<()> {
        let mut last_gain = 0.0;
        for _ in 0..MOST_ROUNDS {
            let gain = self.round()?;
            let hopeless = gain < last_gain && self.state.cost - HOPEFUL_ROUNDS * gain > goal;
            if gain <= share * self.state.cost.max(0.0) || hopeless {
                break;
            }
            last_gain = gain;
        }
        Ok(())
    }

    /// A solver of the same sample from other points, which carries on this one's count of work.
    pub fn restarted(&self, points: &Matrix) -> Result<Self> {
        let mut solver = SampleSolver::new(self.packed, points, self.executor)?;
        solver.work += self.work;
        Ok(solver)
    }

    /// Lets every row that is due take its best response, and returns the fall in cost.
    fn round(&mut self) -> Result<f64> {
        self.repack_changed();
        let mut list = std::mem::take(&mut self.list);
        let Snapshot { drift, labels, second_best, recheck_at, .. } = &self.state;
        let due = rows_to_recheck(drift.totals(), labels, second_best, recheck_at, &mut list);
        self.work += work::listing(self.packed.len());

        let mut gain = 0.0;
        for rows in due.chunks(TILE) {
            self.check()?;
            let weights = self.packed.f32_weights(rows);
            self.search.load(rows);
            self.search.screen(self.packed, &self.state.centres, weights.as_ref(), Depth::Bounds);
            for lane in set_bits(self.note_shortlist(rows)) {
                gain += self.respond(rows[lane] as usize, lane);
            }
        }
        self.list = list;
        self.state.cost -= gain;
        Ok(gain)
    }

    fn repack_changed(&mut self) {
        let Snapshot { means, drift, centres, .. } = &mut self.state;
        for cluster in (0..self.changed.len()).filter(|&cluster| self.changed[cluster]) {
            drift.advance(cluster, &means.points[cluster]);
            centres.set_point(cluster, &means.points[cluster]);
            centres.set_inverse_weight(cluster, means.inverse_weight[cluster]);
            self.work += work::repacking(means.points.width());
        }
        self.changed.fill(false);
    }

    /// Keeps what the screen found for these rows, and returns the lanes that need an exact look.
    fn note_shortlist(&mut self, rows: &[u32]) -> u64 {
        let shortlist = &self.search.shortlist;
        let state = &mut self.state;
        for ((&row, stay), join) in rows.iter().zip(shortlist.stay).zip(shortlist.join) {
            state.stay[row as usize] = stay;
            state.join[row as usize] = join;
        }
        self.work += work::tile(rows.len(), state.means.points.width(), state.means.len());
        schedule(
            shortlist,
            rows,
            state.drift.totals(),
            &state.labels,
            &mut state.second_best,
            &mut state.recheck_at,
        )
    }

    /// Moves a row that was just screened if it gains, and returns the fall in cost.
    fn respond(&mut self, row: usize, lane: usize) -> f64 {
        let Sample { rows, weights, .. } = self.sample();
        let state = &mut self.state;
        let own = state.labels[row] as usize;
        let response = state.means.shortlisted_response(
            &self.search.shortlist,
            lane,
            &rows[row],
            weights[row],
            own,
        );
        let drift = state.drift.totals();
        state.recheck_at[row] = drift[own] + drift[response.to] + response.gap();
        self.work += work::response(rows.width());

        let (stay, join) = (response.stay.sqrt() as f32, response.join.sqrt() as f32);
        if !response.improves || state.sizes[own] == 1 {
            (state.stay[row], state.join[row]) = (stay, join);
            state.second_best[row] = response.to as u32;
            return 0.0;
        }
        (state.stay[row], state.join[row]) = (join, stay);
        state.second_best[row] = own as u32;
        self.leave(row);
        self.join(row, response.to);
        weights[row] * (response.stay - response.join)
    }

    /// Makes every row due.
    pub fn recheck_all(&mut self) {
        self.state.recheck_at[..self.packed.len()].fill(AT_ONCE);
    }

    /// The swap: sends the rows of `removed` to their second best, and starts it anew with the row
    /// `seed`. That row must be in another cluster, which has at least two rows.
    pub fn swap(&mut self, removed: usize, seed: usize) {
        let split = self.state.labels[seed] as usize;
        debug_assert!(split != removed && self.state.sizes[split] > 1);
        // An infinite drift lists every row that belongs to either cluster or would join it.
        let mut drift = vec![0.0; self.state.drift.totals().len()];
        drift[removed] = f32::INFINITY;
        drift[split] = f32::INFINITY;
        let mut list = std::mem::take(&mut self.list);
        let Snapshot { labels, second_best, recheck_at, .. } = &self.state;
        let affected = rows_to_recheck(&drift, labels, second_best, recheck_at, &mut list);
        let len = self.packed.len();
        for row in affected.iter().map(|&row| row as usize).filter(|&row| row < len) {
            self.state.recheck_at[row] = AT_ONCE;
            if self.state.labels[row] as usize == removed {
                let second_best = self.state.second_best[row] as usize;
                self.force_move(row, if second_best == removed { split } else { second_best });
            }
        }
        self.force_move(seed, removed);
        self.list = list;
        self.work += len as u64;
    }

    /// Moves a row whatever it costs.
    fn force_move(&mut self, row: usize, to: usize) {
        let Sample { rows, weights, .. } = self.sample();
        let own = self.state.labels[row] as usize;
        let response =
            self.state.means.best_response(&rows[row], weights[row], own, std::iter::once(to));
        self.state.cost += weights[row] * (response.join - response.stay);
        self.leave(row);
        self.join(row, to);
        self.work += work::forced_move(rows[row].len());
    }

    fn leave(&mut self, row: usize) {
        let cluster = self.state.labels[row] as usize;
        self.state.sizes[cluster] -= 1;
        self.update_mean(cluster, row, -self.sample().weights[row]);
    }

    fn join(&mut self, row: usize, cluster: usize) {
        self.state.labels[row] = cluster as u32;
        self.state.sizes[cluster] += 1;
        self.update_mean(cluster, row, self.sample().weights[row]);
    }

    /// Updates a running mean for a row that came, or with a negative weight went.
    fn update_mean(&mut self, cluster: usize, row: usize, weight: f64) {
        let values = &self.sample().rows[row];
        let Snapshot { means, weights, sizes, columns, .. } = &mut self.state;
        weights[cluster] = match sizes[cluster] {
            0 => 0.0,
            _ => (weights[cluster] + weight).max(weight.abs() * LEAST_WEIGHT_LEFT),
        };
        means.inverse_weight[cluster] = weights[cluster].recip();
        self.changed[cluster] = true;
        if let Geometry::Gaps(by_column) = &mut means.geometry {
            let [counts, totals] = columns;
            let running = (&mut counts[cluster], &mut totals[cluster], &mut by_column[cluster]);
            update_by_column(&mut means.points[cluster], running, values, weight);
            return;
        }
        match sizes[cluster] {
            0 => {}
            // A step from a far old mean would round the row away.
            1 if weight > 0.0 => means.points[cluster].copy_from_slice(values),
            _ => {
                approach(&mut means.points[cluster], values, weight * means.inverse_weight[cluster])
            }
        }
    }

    /// Goes back to an earlier state.
    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.state.clone_from(snapshot);
        self.work += snapshot.means.points.values().len() as u64;
        self.changed.fill(false);
    }
}

/// As `update_mean`, for each value that a row has. It has no branch, so that it vectorises.
fn update_by_column(
    mean: &mut [f64],
    (counts, totals, inverses): (&mut [f64], &mut [f64], &mut [f64]),
    values: &[f64],
    weight: f64,
) {
    let len = mean.len();
    let (counts, totals, inverses) = (&mut counts[..len], &mut totals[..len], &mut inverses[..len]);
    let (values, least) = (&values[..len], weight.abs() * LEAST_WEIGHT_LEFT);
    dispatch!(_s => for j in 0..len {
        let is_present = !values[j].is_nan();
        let count = counts[j] + weight.signum();
        let total = if totals[j] + weight > least { totals[j] + weight } else { least };
        let total = if count > 0.0 { total } else { 0.0 };
        let inverse = total.recip();
        let stepped = mean[j] + (values[j] - mean[j]) * weight * inverse;
        let moved = if counts[j] == 0.0 { values[j] } else { stepped };
        mean[j] = if is_present & (count > 0.0) { moved } else { mean[j] };
        counts[j] = if is_present { count } else { counts[j] };
        totals[j] = if is_present { total } else { totals[j] };
        inverses[j] = if is_present { inverse } else { inverses[j] };
    })
}
