//! Rounds on the whole table. Each labels all rows, and then descends on those near a boundary alone.

use super::boundary::{Boundary, Labelled, signature, units_per_weight};
use super::bounds::{Bounds, Units};
use super::settle::settle;
use super::subproblem::{ClusterMoments, Division, FreeRows, Priced, Settlement, Subproblem};
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::methods::Progress;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::table::{Sphere, Table};
use crate::tuning::size_limits::REACH_GROWTH;

/// After this many rounds without a gain the centres stay where they are, and after that many it gives up.
const STALLS: usize = 12;
const MOST_STALLS: usize = 40;

/// Prices may move this far, in typical costs, even if all near rows are tied.
const LEAST_TRUST: f64 = 1e-4;

/// The most values and distances of those rows.
const MOST_NEAR_VALUES: usize = 1 << 25;

/// The rows that a round may move: at least these, and this many for each that the last round moved.
/// More make rounds fewer and dearer.
const LEAST_NEAR_ROWS: usize = 4096;
const NEAR_ROWS_PER_CLUSTER: usize = 16;
const NEAR_ROWS_PER_MOVE: usize = 4;

/// A smaller share of the error is rounding.
const ROUNDING: f64 = 1e-13;

pub(super) struct Rounds<'a> {
    pub prepared: &'a Prepared,
    /// What the transport aims for.
    pub bounds: Bounds,
    /// What whole rows must meet.
    pub accepted: Bounds,
    pub tolerance: f64,
}

/// What one round's descent came to.
struct PricedRound {
    /// Over all rows, in units of weight.
    error: f64,
    moved: usize,
    /// That of the assignment that it settled on, if it did.
    signature: Option<u64>,
    ending: Settlement,
}

