//! One round on a block: each row measures the candidates that are due, and may move to one.

use super::candidates::{self, Candidate, Clusters, ListedRows};
use crate::error::Result;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::simd::{Simd, dispatch};
use crate::kernel::sums::SharedSums;
use crate::kernel::{TILE, set_bits};
use crate::methods::nash::moves::{Accepted, Moves};
use crate::methods::nash::row_state::{AT_ONCE, NEVER, PROPOSED};
use crate::nearest::chosen;
use crate::random::{fraction, mix};
use crate::table::{Block, Pass, RowState, Workspace, role};
use crate::tuning::lists::MOST_CANDIDATES;
use serde::{Deserialize, Serialize};

/// A row whose cheapest candidate is within this of staying, in `f32`, is checked exactly.
const NEARLY: f32 = 1.0 + 1e-5;

/// Which rows move at once.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    pub format: FixedPoint,
    /// This share of the rows play, chosen by their hashes and the salt.
    pub share: f64,
    pub salt: u64,
}

/// What the movers of a round do.
#[derive(Serialize, Deserialize)]
pub(super) enum Turn {
    Together(Batch),
    /// They come back, for the driver to move one at a time.
    Singly,
    /// As `Singly`, but every row bids for this empty cluster.
    Filling(u32),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Round<'a> {
    clusters: Clusters<'a>,
    turn: Turn,
    /// The verdicts on the last round's movers.
    accepted: Accepted,
    most_movers: usize,
    changes: SharedSums,
}

impl<'a> Round<'a> {
    pub(super) fn new(
        clusters: Clusters<'a>,
        turn: Turn,
        accepted: Accepted,
        most_movers: usize,
    ) -> Self {
        let changes = SharedSums::new(clusters.means.len());
        Round { clusters, turn, accepted, most_movers, changes }
    }

    /// Keeps the rows that play in this round and have something due, and returns the places that are.
    fn choose(&self, block: &mut ListedRows, rows: &mut Vec<u32>) -> Vec<u32> {
        match self.turn {
            Turn::Together(Batch { share, salt, .. }) if share < 1.0 => {
                keep(rows, |row| fraction(mix(block.hash[row] ^ salt)) < share);
            }
            Turn::Filling(empty) => {
                for &row in rows.iter() {
                    block.players.second_best[row as usize] = empty;
                    block.players.recheck_at[row as usize] = AT_ONCE;
                }
                return vec![0; rows.len()];
            }
            _ => {}
        }
        let drift = &self.clusters.drift[..];
        let mut places = vec![0; rows.len() + 1];
        let mut kept = 0;
        keep(rows, |row| {
            let own = block.label(row);
            places[kept] = block.list(row).due(own, drift);
            let plays = (places[kept] != 0) | (block.players.recheck_at[row] == AT_ONCE);
            kept += usize::from(plays);
            plays
        });
        places
    }

    /// Measures a row's candidates at these places, and says whether one may be better than staying.
    /// That one becomes the row's second best.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        s: S,
        block: &mut ListedRows,
        row: usize,
        values: &[f32],
        places: u32,
    ) -> bool {
        let clusters = &self.clusters;
        let drift = &clusters.drift[..];
        let (own, weight) = (block.label(row), block.reader.weight(row));
        let mut list = block.list(row);
        // Distances come first and on their own, so that several centres are fetched at a time.
        let mut distances = [0.0; MOST_CANDIDATES];
        for place in set_bits(places.into()) {
            distances[place] = clusters.distance(s, values, list.get(place, own, drift).cluster);
        }
        let stay = clusters.stay(clusters.distance(s, values, own), weight, own);
        let (mut best, mut least) = (own, stay * NEARLY);
        for place in set_bits(places.into()) {
            let cluster = list.get(place, own, drift).cluster;
            let join = clusters.join(distances[place], weight, cluster);
            list.set(place, Candidate { cluster, gap: join.sqrt() - stay.sqrt() }, own, drift);
            // An empty cluster would draw all its neighbours at once.
            let is_open =
                !matches!(self.turn, Turn::Together(_)) || !clusters.means.is_empty(cluster);
            if join < least && is_open {
                (best, least) = (cluster, join);
            }
        }
        if best != own && block.players.recheck_at[row] != AT_ONCE {
            block.players.second_best[row] = best as u32;
            return true;
        }
        block.players.recheck_at[row] == AT_ONCE
    }

    /// Checks a row against its second best exactly, and moves or proposes it if it gains.
    fn act(&self, block: &mut ListedRows, row: usize, values: &[f64], moves: &mut Moves) {
        let means = &self.clusters.means;
        let (from, weight) = (block.label(row), block.reader.weight(row));
        let to = block.players.second_best[row] as usize;
        let response = means.best_response(values, weight, from, std::iter::once(to));
        block.players.recheck_at[row] = NEVER;
        if !response.improves {
            return;
        }
        let Turn::Together(Batch { format, .. }) = &self.turn else {
            block.players.recheck_at[row] = PROPOSED;
            return moves.propose(block.key(row), values, weight, from, response, self.most_movers);
        };
        if means.is_empty(to) {
            block.players.recheck_at[row] = AT_ONCE;
            return;
        }
        moves.count(response, weight);
        self.changes.transfer(format, values, weight, from, to);
        block.move_row(row, to, response.gap(), &self.clusters.drift);
    }
}

/// As `Vec::retain`, without a branch.
#[inline(always)]
fn keep(rows: &mut Vec<u32>, mut wanted: impl FnMut(usize) -> bool) {
    let mut kept = 0;
    for at in 0..rows.len() {
        let row = rows[at];
        rows[kept] = row;
        kept += usize::from(wanted(row as usize));
    }
    rows.truncate(kept);
}

impl Pass for Round<'_> {
    const NAME: &'static str = "list round";
    const SCREENS: bool = true;
    type Reply = Moves;

    fn state(&self) -> Option<RowState> {
        Some(candidates::row_state(self.clusters.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, moves: &mut Moves) -> Result<()> {
        let mut playing = block.with_role(role::MEMBER);
        let block = &mut ListedRows::new(block, self.clusters.list_len);
        let reader = block.reader;
        block.take_verdicts(&self.accepted, &self.clusters.drift);
        let places = self.choose(block, &mut playing);
        for (first, rows) in (0..).step_by(TILE).zip(playing.chunks(TILE)) {
            work.search.load(&playing[first..]);
            work.search.round(&reader);
            let mut hopeful = 0;
            dispatch!(s => for (lane, &row) in rows.iter().enumerate() {
                let may_gain = self.measure(s, block, row as usize, &work.search.rounded[lane], places[first + lane]);
                hopeful |= u64::from(may_gain) << lane;
            });
            let (hopeful, len) = chosen(rows, hopeful, 0);
            reader.batches(&hopeful[..len], &mut work.exact, |at, batch| {
                for (values, &row) in batch.rows().zip(&hopeful[at..]) {
                    self.act(block, row as usize, values, moves);
                }
            });
        }
        Ok(())
    }

    fn merge(&self, into: &mut Moves, other: Moves) {
        into.merge(other, self.most_movers);
    }

    fn finish(&self, moves: &mut Moves) {
        moves.changes = self.changes.take();
    }
}
