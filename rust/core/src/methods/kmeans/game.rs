//! The way from any partition to an exact equilibrium on all rows.
//!
//! While many rows want to move they move together. These are Lloyd steps with Hartigan's size factors.
//! While the moves help each other the means are pushed ahead by momentum, and while they undo each other's
//! gains only a random share of the rows play. The last movers are moved one at a time.
//!
//! A round only guesses which rows to look at, so the game ends with an audit that finds no move.

use super::auditor::Auditor;
use super::moves::{Accepted, GAIN_ROUNDING, Moves};
use super::relocation::Relocation;
use super::round::{Batch, Round, Turn};
use super::sums::ClusterSums;
use super::targets::Targets;
use super::{Ending, Start, list};
use crate::error::Result;
use crate::methods::prepared::Prepared;
use crate::random::combine;
use crate::table::Table;

/// Rows move one at a time if no more than this many want to, or once so many batches have set no record.
const FEW_MOVERS: u64 = 24;
const PATIENCE: usize = 16;

/// Means are pushed ahead from this yield on, by up to the second figure's share of their last step. More
/// takes fewer rounds on data without structure, and overshoots more often.
const PUSHING_YIELD: f64 = 1.1;
const MOST_MOMENTUM: f64 = 0.95;

/// The share of the rows that play is steered towards this yield, but stays over the second figure.
const AIMED_YIELD: f64 = 0.65;
const LEAST_SHARE: f64 = 0.1;

/// Once the movers are down to this share of those that an audit found, the next would find more than the rounds.
const LEFT_FOR_AUDIT: f64 = 0.02;

/// Most rounds look only at a row's second best, and one in this many at its whole list.
const ROUNDS_PER_THOROUGH: usize = 4;

/// How much more of the drift counts after each audit that finds movers.
const DISCOUNT_GROWTH: f64 = 1.3;

/// From this tolerance on there is no audit. The last assignment makes most of the moves that one would find.
pub(super) const UNAUDITED_TOLERANCE: f64 = 1e-4;

pub(super) struct Game<'a, 't> {
    table: &'a mut Table<'t>,
    sums: ClusterSums,
    targets: Targets,
    auditor: Auditor,
    rows: u64,
    /// The moves that the rows have yet to be told of.
    accepted: Accepted,
    pace: Pace,
    /// Whether the next round is to look through whole lists.
    is_thorough: bool,
    rounds: usize,
    max_iter: usize,
    tolerance: f64,
    /// About the sum of squares when it was last measured, and how far it has fallen since.
    cost: f64,
    fallen: f64,
}

/// How bold the next batch is.
#[derive(Clone, Copy, PartialEq)]
struct Pace {
    /// The share of the rows that play.
    share: f64,
    /// The good batches in a row, which momentum grows with.
    streak: f64,
}

impl Pace {
    const PLAIN: Pace = Pace { share: 1.0, streak: 0.0 };

    /// A batch's yield is its gain, over that of its moves if each had been made alone.
    fn adapt(&mut self, yield_: f64) {
        if self.streak > 0.0 {
            self.streak = if yield_ > 0.0 { self.streak + 1.0 } else { 0.0 };
        } else if self.share == 1.0 && yield_ > PUSHING_YIELD {
            self.streak = 1.0;
        } else if !yield_.is_nan() {
            // A yield is noisy, so the share moves only part of the way.
            let step = (yield_ / AIMED_YIELD).clamp(0.5, 2.0).sqrt();
            self.share = (self.share * step).clamp(LEAST_SHARE, 1.0);
        }
    }

    fn momentum(self) -> f64 {
        (self.streak / (self.streak + 1.0)).min(MOST_MOMENTUM)
    }
}

/// Why the rounds between two audits stopped.
#[derive(PartialEq)]
enum Pause {
    /// They find too little to go on before an audit.
    Exhausted,
    /// The very first moved nothing.
    Still,
    /// The very first gained less than the tolerance.
    Negligible,
    OutOfRounds,
}

/// What a round did, or would have if all rows had played.
struct Played {
    moved: u64,
    gain: f64,
}

