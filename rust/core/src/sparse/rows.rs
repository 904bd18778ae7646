//! Sparse rows: the user's, borrowed as they are, and clean ones of our own.

use crate::error::{Error, Problem, Result};
use crate::kernel::rescreen::MAX_WORKING;
use crate::kernel::set_bits;
use crate::limits::MAX_SPARSE_FEATURES;
use crate::runtime::{Executor, memory};
use crate::table::Transform;
use std::cmp::Ordering;

/// The stored values of a matrix.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum Stored<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// A matrix in compressed rows. Each has its columns in rising order, and may store zeros.
#[derive(Clone, Copy)]
pub struct SparseInput<'a> {
    bounds: &'a [i64],
    columns: &'a [u32],
    values: Stored<'a>,
    pub(super) width: usize,
}

impl<'a> SparseInput<'a> {
    /// Row i has the entries from the i-th bound to the next.
    pub fn new(
        bounds: &'a [i64],
        columns: &'a [u32],
        values: Stored<'a>,
        width: usize,
    ) -> Result<Self> {
        let len = match values {
            Stored::F32(values) => values.len(),
            Stored::F64(values) => values.len(),
        };
        crate::limits::within(
            "features of a sparse matrix",
            width as u64,
            MAX_SPARSE_FEATURES as u64,
        )?;
        crate::limits::within(
            "rows or stored values",
            len.max(bounds.len()) as u64,
            i32::MAX as u64,
        )?;
        let are_inside = bounds
            .first()
            .zip(bounds.last())
            .is_some_and(|(&first, &last)| first >= 0 && last as usize <= len.min(columns.len()));
        let rises =
            |row: &[i64]| columns[row[0] as usize..row[1] as usize].is_sorted_by(|a, b| a < b);
        if !are_inside
            || !bounds.is_sorted()
            || !bounds.windows(2).all(rises)
            || columns.iter().fold(0, |most, &column| most.max(column)) as usize >= width
        {
            return Err(Error::Invalid(
                "the sparse matrix has an index out of order or outside its shape; build it again"
                    .into(),
            ));
        }
        Ok(SparseInput { bounds, columns, values, width })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Reads a row without its zeros. A value that this transform refuses is an error, and so is a NaN.
    pub(super) fn read(&self, row: usize, transform: Transform, out: &mut OwnRow) -> Result<()> {
        let span = self.bounds[row] as usize..self.bounds[row + 1] as usize;
        self.columns[span.clone()].clone_into(&mut out.columns);
        out.values.clear();
        match self.values {
            Stored::F32(values) => {
                out.values.extend(values[span].iter().map(|&value| f64::from(value)))
            }
            Stored::F64(values) => out.values.extend(&values[span]),
        }
        if out.values.contains(&0.0) {
            let mut values = out.values.iter();
            out.columns.retain(|_| values.next() != Some(&0.0));
            out.values.retain(|&value| value != 0.0);
        }
        match out
            .view()
            .entries()
            .find_map(|(column, value)| Some((column, transform.problem(value)?)))
        {
            Some((column, Problem::Missing)) => {
                Err(Error::Value { row: row as u64, column, problem: Problem::StoredNan })
            }
            Some((column, problem)) => Err(Error::Value { row: row as u64, column, problem }),
            None => Ok(()),
        }
    }

    /// The same in working space.
    pub(super) fn read_in(&self, row: usize, space: SparseSpace, out: &mut OwnRow) -> Result<()> {
        self.read(row, space.transform, out)?;
        space.enter(&mut out.values);
        match out.view().entries().find(|entry| entry.1.abs() > MAX_WORKING) {
            Some((column, value)) => Err(Error::Value {
                row: row as u64,
                column,
                problem: Problem::TooFar(value / space.unit),
            }),
            None => Ok(()),
        }
    }

    /// All its rows in working space.
    pub(super) fn entered(&self, space: SparseSpace) -> Result<SparseRows> {
        let (mut rows, mut row) = (SparseRows::default(), OwnRow::default());
        for at in 0..self.rows() {
            self.read_in(at, space, &mut row)?;
            rows.push(row.view());
        }
        Ok(rows)
    }
}

/// Nothing is centred, so zeros stay zeros.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SparseSpace {
    /// None, or one that puts rows on the unit sphere.
    pub transform: Transform,
    /// A power of two that keeps squares in range. It is 1 on the sphere.
    pub unit: f64,
}

impl SparseSpace {
    pub(super) fn enter(self, values: &mut [f64]) {
        if !self.transform.is_spherical() {
            return values.iter_mut().for_each(|value| *value *= self.unit);
        }
        let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
        if self.transform == Transform::Share {
            let total: f64 = values.iter().map(|value| value / largest).sum();
            values.iter_mut().for_each(|value| *value = (*value / largest / total).sqrt());
        } else {
            let length = values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt();
            values.iter_mut().for_each(|value| *value = *value / largest / length);
        }
    }
}

/// One row's entries, in order of their columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Row<'a> {
    pub columns: &'a [u32],
    pub values: &'a [f64],
}

