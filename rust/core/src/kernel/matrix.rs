//! Buffers laid out for vector loads.

use crate::runtime::memory;
use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Deref, DerefMut, Index, IndexMut};

pub(crate) const CACHE_LINE: usize = 64;

/// A slice that starts on a cache line, so that no vector load straddles two.
#[derive(Default, Serialize, Deserialize)]
#[serde(from = "Vec<T>", into = "Vec<T>")]
pub struct Aligned<T: Copy + Zeroable> {
    buffer: Vec<T>,
    start: usize,
}

impl<T: Copy + Zeroable> Aligned<T> {
    /// `len` zeros.
    pub fn zeros(len: usize) -> Self {
        let mut buffer = memory::zeros::<T>(len + CACHE_LINE / size_of::<T>());
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        buffer.truncate(start + len);
        Aligned { buffer, start }
    }

    fn copy_of(values: &[T]) -> Self {
        let mut copy = Self::zeros(values.len());
        copy.copy_from_slice(values);
        copy
    }
}

impl<T: Copy + Zeroable> Deref for Aligned<T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.buffer[self.start..]
    }
}

impl<T: Copy + Zeroable> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[self.start..]
    }
}

impl<T: Copy + Zeroable + fmt::Debug> fmt::Debug for Aligned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}

impl<T: Copy + Zeroable> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl<T: Copy + Zeroable> From<Vec<T>> for Aligned<T> {
    fn from(values: Vec<T>) -> Self {
        Self::copy_of(&values)
    }
}

impl<T: Copy + Zeroable> From<Aligned<T>> for Vec<T> {
    fn from(values: Aligned<T>) -> Self {
        memory::collect(values.iter().copied())
    }
}

/// The length of a row of `width` values once it is padded with zeros to whole vectors.
pub const fn padded(width: usize) -> usize {
    width.next_multiple_of(8)
}

/// Rows of `f64`. Indexing gives a row with its padding, which stays zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matrix {
    values: Aligned<f64>,
    len: usize,
    width: usize,
}

impl Matrix {
    /// `len` rows of `width` zeros.
    pub fn zeros(len: usize, width: usize) -> Self {
        Matrix { values: Aligned::zeros(len * padded(width)), len, width }
    }

    /// Copies the first `width` values of each row.
    pub fn from_rows<R: AsRef<[f64]>>(
        width: usize,
        rows: impl ExactSizeIterator<Item = R>,
    ) -> Self {
        let mut matrix = Self::zeros(rows.len(), width);
        for (i, row) in rows.enumerate() {
            matrix[i][..width].copy_from_slice(&row.as_ref()[..width]);
        }
        matrix
    }

    /// Copies row-major values.
    pub fn from_flat(width: usize, values: &[f64]) -> Self {
        Self::from_rows(width, values.chunks_exact(width))
    }

    /// The row-major values, without padding.
    pub fn to_flat(&self) -> Vec<f64> {
        let mut flat = Vec::new();
        memory::reserve(&mut flat, self.len * self.width);
        self.rows().for_each(|row| flat.extend_from_slice(&row[..self.width]));
        flat
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self::from_rows(self.width, rows.iter().map(|&i| &self[i]))
    }

    /// Sets the number of rows, for reuse as a buffer. What they hold is unspecified.
    pub fn reshape(&mut self, len: usize, width: usize) {
        if width != self.width || self.values.len() < len * padded(width) {
            *self = Self::zeros(len, width);
        }
        self.len = len;
    }

    /// The number of rows.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of columns, without padding.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// All values, padding included.
    #[inline(always)]
    pub fn values(&self) -> &[f64] {
        &self.values[..self.len * padded(self.width)]
    }

    /// All values, padding included.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values[..self.len * padded(self.width)]
    }

    /// The padded rows.
    #[inline(always)]
    pub fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values().chunks_exact(padded(self.width.max(1)))
    }

    /// The padded rows.
    #[inline(always)]
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        let stride = padded(self.width.max(1));
        self.values_mut().chunks_exact_mut(stride)
    }
}

impl Index<usize> for Matrix {
    type Output = [f64];
    #[inline(always)]
    fn index(&self, row: usize) -> &[f64] {
        let stride = padded(self.width);
        &self.values[row * stride..][..stride]
    }
}

impl IndexMut<usize> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        let stride = padded(self.width);
        &mut self.values[row * stride..][..stride]
    }
}

/// Orders rows of numbers by their first differing coordinate.
pub fn by_coordinates(a: &[f64], b: &[f64]) -> std::cmp::Ordering {
    let differing = a.iter().zip(b).find(|(a, b)| a != b);
    differing.map_or(std::cmp::Ordering::Equal, |(a, b)| a.total_cmp(b))
}
