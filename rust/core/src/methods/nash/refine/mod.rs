//! Refinement: the fast way from any partition to an exact equilibrium on all rows.
//!
//! While many rows want to move they move together. These are Lloyd steps, but with Hartigan's size
//! factors, means that are pushed ahead by momentum, and only the rows that `drift` marks as due.
//! The last movers are moved one at a time. Both phases guess which rows to look at, so the fit ends
//! only with an audit, which checks every row that Hamerly's bounds do not prove settled.

pub(super) mod hamerly;
pub(crate) mod round;

use super::drift::Drift;
use super::rule::Means;
use super::sums::ClusterSums;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::methods::Progress;
use crate::table::Table;
use crate::tuning::refine::*;
use crate::tuning::within;
use round::{Accepted, Mode, Mover, Moves, Round};

/// Gains are counted short by this share of their terms, so that rounding never sets a record.
const GAIN_ROUNDING: f64 = 1e-10;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    LloydSteps,
    SingleMoves,
    Audit,
}

pub(super) struct Refinement<'a, 't> {
    table: &'a mut Table<'t>,
    sums: &'a mut ClusterSums,
    drift: Drift,
    /// The means that the rows' bounds refer to.
    audited: Means,
    /// The moves that the rows have yet to be told of.
    accepted: Accepted,
    rounds: usize,
    most_movers: usize,
    /// How far the sum of squares has fallen.
    fallen: f64,
    /// The most that it had fallen after any Lloyd step.
    record: f64,
}

impl<'a, 't> Refinement<'a, 't> {
    pub fn new(table: &'a mut Table<'t>, sums: &'a mut ClusterSums) -> Self {
        // The first bounds are on plain distances, as to clusters of infinite weight.
        let mut audited = Means::new(sums.start.clone());
        audited.inverse_weight.fill(0.0);
        Refinement {
            drift: Drift::new(&sums.start),
            audited,
            accepted: Accepted::default(),
            rounds: 0,
            most_movers: within(MOVER_VALUES / table.width(), MOVERS),
            fallen: 0.0,
            record: 0.0,
            table,
            sums,
        }
    }

    /// Runs to an equilibrium. A warm start begins with a round that can only lower the cost.
    pub fn run(mut self, rows: u64, warm_start: bool, max_iter: usize) -> Result<Progress> {
        let mut lloyd_helps = rows > LARGE_TABLE;
        let many_moves = LLOYD_STARTS.min(self.most_movers / 2);
        let mut phase = if lloyd_helps && !warm_start { Phase::LloydSteps } else { Phase::Audit };
        while self.rounds < max_iter {
            if phase == Phase::LloydSteps {
                lloyd_helps = self.lloyd_steps(max_iter)?;
                phase = Phase::SingleMoves;
                continue;
            }
            let mode = if phase == Phase::Audit { self.audit() } else { Mode::Propose };
            let movers = self.round(self.sums.means.clone(), mode)?.movers;
            phase = match self.move_singly(&movers) {
                0 if phase == Phase::Audit => {
                    return Ok(Progress { iterations: self.rounds, converged: true });
                }
                0 => Phase::Audit,
                moves if lloyd_helps && moves >= many_moves => Phase::LloydSteps,
                _ => Phase::SingleMoves,
            };
        }
        Ok(Progress { iterations: self.rounds, converged: false })
    }

    fn round(&mut self, means: Means, mode: Mode) -> Result<Moves> {
        self.rounds += 1;
        for (cluster, point) in means.points.rows().enumerate() {
            self.drift.advance(cluster, point);
        }
        let mut moves = self.table.run(&Round {
            centres: means.packed(),
            means,
            drift: self.drift.totals().to_vec(),
            mode,
            accepted: std::mem::take(&mut self.accepted),
            most_movers: self.most_movers,
        })?;
        moves.rank(self.most_movers);
        Ok(moves)
    }