impl<'a, 't> Game<'a, 't> {
    pub fn new(
        table: &'a mut Table<'t>,
        prepared: &Prepared,
        start: Start,
        max_iter: usize,
        tolerance: f64,
    ) -> Result<Self> {
        // Lists rank clusters by plain costs, which say little of one that has few values in some column.
        let has_lists = !prepared.has_many_gaps();
        let list_len = if has_lists { list::length(table.width(), start.clusters()) } else { 0 };
        let (sums, first, cost) = ClusterSums::new(table, prepared, start, list_len)?;
        let mut targets = Targets::new(&first, &sums.means, list_len);
        targets.follow(&sums.means, &Vec::from_iter(0..first.len()), 0.0, table.executor)?;
        Ok(Game {
            auditor: Auditor::new(first, list_len),
            rows: prepared.stats.members.rows,
            accepted: Accepted::default(),
            pace: Pace::PLAIN,
            is_thorough: true,
            rounds: 0,
            fallen: 0.0,
            table,
            sums,
            targets,
            max_iter,
            tolerance,
            cost,
        })
    }

    /// Runs to an equilibrium, or to a limit. Returns the number of rounds too.
    pub fn run(mut self, relocates: bool) -> Result<(ClusterSums, Ending, usize)> {
        let is_over = relocates && self.relocate()?;
        let ending = if is_over { Ending::Tolerance } else { self.play_and_audit()? };
        Ok((self.sums, ending, self.rounds))
    }

    fn play_and_audit(&mut self) -> Result<Ending> {
        let mut pause = self.play(self.rows, true)?;
        // An audit only confirms a round that moved nothing, so the two count as one.
        self.rounds -= usize::from(pause == Pause::Still && self.audits());
        let mut batches_help = true;
        loop {
            if pause == Pause::OutOfRounds || self.audits() && !self.has_rounds_left() {
                return Ok(Ending::MaxIter);
            } else if !self.audits() {
                return Ok(Ending::Tolerance);
            }
            let before = self.fallen;
            pause = match self.audit()? {
                0 => return Ok(Ending::Equilibrium),
                movers => self.play(movers, batches_help)?,
            };
            match pause {
                // The audit's movers gained too little to survive rounding.
                Pause::Still => return Ok(Ending::Equilibrium),
                Pause::Negligible => return Ok(Ending::Tolerance),
                // Single moves always lower the cost, so this is what makes the game end.
                _ => batches_help &= self.fallen > before,
            }
            // The rounds missed those movers, so they are to look at more rows.
            self.targets.discount = (self.targets.discount * DISCOUNT_GROWTH).min(1.0);
        }
    }

    /// Relocates centres, and returns whether the very first round came within the tolerance.
    fn relocate(&mut self) -> Result<bool> {
        let mut relocation = Relocation::new(&self.sums.means, self.tolerance);
        let Some(gain) = self.thorough_batch()? else { return Ok(false) };
        if self.is_negligible(gain) {
            return Ok(!self.audits());
        }
        self.waves(&mut relocation)?;
        // Lists miss many of the rows that a new centre would win, and so make it seem worth less.
        if self.sums.list_len > 0 && self.audits() && self.fill_empty()? {
            self.audit()?;
            relocation.begin_again();
            if self.thorough_batch()?.is_some() {
                self.waves(&mut relocation)?;
            }
        }
        Ok(false)
    }

    /// Each wave surveys the clusters, relocates some, and lets the rows follow.
    fn waves(&mut self, relocation: &mut Relocation) -> Result<()> {
        loop {
            self.stop_pushing()?;
            let row_cost = self.cost / self.rows as f64;
            let clusters = self.targets.clusters(Accepted::default());
            (self.cost, self.fallen) =
                (relocation.survey(self.table, clusters, &self.sums, row_cost)?, 0.0);
            let Some(fates) = relocation.plan(self.cost) else { return Ok(()) };
            let clusters = self.targets.clusters(Accepted::default());
            let changes = relocation.carry_out(self.table, clusters, &self.sums.format, fates)?;
            self.sums.add(&changes, self.table.executor)?;
            self.follow(&Vec::from_iter(changes.touched()))?;
            if self.thorough_batch()?.is_none() {
                return Ok(());
            }
        }
    }

    /// Its gain, unless the rounds have run out or a cluster stays empty.
    fn thorough_batch(&mut self) -> Result<Option<f64>> {
        self.is_thorough = true;
        self.fill_empty()?.then(|| Ok(self.batch()?.gain)).transpose()
    }

