//! A partition's exact sums, and the means that follow from them.

use super::rule::Means;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{Grid, Sums};
use crate::methods::assign::assign;
use crate::methods::context::Context;
use crate::rows::Table;
use crate::rows::block::role;

/// The sums are exact, so the means depend on the partition alone and never drift.
pub(crate) struct Ledger {
    pub means: Means,
    pub sums: Sums,
    pub grid: Grid,
    resolution: f64,
}

impl Ledger {
    fn new(context: &Context, points: Matrix, sums: &Sums) -> Ledger {
        let (grid, resolution) = (context.grid.clone(), context.resolution());
        let mut ledger =
            Ledger { means: Means::new(points), sums: Sums::default(), grid, resolution };
        ledger.post(sums, 1);
        ledger
    }

    /// Puts each row with its nearest point.
    pub fn from_points(table: &mut Table, context: &Context, points: &Matrix) -> Result<Ledger> {
        Ok(Ledger::new(context, points.clone(), &assign(table, points, &context.grid)?))
    }

    /// Gives each row its label, which is under `clusters` for every row that takes part.
    pub fn from_labels(
        table: &mut Table,
        context: &Context,
        labels: &[u32],
        clusters: usize,
    ) -> Result<Ledger> {
        table.walk(|block, _| {
            block.due.fill(f32::INFINITY);
            for row in block.with_role(role::MEMBER).into_iter().map(|row| row as usize) {
                let position = block.rows.position + row as u64;
                let label =
                    labels.get(position as usize).map_or(usize::MAX, |&label| label as usize);
                if label >= clusters {
                    let message =
                        format!("init needs a label from 0 to {} for row {position}, which takes part in the fit", clusters - 1);
                    return Err(crate::Error::Invalid(message));
                }
                block.relabel(row, label);
                block.due[row] = 0.0;
            }
            Ok(())
        })?;
        let sums = table.run(&context.extent.moments(&table.space, 1))?.sums;
        Ok(Ledger::new(context, Matrix::zeros(clusters, table.width()), &sums))
    }

    /// Adds changes to the sums, `times` over.
    pub fn post(&mut self, changes: &Sums, times: i64) {
        self.sums.merge(changes, times);
        changes.touched().for_each(|cluster| self.refresh(cluster));
    }

    /// Moves the copies of one row, each of this weight.
    pub fn transfer(&mut self, row: &[f64], weight: f64, copies: u64, from: usize, to: usize) {
        // The usual case allocates nothing.
        if copies == 1 {
            self.sums.transfer(&self.grid, row, weight, from, to);
            self.refresh(from);
            self.refresh(to);
        } else {
            let mut one = Sums::default();
            one.transfer(&self.grid, row, weight, from, to);
            self.post(&one, copies as i64);
        }
    }

    fn refresh(&mut self, cluster: usize) {
        let mean = self.sums.mean(&self.grid, cluster, &mut self.means.points[cluster]);
        self.means.weigh(cluster, mean.weight, 2.0 * mean.error + self.resolution);
    }

    pub fn empty_clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.means.points.len()).filter(|&cluster| self.means.lightness[cluster].is_infinite())
    }
}
