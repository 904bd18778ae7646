//! The distinct rows that take part, in an order that does not depend on the one that they came in.

use super::rows::{OwnRow, Row, SparseInput, SparseRows, SparseSpace};
use crate::error::{Error, Result};
use crate::kernel::fixed_point::two_to;
use crate::limits::MAX_MAGNITUDE;
use crate::random::{combine, mix};
use crate::runtime::{Executor, memory};
use crate::table::{Source, Transform};

/// The rows in one thread's task.
pub(super) const RUN: usize = 256;

/// A row with less than this share of the largest weight takes no part.
const LEAST_WEIGHT: f64 = 1e-18;

/// Rows of one direction differ in these last bits once they have length 1.
const ROUNDED_BITS: u32 = 10;

/// The user's rows, with their weights and whether each may be a prototype, as in a [`Source`].
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct SparseTable<'a> {
    pub input: SparseInput<'a>,
    pub weights: Option<&'a [f64]>,
    pub eligible: Option<&'a [u8]>,
}

/// A row with a weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Member {
    /// In working space, and then in input units.
    hashes: (u64, u64),
    pub position: u32,
    /// None on the sphere, for a row of zeros.
    pub player: Option<u32>,
    /// At most 1.
    pub weight: f64,
}

/// Copies of a row are one player. If they gain nothing by moving together, none gains by moving alone, since the
/// change in the sum of squares is concave in the weight that moves.
pub(super) struct Players {
    pub space: SparseSpace,
    pub width: usize,
    pub rows: SparseRows,
    pub weights: Vec<f64>,
    /// Their squared lengths.
    pub norms: Vec<f64>,
    /// For each, the position of its first copy that may be a prototype.
    pub candidates: Vec<Option<u32>>,
    /// Those that must be prototypes.
    pub kept: Vec<usize>,
    pub members: Vec<Member>,
    /// The weight that is 1 here.
    pub heaviest: f64,
    /// A power of two that brings the largest value near 1.
    pub input_unit: f64,
}

fn hash(row: Row, seed: u64, dropped: u32) -> u64 {
    let bits = |value: f64| (value.to_bits() + (1 << dropped >> 1)) >> dropped;
    mix(row.entries().fold(seed, |hash, (column, value)| {
        hash.wrapping_add(mix(bits(value) ^ combine(seed, column as u64)))
    }))
}

