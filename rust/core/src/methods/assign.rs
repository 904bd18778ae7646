//! Labelling every row by its nearest point.

use crate::error::Result;
use crate::kernel::centres::PackedCentres;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{SharedSums, Sums};
use crate::kernel::{TILE, store_lanes};
use crate::nearest::Depth;
use crate::table::{Block, Pass, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// Labels the rows, and returns the clusters' sums.
pub(crate) fn assign(table: &mut Table, points: &Matrix, format: &FixedPoint) -> Result<Sums> {
    table.run(&Assign::new(points, format))
}

/// Drops the points that won no row in an assignment with these sums, and returns the old numbers of the
/// others. A row with gaps is as near to every point that agrees with it, so distinct points can tie for all.
pub(crate) fn drop_empty(
    table: &mut Table,
    points: &mut Matrix,
    sums: &mut Sums,
    format: &FixedPoint,
) -> Result<Vec<usize>> {
    let kept = Vec::from_iter((0..points.len()).filter(|&c| sums.weight(format, c) > 0.0));
    if kept.len() < points.len() {
        *points = points.select(&kept);
        *sums = assign(table, points, format)?;
    }
    Ok(kept)
}

/// Labels the rows, and returns the clusters' means. One without rows keeps its point.
pub(crate) fn cluster_means(
    table: &mut Table,
    points: &Matrix,
    format: &FixedPoint,
) -> Result<Matrix> {
    let mut means = points.clone();
    assign(table, points, format)?.means(format, &mut means);
    Ok(means)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assign {
    centres: PackedCentres,
    format: FixedPoint,
    shared: SharedSums,
}

impl Assign {
    pub fn new(points: &Matrix, format: &FixedPoint) -> Assign {
        Assign::packed(PackedCentres::new(points), format)
    }

    pub fn packed(centres: PackedCentres, format: &FixedPoint) -> Assign {
        Assign { shared: SharedSums::new(centres.points.len()), centres, format: format.clone() }
    }

    /// Labels and sums up to `TILE` rows. The search keeps what it labelled them from.
    pub fn tile(
        &self,
        block: &mut Block,
        rows: &[u32],
        work: &mut Workspace,
        sums: &mut Sums,
        depth: Depth,
    ) -> Result<()> {
        block.check_if_slow(&self.centres.points)?;
        work.search.load(rows);
        let labels = work.search.nearest(&block.rows, &self.centres, depth).labels;
        let weights = block.rows.weights(rows);
        block.rows.batches(rows, &mut work.exact, |lane, batch| {
            self.shared.add_rows(sums, &self.format, batch, &labels[lane..], &weights[lane..]);
        });
        store_lanes(block.label, rows, &labels);
        Ok(())
    }
}

impl Pass for Assign {
    const SCREENS: bool = true;
    type Reply = Sums;

    fn run(&self, block: &mut Block, work: &mut Workspace, sums: &mut Sums) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            self.tile(block, rows, work, sums, Depth::Cheapest)?;
        }
        Ok(())
    }

    fn finish(&self, sums: &mut Sums) {
        self.shared.drain_into(sums);
    }
}
