//! Compressing a large sample into a few weighted means.
//!
//! In few dimensions these stand for the table far better than as many sampled rows: sampling
//! noise hides the small differences between good clusterings, and a cell's mean has none.

use super::sample::Sample;
use crate::kernel::matrix::Matrix;
use std::collections::BinaryHeap;

/// The most features for which cells are small enough to beat a sample.
pub(crate) const CELL_FEATURES: usize = 4;

#[derive(Clone, Copy)]
struct Point {
    values: [f64; CELL_FEATURES],
    weight: f64,
}

/// A run of points, and where to cut it.
struct Cell {
    span: std::ops::Range<usize>,
    weight: f64,
    mean: [f64; CELL_FEATURES],
    axis: usize,
    /// The sum of squares along that axis.
    spread: f64,
}

impl Cell {
    fn new(points: &[Point], span: std::ops::Range<usize>) -> Cell {
        let (mut weight, mut sums, mut squares) = (0.0, [0.0; CELL_FEATURES], [0.0; CELL_FEATURES]);
        // Measuring from one of the points keeps the variance precise far from the origin.
        let anchor = points[span.start].values;
        for point in &points[span.clone()] {
            weight += point.weight;
            for j in 0..CELL_FEATURES {
                let offset = point.values[j] - anchor[j];
                sums[j] += point.weight * offset;
                squares[j] += point.weight * offset * offset;
            }
        }
        let spreads: [f64; CELL_FEATURES] =
            std::array::from_fn(|j| squares[j] - sums[j] * sums[j] / weight);
        let axis =
            (1..CELL_FEATURES).fold(0, |best, j| if spreads[j] > spreads[best] { j } else { best });
        let mean = std::array::from_fn(|j| anchor[j] + sums[j] / weight);
        Cell { span, weight, mean, axis, spread: spreads[axis].max(0.0) }
    }
}

/// One sample of cell means for each of the rising `sizes`. The cell with the largest sum of
/// squares is halved at its mean, again and again.
pub(crate) fn compress(sample: &Sample, sizes: &[usize]) -> Vec<Sample> {
    let width = sample.rows.width();
    let point =
        |(row, &weight): (&[f64], &f64)| Point { values: std::array::from_fn(|j| row[j]), weight };
    let mut points: Vec<Point> = sample.rows.rows().zip(&sample.weights).map(point).collect();
    let mut cells = vec![Cell::new(&points, 0..points.len())];
    let mut widest = BinaryHeap::from([(cells[0].spread.to_bits(), 0)]);
    let level = |&size: &usize| {
        while cells.len() < size
            && let Some((1.., index)) = widest.pop()
        {
            let Cell { span, mean, axis, .. } = &cells[index];
            let (span, mut middle) = (span.clone(), span.start);
            for at in span.clone() {
                let below = points[at].values[*axis] < mean[*axis];
                points.swap(at, middle);
                middle += usize::from(below);
            }
            if span.start < middle && middle < span.end {
                cells[index] = Cell::new(&points, span.start..middle);
                cells.push(Cell::new(&points, middle..span.end));
                widest.extend(
                    [index, cells.len() - 1].map(|index| (cells[index].spread.to_bits(), index)),
                );
            }
        }
        let heaviest = cells.iter().fold(0.0, |most, cell| cell.weight.max(most));
        let weights = cells.iter().map(|cell| cell.weight / heaviest).collect();
        Sample {
            rows: Matrix::from_rows(width, cells.iter().map(|cell| cell.mean)),
            weights,
            hashes: Vec::new(),
        }
    };
    sizes.iter().map(level).collect()
}
