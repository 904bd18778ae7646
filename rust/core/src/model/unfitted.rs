//! Counting the rows that have a label, but could not take part in the fit.
//!
//! On a sphere, a row with a gap has no known length, so it cannot pull a centre.

use super::labeller::Labeller;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::kernel::total::Total;
use crate::nearest::Rule;
use crate::stats::scan::LEAST_WEIGHT;
use crate::table::{Block, Pass, Workspace, role};
use serde::{Deserialize, Serialize};

/// Its reply is each cluster's number of such rows, and their weight.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountUnfitted {
    model: Labeller,
}

impl CountUnfitted {
    pub(super) fn new(points: &Matrix, rule: &Rule) -> CountUnfitted {
        CountUnfitted { model: Labeller::new(points.clone(), rule.clone()) }
    }
}

impl Pass for CountUnfitted {
    const NAME: &str = "count unfitted";
    type Reply = Vec<(u64, Total)>;

    fn run(&self, block: &mut Block, work: &mut Workspace, counts: &mut Self::Reply) -> Result<()> {
        let reader = block.rows;
        counts.resize_with(self.model.points.len(), Default::default);
        let is_unfitted =
            |row: usize| block.role[row] == role::ABSENT && reader.weight(row) >= LEAST_WEIGHT;
        let unfitted = Vec::from_iter(
            (0..reader.source.len() as u32).filter(|&row| is_unfitted(row as usize)),
        );
        for rows in unfitted.chunks(TILE) {
            for (&row, label) in rows.iter().zip(self.model.label(&reader, rows, work)?) {
                if let Some((count, weight)) = counts.get_mut(label as usize) {
                    *count += 1;
                    weight.add(&[reader.weight(row as usize)], &[1.0]);
                }
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Self::Reply, other: Self::Reply) {
        into.resize_with(self.model.points.len(), Default::default);
        for (ours, theirs) in into.iter_mut().zip(other) {
            ours.0 += theirs.0;
            ours.1.merge(&theirs.1);
        }
    }
}
