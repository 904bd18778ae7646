//! Labelling a table's rows as a model's `predict` would.

use super::Model;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, store_lanes};
use crate::nearest::{Depth, Rule};
use crate::table::{Block, Missing, Pass, Workspace, role};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// Its reply is the number of rows in each cluster that the model labels the same.
#[derive(Serialize, Deserialize)]
pub(crate) struct Relabel {
    /// In the table's working space.
    points: Matrix,
    rule: Rule,
    /// If it only counts, the number that the model has for each cluster.
    numbers: Option<Vec<u32>>,
    /// Each process packs the points once.
    #[serde(skip)]
    model: OnceLock<Model>,
}

impl Relabel {
    /// For the rows that count in their clusters, but could not take part in the fit.
    pub fn bystanders(points: Matrix, rule: Rule) -> Relabel {
        Relabel { points, rule, numbers: None, model: OnceLock::new() }
    }

    /// For counting the members that an earlier model labels as they are.
    pub fn agreeing(points: Matrix, rule: Rule, numbers: Vec<u32>) -> Relabel {
        Relabel { numbers: Some(numbers), ..Relabel::bystanders(points, rule) }
    }
}

impl Pass for Relabel {
    type Reply = Vec<u64>;

    fn run(&self, block: &mut Block, work: &mut Workspace, agreeing: &mut Vec<u64>) -> Result<()> {
        let (space, rule) = (block.rows.space.clone(), self.rule.clone());
        let model =
            self.model.get_or_init(|| Model::of(space, &self.points, rule, Missing::Partial));
        let rows =
            if self.numbers.is_some() { block.with_role(role::MEMBER) } else { block.bystanders() };
        for rows in rows.chunks(TILE) {
            block.check_if_slow(&self.points)?;
            let (new, old) =
                (model.label_tile(&block.rows, rows, work, Depth::Cheapest)?, block.labels(rows));
            let Some(numbers) = &self.numbers else {
                store_lanes(block.label, rows, &new);
                continue;
            };
            agreeing.resize(numbers.len(), 0);
            for (new, old) in new.into_iter().zip(old).take(rows.len()) {
                agreeing[old as usize] += u64::from(new == numbers[old as usize]);
            }
        }
        Ok(())
    }
}
