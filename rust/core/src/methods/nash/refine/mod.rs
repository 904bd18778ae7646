//! Refinement: the fast way from any partition to an exact equilibrium on all rows.
//!
//! While many rows want to move they move together. These are Lloyd steps, but with Hartigan's size
//! factors, means that are pushed ahead by momentum, and only the rows that `drift` marks as due.
//! The last movers are moved one at a time. Both phases guess which rows to look at, so the fit ends
//! only with an audit, which checks every row that Hamerly's bounds do not prove settled.

pub(super) mod hamerly;
pub(crate) mod round;

use super::drift::Drift;
use super::moves::{Accepted, GAIN_ROUNDING, Moves, most_movers};
use super::rule::Means;
use super::sums::ClusterSums;
use super::{Ending, Limits};
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::matrix::Matrix;
use crate::table::Table;
use crate::tuning::refine::*;
use round::{Mode, Round};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    LloydSteps,
    SingleMoves,
    Audit,
}

#[derive(PartialEq)]
enum AfterSteps {
    MayHelpAgain,
    Stalled,
    /// A step gained less than the tolerance.
    Negligible,
}

pub(super) struct Refinement<'a, 't> {
    table: &'a mut Table<'t>,
    sums: &'a mut ClusterSums,
    limits: Limits,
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
    pub fn new(table: &'a mut Table<'t>, sums: &'a mut ClusterSums, limits: Limits) -> Self {
        // The first bounds are on plain distances, as to clusters of infinite weight.
        let mut audited = Means::new(sums.start.clone());
        audited.inverse_weight.fill(0.0);
        Refinement {
            drift: Drift::new(&sums.start),
            limits,
            audited,
            accepted: Accepted::default(),
            rounds: 0,
            most_movers: most_movers(table.width()),
            fallen: 0.0,
            record: 0.0,
            table,
            sums,
        }
    }

    /// Runs to an equilibrium, or to a limit. A warm start begins with a round that can only lower
    /// the cost. Returns the number of rounds too.
    pub fn run(mut self, rows: u64, warm_start: bool) -> Result<(Ending, usize)> {
        let mut lloyd_helps = rows > LARGE_TABLE;
        let many_moves = LLOYD_STARTS.min(self.most_movers / 2);
        let mut phase = if lloyd_helps && !warm_start { Phase::LloydSteps } else { Phase::Audit };
        while self.rounds < self.limits.max_iter {
            if phase == Phase::LloydSteps {
                match self.lloyd_steps()? {
                    AfterSteps::Negligible => return Ok((Ending::Tolerance, self.rounds)),
                    after => lloyd_helps = after == AfterSteps::MayHelpAgain,
                }
                phase = Phase::SingleMoves;
                continue;
            }
            let mode = if phase == Phase::Audit { self.audit() } else { Mode::Propose };
            let movers = self.round(self.sums.means.clone(), mode)?.movers;
            let gain = self.sums.move_singly(&movers, &mut self.accepted);
            self.fallen += gain;
            let saw_all = movers.len() < self.most_movers;
            let negligible =
                saw_all && self.limits.is_negligible(gain, self.fallen) && !self.sums.has_empty();
            phase = match self.accepted.len() {
                0 if phase == Phase::Audit => return Ok((Ending::Equilibrium, self.rounds)),
                0 => Phase::Audit,
                _ if negligible => return Ok((Ending::Tolerance, self.rounds)),
                moves if lloyd_helps && moves >= many_moves => Phase::LloydSteps,
                _ => Phase::SingleMoves,
            };
        }
        Ok((Ending::MaxIter, self.rounds))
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
    /// make things worse, so once they stop setting records, none follow.
    fn lloyd_steps(&mut self) -> Result<AfterSteps> {
        let old_record = self.record;
        let first_round = self.rounds;
        let mut record_round = self.rounds;
        let mut before = self.sums.means.clone();
        let mut streak = 0.0;
        while self.rounds < self.limits.max_iter && !self.sums.has_empty() {
            let momentum = f64::min(streak / (streak + 1.0), MOST_MOMENTUM);
            let ahead = pushed_ahead(&self.sums.means, &before, momentum);
            before.clone_from(&self.sums.means);
            let moves = self.round(ahead.clone(), Mode::Lloyd(self.sums.format.clone()))?;
            self.sums.add(&moves.changes, self.table.executor)?;

            let gain = lloyd_gain(&moves, &ahead.points, &before, &self.sums.means);
            self.fallen += gain;
            if self.fallen > self.record {
                self.record = self.fallen;
                record_round = self.rounds;
            }
            if gain > 0.0 && self.limits.is_negligible(gain, self.fallen) && !self.sums.has_empty()
            {
                return Ok(AfterSteps::Negligible);
            }
            if moves.moved <= FEW_MOVERS {
                break;
            }
            let plain_step_failed = gain <= 0.0 && momentum == 0.0;
            if plain_step_failed || self.rounds - record_round > PATIENCE {
                return Ok(AfterSteps::Stalled);
            }
            streak = if gain > 0.0 { streak + 1.0 } else { 0.0 };
        }
        // Without a round there was an empty cluster, which single moves fill.
        let may_help = self.record > old_record || self.rounds == first_round;
        Ok(if may_help { AfterSteps::MayHelpAgain } else { AfterSteps::Stalled })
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
    if let Some(sphere) = now.sphere.as_ref().filter(|_| momentum > 0.0) {
        sphere.project_all(&mut ahead.points);
    }
    let by_column = ahead.by_column.iter_mut().flat_map(Matrix::values_mut);
    for inverse_weight in ahead.inverse_weight.iter_mut().chain(by_column) {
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
        points.rows().enumerate().map(|(cluster, point)| means.excess(cluster, point)).sum()
    };
    let saved = moves.left.value() + excess(after);
    saved * (1.0 - GAIN_ROUNDING) - moves.joined.value() - excess(before)
}
