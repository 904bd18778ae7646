//! Labelling every row by its nearest point.

use crate::error::Result;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::{PackedCentres, Shortlist};
use crate::kernel::sums::Sums;
use crate::kernel::{TILE, store_lanes};
use crate::table::{Block, Pass, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// Labels the rows, and returns the clusters' sums.
pub(crate) fn assign(table: &mut Table, points: &Matrix, format: &FixedPoint) -> Result<Sums> {
    table.run(&Assign::new(points, format))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assign {
    centres: PackedCentres,
    format: FixedPoint,
}

impl Assign {
    pub fn new(points: &Matrix, format: &FixedPoint) -> Assign {
        Assign { centres: PackedCentres::new(points), format: format.clone() }
    }

    /// Labels and sums up to `TILE` rows, and returns the shortlist that it labelled them from.
    pub fn tile<'w>(
        &self,
        block: &mut Block,
        rows: &[u32],
        work: &'w mut Workspace,
        sums: &mut Sums,
    ) -> &'w Shortlist {
        work.search.load(&block.rows, rows);
        let labels = work.search.nearest(&block.rows, &self.centres).labels;
        let weights = block.rows.weights(rows);
        block.rows.batches(rows, &mut work.exact, |lane, batch| {
            sums.add_rows(&self.format, batch, &labels[lane..], &weights[lane..]);
        });
        store_lanes(block.label, rows, &labels);
        &work.search.shortlist
    }
}

impl Pass for Assign {
    const NAME: &str = "assign";
    const SCREENS: bool = true;
    type Reply = Sums;

    fn run(&self, block: &mut Block, work: &mut Workspace, sums: &mut Sums) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            self.tile(block, rows, work, sums);
        }
        Ok(())
    }

    fn merge(&self, into: &mut Sums, other: Sums) {
        into.merge(&other, 1);
    }
}
