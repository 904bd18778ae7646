//! Exact means and standard deviations.

use crate::error::Result;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{SharedSums, Sums};
use crate::kernel::{TILE, convert};
use crate::runtime::merge_fields;
use crate::table::{Block, Pass, Space, Workspace, role};
use serde::{Deserialize, Serialize};

/// Sums each cluster's rows, and the squares of all rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Moments {
    pub format: FixedPoint,
    pub square_format: FixedPoint,
    pub shared: SharedSums,
    /// Whether each value is squared first. In the space of the share transform alone, that gives shares.
    pub of_squares: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MomentSums {
    pub sums: Sums,
    pub squares: Sums,
}

merge_fields!(MomentSums: sums, squares);

impl Pass for Moments {
    type Reply = MomentSums;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut MomentSums) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let labels = block.labels(rows);
            let weights = block.rows.weights(rows);
            block.rows.batches(rows, &mut work.exact, |lane, batch| {
                let (labels, weights) = (&labels[lane..], &weights[lane..]);
                if self.of_squares {
                    convert::square(batch);
                }
                self.shared.add_rows(&mut reply.sums, &self.format, batch, labels, weights);
                add_squares(&mut reply.squares, &self.square_format, batch, weights);
            });
        }
        Ok(())
    }

    fn finish(&self, reply: &mut MomentSums) {
        self.shared.drain_into(&mut reply.sums);
    }
}

/// Squares the rows in place, and adds them to `squares`.
pub(crate) fn add_squares(
    squares: &mut Sums,
    format: &FixedPoint,
    rows: &mut Matrix,
    weights: &[f64],
) {
    convert::square(rows);
    squares.add_rows(format, rows, &[0; TILE], weights);
}

impl Moments {
    /// The mean of all rows, as a matrix of one row, and each column's standard deviation.
    pub fn overall(&self, moments: &MomentSums, width: usize) -> (Matrix, Vec<f64>) {
        let mut mean = Matrix::zeros(1, width);
        let mut square = Matrix::zeros(1, width);
        moments.sums.pooled().means(&self.format, &mut mean);
        moments.squares.means(&self.square_format, &mut square);
        let deviation =
            (0..width).map(|j| (square[0][j] - mean[0][j].powi(2)).max(0.0).sqrt()).collect();
        (mean, deviation)
    }

    /// The same before the centring and scaling of `space`, which the sums were made in.
    pub fn overall_unscaled(&self, moments: &MomentSums, space: &Space) -> (Vec<f64>, Vec<f64>) {
        let (mean, deviations) = self.overall(moments, space.width);
        let unscaled = deviations.iter().zip(space.factor()).map(|(value, factor)| value / factor);
        (space.leave(&mean).to_flat(), unscaled.collect())
    }
}
