//! The leading principal directions of a sample, in which a search runs many times faster.

use crate::kernel::TILE;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::matrix::Matrix;
use crate::kernel::tile::{F32Rows, PackedPoints, Tile};
use crate::runtime::memory;

/// Steps of subspace iteration. The subspace only has to hold most of the variance.
const POWER_STEPS: usize = 2;

/// A direction that keeps less than this of its length adds nothing above the rounding of `f32`.
const LEAST_NEW_LENGTH: f64 = 1e-6;

/// Up to `rank` orthonormal directions, by subspace iteration from the first rows, and the share of
/// the rows' sum of squares that lies along them.
pub(crate) fn leading_directions(rows: &Matrix, rank: usize) -> (Matrix, f64) {
    let width = rows.width();
    let by_row = memory::collect(rows.to_flat().into_iter().map(|value| value as f32));
    let by_column = transposed(&by_row, width);
    let mut basis = Matrix::from_rows(width, rows.rows().take(rank));
    basis.rows_mut().for_each(|direction| _ = normalise(direction));
    for _ in 0..POWER_STEPS {
        let scores = products(&basis, &by_row);
        basis = orthonormal(products(&scores, &by_column));
    }
    let scores = products(&basis, &by_row);
    let kept = dot(scores.values(), scores.values()) / dot(rows.values(), rows.values());
    (basis, kept)
}

/// Works on a cache line of rows at a time.
fn transposed(by_row: &[f32], width: usize) -> Vec<f32> {
    const LINE: usize = 16;
    let mut by_column = memory::zeros(by_row.len());
    for (first, rows) in (0..).step_by(LINE).zip(by_row.chunks(LINE * width)) {
        for (j, column) in by_column.chunks_exact_mut(by_row.len() / width).enumerate() {
            for (to, row) in column[first..].iter_mut().zip(rows.chunks_exact(width)) {
                *to = row[j];
            }
        }
    }
    by_column
}

/// The dot product of each direction with each of the row-major `values`.
fn products(directions: &Matrix, values: &[f32]) -> Matrix {
    let width = directions.width();
    let packed = PackedPoints::directions(directions);
    let all: Vec<u32> = (0..(values.len() / width) as u32).collect();
    let origin = vec![0.0; width];
    let mut tile = Tile::default();
    let mut lanes = vec![[0.0; TILE]; directions.len()];
    let mut out = Matrix::zeros(directions.len(), all.len());
    for rows in all.chunks(TILE) {
        tile.pack(F32Rows { values, origin: &origin, unit: 1.0 }, rows);
        tile.products(&packed, &mut lanes);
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
        if normalise(direction) > LEAST_NEW_LENGTH {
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
