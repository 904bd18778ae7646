//! Refinement with candidate lists, for many clusters or for clusters with few rows for their width.
//!
//! Each row keeps a list of its cheapest other clusters, and plays among those alone. A round
//! measures only the pairs that have drifted. Movers move together in batches, with momentum while
//! they help each other, and only a random share of them while they undo each other's gains. The last
//! are moved one at a time. An audit then searches the clusters that have changed since the last,
//! renews the lists, and proves every other row settled. The fit ends when an audit finds no move.

pub(crate) mod audit;
mod candidates;
pub(crate) mod first;
mod neighbours;
pub(crate) mod round;
mod targets;

use super::moves::{Accepted, GAIN_ROUNDING, Moves, most_movers};
use super::sums::ClusterSums;
use super::{Ending, Limits};
use crate::error::Result;
use crate::random::combine;
use crate::stats::scan::TableStats;
use crate::table::{RowState, Table};
use crate::tuning::lists::*;
use crate::tuning::nearest::BOUND_REACH;
use crate::tuning::refine::{FEW_MOVERS, PATIENCE};
use audit::{Audit, Subset};
use neighbours::Neighbours;
use round::{Batch, Round, Turn};
use targets::Targets;

/// How the rounds between two audits ended.
#[derive(PartialEq)]
enum Play {
    /// The lists hold no more moves, or too few to go on before an audit.
    Exhausted,
    /// The very first round moved nothing.
    Still,
    /// The very first round gained less than the tolerance.
    Negligible,
}

pub(super) struct ListRefinement<'a, 't> {
    table: &'a mut Table<'t>,
    sums: &'a mut ClusterSums,
    limits: Limits,
    tuning: ByWidth,
    /// The rows that take part in the fit, and their weight.
    rows: u64,
    weight: f64,
    targets: Targets,
    /// The clusters that have changed since the last audit.
    unaudited: Vec<bool>,
    /// Whether audits are to try the clusters' neighbours first.
    neighbours_help: bool,
    /// The moves that the rows have yet to be told of.
    accepted: Accepted,
    rounds: usize,
    /// The share of the rows that play in a batch.
    share: f64,
    momentum: f64,
    /// How far the sum of squares has fallen.
    fallen: f64,
}

impl<'a, 't> ListRefinement<'a, 't> {
    pub fn new(
        table: &'a mut Table<'t>,
        sums: &'a mut ClusterSums,
        limits: Limits,
        stats: &TableStats,
    ) -> Self {
        ListRefinement {
            limits,
            rows: stats.members.rows,
            weight: stats.total_weight(),
            tuning: by_width(table.width()),
            targets: Targets::new(&sums.means),
            unaudited: vec![true; sums.means.len()],
            neighbours_help: true,
            accepted: Accepted::default(),
            rounds: 0,
            share: 1.0,
            momentum: 0.0,
            fallen: 0.0,
            table,
            sums,
        }
    }

    /// The state that the rows are left with.
    pub fn row_state(&self) -> RowState {
        candidates::row_state(self.tuning.list_len)
    }

    /// Runs to an equilibrium, or to a limit. A warm start begins with moves that can only lower the
    /// cost. Returns the number of rounds too.
    pub fn run(mut self, warm_start: bool) -> Result<(Ending, usize)> {
        if self.sums.has_lists {
            let played_out = self.play_first_lists()?;
            if played_out && self.limits.tolerance >= FIRST_LISTS_TOLERANCE {
                return Ok((Ending::Tolerance, self.rounds));
            }
        }
        let mut batches_help = true;
        let mut cautious = warm_start;
        loop {
            self.fill_empty()?;
            if !self.has_rounds_left() {
                return Ok((Ending::MaxIter, self.rounds));
            }
            let movers = self.audit()?;
            if movers == 0 {
                return Ok((Ending::Equilibrium, self.rounds));
            }
            let before = self.fallen;
            match self.play(movers, batches_help, std::mem::take(&mut cautious))? {
                // The audit's movers gained too little to survive rounding.
                Play::Still => return Ok((Ending::Equilibrium, self.rounds)),
                Play::Negligible => return Ok((Ending::Tolerance, self.rounds)),
                // Single moves always lower the cost, so this is what makes the fit end.
                Play::Exhausted => batches_help &= self.fallen > before,
            }
        }
    }

    fn has_rounds_left(&self) -> bool {
        self.rounds < self.limits.max_iter
    }

    fn is_negligible(&self, gain: f64) -> bool {
        self.limits.is_negligible(gain, self.fallen) && !self.sums.has_empty()
    }

    /// Every row gains by moving to an empty cluster, so an audit that saw one would learn nothing.
    fn fill_empty(&mut self) -> Result<()> {
        while self.has_rounds_left() {
            let Some(empty) = self.sums.empty_clusters().next() else { break };
            if self.single_moves(Turn::Filling(empty as u32))?.0 == 0 {
                break;
            }
        }
        Ok(())
    }

