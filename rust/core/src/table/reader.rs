//! Reading a block's rows in working space: exactly in `f64`, or packed for the screen.

use super::{Missing, Source, Space, Transform, Values};
use crate::error::{Error, Problem};
use crate::kernel::distance::Columns;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::MAX_WORKING;
use crate::kernel::tile::F32Rows;
use crate::kernel::{TILE, convert};
use crate::nearest::priced::Shopping;
use crate::nearest::{Rows, Search};
use serde::{Deserialize, Serialize};

/// How many `f64` values are read at once. More would leave the first-level cache.
const BATCH_VALUES: usize = 1024;

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Workspace {
    pub search: Search,
    pub shopping: Shopping,
    pub exact: Matrix,
    pub columns: Columns,
    pub distances: Vec<[f64; TILE]>,
    pub list: Vec<u32>,
}

impl Workspace {
    /// Puts the `exact` rows in `columns`, and their squared distances to the points in `distances`.
    pub fn measure(&mut self, points: &Matrix) {
        self.columns.fill(self.exact.values(), points.width());
        self.columns.distances(points, &mut self.distances);
    }
}

/// A value that is refused. The first in row order is the one reported.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Fault {
    row: u64,
    column: usize,
    problem: Problem,
}

impl From<Fault> for Error {
    fn from(Fault { row, column, problem }: Fault) -> Error {
        Error::Value { row, column, problem }
    }
}

/// Reads the rows of one block, which it numbers from 0.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub source: &'a Source<'a>,
    /// The rows as they were given. `source` may be a copy, which cannot tell an unseen level from a gap.
    pub given: &'a Source<'a>,
    pub space: &'a Space,
    /// The position in the whole table of the first row.
    pub position: u64,
    /// The rows in `f32`, if they can be read without going through `f64`.
    pub f32_rows: Option<F32Rows<'a>>,
}

impl<'a> Reader<'a> {
    /// `f32_origin` is the space's.
    pub fn new(
        (position, source): &'a (u64, Source<'a>),
        space: &'a Space,
        f32_origin: Option<&'a [f32]>,
    ) -> Self {
        let f32_rows = match (source.row_major(), f32_origin) {
            (Some(Values::F32(values)), Some(origin)) => {
                Some(F32Rows { values, origin, unit: space.unit as f32 })
            }
            _ => None,
        };
        Reader { source, given: source, space, position: *position, f32_rows }
    }

    /// Whether a row fills enough vectors to be converted as fast as a copy of it is read.
    pub(super) fn is_wide(&self) -> bool {
        self.space.width >= 64
    }

    /// Reads the chosen rows.
    pub fn exact(&self, rows: &[u32], out: &mut Matrix) {
        let Space { width, origin, factor, .. } = self.space;
        out.reshape(rows.len(), *width);
        match self.source.row_major().filter(|_| self.space.is_affine()) {
            Some(values) => values.gather(rows, (origin, factor), out),
            None => {
                self.source.read(rows, out);
                self.space.enter(out);
            }
        }
    }

    /// Reads up to `TILE` rows in cache-sized batches. `each` also gets the batch's first lane.
    pub fn batches(
        &self,
        rows: &[u32],
        out: &mut Matrix,
        mut each: impl FnMut(usize, &mut Matrix),
    ) {
        // Columns are read, and curves applied, a whole tile at a time.
        let row_major = self.source.row_major().is_some();
        let size = if row_major && self.space.transform != Transform::Curves {
            (BATCH_VALUES / self.space.width).clamp(1, TILE)
        } else {
            TILE
        };
        for (batch, rows) in rows.chunks(size).enumerate() {
            self.exact(rows, out);
            each(batch * size, out);
        }
    }

    /// Reads up to `TILE` rows, and has `work` measure them.
    pub fn distances(&self, rows: &[u32], points: &Matrix, work: &mut Workspace) {
        self.exact(rows, &mut work.exact);
        work.measure(points);
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.source.weights.map_or(1.0, |weights| weights[row] * self.space.weight_unit)
    }

    /// The weights of up to `TILE` rows. Spare lanes hold 1.
    #[inline]
    pub fn weights(&self, rows: &[u32]) -> [f64; TILE] {
        let mut weights = [1.0; TILE];
        if self.source.weights.is_some() {
            weights.iter_mut().zip(rows).for_each(|(to, &row)| *to = self.weight(row as usize));
        }
        weights
    }

    /// As `weights`, rounded for the screen, unless every row weighs 1.
    pub fn f32_weights(&self, rows: &[u32]) -> Option<[f32; TILE]> {
        self.source.weights.map(|_| self.weights(rows).map(|weight| weight as f32))
    }

    /// As `weights`, for the rows from `first` on.
    #[inline]
    pub fn weights_from(&self, first: usize) -> [f64; TILE] {
        let mut lanes = [1.0; TILE];
        let weights = self.source.weights.map_or(&[][..], |weights| &weights[first..]);
        lanes
            .iter_mut()
            .zip(weights)
            .for_each(|(to, weight)| *to = weight * self.space.weight_unit);
        lanes
    }

    /// A row in input units.
    pub fn input(&self, row: u32) -> Vec<f64> {
        let mut input = Matrix::zeros(1, self.space.width);
        self.source.read(&[row], &mut input);
        input.to_flat()
    }

    /// The first value in a row that is refused under this policy.
    pub fn fault(&self, row: u32, missing: Missing) -> Option<Fault> {
        self.input(row).into_iter().enumerate().find_map(|(column, value)| {
            let refuses_gap =
                || missing == Missing::Error && !self.given.is_unseen(row as usize, column);
            let refused = |problem: &Problem| *problem != Problem::Missing || refuses_gap();
            let problem = self.space.problem(column, value).filter(refused)?;
            Some(Fault { row: self.position + u64::from(row), column, problem })
        })
    }

    /// The first of a row's working `values` whose square could overflow.
    pub fn too_far(&self, row: u32, values: &[f64]) -> Option<Fault> {
        let column = values.iter().position(|value| value.abs() > MAX_WORKING)?;
        let problem = Problem::TooFar(self.input(row)[column]);
        Some(Fault { row: self.position + u64::from(row), column, problem })
    }
}

impl Rows for Reader<'_> {
    fn width(&self) -> usize {
        self.space.width
    }

    fn f32_rows(&self) -> Option<F32Rows<'_>> {
        self.f32_rows
    }

    fn has_gaps(&self) -> bool {
        self.space.gaps.exist()
    }

    fn read(&self, rows: &[u32], out: &mut Matrix) {
        self.exact(rows, out);
    }

    fn round_to_f32(&self, rows: &[u32], buffer: &mut Matrix, out: &mut [f32]) {
        let (map, to_unit) = ((self.space.origin(), self.space.factor()), !self.space.is_affine());
        if let Some(values) = self.source.row_major()
            && self.is_wide()
            && (!to_unit || self.space.is_roughly_normalised())
            && values.gather_rounded(rows, map, to_unit, out)
        {
            return;
        }
        self.batches(rows, buffer, |lane, batch| {
            convert::round_to_f32(batch, &mut out[lane * batch.width()..])
        });
    }
}
