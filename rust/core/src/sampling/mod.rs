//! Weighted samples that stand for a table.
//!
//! A row's hash is its random number, so no sample depends on the order of the rows. A `BottomK`
//! sample is uniform over distinct rows. It gives rough centres, from which `sensitivity` plans a
//! coreset that keeps heavy tails and rare clusters. `kd_summary` and `pca` shrink that further.

pub(crate) mod bottom_k;
pub(crate) mod coreset;
pub(crate) mod kd_summary;
pub(crate) mod pca;
pub(crate) mod sensitivity;

use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::centres::PackedCentres;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::tile::F32Rows;
use crate::kernel::{TILE, convert};
use crate::nearest::{Depth, Rows, Search};
use crate::runtime::{Executor, memory, merged};
use crate::table::{TileFacts, TilePass, Workspace};
use crate::tuning::work::PARALLEL_PASS;

/// Distinct rows with weights, in hash order.
pub(crate) struct Sample {
    pub rows: Matrix,
    /// At most 1.
    pub weights: Vec<f64>,
    /// Empty if the rows are not those of the table.
    pub hashes: Vec<u64>,
    pub gaps: Gaps,
}

impl Sample {
    /// Some of its rows as points, which have no gaps.
    pub fn points(&self, rows: &[usize]) -> Matrix {
        let mut points = self.rows.select(rows);
        self.gaps.fill(&mut points);
        points
    }

    /// The same for every row.
    pub fn all_points(&self) -> Matrix {
        self.points(&Vec::from_iter(0..self.rows.len()))
    }

    /// Moves each of `points` to the mean of the rows with its label, in each column where they have a value.
    pub fn means(&self, labels: &[usize], mut points: Matrix) -> Matrix {
        let mut totals =
            Matrix::zeros(points.len(), if self.has_gaps() { points.width() } else { 1 });
        for ((row, &weight), &label) in self.rows.rows().zip(&self.weights).zip(labels) {
            if self.has_gaps() {
                let columns = points[label].iter_mut().zip(&mut totals[label]).zip(row);
                for ((mean, total), value) in columns.filter(|(_, value)| !value.is_nan()) {
                    *total += weight;
                    *mean += (value - *mean) * (weight / *total);
                }
            } else {
                totals[label][0] += weight;
                approach(&mut points[label], row, weight / totals[label][0]);
            }
        }
        points
    }

    /// Runs a pass on these rows, as `Table::run` does.
    pub fn run<P: TilePass>(
        &self,
        pass: &P,
        parallel: bool,
        executor: &Executor,
    ) -> Result<P::Reply> {
        let firsts = (0..self.rows.len()).step_by(TILE);
        let start = || (Workspace::default(), P::Reply::default());
        let replies = executor.fold(firsts, parallel, start, |(work, reply), first| {
            let span = first..self.rows.len().min(first + TILE);
            self.read(&Vec::from_iter(span.clone().map(|row| row as u32)), &mut work.exact);
            let (weights, hashes) = (&self.weights[span.clone()], &self.hashes[span]);
            pass.tile(TileFacts { weights, hashes, gaps: &self.gaps, executor }, work, reply)
        })?;
        Ok(merged(replies.into_iter().map(|(_, reply)| reply)))
    }

    /// Each row's nearest point.
    pub fn labels(&self, points: &Matrix, executor: &Executor) -> Result<Vec<usize>> {
        labels(self, self.rows.len(), points, executor)
    }

    /// Some of its rows, with the heaviest of them weighing 1.
    pub fn select(&self, rows: &[usize]) -> Sample {
        let heaviest = rows.iter().map(|&row| self.weights[row]).fold(0.0, f64::max);
        Sample {
            rows: self.rows.select(rows),
            weights: rows.iter().map(|&row| self.weights[row] / heaviest).collect(),
            hashes: rows.iter().map(|&row| self.hashes[row]).collect(),
            gaps: self.gaps.clone(),
        }
    }
}

/// A sample with its rows in `f32` too, ready to be searched for nearest centres.
pub(crate) struct PackedSample {
    pub sample: Sample,
    rounded: Vec<f32>,
    origin: Vec<f32>,
    weighted: bool,
}

impl PackedSample {
    pub fn new(sample: Sample) -> PackedSample {
        debug_assert!(sample.weights.iter().all(|&weight| weight <= 1.0));
        let width = sample.rows.width();
        let mut rounded = memory::zeros(sample.rows.len() * width);
        convert::round_to_f32(&sample.rows, &mut rounded);
        let weighted = sample.weights.iter().any(|&weight| weight != 1.0);
        PackedSample { sample, rounded, origin: vec![0.0; width], weighted }
    }

    pub fn len(&self) -> usize {
        self.sample.rows.len()
    }

    /// The numbers of all its rows.
    pub fn all(&self) -> Vec<u32> {
        memory::collect(0..self.len() as u32)
    }

    pub fn rounded(&self) -> F32Rows<'_> {
        F32Rows { values: &self.rounded, origin: &self.origin, unit: 1.0 }
    }

    /// The weights of up to `TILE` rows, rounded for the screen, unless every row weighs 1.
    pub fn f32_weights(&self, rows: &[u32]) -> Option<[f32; TILE]> {
        self.weighted.then(|| {
            let mut weights = [1.0; TILE];
            for (to, &row) in weights.iter_mut().zip(rows) {
                *to = self.sample.weights[row as usize] as f32;
            }
            weights
        })
    }

    /// As [`Sample::labels`], and faster.
    pub fn labels(&self, points: &Matrix, executor: &Executor) -> Result<Vec<usize>> {
        labels(self, self.len(), points, executor)
    }
}

fn labels(
    source: &(impl Rows + Sync),
    len: usize,
    points: &Matrix,
    executor: &Executor,
) -> Result<Vec<usize>> {
    let centres = PackedCentres::new(points);
    let all = memory::collect(0..len as u32);
    let mut labels = memory::zeros(len);
    let tiles = all.chunks(TILE).zip(labels.chunks_mut(TILE));
    let parallel = len * source.width() * points.len() > PARALLEL_PASS;
    executor.fold(tiles, parallel, Search::default, |search, (rows, labels)| {
        search.load(rows);
        let nearest = search.nearest(source, &centres, Depth::Cheapest);
        labels.iter_mut().zip(nearest.labels).for_each(|(to, label)| *to = label as usize);
        Ok(())
    })?;
    Ok(labels)
}

impl Rows for Sample {
    fn width(&self) -> usize {
        self.rows.width()
    }

    fn f32_rows(&self) -> Option<F32Rows<'_>> {
        None
    }

    fn has_gaps(&self) -> bool {
        self.gaps.exist()
    }

    fn read(&self, rows: &[u32], out: &mut Matrix) {
        out.reshape(rows.len(), self.width());
        for (out, &row) in out.rows_mut().zip(rows) {
            out.copy_from_slice(&self.rows[row as usize]);
        }
    }
}

impl Rows for PackedSample {
    fn width(&self) -> usize {
        self.origin.len()
    }

    fn f32_rows(&self) -> Option<F32Rows<'_>> {
        Some(self.rounded())
    }

    fn has_gaps(&self) -> bool {
        self.sample.has_gaps()
    }

    fn read(&self, rows: &[u32], out: &mut Matrix) {
        self.sample.read(rows, out);
    }
}
