//! The fast path from any partition to an exact equilibrium on all rows.
//!
//! While many rows want to move they move together, towards means that are pushed ahead along
//! their drift. The last movers are committed one at a time by the exact rule. Both stages guess
//! which rows to look at, so only an audit, which skips nothing it cannot prove, ends the fit.

use super::Progress;
use super::clocks::Clocks;
use super::decay::decay;
use super::ledger::Ledger;
use super::round::{Mode, Mover, Outcome, Round};
use super::rule::Means;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::random::Prehashed;
use crate::rows::Table;
use std::collections::HashMap;

/// The movers' values that may travel to the driver in one round.
const MOVER_VALUES: usize = 1 << 20;

/// In a batch a cluster counts as weighing at least this. With the true size factors, a small
/// cluster could lose or gain all its neighbours at once.
const LEAST_BATCH_WEIGHT: f64 = 16.0;

/// Batches need clusters that barely notice one row. A smaller table is settled one move at a time.
const CROWDED_ROWS: u64 = 2048;

/// Batches start when a round makes this many moves, and end when one makes this few.
const STAMPEDE_STARTS: usize = 256;
const STAMPEDE_ENDS: u64 = 32;

/// The batches that may pass without a new lowest sum of squares.
const STAMPEDE_PATIENCE: usize = 20;

/// The largest share of its last step that a mean is pushed ahead by. More takes fewer rounds on
/// data without structure, and overshoots more often.
const MOST_MOMENTUM: f64 = 0.95;

/// Gains are counted short by this share of their terms, so that rounding never sets a record.
const GAIN_ROUNDING: f64 = 1e-10;

#[derive(PartialEq)]
enum Next {
    Stampede,
    Propose,
    Audit,
}

pub(super) struct Settler<'a, 't> {
    table: &'a mut Table<'t>,
    ledger: &'a mut Ledger,
    clocks: Clocks,
    /// The means that the rows' bounds refer to.
    audited: Means,
    accepted: HashMap<u64, u32, Prehashed>,
    rounds: usize,
    most_movers: usize,
    /// How far the sum of squares has fallen, and the most that it had after any batch.
    fallen: f64,
    record: f64,
}

impl<'a, 't> Settler<'a, 't> {
    /// Any bounds that the rows have are on their plain distances to `start`.
    pub fn new(table: &'a mut Table<'t>, ledger: &'a mut Ledger, start: Matrix) -> Self {
        let (clocks, mut audited) = (Clocks::new(&start), Means::new(start));
        audited.lightness.fill(0.0);
        let most_movers = (MOVER_VALUES / table.width()).clamp(16, 8192);
        Settler {
            most_movers,
            fallen: 0.0,
            record: 0.0,
            table,
            ledger,
            clocks,
            audited,
            accepted: HashMap::default(),
            rounds: 0,
        }
    }

    /// Runs to an equilibrium. A `careful` run starts with a round that can only lower the cost.
    pub fn run(mut self, rows: u64, careful: bool, max_iter: usize) -> Result<Progress> {
        let crowded = rows > CROWDED_ROWS;
        let mut next = if crowded && !careful { Next::Stampede } else { Next::Audit };
        let mut may_stampede = crowded;
        while self.rounds < max_iter {
            if next == Next::Stampede {
                may_stampede = self.stampede(max_iter)?;
                next = Next::Propose;
                continue;
            }
            let mode = if next == Next::Audit { self.audit() } else { Mode::Propose };
            let outcome = self.round(self.ledger.means.clone(), mode)?;
            self.commit(&outcome.movers);
            next = match self.accepted.len() {
                0 if next == Next::Audit => {
                    return Ok(Progress { iterations: self.rounds, converged: true });
                }
                0 => Next::Audit,
                moves if may_stampede && moves >= STAMPEDE_STARTS.min(self.most_movers / 2) => {
                    Next::Stampede
                }
                _ => Next::Propose,
            };
        }
        Ok(Progress { iterations: self.rounds, converged: false })
    }

