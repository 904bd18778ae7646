//! Exact means and standard deviations.

use super::block::{Block, role};
use super::reader::Workspace;
use super::table::Pass;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{Grid, Sums};
use crate::kernel::{TILE, load};
use serde::{Deserialize, Serialize};

/// Sums each cluster's rows, and the squares of all rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Moments {
    pub grid: Grid,
    pub square_grid: Grid,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Tallies {
    pub sums: Sums,
    pub squares: Sums,
}

impl Pass for Moments {
    const NAME: &str = "moments";
    type Reply = Tallies;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Tallies) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let (labels, weights) = (block.labels(rows), block.rows.weights(rows));
            block.rows.batches(rows, &mut work.exact, |lane, batch| {
                reply.sums.add_rows(&self.grid, batch, &labels[lane..], &weights[lane..]);
                add_squares(&mut reply.squares, &self.square_grid, batch, &weights[lane..]);
            });
        }
        Ok(())
    }

    fn merge(&self, into: &mut Tallies, other: Tallies) {
        into.sums.merge(&other.sums, 1);
        into.squares.merge(&other.squares, 1);
    }
}

/// Squares the rows in place, and adds them to `squares`.
pub(crate) fn add_squares(squares: &mut Sums, grid: &Grid, rows: &mut Matrix, weights: &[f64]) {
    load::square(rows);
    squares.add_rows(grid, rows, &[0; TILE], weights);
}

impl Moments {
    /// The mean of all rows, as a matrix of one row, and each column's standard deviation.
    pub fn overall(&self, tallies: &Tallies, width: usize) -> (Matrix, Vec<f64>) {
        let (mut mean, mut square) = (Matrix::zeros(1, width), Matrix::zeros(1, width));
        tallies.sums.pooled().means(&self.grid, &mut mean);
        tallies.squares.means(&self.square_grid, &mut square);
        let deviation =
            (0..width).map(|j| (square[0][j] - mean[0][j].powi(2)).max(0.0).sqrt()).collect();
        (mean, deviation)
    }
}
