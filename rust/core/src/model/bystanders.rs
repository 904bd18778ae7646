//! Labelling the rows that count in their clusters, but could not take part in the fit.

use super::labeller::Labeller;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, store_lanes};
use crate::nearest::Rule;
use crate::table::{Block, Pass, Workspace};
use serde::{Deserialize, Serialize};

/// Gives each bystander the label that `predict` would.
#[derive(Serialize, Deserialize)]
pub(crate) struct LabelBystanders {
    model: Labeller,
}

impl LabelBystanders {
    pub(super) fn new(points: &Matrix, rule: &Rule) -> LabelBystanders {
        LabelBystanders { model: Labeller::new(points.clone(), rule.clone()) }
    }
}

impl Pass for LabelBystanders {
    const NAME: &str = "label bystanders";
    type Reply = ();

    fn run(&self, block: &mut Block, work: &mut Workspace, _: &mut ()) -> Result<()> {
        for rows in block.bystanders().chunks(TILE) {
            block.check_if_slow(&self.model.points)?;
            let labels = self.model.label(&block.rows, rows, work)?;
            store_lanes(block.label, rows, &labels);
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}
