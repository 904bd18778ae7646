//! Rounds on the whole table. Each labels all rows, and then descends on those near a boundary alone.

use super::annealing::{anneal, is_lumpy};
use super::boundary::{Boundary, Labelled, NearRow, signature, units_per_weight};
use super::bounds::{Bounds, Units};
use super::descent::{Ending, FEW_FEATURES, ROUNDING};
use super::market::Market;
use super::moments::ClusterMoments;
use super::settle::{lean, narrow, settle};
use super::{MANY_CLUSTERS, NO_ROWS, Priced, refusal};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::{Matrix, padded};
use crate::methods::Progress;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::sampling::Sample;
use crate::table::{Sphere, Table};
use crate::tuning::work::PARALLEL_VALUES;

/// After this many rounds without a gain the centres stay where they are, and after that many it gives up.
const STALLS: usize = 12;
const MOST_STALLS: usize = 60;

/// While this share of the weight is misplaced, rounds on a part of the table only near the balance, as long as
/// each leaves less than the second figure's times as much.
const FAR_MISPLACED: f64 = 0.01;
const PROGRESS: f64 = 0.8;

/// The rounds that may anneal.
const ANNEALINGS: usize = 4;

/// Rows that cannot be made whole within the bounds are annealed once a round gains less than this share.
const SMALL_GAIN: f64 = 1e-4;

/// The most values of the rows that a round may move, each of which costs the second figure's further ones.
const MOST_NEAR_VALUES: usize = 1 << 25;
const ROW_OVERHEAD: usize = 48;

/// The rows that a round may move: at least these, and this many for each that the last round moved.
/// More make rounds fewer and dearer.
const LEAST_NEAR_ROWS: usize = 4096;
const NEAR_ROWS_PER_CLUSTER: usize = 12;
const NEAR_ROWS_PER_MOVE: usize = 4;

pub(super) struct Rounds<'a> {
    pub prepared: &'a Prepared,
    /// What the transport aims for.
    pub aim: Bounds,
    /// What whole rows must meet.
    pub goal: Bounds,
    pub tolerance: f64,
}

/// What one round passes on to the next.
#[derive(Default)]
struct Course {
    least_error: Option<f64>,
    stalls: usize,
    annealings: usize,
    boldness: f64,
    near_rows: usize,
    is_frozen: bool,
    /// What rounding alone reached, in case annealing on short lists does worse.
    rounded: Option<Priced>,
    /// The share of the weight that the last approach started from.
    misplaced: Option<f64>,
    /// Whether the prices may still be far from those that balance the table.
    is_far: bool,
    /// The signature of the whole rows that the round settled on, if it did.
    expected: Option<u64>,
}

/// The most rows that a round may move.
pub(super) fn most_near_rows(clusters: usize, width: usize) -> usize {
    (MOST_NEAR_VALUES / (padded(width) + ROW_OVERHEAD)).max(least_near_rows(clusters))
}

fn least_near_rows(clusters: usize) -> usize {
    LEAST_NEAR_ROWS + NEAR_ROWS_PER_CLUSTER * clusters
}