    /// Lloyd steps with momentum, until few rows move. With size factors and momentum a step can
    /// make things worse, so this returns whether they still set records. If not, none follow.
    fn lloyd_steps(&mut self, max_iter: usize) -> Result<bool> {
        let old_record = self.record;
        let first_round = self.rounds;
        let mut record_round = self.rounds;
        let mut before = self.sums.means.clone();
        let mut streak = 0.0;
        while self.rounds < max_iter && !self.sums.has_empty() {
            let momentum = f64::min(streak / (streak + 1.0), MOST_MOMENTUM);
            let ahead = pushed_ahead(&self.sums.means, &before, momentum);
            before.clone_from(&self.sums.means);
            let moves = self.round(ahead.clone(), Mode::Lloyd(self.sums.format.clone()))?;
            self.sums.add(&moves.changes, 1);

            let gain = lloyd_gain(&moves, &ahead.points, &before, &self.sums.means);
            self.fallen += gain;
            if self.fallen > self.record {
                self.record = self.fallen;
                record_round = self.rounds;
            }
            if moves.moved <= LLOYD_ENDS {
                break;
            }
            let plain_step_failed = gain <= 0.0 && momentum == 0.0;
            if plain_step_failed || self.rounds - record_round > LLOYD_PATIENCE {
                return Ok(false);
            }
            streak = if gain > 0.0 { streak + 1.0 } else { 0.0 };
        }
        // Without a round there was an empty cluster, which single moves fill.
        Ok(self.record > old_record || self.rounds == first_round)
    }

    /// Moves each mover that still gains against the current means, and returns how many did. Copies
    /// move together: if one gains by moving, each further one gains more.
    fn move_singly(&mut self, movers: &[Mover]) -> usize {
        debug_assert!(self.accepted.is_empty(), "the rows were not told of the last moves");
        let mut empty = Vec::from_iter(self.sums.empty_clusters());
        for mover in movers {
            let weight = mover.weight * mover.copies as f64;
            let among = [mover.to].into_iter().chain(empty.last().copied());
            let response = self.sums.means.best_response(&mover.values, weight, mover.from, among);
            if response.improves {
                self.fallen += weight * (response.stay * (1.0 - GAIN_ROUNDING) - response.join);
                self.sums.transfer(
                    &mover.values,
                    mover.weight,
                    mover.copies,
                    mover.from,
                    response.to,
                );
                self.accepted.insert(mover.key, response.to as u32);
                empty.retain(|&cluster| cluster != response.to);
            }
        }
        self.accepted.len()
    }

    /// The mode of an audit, after which the rows' bounds refer to the current means.
    fn audit(&mut self) -> Mode {
        let old = std::mem::replace(&mut self.audited, self.sums.means.clone());
        Mode::Audit(hamerly::bound_update(&old, &self.audited))
    }
}

/// The means that rows move towards in a Lloyd step: further along their last step, and heavy.
fn pushed_ahead(now: &Means, before: &Means, momentum: f64) -> Means {
    let mut ahead = now.clone();
    approach(ahead.points.values_mut(), before.points.values(), -momentum);
    for inverse_weight in &mut ahead.inverse_weight {
        *inverse_weight = inverse_weight.min(1.0 / LEAST_BATCH_WEIGHT);
    }
    ahead
}

/// The fall in the sum of squares over a step that moved rows between these `points`.
///
/// The sum of squares around any points is that around the means, plus `Σ W·|mean - point|²`. All
/// terms are local, so clusters far from the origin cost no precision.
fn lloyd_gain(moves: &Moves, points: &Matrix, before: &Means, after: &Means) -> f64 {
    let excess = |means: &Means| -> f64 {
        let clusters = means.points.rows().zip(points.rows()).zip(&means.inverse_weight);
        clusters.map(|((mean, point), inverse_weight)| squared(mean, point) / inverse_weight).sum()
    };
    let saved = moves.left.value() + excess(after);
    saved * (1.0 - GAIN_ROUNDING) - moves.joined.value() - excess(before)
}