    /// The first lists miss many moves, so they are not played to the end. Returns false if the
    /// rounds ran out first.
    fn play_first_lists(&mut self) -> Result<bool> {
        let few_movers = (self.tuning.first_movers * self.rows as f64) as u64;
        self.fill_empty()?;
        while self.has_rounds_left() {
            let (movers, gain) = self.batch()?;
            if movers <= few_movers || gain <= 0.0 || self.limits.is_negligible(gain, self.fallen) {
                self.fill_empty()?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Plays on the lists that an audit left with this many movers.
    fn play(&mut self, mut movers: u64, batches_help: bool, cautious: bool) -> Result<Play> {
        let mut failures = 0;
        for played in 0.. {
            if !self.has_rounds_left() {
                break;
            }
            let may_batch = batches_help && failures < PATIENCE && !(cautious && played == 0);
            let batching = may_batch && movers > FEW_MOVERS;
            let gain;
            (movers, gain) =
                if batching { self.batch()? } else { self.single_moves(Turn::Singly)? };
            failures += usize::from(gain <= 0.0);
            if !batching && movers == 0 {
                return Ok(if played == 0 { Play::Still } else { Play::Exhausted });
            }
            if gain > 0.0 && self.is_negligible(gain) {
                return Ok(if played == 0 && !cautious {
                    Play::Negligible
                } else {
                    Play::Exhausted
                });
            }
        }
        Ok(Play::Exhausted)
    }

    /// Renews the lists, and returns how many rows gain by moving.
    fn audit(&mut self) -> Result<u64> {
        self.stop_pushing()?;
        self.rounds += 1;
        let means = &self.sums.means;
        let changed = Vec::from_iter((0..means.len()).filter(|&cluster| self.unaudited[cluster]));
        self.unaudited.fill(false);
        let few_changed =
            !changed.is_empty() && (changed.len() as f64) < MOST_CHANGED * means.len() as f64;
        let subset = |numbers| Subset::new(means, numbers);
        let all = subset(Vec::from_iter(0..means.len())).centres;
        let mut neighbours = None;
        if self.neighbours_help {
            let typical_cost = (self.limits.first_cost - self.fallen) / self.weight;
            let found = Neighbours::find(&all, self.table.executor)?;
            self.neighbours_help = found.suffice(BOUND_REACH * typical_cost.max(0.0) as f32);
            neighbours = self.neighbours_help.then_some(found);
        }
        self.table.run(&Audit {
            all,
            neighbours,
            changed: few_changed.then(|| subset(changed)),
            accepted: std::mem::take(&mut self.accepted),
            clusters: self.targets.clusters(self.tuning.list_len),
        })
    }

    fn round(&mut self, turn: Turn) -> Result<Moves> {
        self.rounds += 1;
        let most_movers = most_movers(self.table.width());
        let accepted = std::mem::take(&mut self.accepted);
        let clusters = self.targets.clusters(self.tuning.list_len);
        let mut moves = self.table.run(&Round::new(clusters, turn, accepted, most_movers))?;
        moves.rank(most_movers);
        Ok(moves)
    }

    /// Moves a share of the movers at once. Returns the movers and the gain as if all had played.
    fn batch(&mut self) -> Result<(u64, f64)> {
        let share = self.share;
        let salt = combine(0, self.rounds as u64);
        let moves =
            self.round(Turn::Together(Batch { format: self.sums.format.clone(), share, salt }))?;
        self.sums.add(&moves.changes, self.table.executor)?;
        let settling = self.follow(moves.changes.touched())?;
        let gain = moves.left.value() * (1.0 - GAIN_ROUNDING) + settling - moves.joined.value();
        self.fallen += gain;
        let yield_ = gain / moves.hoped.value();
        self.adapt(yield_, moves.moved);
        Ok(((moves.moved as f64 / share) as u64, gain / share))
    }

    /// Sets the next batch's share and momentum by the yield of the last: its gain, over that of its
    /// moves if each had been made alone.
    fn adapt(&mut self, yield_: f64, moved: u64) {
        let many = moved as f64 > self.tuning.pushing_movers * self.rows as f64;
        if self.momentum > 0.0 && (yield_ < 0.0 || !many) {
            self.momentum = 0.0;
        } else if self.momentum > 0.0 || many && self.share == 1.0 && yield_ > PUSHING_YIELD {
            self.momentum = (self.momentum + MOST_MOMENTUM) / 2.0;
        } else {
            // A yield is noisy, so the share moves only part of the way. One of no moves is no number.
            let step =
                if yield_.is_nan() { 1.0 } else { (yield_ / AIMED_YIELD).clamp(0.5, 2.0).sqrt() };
            self.share = (self.share * step).clamp(LEAST_SHARE, 1.0);
        }
    }

    /// Moves the movers one at a time. Returns how many still gained in their turn, and how much.
    fn single_moves(&mut self, turn: Turn) -> Result<(u64, f64)> {
        self.stop_pushing()?;
        let movers = self.round(turn)?.movers;
        let gain = self.sums.move_singly(&movers, &mut self.accepted);
        self.fallen += gain;
        let moved = movers
            .iter()
            .filter_map(|mover| Some([mover.from, *self.accepted.get(&mover.key)? as usize]));
        self.follow(Vec::from_iter(moved.flatten()).into_iter())?;
        Ok((self.accepted.len() as u64, gain))
    }

    fn stop_pushing(&mut self) -> Result<()> {
        self.momentum = 0.0;
        self.follow(std::iter::empty()).map(drop)
    }

    /// As [`Targets::follow`], after these clusters have changed.
    fn follow(&mut self, clusters: impl Iterator<Item = usize>) -> Result<f64> {
        let mut changed = vec![false; self.unaudited.len()];
        for cluster in clusters {
            (changed[cluster], self.unaudited[cluster]) = (true, true);
        }
        self.targets.follow(&self.sums.means, &changed, self.momentum, self.table.executor)
    }
}
