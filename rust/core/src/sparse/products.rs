//! The clusters' sums, kept by feature, so that a row's products with all of them cost only its stored values.
//!
//! A common feature has a sum for each cluster. A rare one lists the clusters that have it.

use super::rows::{Row, SparseRows};
use crate::kernel::matrix::{Aligned, padded};
use crate::kernel::simd::{Simd, dispatch};
use crate::runtime::memory;
use std::ops::Range;

/// The most sums. Past that, fewer features count as common.
const MOST_SUMS: usize = 200_000_000;

/// A short run of sums is quicker than the shortest list. Over this, the cube of the clusters is the measured number
/// of rows from which it is.
const SHORT_RUN: usize = 8192;

/// A row's features lie all over the memory, so this many are fetched ahead, with up to as many cache lines each.
const AHEAD: usize = 8;

/// Where a feature's sums start, and how many are listed.
type Place = [u32; 2];

/// As the length of a place.
const COMMON: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Listed {
    sum: f64,
    cluster: u32,
    rows: u32,
}

pub(super) struct Products {
    stride: usize,
    places: Vec<Place>,
    sums: Aligned<f64>,
    listed: Vec<Listed>,
}

impl Products {
    /// With room for these rows, but none in any cluster yet. A feature is common at the latest when it has so
    /// many rows for each cluster.
    pub fn new(rows: &SparseRows, (clusters, width): (usize, usize), common_from: f64) -> Products {
        let (stride, mut places) = (padded(clusters), memory::filled(width, [0; 2]));
        rows.columns.iter().for_each(|&column| places[column as usize][1] += 1);
        let mut least =
            ((stride as f64 * common_from) as usize).min(stride.pow(3) / SHORT_RUN).max(4) as u32;
        while places.iter().filter(|place| place[1] >= least).count() * stride > MOST_SUMS {
            least += least / 4;
        }
        let (mut sums, mut listed) = (0, 0);
        for place in places.iter_mut().filter(|place| place[1] > 0) {
            match place[1] >= least {
                true => (*place, sums) = ([sums, COMMON], sums + stride as u32),
                false => (*place, listed) = ([listed, 0], listed + place[1].min(clusters as u32)),
            }
        }
        Products {
            stride,
            places,
            sums: Aligned::zeros(sums as usize),
            listed: memory::filled(listed as usize, Listed::default()),
        }
    }

    /// The clusters, padded.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// A common feature's sums, or else where a rare one's are listed.
    #[inline(always)]
    fn of(&self, column: usize) -> Result<&[f64], Range<usize>> {
        match self.places[column] {
            [start, COMMON] => Ok(&self.sums[start as usize..][..self.stride]),
            [start, len] => Err(start as usize..(start + len) as usize),
        }
    }

    pub fn clear(&mut self) {
        self.sums.fill(0.0);
        self.places
            .iter_mut()
            .filter(|place| (1..COMMON).contains(&place[1]))
            .for_each(|place| place[1] = 0);
    }

    /// A row joins a cluster with this weight or, if that is negative, leaves it.
    pub fn add(&mut self, row: Row, weight: f64, cluster: usize) {
        for (column, value) in row.entries() {
            let [start, len] = &mut self.places[column];
            if *len == COMMON {
                self.sums[*start as usize + cluster] += weight * value;
                continue;
            }
            let listed = &mut self.listed[*start as usize..];
            let at = listed[..*len as usize]
                .iter()
                .position(|one| one.cluster == cluster as u32)
                .unwrap_or_else(|| {
                    listed[*len as usize] = Listed { cluster: cluster as u32, ..Listed::default() };
                    *len += 1;
                    *len as usize - 1
                });
            listed[at].sum += weight * value;
            listed[at].rows = listed[at].rows.wrapping_add_signed(weight.signum() as i32);
            if listed[at].rows == 0 {
                *len -= 1;
                listed[at] = listed[*len as usize];
            }
        }
    }

    /// Hints at the row whose products come next.
    pub fn expect(&self, row: Row) {
        dispatch!(s => row.columns.iter().take(AHEAD).for_each(|&column| self.prefetch(s, column)))
    }

    #[inline(always)]
    fn prefetch(&self, s: impl Simd, column: u32) {
        match self.of(column as usize) {
            Ok(sums) => sums.iter().step_by(8).take(AHEAD).for_each(|sum| s.prefetch(sum)),
            Err(span) => {
                self.listed[span].iter().step_by(4).take(AHEAD).for_each(|one| s.prefetch(one))
            }
        }
    }

    /// Writes a row's product with each cluster's sum.
    pub fn all(&self, row: Row, out: &mut [f64]) {
        out.fill(0.0);
        dispatch!(s => for (at, (column, value)) in row.entries().enumerate() {
            if let Some(&later) = row.columns.get(at + AHEAD) {
                self.prefetch(s, later);
            }
            match self.of(column) {
                Ok(sums) => for (out, sums) in out.as_chunks_mut::<8>().0.iter_mut().zip(sums.as_chunks::<8>().0) {
                    *out = std::array::from_fn(|lane| out[lane] + value * sums[lane]);
                },
                Err(span) => self.listed[span].iter().for_each(|one| out[one.cluster as usize] += value * one.sum),
            }
        })
    }

    /// The same for one cluster.
    pub fn one(&self, row: Row, cluster: usize) -> f64 {
        let sum = |column: usize| match self.of(column) {
            Ok(sums) => sums[cluster],
            Err(span) => self.listed[span]
                .iter()
                .find(|one| one.cluster == cluster as u32)
                .map_or(0.0, |one| one.sum),
        };
        row.entries().map(|(column, value)| value * sum(column)).sum()
    }

    /// The squared length of each cluster's sum.
    pub fn norms(&self) -> Vec<f64> {
        let mut norms = vec![0.0; self.stride];
        dispatch!(_s => for column in 0..self.places.len() {
            match self.of(column) {
                Ok(sums) => norms.iter_mut().zip(sums).for_each(|(norm, sum)| *norm += sum * sum),
                Err(span) => self.listed[span].iter().for_each(|one| norms[one.cluster as usize] += one.sum * one.sum),
            }
        });
        norms
    }
}

/// The place of a least value. The values are padded.
#[inline(always)]
pub(super) fn least(values: &[f64]) -> usize {
    let (mut lowest, mut runs) = ([f64::INFINITY; 8], [0; 8]);
    for (run, values) in values.as_chunks::<8>().0.iter().enumerate() {
        for lane in 0..8 {
            runs[lane] = if values[lane] < lowest[lane] { run } else { runs[lane] };
            lowest[lane] = if values[lane] < lowest[lane] { values[lane] } else { lowest[lane] };
        }
    }
    let lane = (1..8).fold(0, |best, lane| if lowest[lane] < lowest[best] { lane } else { best });
    8 * runs[lane] + lane
}
