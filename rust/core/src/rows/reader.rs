//! Reading a block's rows in working space: exactly in `f64`, or packed for the screen.

use super::{Missing, Source, Space, Values};
use crate::error::{Error, Problem};
use crate::kernel::distance::Columns;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::{Group, MAX_WORKING};
use crate::kernel::screen::{Probe, Screen};
use crate::kernel::tile::{Narrow, Tile};
use crate::kernel::{TILE, load, set_bits};
use serde::{Deserialize, Serialize};

/// How many `f64` values to read at once, to stay in the first-level cache.
const BATCH_VALUES: usize = 1024;

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Workspace {
    pub tile: Tile,
    pub screen: Screen,
    pub exact: Matrix,
    /// The rows that the screen found too coarse.
    pub coarse: Matrix,
    pub group: Group,
    pub columns: Columns,
    pub distances: Vec<[f64; TILE]>,
    pub narrow: Vec<f32>,
    pub list: Vec<u32>,
}

/// A value that is refused. The first in row order is the one reported.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Fault {
    row: u64,
    column: usize,
    problem: Problem,
}

impl Fault {
    pub fn keep_first(first: &mut Option<Fault>, other: Option<Fault>) {
        if other.is_some() && (first.is_none() || other < *first) {
            *first = other;
        }
    }
}

impl From<Fault> for Error {
    fn from(Fault { row, column, problem }: Fault) -> Error {
        Error::Value { row, column, problem }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub source: &'a Source<'a>,
    pub space: &'a Space,
    /// The position in the whole table of the first row.
    pub position: u64,
    /// The rows in `f32`, if they can be read without going through `f64`.
    pub narrow: Option<Narrow<'a>>,
}

impl<'a> Reader<'a> {
    /// `narrow_origin` is the space's.
    pub fn new(
        (position, source): &'a (u64, Source<'a>),
        space: &'a Space,
        narrow_origin: Option<&'a [f32]>,
    ) -> Self {
        let narrow = match (source.row_major(), narrow_origin) {
            (Some(Values::F32(values)), Some(origin)) => {
                Some(Narrow { values, origin, unit: space.unit as f32 })
            }
            _ => None,
        };
        Reader { source, space, position: *position, narrow }
    }

    /// Reads the chosen rows.
    pub fn exact(&self, rows: &[u32], out: &mut Matrix) {
        let Space { width, origin, factor, .. } = self.space;
        out.reshape(rows.len(), *width);
        match self.source.row_major().filter(|_| self.space.is_affine()) {
            Some(Values::F32(values)) => load::gather(values, rows, origin, factor, out),
            Some(Values::F64(values)) => load::gather(values, rows, origin, factor, out),
            _ => {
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
        // Columns are read a whole tile at a time, to use all of each cache line.
        let row_major = self.source.row_major().is_some();
        let size = if row_major { (BATCH_VALUES / self.space.width).clamp(1, TILE) } else { TILE };
        for (batch, rows) in rows.chunks(size).enumerate() {
            self.exact(rows, out);
            each(batch * size, out);
        }
    }

    /// Reads up to `TILE` rows into the start of `out`, rounded to `f32`.
    pub fn narrowed(&self, rows: &[u32], buffer: &mut Matrix, out: &mut [f32]) {
        self.batches(rows, buffer, |lane, batch| {
            load::narrow(batch, &mut out[lane * batch.width()..])
        });
    }

    /// As `Tile::pack`, into `work.tile`. It may overwrite `work.exact`.
    pub fn pack(&self, rows: &[u32], work: &mut Workspace) {
        if let Some(narrow) = self.narrow {
            return work.tile.pack(narrow, rows);
        }
        let (width, rows) = (self.space.width, &rows[..rows.len().min(TILE)]);
        if work.narrow.is_empty() {
            work.narrow = crate::memory::zeros(width * (TILE + 1));
        }
        let (origin, values) = work.narrow.split_at_mut(width);
        self.narrowed(rows, &mut work.exact, values);
        let lanes: [u32; TILE] = std::array::from_fn(|lane| lane as u32);
        work.tile.pack(Narrow { values, origin, unit: 1.0 }, &lanes[..rows.len()]);
    }

    /// Screens the rows that were just packed, into `work.screen`.
    pub fn screen(
        &self,
        rows: &[u32],
        probe: &Probe,
        weights: Option<&[f32; TILE]>,
        work: &mut Workspace,
    ) {
        work.screen.run(&work.tile, probe, weights);
        if work.screen.coarse != 0 {
            let (mut coarse, len) = ([0; TILE], work.screen.coarse.count_ones() as usize);
            coarse.iter_mut().zip(set_bits(work.screen.coarse)).for_each(|(to, at)| *to = rows[at]);
            self.exact(&coarse[..len], &mut work.coarse);
            work.screen.rescreen(&work.coarse, probe, weights, &mut work.group);
        }
    }

    /// Reads up to `TILE` rows into `work.columns`, and their squared distances to the points into
    /// `work.distances`.
    pub fn distances(&self, rows: &[u32], points: &Matrix, work: &mut Workspace) {
        self.exact(rows, &mut work.exact);
        work.columns.fill(work.exact.values(), self.space.width);
        work.columns.distances(points, &mut work.distances);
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
            let refused =
                |problem: &Problem| *problem != Problem::Missing || missing == Missing::Error;
            let problem = self.space.curve.problem(value).filter(refused)?;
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