    /// Plays rounds, from one with about this many movers.
    fn play(&mut self, mut movers: u64, batches_help: bool) -> Result<Pause> {
        let few = if self.audits() { (movers as f64 * LEFT_FOR_AUDIT) as u64 } else { 0 };
        let (mut record, mut record_round) = (self.fallen, self.rounds);
        let mut has_moved = self.sums.has_empty();
        self.is_thorough = true;
        while self.fill_empty()? {
            let may_batch = batches_help && self.rounds - record_round < PATIENCE;
            let together = may_batch && movers > FEW_MOVERS;
            let is_thorough = self.is_thorough || self.sums.list_len == 0;
            let sees_all = is_thorough && (!together || self.pace == Pace::PLAIN);
            let Played { moved, gain } =
                if together { self.batch()? } else { self.single_moves(Turn::Singly)? };
            if moved == 0 && sees_all {
                return Ok(if has_moved { Pause::Exhausted } else { Pause::Still });
            } else if self.is_negligible(gain) {
                return Ok(if has_moved { Pause::Exhausted } else { Pause::Negligible });
            } else if (1..=few).contains(&moved) && is_thorough {
                return Ok(Pause::Exhausted);
            }
            if may_batch && self.fallen > record {
                (record, record_round) = (self.fallen, self.rounds);
            }
            (movers, has_moved) = (moved, has_moved || moved > 0);
            self.is_thorough = moved <= few || self.rounds.is_multiple_of(ROUNDS_PER_THOROUGH);
        }
        // No row will fill an empty cluster if none has any cost left.
        Ok(if self.has_rounds_left() { Pause::Still } else { Pause::OutOfRounds })
    }

    fn has_rounds_left(&self) -> bool {
        self.rounds < self.max_iter
    }

    fn audits(&self) -> bool {
        self.tolerance < UNAUDITED_TOLERANCE
    }

    fn typical_cost(&self) -> f64 {
        (self.cost - self.fallen).max(0.0) / self.sums.weight()
    }

    fn is_negligible(&self, gain: f64) -> bool {
        0.0 < gain
            && gain < self.tolerance * (self.cost - self.fallen).max(0.0)
            && !self.sums.has_empty()
    }

    /// Every row gains by moving to an empty cluster, so a round that saw one would learn nothing else.
    /// Returns whether none is left, and there is a round left to play.
    fn fill_empty(&mut self) -> Result<bool> {
        while self.has_rounds_left() {
            let Some(empty) = self.sums.empty_clusters().next() else { return Ok(true) };
            if self.single_moves(Turn::Filling(empty as u32))?.moved == 0 {
                break;
            }
        }
        Ok(false)
    }

    /// Returns how many rows gain by moving.
    fn audit(&mut self) -> Result<u64> {
        self.stop_pushing()?;
        let audit =
            self.auditor.next(&self.sums.means, self.typical_cost(), self.table.executor)?;
        let moves = self.round(Turn::Audit(Box::new(audit)))?;
        self.auditor.note(moves.slack);
        Ok(moves.moved)
    }

    fn round(&mut self, turn: Turn) -> Result<Moves> {
        self.rounds += 1;
        let clusters = self.targets.clusters(std::mem::take(&mut self.accepted));
        let round = Round::new(clusters, turn, self.is_thorough);
        self.table.run(&round)
    }

    /// Moves a share of the movers at once.
    fn batch(&mut self) -> Result<Played> {
        let share = self.pace.share;
        let salt = combine(0, self.rounds as u64);
        let moves =
            self.round(Turn::Together(Batch { format: self.sums.format.clone(), share, salt }))?;
        self.sums.add(&moves.changes, self.table.executor)?;
        let changed = Vec::from_iter(moves.changes.touched());
        let settling = self.targets.settling(&self.sums.means, &changed, self.table.executor)?;
        let gain = moves.left.value() * (1.0 - GAIN_ROUNDING) + settling - moves.joined.value();
        self.fallen += gain;
        self.pace.adapt(gain / moves.hoped.value());
        self.follow(&changed)?;
        Ok(Played { moved: (moves.moved as f64 / share) as u64, gain: gain / share })
    }

    /// Moves the movers that still gain in their turn, one at a time.
    fn single_moves(&mut self, turn: Turn) -> Result<Played> {
        self.stop_pushing()?;
        let movers = self.round(turn)?.movers.0;
        let gain = self.sums.move_singly(&movers, &mut self.accepted);
        self.fallen += gain;
        let moved = movers
            .iter()
            .filter_map(|mover| Some([mover.from, *self.accepted.get(&mover.key)? as usize]));
        self.follow(&Vec::from_iter(moved.flatten()))?;
        Ok(Played { moved: self.accepted.len() as u64, gain })
    }

    fn stop_pushing(&mut self) -> Result<()> {
        self.pace.streak = 0.0;
        self.follow(&[])
    }

    fn follow(&mut self, changed: &[usize]) -> Result<()> {
        self.auditor.touch(changed);
        self.targets.follow(&self.sums.means, changed, self.pace.momentum(), self.table.executor)
    }
}