    fn round(&mut self, means: Means, mode: Mode) -> Result<Outcome> {
        self.rounds += 1;
        (0..means.points.len())
            .for_each(|cluster| self.clocks.advance(cluster, &means.points[cluster]));
        let most_movers = self.most_movers;
        let (probe, clocks) = (means.probe(), self.clocks.times().to_vec());
        let accepted = std::mem::take(&mut self.accepted);
        let mut outcome =
            self.table.run(&Round { means, probe, clocks, mode, accepted, most_movers })?;
        outcome.rank(most_movers);
        Ok(outcome)
    }

    /// Batch rounds with momentum, until few rows move. A batch can make things worse, so this
    /// returns `false`, which rules out further batches, once they stop setting records.
    fn stampede(&mut self, max_iter: usize) -> Result<bool> {
        let (mut before, mut streak) = (self.ledger.means.clone(), 0.0);
        let (old_record, first_round, mut record_round) = (self.record, self.rounds, self.rounds);
        while self.rounds < max_iter && self.ledger.empty_clusters().next().is_none() {
            let momentum = f64::min(streak / (streak + 1.0), MOST_MOMENTUM);
            let mut ahead = self.ledger.means.clone();
            for cluster in 0..ahead.points.len() {
                approach(&mut ahead.points[cluster], &before.points[cluster], -momentum);
                ahead.lightness[cluster] = ahead.lightness[cluster].min(1.0 / LEAST_BATCH_WEIGHT);
            }
            before.clone_from(&self.ledger.means);
            let outcome = self.round(ahead.clone(), Mode::Batch(self.ledger.grid.clone()))?;
            self.ledger.post(&outcome.changes, 1);
            let gain = batch_gain(&outcome, &ahead.points, &before, &self.ledger.means);
            self.fallen += gain;
            if self.fallen > self.record {
                (self.record, record_round) = (self.fallen, self.rounds);
            }
            let gained = gain > 0.0;
            if outcome.moving <= STAMPEDE_ENDS {
                break;
            }
            if !gained && momentum == 0.0 || self.rounds - record_round > STAMPEDE_PATIENCE {
                return Ok(false);
            }
            streak = if gained { streak + 1.0 } else { 0.0 };
        }
        // Without a round there was an empty cluster, which single moves fill.
        Ok(self.record > old_record || self.rounds == first_round)
    }

    /// Moves each mover that still gains against the current means. Copies move together: if one
    /// gains by moving, each further one gains more.
    fn commit(&mut self, movers: &[Mover]) {
        let mut empty: Vec<usize> = self.ledger.empty_clusters().collect();
        for mover in movers {
            let weight = mover.weight * mover.copies as f64;
            let among = [mover.to].into_iter().chain(empty.last().copied());
            let response = self.ledger.means.respond(&mover.values, weight, mover.from, among);
            if response.improves {
                self.fallen += weight * (response.stay * (1.0 - GAIN_ROUNDING) - response.join);
                self.ledger.transfer(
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
    }

    /// The mode of an audit, after which the rows' bounds refer to the current means.
    fn audit(&mut self) -> Mode {
        let old = std::mem::replace(&mut self.audited, self.ledger.means.clone());
        Mode::Audit(decay(&old, &self.audited))
    }
}

/// The fall in the sum of squares over a batch that moved rows between these `points`.
///
/// The sum of squares around any points is that around the means, plus `Σ W·|mean - point|²`. All
/// terms are local, so clusters far from the origin cost no precision.
fn batch_gain(outcome: &Outcome, points: &Matrix, before: &Means, after: &Means) -> f64 {
    let excess = |means: &Means| -> f64 {
        let clusters = means.points.rows().zip(points.rows()).zip(&means.lightness);
        clusters.map(|((mean, point), lightness)| squared(mean, point) / lightness).sum()
    };
    let saved = outcome.left.value() + excess(after);
    saved * (1.0 - GAIN_ROUNDING) - outcome.joined.value() - excess(before)
}
