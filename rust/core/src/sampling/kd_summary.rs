//! A k-d summary: a large sample, compressed into the weighted means of the cells of a k-d tree.
//!
//! In few dimensions these stand for the table far better than as many sampled rows: sampling
//! noise hides the small differences between good clusterings, and a cell's mean has none.

use super::Sample;
use crate::kernel::matrix::Matrix;
use crate::runtime::memory;
use crate::tuning::sampling::CELL_FEATURES;
use std::collections::BinaryHeap;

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
        let mut weight = 0.0;
        let mut sums = [0.0; CELL_FEATURES];
        let mut squares = [0.0; CELL_FEATURES];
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

/// A k-d tree's leaves, each a run of the points.
struct Tree {
    points: Vec<Point>,
    cells: Vec<Cell>,
    /// The cells by their spreads' bits, which are in the order of the spreads.
    widest: BinaryHeap<(u64, usize)>,
}

impl Tree {
    /// Halves the cell with the largest sum of squares at its mean, until there are `size` cells.
    fn grow_to(&mut self, size: usize) {
        while self.cells.len() < size
            && let Some((1.., index)) = self.widest.pop()
        {
            let Cell { span, mean, axis, .. } = &self.cells[index];
            let span = span.clone();
            let mut middle = span.start;
            for at in span.clone() {
                let below = self.points[at].values[*axis] < mean[*axis];
                self.points.swap(at, middle);
                middle += usize::from(below);
            }
            if span.start < middle && middle < span.end {
                self.cells[index] = Cell::new(&self.points, span.start..middle);
                self.cells.push(Cell::new(&self.points, middle..span.end));
                for half in [index, self.cells.len() - 1] {
                    self.widest.push((self.cells[half].spread.to_bits(), half));
                }
            }
        }
    }

    fn means(&self, width: usize) -> Sample {
        let heaviest = self.cells.iter().fold(0.0, |most, cell| cell.weight.max(most));
        Sample {
            rows: Matrix::from_rows(width, self.cells.iter().map(|cell| cell.mean)),
            weights: self.cells.iter().map(|cell| cell.weight / heaviest).collect(),
            hashes: Vec::new(),
        }
    }
}

/// One sample of cell means for each of the rising `sizes`.
pub(crate) fn summarise(sample: &Sample, sizes: &[usize]) -> Vec<Sample> {
    let point =
        |(row, &weight): (&[f64], &f64)| Point { values: std::array::from_fn(|j| row[j]), weight };
    let points = memory::collect(sample.rows.rows().zip(&sample.weights).map(point));
    let root = Cell::new(&points, 0..points.len());
    let widest = BinaryHeap::from([(root.spread.to_bits(), 0)]);
    let mut tree = Tree { points, cells: vec![root], widest };
    let summary = |&size: &usize| {
        tree.grow_to(size);
        tree.means(sample.rows.width())
    };
    sizes.iter().map(summary).collect()
}
