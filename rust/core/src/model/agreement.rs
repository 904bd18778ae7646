//! Counting the rows that an earlier model labels as a new fit does.

use super::Model;
use super::labeller::Labeller;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::nearest::Rule;
use crate::table::{Block, Pass, Space, Workspace, role};
use serde::{Deserialize, Serialize};

/// The rows must carry the new labels, numbered as the earlier model's.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountAgreeing {
    earlier: Labeller,
}

impl CountAgreeing {
    /// `points` are the earlier model's, in this space.
    pub fn new(earlier: &Model, points: Matrix, space: &Space) -> CountAgreeing {
        let rule = earlier.prices_in(space).map_or_else(|| earlier.rule.clone(), Rule::Priced);
        CountAgreeing { earlier: Labeller::new(points, rule) }
    }
}

impl Pass for CountAgreeing {
    const NAME: &str = "count agreeing";
    type Reply = u64;

    fn run(&self, block: &mut Block, work: &mut Workspace, count: &mut u64) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.check_if_slow(&self.earlier.points)?;
            let earlier = self.earlier.label(&block.rows, rows, work)?;
            let labels = block.labels(rows);
            *count += (0..rows.len()).filter(|&lane| earlier[lane] == labels[lane]).count() as u64;
        }
        Ok(())
    }

    fn merge(&self, into: &mut u64, other: u64) {
        *into += other;
    }
}
