//! What the game keeps for each row of the table, and the passes that set it up and close it.

use crate::error::Result;
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::kernel::{TILE, set_bits, store_lanes};
use crate::methods::assign::Assign;
use crate::nearest::Depth;
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use serde::{Deserialize, Serialize};

pub(super) const PLAYERS: RowState = RowState { id: 2, words: 4 };

/// Recheck times that are not times: for an absent row, for one that is to be looked at in the next
/// round, and for one whose move was proposed to the driver, and awaits the verdict.
pub(super) const NEVER: f32 = f32::INFINITY;
pub(super) const AT_ONCE: f32 = 0.0;
pub(super) const PROPOSED: f32 = f32::NEG_INFINITY;

/// The rows of a block as players. Costs are square roots.
pub(super) struct Players<'a> {
    pub label: &'a mut [u32],
    /// The cluster that the row would join next.
    pub second_best: &'a mut [u32],
    /// The summed drift of its two clusters at which the row is screened again.
    pub recheck_at: &'a mut [f32],
    /// Hamerly's upper bound, on the cost of staying.
    pub upper: &'a mut [f32],
    /// Hamerly's lower bound, on the cost of joining any other cluster.
    pub lower: &'a mut [f32],
}

impl<'a> Players<'a> {
    /// From a block's labels and a state that starts with that of [`PLAYERS`].
    pub fn new(label: &'a mut [u32], state: &'a mut [u32]) -> Players<'a> {
        let (second_best, rest) = state[..PLAYERS.words * label.len()].split_at_mut(label.len());
        let (recheck_at, rest) = bytemuck::cast_slice_mut(rest).split_at_mut(label.len());
        let (upper, lower) = rest.split_at_mut(label.len());
        Players { label, second_best, recheck_at, upper, lower }
    }

    /// Gives a row a label of which nothing is proven.
    pub fn relabel(&mut self, row: usize, label: usize) {
        self.label[row] = label as u32;
        self.forget_bounds(row);
    }

    pub fn forget_bounds(&mut self, row: usize) {
        self.upper[row] = f32::INFINITY;
        self.lower[row] = 0.0;
    }
}

/// Assigns the rows, and leaves each with bounds on its plain distances.
#[derive(Serialize, Deserialize)]
pub(crate) struct FirstAssignment {
    pub(super) assign: Assign,
    pub(super) wants_cost: bool,
}

impl Pass for FirstAssignment {
    const NAME: &str = "first assignment";
    const SCREENS: bool = true;
    /// The clusters' sums, and about the sum of squares to the points.
    type Reply = (Sums, Total);

    fn state(&self) -> Option<RowState> {
        Some(PLAYERS)
    }

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        (sums, cost): &mut Self::Reply,
    ) -> Result<()> {
        Players::new(block.label, block.state).recheck_at.fill(NEVER);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let shortlist = self.assign.tile(block, rows, work, sums, Depth::Bounds)?;
            if self.wants_cost {
                let squares = shortlist.stay.map(|root| f64::from(root).powi(2));
                cost.add(&squares[..rows.len()], &block.rows.weights(rows));
            }
            let mut gaps = shortlist.join;
            gaps.iter_mut().zip(shortlist.stay).for_each(|(gap, stay)| *gap -= stay);

            let mut players = Players::new(block.label, block.state);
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

    fn merge(&self, into: &mut Self::Reply, other: Self::Reply) {
        self.assign.merge(&mut into.0, other.0);
        into.1.merge(&other.1);
    }

    fn finish(&self, (sums, _): &mut Self::Reply) {
        self.assign.finish(sums);
    }
}

/// Gives each row of an equilibrium the label of its nearest mean. The move rule ignores gains
/// within rounding, so a row whose bounds prove nothing may be with another that is as near. Returns
/// how many labels that changed.
pub(super) fn break_ties(table: &mut Table, means: &Matrix, state: RowState) -> Result<u64> {
    table.run(&BreakTies { centres: PackedCentres::new(means), state })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BreakTies {
    centres: PackedCentres,
    /// It starts with that of [`PLAYERS`].
    state: RowState,
}

impl Pass for BreakTies {
    const NAME: &str = "break ties";
    const SCREENS: bool = true;
    type Reply = u64;

    fn state(&self) -> Option<RowState> {
        Some(self.state)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, changed: &mut u64) -> Result<()> {
        let mut unproven = block.with_role(role::MEMBER);
        let players = Players::new(block.label, block.state);
        unproven.retain(|&row| players.upper[row as usize] >= players.lower[row as usize]);
        for rows in unproven.chunks(TILE) {
            work.search.load(rows);
            let labels = work.search.nearest(&block.rows, &self.centres, Depth::Cheapest).labels;
            let differ = |&(&row, label): &(&u32, u32)| players.label[row as usize] != label;
            *changed += rows.iter().zip(labels).filter(differ).count() as u64;
            store_lanes(players.label, rows, &labels);
        }
        Ok(())
    }

    fn merge(&self, into: &mut u64, other: u64) {
        *into += other;
    }
}
