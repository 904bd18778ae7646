//! The clusters' sums, kept by feature, so that a row's products with all of them cost only its stored values.
//!
//! A common feature has a sum for each cluster. A rare one lists the clusters that have it.

use super::real::Real;
use super::rows::{Row, SparseRows};
use crate::kernel::matrix::CACHE_LINE;
use crate::kernel::simd::{Simd, dispatch};
use crate::runtime::memory;
use crate::table::store::Store;
use std::ops::Range;

/// The clusters are padded to whole runs of this many.
const LANES: usize = 16;

/// The most sums. Past that, fewer features count as common.
const MOST_SUMS: usize = 200_000_000;

/// Where a feature's sums start, and how many are listed.
type Place = [u32; 2];

/// Room for a row's values, with their places.
pub(super) type Terms<T> = Vec<(Place, T)>;

/// As the length of a place.
const COMMON: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Listed<T> {
    sum: T,
    cluster: u32,
    rows: u32,
}

pub(super) struct Products<T: Real = f64> {
    stride: usize,
    places: Vec<Place>,
    sums: Store,
    listed: Vec<Listed<T>>,
}

impl<T: Real> Products<T> {
    /// With room for these rows, but none in any cluster yet. A feature is common if it has a row for each cache
    /// line of its sums, since a listed sum takes about as long as a line.
    pub fn new(rows: &SparseRows, clusters: usize, width: usize) -> Self {
        let (stride, mut places) =
            (clusters.next_multiple_of(LANES), memory::filled(width, [0; 2]));
        rows.columns.iter().for_each(|&column| places[column as usize][1] += 1);
        let mut least = (stride * size_of::<T>() / CACHE_LINE) as u32;
        while places.iter().filter(|place| place[1] >= least).count() * stride > MOST_SUMS {
            least += least.div_ceil(4);
        }
        let (mut sums, mut listed) = (0, 0);
        for place in places.iter_mut().filter(|place| place[1] > 0) {
            match place[1] >= least {
                true => (*place, sums) = ([sums, COMMON], sums + stride as u32),
                false => (*place, listed) = ([listed, 0], listed + place[1].min(clusters as u32)),
            }
        }
        let bytes = sums as usize * size_of::<T>();
        Products {
            stride,
            places,
            sums: memory::granted(Store::new(bytes, None).ok(), bytes),
            listed: memory::filled(listed as usize, Listed::default()),
        }
    }

    /// The clusters, padded.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// A common feature's sums, or else where a rare one's are listed.
    #[inline(always)]
    fn of(&self, column: usize) -> Result<&[T], Range<usize>> {
        match self.places[column] {
            [start, COMMON] => {
                Ok(&bytemuck::cast_slice(self.sums.as_slice())[start as usize..][..self.stride])
            }
            [start, len] => Err(start as usize..(start + len) as usize),
        }
    }

    pub fn clear(&mut self) {
        self.sums.bytes().fill(0);
        self.places
            .iter_mut()
            .filter(|place| (1..COMMON).contains(&place[1]))
            .for_each(|place| place[1] = 0);
    }

    /// A row joins a cluster with this weight or, if that is negative, leaves it.
    pub fn add(&mut self, row: Row, weight: f64, cluster: usize) {
        let sums: &mut [T] = bytemuck::cast_slice_mut(self.sums.bytes());
        for (column, value) in row.entries() {
            let ([start, len], value) = (&mut self.places[column], T::of(weight * value));
            if *len == COMMON {
                let sum = &mut sums[*start as usize + cluster];
                *sum = *sum + value;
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
            listed[at].sum = listed[at].sum + value;
            listed[at].rows = listed[at].rows.wrapping_add_signed(weight.signum() as i32);
            if listed[at].rows == 0 {
                *len -= 1;
                listed[at] = listed[*len as usize];
            }
        }
    }

    /// Writes a row's product with each cluster's sum. No step is fused, so every processor rounds alike.
    #[inline(always)]
    pub fn all(&self, s: impl Simd, row: Row, terms: &mut Terms<T>, out: &mut [T]) {
        // The common features go to the front and the rare ones to the back, without a branch to mispredict.
        let (mut front, mut back) = (0, row.values.len());
        if terms.len() < back {
            *terms = memory::filled(back, Default::default());
        }
        let (terms, sums) = (&mut terms[..back], bytemuck::cast_slice(self.sums.as_slice()));
        for (column, value) in row.entries() {
            let term = (self.places[column], T::of(value));
            let is_common = usize::from(term.0[1] == COMMON);
            (terms[front], terms[back - 1]) = (term, term);
            (front, back) = (front + is_common, back + is_common - 1);
        }
        let (common, rare) = terms.split_at(front);
        for ([start, _], _) in rare {
            s.prefetch(self.listed.as_ptr().wrapping_add(*start as usize));
        }
        let rest = add_runs::<T, { 4 * LANES }>(common, sums, out, 0);
        let rest = add_runs::<T, { 2 * LANES }>(common, sums, out, rest);
        add_runs::<T, LANES>(common, sums, out, rest);
        for &([start, len], value) in rare {
            for one in &self.listed[start as usize..][..len as usize] {
                let out = &mut out[one.cluster as usize];
                *out = *out + value * one.sum;
            }
        }
    }

    /// The same for two clusters.
    pub fn two(&self, row: Row, clusters: [usize; 2]) -> [f64; 2] {
        row.entries().fold([0.0; 2], |products, (column, value)| {
            let sums = match self.of(column) {
                Ok(sums) => clusters.map(|cluster| sums[cluster]),
                Err(span) => clusters.map(|cluster| {
                    let listed =
                        self.listed[span.clone()].iter().find(|one| one.cluster == cluster as u32);
                    listed.map_or(T::zero(), |one| one.sum)
                }),
            };
            [0, 1].map(|at| products[at] + value * sums[at].wide())
        })
    }

    /// The squared length of each cluster's sum.
    pub fn norms(&self) -> Vec<f64> {
        let mut norms = vec![0.0; self.stride];
        dispatch!(_s => for column in 0..self.places.len() {
            match self.of(column) {
                Ok(sums) => norms.iter_mut().zip(sums).for_each(|(norm, sum)| *norm += sum.wide().powi(2)),
                Err(span) => self.listed[span].iter().for_each(|one| norms[one.cluster as usize] += one.sum.wide().powi(2)),
            }
        });
        norms
    }
}

/// Writes the common features' products with as many runs of `N` clusters as fit from `first` on, and returns where
/// those end. A run stays in registers.
#[inline(always)]
fn add_runs<T: Real, const N: usize>(
    common: &[(Place, T)],
    sums: &[T],
    out: &mut [T],
    mut first: usize,
) -> usize {
    for out in out[first..].as_chunks_mut::<N>().0 {
        let mut run = [T::zero(); N];
        for &([start, _], value) in common {
            let sums = &sums[start as usize + first..][..N];
            for lane in 0..N {
                run[lane] = run[lane] + value * sums[lane];
            }
        }
        (*out, first) = (run, first + N);
    }
    first
}
