//! One round on a block: the rows that are due find their best response to frozen means, and act on it.

use super::audit::Audit;
use super::list::{Candidate, MOST_CANDIDATES};
use super::moves::{Moves, most_movers};
use super::players::{PROPOSED, Players, row_state};
use super::targets::Clusters;
use crate::error::Result;
use crate::hartigan::Response;
use crate::hartigan::drift::{AT_ONCE, schedule};
use crate::kernel::bounds::rows_to_recheck;
use crate::kernel::centres::PackedCentres;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::simd::{Simd, dispatch};
use crate::kernel::sums::SharedSums;
use crate::kernel::{TILE, set_bits, store_lanes};
use crate::nearest::{Depth, chosen};
use crate::random::{fraction, mix};
use crate::table::{Block, Pass, RowState, Workspace, role};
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
    /// They are counted, and flagged for the next round. Only rows that are proven settled are skipped.
    Audit(Box<Audit>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Round<'a> {
    clusters: Clusters<'a>,
    /// For rows that are screened against all clusters, and else empty.
    centres: PackedCentres,
    turn: Turn,
    /// Whether a row is due for any cluster on its list, and not just for its second best.
    is_thorough: bool,
    most_movers: usize,
    changes: SharedSums,
}

impl<'a> Round<'a> {
    pub(super) fn new(clusters: Clusters<'a>, turn: Turn, is_thorough: bool) -> Self {
        let means = &clusters.means;
        let centres = match (&turn, clusters.list_len) {
            (_, 0) => means.packed(),
            (Turn::Audit(_), _) => {
                means.weighing(PackedCentres::for_gathering(&means.points, true), 0..means.len())
            }
            _ => PackedCentres::default(),
        };
        let (changes, most_movers) =
            (SharedSums::new(means.len()), most_movers(means.points.width()));
        Round { clusters, centres, turn, is_thorough, most_movers, changes }
    }

    /// Lists the rows that are due and play in this round.
    fn choose(
        &self,
        players: &mut Players,
        members: impl FnOnce() -> Vec<u32>,
        rows: &mut Vec<u32>,
    ) -> usize {
        let drift = &self.clusters.drift[..];
        let mut len;
        if self.is_thorough && players.list_len > 0 {
            *rows = members();
            len = keep(rows, |row| {
                let own = players.label(row);
                (players.list(row).due(own, drift) != 0) | (players.recheck_at[row] <= AT_ONCE)
            });
        } else {
            len = rows_to_recheck(
                drift,
                players.label,
                players.second_best,
                players.recheck_at,
                rows,
            )
            .len();
        }
        if let Turn::Together(Batch { share: share @ ..1.0, salt, .. }) = self.turn {
            len = keep(&mut rows[..len], |row| fraction(mix(players.hash[row] ^ salt)) < share);
        }
        len
    }

    /// Screens the first `TILE` of `upcoming` against all clusters.
    fn play_all(
        &self,
        players: &mut Players,
        upcoming: &[u32],
        work: &mut Workspace,
        moves: &mut Moves,
    ) {
        let rows = &upcoming[..upcoming.len().min(TILE)];
        let (reader, drift) = (players.reader, &self.clusters.drift[..]);
        work.search.load(upcoming);
        let shortlist = work.search.screen(
            &reader,
            &self.centres,
            reader.f32_weights(rows).as_ref(),
            Depth::Bounds,
        );
        let unsettled = schedule(
            shortlist,
            rows,
            drift,
            players.label,
            players.second_best,
            players.recheck_at,
        );
        if let Turn::Audit(_) = self.turn {
            store_lanes(players.upper, rows, &shortlist.upper);
            store_lanes(players.lower, rows, &shortlist.lower);
            set_bits(unsettled).for_each(|lane| players.forget_bounds(rows[lane] as usize));
        }
        for (lane, row) in
            rows.iter().map(|&row| row as usize).enumerate().take(players.list_len * TILE)
        {
            let (own, gap) = (players.label(row), shortlist.join[lane] - shortlist.stay[lane]);
            for cluster in shortlist.candidates(lane).filter(|&cluster| cluster != own) {
                players.list(row).offer(Candidate { cluster, gap }, own, drift);
            }
        }
        let (unsure, len) = chosen(rows, unsettled, 0);
        let mut lanes = set_bits(unsettled);
        reader.batches(&unsure[..len], &mut work.exact, |_, batch| {
            for (values, lane) in batch.rows().zip(&mut lanes) {
                let row = rows[lane] as usize;
                let (weight, own) = (reader.weight(row), players.label(row));
                let response =
                    self.clusters.means.shortlisted_response(shortlist, lane, values, weight, own);
                self.act(players, row, values, response, moves);
            }
        });
    }

    /// Measures the first `TILE` of `upcoming` against the clusters on their lists that are due.
    fn play_lists(
        &self,
        players: &mut Players,
        upcoming: &[u32],
        work: &mut Workspace,
        moves: &mut Moves,
    ) {
        let rows = &upcoming[..upcoming.len().min(TILE)];
        work.search.load(upcoming);
        work.search.round(&players.reader);
        let mut hopes = [[0; 2]; TILE];
        let mut hopeful = 0;
        dispatch!(s => for (lane, row) in rows.iter().map(|&row| row as usize).enumerate() {
            let own = players.label(row);
            let flagged = if players.recheck_at[row] <= AT_ONCE { players.second_best[row] as usize } else { own };
            hopes[lane] = [flagged, self.measure(s, players, row, &work.search.rounded[lane])];
            hopeful |= u64::from(hopes[lane] != [own; 2]) << lane;
        });
        let (hopes, _) = chosen(&hopes, hopeful, [0; 2]);
        let (rows, len) = chosen(rows, hopeful, 0);
        self.play_among(players, &rows[..len], |at| hopes[at], work, moves);
    }

