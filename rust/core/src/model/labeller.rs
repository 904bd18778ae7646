//! A model that travels in a pass.

use super::Model;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::nearest::{Depth, Rule};
use crate::table::{Missing, Reader, Workspace};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// Prototypes in a table's working space. Each process packs them once, when it meets that space.
#[derive(Serialize, Deserialize)]
pub(super) struct Labeller {
    pub points: Matrix,
    rule: Rule,
    #[serde(skip)]
    model: OnceLock<Model>,
}

impl Labeller {
    pub fn new(points: Matrix, rule: Rule) -> Labeller {
        Labeller { points, rule, model: OnceLock::new() }
    }

    /// Labels up to `TILE` rows by the values that they have.
    pub fn label(
        &self,
        reader: &Reader,
        rows: &[u32],
        work: &mut Workspace,
    ) -> Result<[u32; TILE]> {
        let model = self.model.get_or_init(|| {
            Model::of(reader.space.clone(), &self.points, self.rule.clone(), Missing::Partial)
        });
        Ok(model.label_tile(reader, rows, work, Depth::Cheapest)?)
    }
}
