//! One round of refinement on a block: screen some rows against frozen means, and find the movers
//! among them exactly.

use crate::error::Result;
use crate::kernel::bounds::{HamerlyUpdate, rows_to_recheck};
use crate::kernel::centres::PackedCentres;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::{TILE, set_bits, store_lanes};
use crate::methods::nash::drift::schedule;
use crate::methods::nash::moves::{Accepted, Moves, mover_key};
use crate::methods::nash::row_state::{AT_ONCE, PLAYERS, PROPOSED, Players};
use crate::methods::nash::rule::{Means, Response};
use crate::nearest::{Depth, chosen};
use crate::table::{Block, Pass, Reader, RowState, Workspace, role};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) enum Mode {
    /// A Lloyd step: the movers among the rows that are due move at once, and the changes to the
    /// sums come back.
    Lloyd(FixedPoint),
    /// The movers among the rows that are due come back, for the driver to move one at a time.
    Propose,
    /// The movers among all rows come back. Only rows that bounds prove settled are skipped.
    Audit(HamerlyUpdate),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Round {
    pub(super) means: Means,
    pub(super) centres: PackedCentres,
    pub(super) drift: Vec<f32>,
    pub(super) mode: Mode,
    /// The verdicts on the last round's movers.
    pub(super) accepted: Accepted,
    /// How many movers may come back: those that gain the most.
    pub(super) most_movers: usize,
}

/// A block during a round.
struct Rows<'a> {
    reader: Reader<'a>,
    hash: &'a [u64],
    players: Players<'a>,
}

impl Rows<'_> {
    fn key(&self, row: usize) -> u64 {
        mover_key(self.hash[row], self.players.label[row], self.reader.weight(row))
    }
}

impl Round {
    /// Moves the proposed rows that the driver accepted. All proposed rows are due at once.
    fn take_verdicts(&self, block: &mut Rows) {
        for first in (0..block.hash.len()).step_by(TILE) {
            let times = &block.players.recheck_at[first..][..TILE];
            if !times.iter().fold(false, |any, &time| any | (time == PROPOSED)) {
                continue;
            }
            for row in first..first + TILE {
                if block.players.recheck_at[row] == PROPOSED {
                    block.players.recheck_at[row] = AT_ONCE;
                    if let Some(&to) = self.accepted.get(&block.key(row)) {
                        block.players.relabel(row, to as usize);
                    }
                }
            }
        }
    }

    /// The rows to screen.
    fn choose<'l>(&self, players: &mut Players, roles: &[u8], list: &'l mut Vec<u32>) -> &'l [u32] {
        let Mode::Audit(update) = &self.mode else {
            return rows_to_recheck(
                &self.drift,
                players.label,
                players.second_best,
                players.recheck_at,
                list,
            );
        };
        update.apply(players.label, players.upper, players.lower, list);
        list.retain(|&row| roles[row as usize] >= role::MEMBER);
        list
    }

    /// Screens the first `TILE` of `upcoming`, and finds the best response of those that may move.
    fn play_tile(
        &self,
        block: &mut Rows,
        upcoming: &[u32],
        work: &mut Workspace,
        moves: &mut Moves,
    ) {
        let rows = &upcoming[..upcoming.len().min(TILE)];
        let reader = block.reader;
        work.search.load(upcoming);
        let shortlist = work.search.screen(
            &reader,
            &self.centres,
            reader.f32_weights(rows).as_ref(),
            Depth::Bounds,
        );
        let players = &mut block.players;
        let unsettled = schedule(
            shortlist,
            rows,
            &self.drift,
            players.label,
            players.second_best,
            players.recheck_at,
        );
        if let Mode::Audit(_) = self.mode {
            store_lanes(players.upper, rows, &shortlist.upper);
            store_lanes(players.lower, rows, &shortlist.lower);
            set_bits(unsettled).for_each(|lane| players.forget_bounds(rows[lane] as usize));
        }

        let (unsure, len) = chosen(rows, unsettled, 0);
        let mut lanes = set_bits(unsettled);
        reader.batches(&unsure[..len], &mut work.exact, |_, batch| {
            for (values, lane) in batch.rows().zip(&mut lanes) {
                let row = rows[lane] as usize;
                let own = block.players.label[row] as usize;
                let response = self.means.shortlisted_response(
                    shortlist,
                    lane,
                    values,
                    reader.weight(row),
                    own,
                );
                self.act(block, row, values, response, moves);
            }
        });
    }

    /// Schedules a row by its exact response, and moves or proposes it if it gains.
    fn act(
        &self,
        block: &mut Rows,
        row: usize,
        values: &[f64],
        response: Response,
        moves: &mut Moves,
    ) {
        let from = block.players.label[row] as usize;
        let to = response.to;
        let weight = block.reader.weight(row);
        block.players.second_best[row] = to as u32;
        block.players.recheck_at[row] = self.drift[from] + self.drift[to] + response.gap();
        if !response.improves {
            return;
        }
        if let Mode::Lloyd(format) = &self.mode {
            moves.count(response, weight);
            moves.changes.transfer(format, values, weight, from, to);
            block.players.relabel(row, to);
            block.players.second_best[row] = from as u32;
            return;
        }
        block.players.recheck_at[row] = PROPOSED;
        moves.propose(block.key(row), values, weight, from, response, self.most_movers);
    }
}

impl Pass for Round {
    const NAME: &str = "round";
    const SCREENS: bool = true;
    type Reply = Moves;

    fn state(&self) -> Option<RowState> {
        Some(PLAYERS)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, moves: &mut Moves) -> Result<()> {
        let players = Players::new(block.label, block.state);
        let mut rows = Rows { reader: block.rows, hash: block.hash, players };
        if !self.accepted.is_empty() {
            self.take_verdicts(&mut rows);
        }
        let mut list = std::mem::take(&mut work.list);
        let due = self.choose(&mut rows.players, block.role, &mut list);
        for first in (0..due.len()).step_by(TILE) {
            self.play_tile(&mut rows, &due[first..], work, moves);
        }
        work.list = list;
        Ok(())
    }

    fn merge(&self, into: &mut Moves, other: Moves) {
        into.merge(other, self.most_movers);
    }
}
