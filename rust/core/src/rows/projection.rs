//! The leading principal directions of a sample, in which a search runs many times faster.

use crate::kernel::TILE;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::matrix::Matrix;
use crate::kernel::tile::{Narrow, Targets, Tile};
use crate::memory;

/// The subspace only has to hold most of the variance, which two steps achieve.
const POWER_STEPS: usize = 2;

/// Up to `rank` orthonormal directions, by subspace iteration from the first rows.
pub(crate) fn leading_directions(rows: &Matrix, rank: usize) -> Matrix {
    let (len, width) = (rows.len(), rows.width());
    let by_row: Vec<f32> = memory::collect(rows.to_flat().into_iter().map(|value| value as f32));
    let mut by_column = memory::zeros(len * width);
    for (first, rows) in (0..).step_by(16).zip(by_row.chunks(16 * width)) {
        for (j, column) in by_column.chunks_exact_mut(len).enumerate() {
            column[first..]
                .iter_mut()
                .zip(rows.chunks_exact(width))
                .for_each(|(to, row)| *to = row[j]);
        }
    }
    let mut basis = Matrix::from_rows(width, rows.rows().take(rank));
    basis.rows_mut().for_each(|direction| _ = normalise(direction));
    for _ in 0..POWER_STEPS {
        let scores = products(&basis, &by_row);
        basis = orthonormal(products(&scores, &by_column));
    }
    basis
}

/// The dot product of each direction with each of the row-major `values`.
fn products(directions: &Matrix, values: &[f32]) -> Matrix {
    let (width, targets) = (directions.width(), Targets::directions(directions));
    let all: Vec<u32> = (0..(values.len() / width) as u32).collect();
    let (origin, mut tile) = (vec![0.0; width], Tile::default());
    let mut lanes = vec![[0.0; TILE]; directions.len()];
    let mut out = Matrix::zeros(directions.len(), all.len());
    for rows in all.chunks(TILE) {
        tile.pack(Narrow { values, origin: &origin, unit: 1.0 }, rows);
        tile.products(&targets, &mut lanes);
        for (out, lanes) in out.rows_mut().zip(&lanes) {
            rows.iter().zip(lanes).for_each(|(&row, &product)| out[row as usize] = product.into());
        }
    }
    out
}

/// Gram-Schmidt, dropping each direction that adds nothing above rounding.
fn orthonormal(mut directions: Matrix) -> Matrix {
    let mut kept: Vec<Vec<f64>> = Vec::new();
    for direction in directions.rows_mut() {
        normalise(direction);
        for other in &kept {
            add_scaled(direction, other, -dot(direction, other));
        }
        if normalise(direction) > 1e-6 {
            kept.push(direction.to_vec());
        }
    }
    Matrix::from_rows(directions.width(), kept.iter())
}

/// The points of the full space that have these coordinates in `basis`.
pub(crate) fn lift(points: &Matrix, basis: &Matrix) -> Matrix {
    let mut lifted = Matrix::zeros(points.len(), basis.width());
    for (full, point) in lifted.rows_mut().zip(points.rows()) {
        basis.rows().zip(point).for_each(|(direction, &times)| add_scaled(full, direction, times));
    }
    lifted
}
