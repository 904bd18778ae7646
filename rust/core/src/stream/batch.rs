//! A batch's rows: checked, and in an order that does not depend on the one that they came in.

use crate::error::{Error, Result};
use crate::kernel::gaps::Gaps;
use crate::kernel::hash::RowHasher;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::MAX_WORKING;
use crate::kernel::{TILE, convert};
use crate::limits::MAX_MAGNITUDE;
use crate::model::{Model, NO_LABEL, Output};
use crate::runtime::{Executor, memory};
use crate::sampling::{PackedSample, Sample};
use crate::table::{Source, Space};

/// The hash of a row that takes no part.
const NO_PART: u64 = 0;

pub(super) struct Batch<'a> {
    pub sources: &'a [Source<'a>],
    pub weights: Vec<f64>,
    /// The hash and the position of each row that takes part, in order of hash and weight.
    pub members: Vec<(u64, usize)>,
    /// Per feature, the rows with a weight that lack it.
    pub null_counts: Vec<u64>,
    /// The other rows with a weight.
    pub bystanders: Vec<usize>,
    have_gaps: Vec<bool>,
}

/// Some rows that take part.
pub(super) struct Chunk<'a> {
    /// In working space, and without their weights.
    pub packed: PackedSample,
    sources: &'a [Source<'a>],
    pub weights: Vec<f64>,
    pub positions: Vec<usize>,
    /// Whether each is complete and eligible.
    pub are_candidates: Vec<bool>,
}

impl<'a> Batch<'a> {
    /// Refuses what `predict` would, and a bad weight.
    pub fn scan(model: &Model, sources: &'a [Source<'a>], executor: &Executor) -> Result<Self> {
        let (space, len) = (&model.space, sources.iter().map(Source::len).sum());
        let mut weights = Vec::new();
        memory::reserve(&mut weights, len);
        for source in sources {
            weights.extend(
                (0..source.len()).map(|row| source.weights.map_or(1.0, |weights| weights[row])),
            );
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..=MAX_MAGNITUDE).contains(weight))
        {
            return Err(Error::Weight { row: row as u64, weight: weights[row] });
        }
        let (hasher, mut found) =
            (RowHasher::new(space.width, 0), memory::filled(len, (NO_PART, false)));
        model.each_tile(
            sources,
            executor,
            1,
            Output::by_row(&mut found, 1),
            |reader, rows, work, out| {
                let (values, mut hashes) = (&mut work.exact, [0; TILE]);
                values.reshape(rows.len(), space.width);
                reader.source.read(rows, values);
                // A NaN can have any bits.
                if !convert::all_within(values.values(), f64::MAX) {
                    values
                        .values_mut()
                        .iter_mut()
                        .filter(|value| value.is_nan())
                        .for_each(|value| *value = f64::NAN);
                }
                hasher.hash(values, &mut hashes);
                let is_zero = |row: &[f64]| {
                    space.transform.is_spherical() && row.iter().all(|&value| value == 0.0)
                };
                let zeros = (0..)
                    .zip(values.rows())
                    .fold(0, |all, (lane, row)| all | u64::from(is_zero(row)) << lane);
                space.enter(values);
                for (lane, (row, out)) in values.rows().zip(out).enumerate() {
                    let has_gap = !convert::all_within(row, MAX_WORKING);
                    let has_label =
                        !has_gap || model.label_odd_row(reader, rows[lane], row)? != NO_LABEL;
                    let has_no_direction =
                        zeros >> lane & 1 == 1 || (has_gap && space.transform.is_spherical());
                    *out = (
                        if has_label && !has_no_direction { hashes[lane].max(1) } else { NO_PART },
                        has_gap,
                    );
                }
                Ok(())
            },
        )?;
        let counted = || found.iter().zip(0..).filter(|&(_, row)| weights[row] > 0.0);
        let mut members = Vec::from_iter(
            counted().filter(|(found, _)| found.0 != NO_PART).map(|(found, row)| (found.0, row)),
        );
        members.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| weights[a.1].total_cmp(&weights[b.1])).then(a.1.cmp(&b.1))
        });
        let bystanders =
            counted().filter(|(found, _)| found.0 == NO_PART).map(|(_, row)| row).collect();
        let mut null_counts = vec![0; space.width];
        for rows in
            Vec::from_iter(counted().filter(|(found, _)| found.1).map(|(_, row)| row)).chunks(TILE)
        {
            for row in read(sources, rows).rows() {
                null_counts
                    .iter_mut()
                    .zip(row)
                    .for_each(|(count, value)| *count += u64::from(value.is_nan()));
            }
        }
        let have_gaps = found.iter().map(|found| found.1).collect();
        Ok(Batch { sources, weights, members, null_counts, bystanders, have_gaps })
    }

    /// Of about equal lengths, up to `size`. Their weights are multiplied by `unit`.
    pub fn chunks(&self, size: usize, unit: f64, space: &Space) -> impl Iterator<Item = Chunk<'a>> {
        let len = self.members.len();
        self.members.chunks(len.div_ceil(len.div_ceil(size).max(1)).max(1)).map(move |members| {
            let positions = Vec::from_iter(members.iter().map(|member| member.1));
            let mut rows = read(self.sources, &positions);
            space.enter(&mut rows);
            let are_complete = Vec::from_iter(positions.iter().map(|&row| !self.have_gaps[row]));
            let gaps = if are_complete.contains(&false) {
                Gaps::Filled(vec![0.0; rows[0].len()])
            } else {
                Gaps::None
            };
            let is_eligible = |position: usize| {
                let (source, row) = locate(self.sources, position);
                self.sources[source].eligible.is_none_or(|eligible| eligible[row] > 0)
            };
            Chunk {
                packed: PackedSample::new(Sample {
                    rows,
                    weights: vec![1.0; members.len()],
                    hashes: Vec::new(),
                    gaps,
                }),
                sources: self.sources,
                weights: positions
                    .iter()
                    .map(|&row| (self.weights[row] * unit).max(super::cells::LEAST_WEIGHT))
                    .collect(),
                are_candidates: positions
                    .iter()
                    .zip(are_complete)
                    .map(|(&row, is_complete)| is_complete && is_eligible(row))
                    .collect(),
                positions,
            }
        })
    }
}

impl Chunk<'_> {
    /// The rows at these positions, in input units.
    pub fn input(&self, positions: &[usize]) -> Matrix {
        read(self.sources, positions)
    }
}

/// A row's source, and its place there.
fn locate(sources: &[Source], mut position: usize) -> (usize, usize) {
    let mut source = 0;
    while position >= sources[source].len() {
        (position, source) = (position - sources[source].len(), source + 1);
    }
    (source, position)
}

/// Rows in input units, in the order given.
fn read(sources: &[Source], positions: &[usize]) -> Matrix {
    let width = sources[0].width();
    let (mut rows, mut tile) = (Matrix::zeros(positions.len(), width), Matrix::default());
    let mut places =
        Vec::from_iter(positions.iter().map(|&position| locate(sources, position)).zip(0..));
    places.sort_unstable();
    for places in places.chunk_by(|a, b| a.0.0 == b.0.0).flat_map(|run| run.chunks(TILE)) {
        tile.reshape(places.len(), width);
        sources[places[0].0.0]
            .read(&Vec::from_iter(places.iter().map(|place| place.0.1 as u32)), &mut tile);
        places.iter().zip(tile.rows()).for_each(|(place, row)| rows[place.1].copy_from_slice(row));
    }
    rows
}