impl Players {
    /// Without a `unit`, one is chosen.
    pub fn new(
        table: SparseTable,
        transform: Transform,
        unit: Option<f64>,
        seed: u64,
        executor: &Executor,
    ) -> Result<Players> {
        let SparseTable { input, weights, eligible } = table;
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        if let Some(row) =
            (0..input.rows()).find(|&row| !(0.0..=MAX_MAGNITUDE).contains(&weight(row)))
        {
            return Err(Error::Weight { row: row as u64, weight: weight(row) });
        }
        let heaviest = (0..input.rows()).map(weight).fold(0.0, f64::max);
        let (mut members, on_sphere) =
            (memory::filled(input.rows(), Member::default()), transform.is_spherical());
        let mut runs =
            Vec::from_iter(members.chunks_mut(RUN).map(|run| (run, Result::Ok((0.0, 0)))));
        executor.fold(
            runs.iter_mut().enumerate(),
            true,
            OwnRow::default,
            |row, (number, (run, found))| {
                *found = (number * RUN..).zip(run.iter_mut()).try_fold(
                    (0.0, 0),
                    |(largest, values), (position, member)| {
                        input.read(position, transform, row)?;
                        let (given, own) = (
                            hash(row.view(), seed, 0),
                            row.values
                                .iter()
                                .fold(largest, |most: f64, value| value.abs().max(most)),
                        );
                        SparseSpace { transform, unit: 1.0 }.enter(&mut row.values);
                        let working =
                            if on_sphere { hash(row.view(), seed, ROUNDED_BITS) } else { given };
                        let (player, weight) = (
                            (!on_sphere || !row.values.is_empty()).then_some(0),
                            weight(position) / heaviest,
                        );
                        *member = Member {
                            hashes: (working, given),
                            position: position as u32,
                            player,
                            weight,
                        };
                        Ok((
                            if weight >= LEAST_WEIGHT { own } else { largest },
                            values + row.values.len(),
                        ))
                    },
                );
                Ok(())
            },
        )?;
        let (largest, values) = runs.into_iter().try_fold((0.0, 0), |(largest, values), run| {
            run.1.map(|own: (f64, usize)| (own.0.max(largest), values + own.1))
        })?;
        let exponent = (largest.to_bits() >> 52) as i32 - 1023;
        let input_unit = if largest == 0.0 { 1.0 } else { two_to(-exponent.max(-1000)) };
        let space = SparseSpace {
            transform,
            unit: unit.unwrap_or(if on_sphere { 1.0 } else { input_unit }),
        };
        members.retain(|member| member.weight >= LEAST_WEIGHT);
        members.sort_unstable_by(|a, b| {
            a.hashes
                .cmp(&b.hashes)
                .then(a.weight.total_cmp(&b.weight))
                .then(a.position.cmp(&b.position))
        });

        let (mut rows, mut weights, mut candidates, mut row) =
            (SparseRows::default(), Vec::new(), Vec::new(), OwnRow::default());
        let marks = eligible.unwrap_or_default().iter();
        let (mut kept, mut unkept) =
            (Vec::new(), marks.filter(|&&mark| mark == Source::KEPT).count());
        rows.reserve(members.len(), values);
        memory::reserve(&mut weights, members.len());
        memory::reserve(&mut candidates, members.len());
        for copies in members
            .chunk_by_mut(|a, b| a.hashes.0 == b.hashes.0)
            .filter(|copies| copies[0].player.is_some())
        {
            if rows.len().is_multiple_of(RUN) {
                executor.check()?;
            }
            input.read_in(copies[0].position as usize, space, &mut row)?;
            copies.iter_mut().for_each(|copy| copy.player = Some(rows.len() as u32));
            rows.push(row.view());
            weights.push(copies.iter().map(|copy| copy.weight).sum());
            let standing =
                |copy: &Member| eligible.map_or(1, |eligible| eligible[copy.position as usize]);
            let allowed = copies.iter().filter(|copy| standing(copy) > 0);
            let first = allowed.min_by_key(|copy| (!standing(copy), copy.hashes.1, copy.position));
            if first.is_some_and(|first| standing(first) == Source::KEPT) {
                kept.push(candidates.len());
                unkept -= copies.iter().filter(|copy| standing(copy) == Source::KEPT).count();
            }
            candidates.push(first.map(|first| first.position));
        }
        if unkept > 0 {
            return Err(Error::Unkept(unkept as u64));
        }
        let norms = memory::collect(rows.rows().map(Row::norm));
        Ok(Players {
            space,
            width: input.width,
            rows,
            weights,
            norms,
            candidates,
            kept,
            members,
            heaviest,
            input_unit,
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The weighted sum of their squared lengths.
    pub fn squares(&self) -> f64 {
        self.weights.iter().zip(&self.norms).map(|(weight, norm)| weight * norm).sum()
    }

    /// Each cluster's weighted sum.
    pub fn sums(&self, labels: &[u32], clusters: usize, executor: &Executor) -> Result<SparseRows> {
        let members = by_cluster(labels.iter().copied(), clusters);
        SparseRows::sums((clusters, self.width), executor, |cluster, sum| {
            members[cluster]
                .iter()
                .for_each(|&row| sum.add(self.rows.row(row as usize), self.weights[row as usize]));
            Ok(())
        })
    }

    /// Each cluster's mean, which on the sphere has length 1.
    pub fn centres(
        &self,
        labels: &[u32],
        clusters: usize,
        executor: &Executor,
    ) -> Result<SparseRows> {
        let (mut sums, mut totals) = (self.sums(labels, clusters, executor)?, vec![0.0; clusters]);
        labels
            .iter()
            .zip(&self.weights)
            .for_each(|(&label, weight)| totals[label as usize] += weight);
        for (cluster, total) in totals.into_iter().enumerate() {
            let size = if self.space.transform.is_spherical() {
                sums.row(cluster).norm().sqrt()
            } else {
                total
            };
            sums.divide(cluster, size);
        }
        Ok(sums)
    }
}

/// The places of each cluster's labels.
pub(super) fn by_cluster(labels: impl Iterator<Item = u32>, clusters: usize) -> Vec<Vec<u32>> {
    let mut places = vec![Vec::new(); clusters];
    for (place, label) in (0..).zip(labels) {
        memory::reserve(&mut places[label as usize], 1);
        places[label as usize].push(place);
    }
    places
}