#[derive(Default)]
pub(super) struct OwnRow {
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl OwnRow {
    pub fn copy(&mut self, row: Row) {
        row.columns.clone_into(&mut self.columns);
        row.values.clone_into(&mut self.values);
    }

    pub fn view(&self) -> Row<'_> {
        Row { columns: &self.columns, values: &self.values }
    }
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.columns.iter().zip(self.values).map(|(&column, &value)| (column as usize, value))
    }

    /// Its squared length.
    pub fn norm(self) -> f64 {
        self.values.iter().map(|value| value * value).sum()
    }

    /// Its product with a dense row.
    pub fn dot(self, dense: &[f64]) -> f64 {
        self.entries().map(|(column, value)| value * dense[column]).sum()
    }

    pub fn add_to(self, dense: &mut [f64], times: f64) {
        self.entries().for_each(|(column, value)| dense[column] += times * value);
    }

    /// The differences in each column where either has a value.
    fn less(self, other: Row<'a>) -> impl Iterator<Item = f64> {
        let (mut ours, mut theirs) = (self.entries().peekable(), other.entries().peekable());
        std::iter::from_fn(move || {
            let column = ours.peek().into_iter().chain(theirs.peek()).map(|entry| entry.0).min()?;
            let value = |entry: Option<(usize, f64)>| entry.map_or(0.0, |entry| entry.1);
            Some(
                value(ours.next_if(|entry| entry.0 == column))
                    - value(theirs.next_if(|entry| entry.0 == column)),
            )
        })
    }

    /// The squared distance, without the cancellation that products have.
    pub fn squared(self, other: Row<'a>) -> f64 {
        self.less(other).map(|gap| gap * gap).sum()
    }

    /// As `matrix::by_coordinates`.
    pub fn by_coordinates(self, other: Row<'a>) -> Ordering {
        self.less(other).find(|&gap| gap != 0.0).map_or(Ordering::Equal, |gap| gap.total_cmp(&0.0))
    }
}

/// Clean rows, end to end.
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub struct SparseRows {
    pub bounds: Vec<i64>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl Default for SparseRows {
    fn default() -> Self {
        SparseRows { bounds: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl SparseRows {
    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        let span = self.bounds[row] as usize..self.bounds[row + 1] as usize;
        Row { columns: &self.columns[span.clone()], values: &self.values[span] }
    }

    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|row| self.row(row))
    }

    pub(super) fn reserve(&mut self, rows: usize, values: usize) {
        memory::reserve(&mut self.bounds, rows);
        memory::reserve(&mut self.columns, values);
        memory::reserve(&mut self.values, values);
    }

    pub(super) fn push(&mut self, row: Row) {
        self.reserve(1, row.values.len());
        self.columns.extend(row.columns);
        self.values.extend(row.values);
        self.bounds.push(self.values.len() as i64);
    }

    pub(super) fn select(&self, rows: impl Iterator<Item = usize> + Clone) -> SparseRows {
        let mut chosen = SparseRows::default();
        chosen.reserve(0, rows.clone().map(|row| self.row(row).values.len()).sum());
        rows.for_each(|row| chosen.push(self.row(row)));
        chosen
    }

    pub(super) fn divide(&mut self, row: usize, by: f64) {
        self.values[self.bounds[row] as usize..self.bounds[row + 1] as usize]
            .iter_mut()
            .for_each(|value| *value /= by);
    }

    /// So many rows, each the sum of what `add` gives it.
    pub(super) fn sums(
        (len, width): (usize, usize),
        executor: &Executor,
        add: impl Fn(usize, &mut Accumulator) -> Result<()> + Sync,
    ) -> Result<SparseRows> {
        let mut rows = Vec::from_iter((0..len).map(|_| OwnRow::default()));
        let start = || Accumulator {
            sums: memory::zeros(width),
            touched: memory::zeros(width.div_ceil(64)),
        };
        executor.fold(rows.iter_mut().enumerate(), true, start, |sum, (place, row)| {
            add(place, sum).map(|()| sum.drain_into(row))
        })?;
        let mut all = SparseRows::default();
        all.reserve(len, rows.iter().map(|row| row.values.len()).sum());
        rows.into_iter().for_each(|row| all.push(row.view()));
        Ok(all)
    }
}

/// A sum of sparse rows.
pub(super) struct Accumulator {
    sums: Vec<f64>,
    /// A bit for each column.
    touched: Vec<u64>,
}

impl Accumulator {
    pub fn add(&mut self, row: Row, times: f64) {
        for (column, value) in row.entries() {
            self.touched[column / 64] |= 1 << (column % 64);
            self.sums[column] += times * value;
        }
    }

    fn drain_into(&mut self, row: &mut OwnRow) {
        let count = self.touched.iter().map(|bits| bits.count_ones() as usize).sum();
        memory::reserve(&mut row.columns, count);
        memory::reserve(&mut row.values, count);
        for (word, bits) in self.touched.iter_mut().enumerate().filter(|(_, bits)| **bits != 0) {
            for column in set_bits(std::mem::take(bits)).map(|bit| 64 * word + bit) {
                let value = std::mem::take(&mut self.sums[column]);
                if value != 0.0 {
                    row.columns.push(column as u32);
                    row.values.push(value);
                }
            }
        }
    }
}
