//! The passes that open and close a game.

use super::list::Candidate;
use super::players::{Players, row_state};
use crate::error::Result;
use crate::hartigan::drift::AT_ONCE;
use crate::kernel::centres::PackedCentres;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::kernel::{TILE, set_bits, store_lanes};
use crate::methods::assign::Assign;
use crate::nearest::{Depth, Search};
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// Assigns the rows, and leaves each with its list, or else with bounds on its plain distances.
#[derive(Serialize, Deserialize)]
pub(crate) struct FirstAssignment {
    assign: Assign,
    list_len: usize,
    /// None yet.
    drift: Vec<f32>,
}

impl FirstAssignment {
    pub(super) fn new(points: &Matrix, format: &FixedPoint, list_len: usize) -> FirstAssignment {
        let centres = match list_len {
            0 => PackedCentres::new(points),
            _ => PackedCentres::for_gathering(points, true),
        };
        FirstAssignment {
            assign: Assign::packed(centres, format),
            list_len,
            drift: vec![0.0; points.len()],
        }
    }

    fn list(&self, players: &mut Players, rows: &[u32], search: &Search) {
        let (shortlist, drift) = (&search.shortlist, &self.drift);
        for (lane, row) in rows.iter().map(|&row| row as usize).enumerate() {
            let (own, stay) = (players.label(row), shortlist.stay[lane]);
            let hits = search.gathered.hits(lane).iter().filter(|hit| hit.cluster as usize != own);
            let mut list = players.list(row);
            let candidates = hits.map(|hit| Candidate {
                cluster: hit.cluster as usize,
                gap: hit.estimate.sqrt() - stay,
            });
            list.fill(candidates, own, drift);
            // Estimates can be too coarse to have found it.
            if let Some(cluster) = shortlist.candidates(lane).find(|&cluster| cluster != own) {
                list.offer(Candidate { cluster, gap: shortlist.join[lane] - stay }, own, drift);
            }
            players.watch_list(row, drift);
            players.forget_bounds(row);
        }
    }
}

impl Pass for FirstAssignment {
    const SCREENS: bool = true;
    /// The clusters' sums, and about the sum of squares to the points.
    type Reply = (Sums, Total);

    fn state(&self) -> Option<RowState> {
        Some(row_state(self.list_len))
    }

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        (sums, cost): &mut Self::Reply,
    ) -> Result<()> {
        Players::new(block, self.list_len).clear();
        let depth =
            if self.list_len > 0 { Depth::Listing(self.list_len + 1) } else { Depth::Bounds };
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            self.assign.tile(block, rows, work, sums, depth)?;
            let shortlist = &work.search.shortlist;
            let squares = shortlist.stay.map(|root| f64::from(root).powi(2));
            cost.add(&squares[..rows.len()], &block.rows.weights(rows));

            let players = &mut Players::new(block, self.list_len);
            if self.list_len > 0 {
                self.list(players, rows, &work.search);
                continue;
            }
            let mut gaps = shortlist.join;
            gaps.iter_mut().zip(shortlist.stay).for_each(|(gap, stay)| *gap -= stay);
            store_lanes(players.second_best, rows, &shortlist.second);
            store_lanes(players.recheck_at, rows, &gaps);
            store_lanes(players.upper, rows, &shortlist.upper);
            store_lanes(players.lower, rows, &shortlist.lower);
            for row in set_bits(shortlist.doubtful).map(|lane| rows[lane] as usize) {
                players.forget_bounds(row);
                players.recheck_at[row] = AT_ONCE;
            }
        }
        Ok(())
    }

    fn finish(&self, (sums, _): &mut Self::Reply) {
        self.assign.finish(sums);
    }
}

/// Gives each row of an equilibrium the label of its nearest mean. The move rule ignores gains
/// within rounding, so a row whose bounds prove nothing may be with another that is as near. Returns
/// how many labels that changed.
pub(super) fn break_ties(table: &mut Table, means: &Matrix, list_len: usize) -> Result<u64> {
    table.run(&BreakTies { centres: PackedCentres::new(means), list_len })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BreakTies {
    centres: PackedCentres,
    list_len: usize,
}

impl Pass for BreakTies {
    const SCREENS: bool = true;
    type Reply = u64;

    fn state(&self) -> Option<RowState> {
        Some(row_state(self.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, changed: &mut u64) -> Result<()> {
        let mut unproven = block.with_role(role::MEMBER);
        let players = Players::new(block, self.list_len);
        unproven.retain(|&row| players.upper[row as usize] >= players.lower[row as usize]);
        for rows in unproven.chunks(TILE) {
            work.search.load(rows);
            let labels =
                work.search.nearest(&players.reader, &self.centres, Depth::Cheapest).labels;
            let differ = |&(&row, label): &(&u32, u32)| players.label[row as usize] != label;
            *changed += rows.iter().zip(labels).filter(differ).count() as u64;
            store_lanes(players.label, rows, &labels);
        }
        Ok(())
    }
}