impl Rounds<'_> {
    /// Starts with this many rows near, and leaves the rows labelled by the result. That is the nearest to the
    /// goal that was found.
    pub fn run(
        &self,
        table: &mut Table,
        mut priced: Priced,
        near_rows: usize,
    ) -> Result<(Priced, Labelled, Progress)> {
        let (k, max_iter) = (priced.prices.len(), self.prepared.max_iter);
        let (rows, most) =
            (self.prepared.stats.members.rows as usize, most_near_rows(k, table.width()));
        let is_far = if rows > most {
            k > MANY_CLUSTERS
        } else {
            near_rows >= rows && table.width() > FEW_FEATURES
        };
        let mut course = Course { near_rows, is_far, boldness: 1.0, ..Course::default() };
        let (mut best, mut gaps): (Option<(f64, Priced)>, Vec<f64>) = (None, Vec::new());
        for round in 0.. {
            let wanted = course.near_rows.max(least_near_rows(k));
            // All rows are worth more than most of them, since no cluster then lacks what it has to give.
            course.near_rows = if 3 * wanted > 2 * rows { rows } else { wanted }.min(most);
            // The last round's gaps tell which rows need not be copied.
            let widest = gaps.get(course.near_rows).map_or(f64::INFINITY, |gap| 1.25 * gap);
            let mut labelled =
                table.run(&Boundary::new(&priced, self.prepared, (course.near_rows, widest)))?;
            if labelled.near.is_empty() {
                labelled = table.run(&Boundary::new(
                    &priced,
                    self.prepared,
                    (course.near_rows, f64::INFINITY),
                ))?;
            }
            refusal::check_heaviest(table, &labelled.near, &self.goal, k)?;
            gaps = Vec::from_iter(labelled.near.iter().map(|row| row.gap));
            let penalty = self.goal.total_penalty(&labelled.sizes);
            let is_confirmed = course.expected == Some(labelled.signature);
            let progress = Progress {
                iterations: round.min(max_iter),
                converged: round <= max_iter && (round < max_iter || is_confirmed),
            };
            // Without an expected assignment, the prices leave some rows tied.
            if course.expected.is_some() {
                if penalty == 0.0 && (is_confirmed || course.is_frozen) {
                    let is_exact = course.annealings == 0;
                    let (priced, labelled) = if is_exact {
                        self.with_exact_means(table, priced, labelled)?
                    } else {
                        (priced, labelled)
                    };
                    return Ok((priced, labelled, progress));
                }
                if best.as_ref().is_none_or(|best| penalty <= best.0) {
                    best = Some((penalty, priced.clone()));
                }
            }
            let is_spent = course.annealings > 0
                && is_confirmed
                && (self.goal.are_equal || labelled.band.is_none());
            if is_spent || course.annealings >= ANNEALINGS || course.stalls > MOST_STALLS {
                let (least, mut priced) = best.unwrap_or((penalty, priced));
                if let Some(rounded) = course.rounded {
                    let sizes = table.run(&Boundary::new(&rounded, self.prepared, NO_ROWS))?.sizes;
                    priced = if self.goal.total_penalty(&sizes) < least { rounded } else { priced };
                }
                let labelled = table.run(&Boundary::new(&priced, self.prepared, NO_ROWS))?;
                return Ok((priced, labelled, progress));
            }
            course.is_frozen |=
                round >= max_iter || (course.stalls >= STALLS && course.least_error.is_some());
            self.round(table, &mut priced, labelled, &mut course)?;
        }
        unreachable!("the stalls or the gains run out")
    }

    fn round(
        &self,
        table: &Table,
        priced: &mut Priced,
        mut labelled: Labelled,
        course: &mut Course,
    ) -> Result<()> {
        let (k, sphere, near) = (priced.prices.len(), Sphere::of(&table.space), &mut labelled.near);
        // Rows of one cluster list the same centres, which then stay in the cache.
        near.sort_by_key(|row| row.label);
        let mut rows = Matrix::zeros(near.len(), table.width());
        let (stride, parallel) = (padded(table.width()), rows.values().len() > 8 * PARALLEL_VALUES);
        let runs = rows.values_mut().chunks_mut(TILE * stride).zip(near.chunks(TILE));
        table.executor.fold(
            runs,
            parallel,
            || (),
            |(), (run, near)| {
                run.chunks_mut(stride)
                    .zip(near)
                    .for_each(|(to, row)| to.copy_from_slice(&row.values));
                Ok(())
            },
        )?;
        near.iter_mut().for_each(|row| row.values = Vec::new());
        let rows = Sample {
            rows,
            weights: Vec::new(),
            hashes: Vec::new(),
            gaps: table.space.gaps.clone(),
        };
        let weights = Vec::from_iter(near.iter().map(|row| row.weight));
        let mut market =
            Market::new((&rows, &weights), (k, self.aim), sphere.as_ref(), table.executor);
        (market.band, market.boldness) = (labelled.band, course.boldness);
        if labelled.band.is_some() {
            (market.fixed, market.fixed_sizes) = self.fixed(&labelled, &rows.rows);
        }
        let near_cost: f64 = labelled.near.iter().map(|row| row.weight as f64 * row.distance).sum();
        let all_cost = labelled.cost.value() * units_per_weight(self.prepared);
        let constant = labelled
            .band
            .map_or(0.0, |_| all_cost - near_cost - market.fixed.total_excess(&priced.centres));

        let may_leave = labelled.band.is_some() || weights.len() > 2 * least_near_rows(k);
        let misplaced = self.aim.misplaced(&labelled.sizes);
        if labelled.band.is_none() && std::mem::take(&mut course.is_far) {
            market.approach(priced)?;
        } else if course.is_far
            && misplaced > FAR_MISPLACED
            && course.misplaced.is_none_or(|last| misplaced < PROGRESS * last)
        {
            course.misplaced = Some(misplaced);
            return market.approach(priced);
        }
        course.is_far = false;
        let (ending, error, moved) = match course.is_frozen {
            false => market.descend(priced, self.tolerance, may_leave)?,
            true if course.annealings > 0 => {
                market.relist(priced)?;
                (Ending::Converged, f64::INFINITY, 0)
            }
            true if market.balance(priced, true)? => (Ending::Converged, f64::INFINITY, 0),
            true => (Ending::Unbalanced, f64::INFINITY, 0),
        };
        let gain = course.least_error.map_or(if error.is_finite() { 1.0 } else { 0.0 }, |least| {
            1.0 - (constant + error) / least
        });
        if gain > ROUNDING {
            (course.least_error, course.stalls) = (Some(constant + error), 0);
            course.near_rows =
                (NEAR_ROWS_PER_MOVE * moved).max(course.near_rows / 2).min(2 * course.near_rows);
        } else {
            course.stalls += 1;
            course.near_rows *=
                if course.stalls > 1 || ending == Ending::Unbalanced { 2 } else { 1 };
        }
        (course.boldness, course.expected) = (market.boldness, None);
        if ending == Ending::Converged {
            let rng = &mut Rng::new(self.prepared.seed, course.stalls);
            let is_last = gain <= SMALL_GAIN || labelled.band.is_none();
            if is_last && course.annealings == 0 {
                course.is_frozen |= !is_lumpy(&market) && narrow(&mut market, priced, &self.goal)?;
                course.is_frozen |= lean(&mut market, priced, &self.goal)?;
            }
            let is_held = course.annealings == 0
                && settle(&mut market, priced, &self.goal, course.is_frozen, rng)?;
            if !(is_held && self.goal.allow(&market.assignment.sizes)) {
                if !is_last {
                    return Ok(());
                }
                course.rounded = course.rounded.take().or_else(|| is_held.then(|| priced.clone()));
                anneal(&mut market, priced, &self.goal, rng)?;
                (course.annealings, course.is_frozen) = (course.annealings + 1, true);
            }
            let change = |(row, &label): (&NearRow, &u32)| {
                signature(row.hash, label, row.copies)
                    .wrapping_sub(signature(row.hash, row.label, row.copies))
            };
            let changes = labelled.near.iter().zip(&market.assignment.labels).map(change);
            course.expected = Some(changes.fold(labelled.signature, u64::wrapping_add));
        }
        course.is_frozen |= gain > ROUNDING && gain < self.tolerance;
        Ok(())
    }

    /// The moments and the sizes of the rows that are not near.
    fn fixed(&self, labelled: &Labelled, near: &Matrix) -> (ClusterMoments, Vec<Units>) {
        let (format, mut sizes) = (&self.prepared.format, labelled.sizes.clone());
        let mut sums = Matrix::zeros(sizes.len(), near.width());
        labelled.sums.means(format, &mut sums);
        let mut weights = labelled.sums.column_weights(format, sizes.len());
        for (sum, weight) in sums.values_mut().iter_mut().zip(weights.values_mut()) {
            *weight *= units_per_weight(self.prepared);
            *sum *= *weight;
        }
        let (all_weights, mut moments) = (weights.clone(), ClusterMoments { sums, weights });
        for (row, values) in labelled.near.iter().zip(near.rows()) {
            moments.add(values, -row.weight as f64, row.label as usize);
            sizes[row.label as usize] -= row.weight;
        }
        // Where all a column's rows are near, what is left is rounding.
        let ClusterMoments { sums, weights } = &mut moments;
        for ((sum, weight), all) in
            sums.values_mut().iter_mut().zip(weights.values_mut()).zip(all_weights.values())
        {
            if *weight <= 1e-9 * all {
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
        let again = table.run(&Boundary::new(&exact, self.prepared, NO_ROWS))?;
        if again.signature == labelled.signature {
            return Ok((exact, again));
        }
        let again = table.run(&Boundary::new(&priced, self.prepared, NO_ROWS))?;
        Ok((priced, again))
    }
}
