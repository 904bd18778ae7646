//! A partition's exact sums, and the means that follow from them.

use super::row_state::{AT_ONCE, FirstAssignment, NEVER, PLAYERS, Players};
use super::rule::Means;
use crate::error::{Error, Result};
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::methods::assign::Assign;
use crate::methods::prepared::Prepared;
use crate::table::{Table, role};

/// The sums are exact, so the means depend on the partition alone, and gather no rounding.
pub(super) struct ClusterSums {
    pub means: Means,
    pub sums: Sums,
    pub format: FixedPoint,
    /// The points that the rows were first assigned to, and that their first bounds refer to.
    pub start: Matrix,
    resolution: f64,
}

impl ClusterSums {
    /// An empty cluster keeps its starting point.
    fn new(prepared: &Prepared, start: Matrix, sums: &Sums) -> ClusterSums {
        let mut new = ClusterSums {
            means: Means::new(start.clone()),
            sums: Sums::default(),
            format: prepared.format.clone(),
            start,
            resolution: prepared.resolution(),
        };
        new.add(sums, 1);
        new
    }

    /// Puts each row with its nearest point.
    pub fn from_points(table: &mut Table, prepared: &Prepared, points: Matrix) -> Result<Self> {
        let sums = table.run(&FirstAssignment(Assign::new(&points, &prepared.format)))?;
        Ok(ClusterSums::new(prepared, points, &sums))
    }

    /// Gives each row its label, which must be under `clusters` for every row that takes part.
    pub fn from_labels(
        table: &mut Table,
        prepared: &Prepared,
        labels: &[u32],
        clusters: usize,
    ) -> Result<Self> {
        table.walk(Some(PLAYERS), |block, _| {
            let members = block.with_role(role::MEMBER);
            let mut players = Players::new(block.label, block.state);
            players.recheck_at.fill(NEVER);
            for row in members.into_iter().map(|row| row as usize) {
                let position = block.rows.position as usize + row;
                players.relabel(row, checked_label(labels, position, clusters)?);
                players.recheck_at[row] = AT_ONCE;
            }
            Ok(())
        })?;
        // The squares are not wanted, so they get one bit.
        let sums = table.run(&prepared.extent.moments(&table.space, 1))?.sums;
        let mut new = ClusterSums::new(prepared, Matrix::zeros(clusters, table.width()), &sums);
        new.start = new.means.points.clone();
        Ok(new)
    }

    /// Adds changes to the sums, `times` over.
    pub fn add(&mut self, changes: &Sums, times: i64) {
        self.sums.merge(changes, times);
        changes.touched().for_each(|cluster| self.update_mean(cluster));
    }

    /// Moves the copies of one row, each of this weight.
    pub fn transfer(&mut self, row: &[f64], weight: f64, copies: u64, from: usize, to: usize) {
        debug_assert_ne!(from, to);
        // The usual case allocates nothing.
        if copies == 1 {
            self.sums.transfer(&self.format, row, weight, from, to);
            self.update_mean(from);
            self.update_mean(to);
        } else {
            let mut one = Sums::default();
            one.transfer(&self.format, row, weight, from, to);
            self.add(&one, copies as i64);
        }
    }

    fn update_mean(&mut self, cluster: usize) {
        let mean = self.sums.mean(&self.format, cluster, &mut self.means.points[cluster]);
        debug_assert!(mean.weight >= 0.0, "a row left a cluster that it was not in");
        // Doubling covers the rounding of the error itself.
        self.means.set_weight(cluster, mean.weight, 2.0 * mean.error + self.resolution);
    }

    pub fn empty_clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.means.len()).filter(|&cluster| self.means.is_empty(cluster))
    }

    pub fn has_empty(&self) -> bool {
        self.empty_clusters().next().is_some()
    }
}

fn checked_label(labels: &[u32], position: usize, clusters: usize) -> Result<usize> {
    let label = labels.get(position).map(|&label| label as usize);
    label.filter(|&label| label < clusters).ok_or_else(|| {
        Error::Invalid(format!(
            "init needs a label from 0 to {} for row {position}, which takes part in the fit",
            clusters - 1
        ))
    })
}
