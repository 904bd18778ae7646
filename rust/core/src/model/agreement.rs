//! Counting the rows that an earlier model labels as a new fit does.

use super::Model;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::nearest::{Depth, Rule};
use crate::table::{Block, Missing, Pass, Space, Workspace, role};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// The rows must carry the new labels, numbered as the earlier model's.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountAgreeing {
    points: Matrix,
    rule: Rule,
    #[serde(skip)]
    model: OnceLock<Model>,
}

impl CountAgreeing {
    /// `points` are the earlier model's, in this space.
    pub fn new(earlier: &Model, points: Matrix, space: &Space) -> CountAgreeing {
        let rule = earlier.prices_in(space).map_or_else(|| earlier.rule.clone(), Rule::Priced);
        CountAgreeing { points, rule, model: OnceLock::new() }
    }
}

impl Pass for CountAgreeing {
    const NAME: &str = "count agreeing";
    type Reply = u64;

    fn run(&self, block: &mut Block, work: &mut Workspace, count: &mut u64) -> Result<()> {
        let model = self.model.get_or_init(|| {
            Model::of(block.rows.space.clone(), &self.points, self.rule.clone(), Missing::Partial)
        });
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.check_if_slow(&self.points)?;
            let earlier = model.label_tile(&block.rows, rows, work, Depth::Cheapest)?;
            let labels = block.labels(rows);
            *count += (0..rows.len()).filter(|&lane| earlier[lane] == labels[lane]).count() as u64;
        }
        Ok(())
    }

    fn merge(&self, into: &mut u64, other: u64) {
        *into += other;
    }
}