impl Rounds<'_> {
    /// Leaves the rows labelled by the result.
    pub fn run(
        &self,
        table: &mut Table,
        mut priced: Priced,
    ) -> Result<(Priced, Labelled, Progress)> {
        let (k, rows) = (priced.prices.len(), self.prepared.stats.members.rows as usize);
        let least_rows = LEAST_NEAR_ROWS + NEAR_ROWS_PER_CLUSTER * k;
        let most_rows = (MOST_NEAR_VALUES / (k + table.width())).max(least_rows);
        let mut near_rows = rows / (2 * NEAR_ROWS_PER_MOVE);
        let (mut least_error, mut expected, mut stalls) = (f64::INFINITY, None, 0);
        let (mut is_frozen, mut fallback, mut boldness) = (false, None, 1.0);
        for iterations in 1.. {
            near_rows = near_rows.clamp(least_rows, most_rows);
            let labelled = table.run(&Boundary::new(&priced, self.prepared, near_rows))?;
            let is_confirmed = expected == Some(labelled.signature);
            let is_cut_short = iterations >= self.prepared.max_iter;
            is_frozen |= is_cut_short || (stalls >= STALLS && least_error.is_finite());
            // Without an expected assignment, the prices leave some rows tied.
            if expected.is_some() && self.accepted.allow(&labelled.sizes) {
                if is_confirmed || is_frozen {
                    // It would take one more round to confirm the assignment.
                    let converged =
                        iterations + usize::from(!is_confirmed) <= self.prepared.max_iter;
                    let (priced, labelled) = self.with_exact_means(table, priced, labelled)?;
                    return Ok((priced, labelled, Progress { iterations, converged }));
                }
                fallback = Some(priced.clone());
            }
            let round = self.round(table, &mut priced, &labelled, is_frozen, (stalls, boldness))?;
            boldness =
                if round.ending == Settlement::Unbalanced { REACH_GROWTH * boldness } else { 1.0 };
            let gain = 1.0 - round.error / least_error;
            if gain > ROUNDING && !is_frozen {
                (least_error, stalls) = (round.error, 0);
                near_rows = (NEAR_ROWS_PER_MOVE * round.moved).max(near_rows / 2);
                is_frozen = gain < self.tolerance;
            } else {
                stalls += 1;
                near_rows *= 2;
            }
            expected = round.signature;
            let could_not_settle = round.ending == Settlement::Converged && expected.is_none();
            if stalls > MOST_STALLS || (could_not_settle && stalls > 1) {
                let Some(priced) = fallback else { return Err(self.refusal(&labelled)) };
                let labelled = table.run(&Boundary::new(&priced, self.prepared, 0))?;
                return Ok((priced, labelled, Progress { iterations, converged: !is_cut_short }));
            }
        }
        unreachable!("the rounds end by a return")
    }

    /// Prices may move by `boldness` times the band of the near rows.
    fn round(
        &self,
        table: &Table,
        priced: &mut Priced,
        labelled: &Labelled,
        is_frozen: bool,
        (stalls, boldness): (usize, f64),
    ) -> Result<PricedRound> {
        let near = &labelled.near;
        let values = Matrix::from_rows(table.width(), near.iter().map(|row| &row.values));
        let free = FreeRows::new(values, Sphere::of(&table.space));
        let cost = labelled.cost.value() * units_per_weight(self.prepared);
        let typical_cost =
            (cost / labelled.sizes.iter().sum::<Units>() as f64).max(f64::MIN_POSITIVE);
        let (fixed, fixed_sizes) = self.others(labelled, &priced.centres);
        let near_cost: f64 = near.iter().map(|row| row.weight as f64 * row.cost).sum();
        let fixed_error = cost - near_cost - fixed.cost_of(&priced.centres);
        let trusted = |band: f64| band.max(LEAST_TRUST * typical_cost) * boldness;
        let mut problem = Subproblem {
            free: &free,
            weights: near.iter().map(|row| row.weight).collect(),
            masses: near.iter().map(|row| row.weight as f64).collect(),
            fixed_sizes,
            fixed,
            bounds: self.bounds.clone(),
            trust: labelled.band.map_or(f64::INFINITY, trusted),
            typical_cost,
            executor: table.executor,
            state: Division::default(),
        };

        let most_moved =
            if labelled.band.is_some() { near.len() / NEAR_ROWS_PER_MOVE } else { usize::MAX };
        let (ending, error) = match is_frozen {
            true if problem.balance(priced)? => (Settlement::Converged, f64::INFINITY),
            true => (Settlement::Unbalanced, f64::INFINITY),
            false => {
                problem.descend(priced, ROUNDING.max(self.tolerance / 8.0) * cost, most_moved)?
            }
        };
        let rng = &mut Rng::new(self.prepared.seed, stalls);
        let is_settled = ending == Settlement::Converged
            && settle(&mut problem, priced, &self.accepted, is_frozen, rng)?;
        let labels = near.iter().zip(&problem.state.assignment.labels);
        let moves = labels.filter(|(row, label)| row.label != **label);
        let changes = moves.clone().map(|(row, &label)| {
            signature(row.hash, label, row.copies)
                .wrapping_sub(signature(row.hash, row.label, row.copies))
        });
        Ok(PricedRound {
            error: fixed_error + error,
            moved: moves.count(),
            signature: is_settled.then(|| changes.fold(labelled.signature, u64::wrapping_add)),
            ending,
        })
    }

    /// The moments and sizes of the rows that are not near a boundary.
    fn others(&self, labelled: &Labelled, centres: &Matrix) -> (ClusterMoments, Vec<Units>) {
        let (format, per_weight) = (&self.prepared.format, units_per_weight(self.prepared));
        let mut sizes = labelled.sizes.clone();
        let mut sums = centres.clone();
        labelled.sums.means(format, &mut sums);
        let mut weights = labelled.sums.column_weights(format, centres.len());
        for (sum, weight) in sums.values_mut().iter_mut().zip(weights.values_mut()) {
            *weight *= per_weight;
            *sum *= *weight;
        }
        let (all_weights, mut moments) = (weights.clone(), ClusterMoments { sums, weights });
        for row in &labelled.near {
            moments.add(&row.values, -row.weight as f64, row.label as usize);
            sizes[row.label as usize] -= row.weight;
        }
        // Where all a column's rows are near, what is left is rounding.
        let ClusterMoments { sums, weights } = &mut moments;
        for ((sum, weight), all) in
            sums.values_mut().iter_mut().zip(weights.values_mut()).zip(all_weights.values())
        {
            if *weight <= 1e-9 * all || labelled.band.is_none() {
                (*sum, *weight) = (0.0, 0.0);
            }
        }
        (moments, sizes)
    }

    /// Moves the centres to the exact means, unless that changes a label.
    fn with_exact_means(
        &self,
        table: &mut Table,
        priced: Priced,
        labelled: Labelled,
    ) -> Result<(Priced, Labelled)> {
        let mut exact = priced.clone();
        labelled.sums.means(&self.prepared.format, &mut exact.centres);
        Sphere::of(&table.space).iter().for_each(|sphere| sphere.project_all(&mut exact.centres));
        let again = table.run(&Boundary::new(&exact, self.prepared, 0))?;
        if again.signature == labelled.signature {
            return Ok((exact, again));
        }
        let again = table.run(&Boundary::new(&priced, self.prepared, 0))?;
        Ok((priced, again))
    }

    fn refusal(&self, labelled: &Labelled) -> Error {
        let heaviest = labelled.near.iter().max_by_key(|row| row.weight);
        let (copies, weight) = heaviest.map_or((1, 0), |row| (row.copies, row.weight));
        let share = format!("{:.3}%", 100.0 * self.bounds.share(weight));
        let cause = match copies {
            1 if self.bounds.share(weight) * self.prepared.stats.members.rows as f64 <= 1.001 => {
                "some rows are too alike, beside the far values of others, to be told apart".into()
            }
            1 => format!("a row cannot be split, and one has {share} of the weight"),
            _ => format!(
                "copies of a row stay together, and one has {copies} copies, or {share} of the weight"
            ),
        };
        Error::LimitsNotMet(format!(
            "found no clusters within min_share and max_share: {cause}; widen the limits"
        ))
    }
}
