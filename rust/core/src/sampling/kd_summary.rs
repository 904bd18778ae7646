//! A k-d summary: a large sample, compressed into the weighted means of the cells of a k-d tree.
//!
//! In few dimensions these stand for the table far better than as many sampled rows: sampling
//! noise hides the small differences between good clusterings, and a cell's mean has none.

use super::Sample;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::{Simd, dispatch};
use crate::runtime::memory;
use std::collections::BinaryHeap;
use std::ops::Range;

/// A run of the tree's rows, and where to cut it.
struct Cell {
    span: Range<usize>,
    weight: f64,
    axis: usize,
}

/// The leaves of a k-d tree.
struct Tree<'a> {
    sample: &'a Sample,
    /// The sample's rows, in order of their cells.
    rows: Vec<u32>,
    cells: Vec<Cell>,
    means: Matrix,
    /// The cells by the bits of their sums of squares along their axes, which are in order.
    widest: BinaryHeap<(u64, usize)>,
}

impl Tree<'_> {
    /// Makes cell `number`, which may be the next, of this run of rows.
    fn set_cell(&mut self, number: usize, span: Range<usize>) {
        let rows = &self.rows[span.clone()];
        let mean = &mut self.means[number];
        let (weight, axis, spread) = dispatch!(s => moments(s, self.sample, rows, mean));
        self.widest.push((spread.to_bits(), number));
        let cell = Cell { span, weight, axis };
        if number == self.cells.len() { self.cells.push(cell) } else { self.cells[number] = cell }
    }

    /// Halves the cell with the largest sum of squares at its mean, until there are `size` cells.
    fn grow_to(&mut self, size: usize) {
        while self.cells.len() < size
            && let Some((1.., number)) = self.widest.pop()
        {
            let Cell { span, axis, .. } = &self.cells[number];
            let (span, cut) = (span.clone(), self.means[number][*axis]);
            let mut middle = span.start;
            for at in span.clone() {
                let below = self.sample.rows[self.rows[at] as usize][*axis] < cut;
                self.rows.swap(at, middle);
                middle += usize::from(below);
            }
            if span.start < middle && middle < span.end {
                self.set_cell(number, span.start..middle);
                self.set_cell(self.cells.len(), middle..span.end);
            }
        }
    }

    fn summary(&self) -> Sample {
        let heaviest = self.cells.iter().fold(0.0, |most, cell| cell.weight.max(most));
        Sample {
            rows: Matrix::from_rows(self.means.width(), self.means.rows().take(self.cells.len())),
            weights: self.cells.iter().map(|cell| cell.weight / heaviest).collect(),
            hashes: Vec::new(),
            gaps: Gaps::None,
        }
    }
}

/// Writes the mean of these rows. Returns their weight, their widest axis and their sum of squares along it.
#[inline(always)]
fn moments<S: Simd>(s: S, sample: &Sample, rows: &[u32], mean: &mut [f64]) -> (f64, usize, f64) {
    let n = S::LANES_D;
    let (mut total, mut axis, mut widest) = (0.0, 0, 0.0);
    for first in (0..sample.rows.width()).step_by(n) {
        // Measuring from one of the rows keeps the variance precise far from the origin.
        let anchor = &sample.rows[rows[0] as usize][first..][..n];
        let (mut sum, mut square) = (s.splat_d(0.0), s.splat_d(0.0));
        total = 0.0;
        for &row in rows {
            let weight = sample.weights[row as usize];
            let offset =
                s.sub_d(s.load_d(&sample.rows[row as usize][first..][..n]), s.load_d(anchor));
            let weighted = s.mul_d(offset, s.splat_d(weight));
            (sum, square) = (s.add_d(sum, weighted), s.fma_d(weighted, offset, square));
            total += weight;
        }
        let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
        s.store_d(sum, &mut sums);
        s.store_d(square, &mut squares);
        for lane in 0..n {
            let shift = sums[lane] / total;
            mean[first + lane] = anchor[lane] + shift;
            let spread = squares[lane] - sums[lane] * shift;
            if spread > widest {
                (axis, widest) = (first + lane, spread);
            }
        }
    }
    (total, axis, widest)
}

/// One sample of cell means for each of the rising `sizes`.
pub(crate) fn summarise(sample: &Sample, sizes: &[usize]) -> Vec<Sample> {
    let Some(&most) = sizes.last() else { return Vec::new() };
    let len = sample.rows.len();
    let mut tree = Tree {
        sample,
        rows: memory::collect(0..len as u32),
        cells: Vec::new(),
        means: Matrix::zeros(most.min(len), sample.rows.width()),
        widest: BinaryHeap::new(),
    };
    memory::reserve(&mut tree.cells, most.min(len));
    tree.set_cell(0, 0..len);
    let summary = |&size: &usize| {
        tree.grow_to(size);
        tree.summary()
    };
    sizes.iter().map(summary).collect()
}