    /// Returns the cheapest candidate if it may be better than staying, and else the row's own cluster.
    #[inline(always)]
    fn measure<S: Simd>(&self, s: S, players: &mut Players, row: usize, values: &[f32]) -> usize {
        let (clusters, drift) = (&self.clusters, &self.clusters.drift[..]);
        let (own, weight) = (players.label(row), players.reader.weight(row));
        let mut list = players.list(row);
        let places = list.due(own, drift).into();
        // Distances come first and on their own, so that several centres are fetched at a time.
        let mut distances = [0.0; MOST_CANDIDATES];
        for place in set_bits(places) {
            distances[place] = clusters.distance(s, values, list.cluster(place));
        }
        let stay = clusters.stay(clusters.distance(s, values, own), weight, own);
        let (mut best, mut least) = (own, stay * NEARLY);
        for place in set_bits(places) {
            let cluster = list.cluster(place);
            let join = clusters.join(distances[place], weight, cluster);
            list.set(place, Candidate { cluster, gap: join.sqrt() - stay.sqrt() }, own, drift);
            if join < least {
                (best, least) = (cluster, join);
            }
        }
        players.watch_list(row, drift);
        best
    }

    /// Finds the exact response of up to `TILE` rows among two clusters each.
    fn play_among(
        &self,
        players: &mut Players,
        rows: &[u32],
        among: impl Fn(usize) -> [usize; 2],
        work: &mut Workspace,
        moves: &mut Moves,
    ) {
        let reader = players.reader;
        reader.batches(rows, &mut work.exact, |first, batch| {
            for (at, values) in (first..).zip(batch.rows()) {
                let (row, [a, b]) = (rows[at] as usize, among(at));
                let among = [a, b].into_iter().take(1 + usize::from(a != b));
                let response = self.clusters.means.best_response(
                    values,
                    reader.weight(row),
                    players.label(row),
                    among,
                );
                if response.improves {
                    self.act(players, row, values, response, moves);
                }
            }
        });
    }

    /// Schedules a row by its exact response, and does what the turn says if it gains.
    fn act(
        &self,
        players: &mut Players,
        row: usize,
        values: &[f64],
        response: Response,
        moves: &mut Moves,
    ) {
        let (from, to, weight) = (players.label(row), response.to, players.reader.weight(row));
        let drift = &self.clusters.drift[..];
        match &self.turn {
            _ if !response.improves => {
                players.watch(row, Candidate { cluster: to, gap: response.gap() }, drift)
            }
            Turn::Together(Batch { format, .. }) => {
                moves.count(response, weight);
                self.changes.transfer(&mut moves.changes, format, values, weight, from, to);
                players.move_row(row, to, response.gap(), drift);
            }
            Turn::Singly | Turn::Filling(_) => {
                (players.second_best[row], players.recheck_at[row]) = (to as u32, PROPOSED);
                moves.propose(players.key(row), values, weight, from, response, self.most_movers);
            }
            Turn::Audit(_) => {
                players.flag(row, to);
                moves.moved += 1;
            }
        }
    }
}

/// Brings the wanted rows to the front without a branch, and returns how many they are.
#[inline(always)]
fn keep(rows: &mut [u32], mut wanted: impl FnMut(usize) -> bool) -> usize {
    let mut kept = 0;
    for at in 0..rows.len() {
        let row = rows[at];
        rows[kept] = row;
        kept += usize::from(wanted(row as usize));
    }
    kept
}

impl Pass for Round<'_> {
    const SCREENS: bool = true;
    type Reply = Moves;

    fn state(&self) -> Option<RowState> {
        Some(row_state(self.clusters.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, moves: &mut Moves) -> Result<()> {
        let (executor, has_lists) = (block.executor, self.clusters.list_len > 0);
        let needs_members =
            matches!(self.turn, Turn::Filling(_) | Turn::Audit(_)) || has_lists && self.is_thorough;
        let members = if needs_members { block.with_role(role::MEMBER) } else { Vec::new() };
        let players = &mut self.clusters.players(block);
        let mut rows = std::mem::take(&mut work.list);
        let len = match &self.turn {
            Turn::Filling(_) => {
                rows = members;
                rows.len()
            }
            Turn::Audit(audit) => {
                rows = audit.unproven(
                    (&self.clusters, &self.centres),
                    players,
                    members,
                    (work, executor),
                    moves,
                )?;
                rows.len()
            }
            _ => self.choose(players, || members, &mut rows),
        };
        for upcoming in (0..len).step_by(TILE).map(|first| &rows[first..len]) {
            match self.turn {
                Turn::Filling(empty) => {
                    let rows = &upcoming[..upcoming.len().min(TILE)];
                    self.play_among(players, rows, |_| [empty as usize; 2], work, moves)
                }
                Turn::Together(_) | Turn::Singly if has_lists => {
                    self.play_lists(players, upcoming, work, moves)
                }
                _ => self.play_all(players, upcoming, work, moves),
            }
        }
        work.list = rows;
        Ok(())
    }

    fn finish(&self, moves: &mut Moves) {
        self.changes.drain_into(&mut moves.changes);
        moves.rank(self.most_movers);
    }
}
