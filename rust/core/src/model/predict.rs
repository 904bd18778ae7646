//! Labels, distances, memberships and mixtures for any rows.

use super::Model;
use super::mixture::{MAX_PROTOTYPES, Mixer};
use crate::error::{Error, Result};
use crate::kernel::matrix::by_coordinates;
use crate::kernel::rescreen::MAX_WORKING;
use crate::kernel::{TILE, fuzzy, load, set_bits};
use crate::memory;
use crate::rows::block::block_size;
use crate::rows::reader::{Fault, Reader, Workspace};
use crate::rows::{Curve, Missing, Source};
use crate::team::Team;

/// The label of a row that has none.
pub const NO_LABEL: u32 = u32::MAX;

/// Numbers to compute for each row. A row without a label gets NaN.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Four: the label, the distance to its prototype, the runner-up and how much farther that is.
    Details,
    /// The distance to each prototype.
    Distances,
    /// The membership of each cluster, at this fuzziness.
    Memberships(f64),
    /// The weight of each prototype in the convex mix that is nearest to the row.
    Mixture,
}

impl Measure {
    /// How many numbers that is.
    pub fn per_row(self, clusters: usize) -> usize {
        if let Measure::Details = self { 4 } else { clusters }
    }
}

type TileResult<T> = std::result::Result<T, Fault>;

impl Model {
    /// Writes the label of each row's nearest prototype, or [`NO_LABEL`].
    pub fn predict(&self, sources: &[Source], team: &Team, out: &mut [u32]) -> Result<()> {
        self.each_tile(sources, team, 1, out, |reader, rows, work, out| {
            out.copy_from_slice(&self.label_tile(reader, rows, work)?[..rows.len()]);
            Ok(())
        })
    }

    /// Writes [`Measure::per_row`] numbers for each row.
    pub fn measure(
        &self,
        sources: &[Source],
        measure: Measure,
        team: &Team,
        out: &mut [f64],
    ) -> Result<()> {
        let (per_row, unit) = (measure.per_row(self.clusters()), self.space.unit);
        if let Measure::Mixture = measure {
            return self.mix(sources, team, out);
        }
        self.each_tile(sources, team, per_row, out, |reader, rows, work, out| {
            let labels = self.label_tile(reader, rows, work)?;
            reader.distances(rows, self.points(), work);
            for (lane, row) in
                work.exact.rows().enumerate().filter(|(_, row)| !load::all_within(row, f64::MAX))
            {
                work.distances
                    .iter_mut()
                    .zip(self.partial_distances(row))
                    .for_each(|(lanes, value)| lanes[lane] = value);
            }
            if let Measure::Memberships(fuzziness) = measure {
                fuzzy::memberships(&mut work.distances, fuzziness);
            }
            for (lane, out) in out.chunks_exact_mut(per_row).enumerate() {
                let (label, values) =
                    (labels[lane] as usize, work.distances.iter().map(|lanes| lanes[lane]));
                match measure {
                    _ if labels[lane] == NO_LABEL => out.fill(f64::NAN),
                    Measure::Details => {
                        let others = values.enumerate().filter(|other| other.0 != label);
                        let second = others.min_by(|a, b| a.1.total_cmp(&b.1));
                        let distance = work.distances[label][lane].sqrt() / unit;
                        let runner_up = second.map_or(f64::NAN, |second| second.0 as f64);
                        let margin = second.map_or(f64::NAN, |second| {
                            (second.1.sqrt() / unit - distance).max(0.0)
                        });
                        out.copy_from_slice(&[label as f64, distance, runner_up, margin]);
                    }
                    Measure::Distances => out
                        .iter_mut()
                        .zip(values)
                        .for_each(|(out, value)| *out = value.sqrt() / unit),
                    _ => out.iter_mut().zip(values).for_each(|(out, value)| *out = value),
                }
            }
            Ok(())
        })
    }

    fn mix(&self, sources: &[Source], team: &Team, out: &mut [f64]) -> Result<()> {
        if self.clusters() > MAX_PROTOTYPES {
            return Err(Error::Invalid(format!(
                "mixture takes at most {MAX_PROTOTYPES} clusters; fit fewer"
            )));
        }
        let (mixer, clusters) = (Mixer::new(self.points()), self.clusters());
        let slow_rows = self.points().values().len() > 1 << 12;
        self.each_tile(sources, team, clusters, out, |reader, rows, work, out| {
            let (labels, mut solver) = (self.label_tile(reader, rows, work)?, mixer.solver());
            reader.exact(rows, &mut work.exact);
            for ((row, out), label) in
                work.exact.rows().zip(out.chunks_exact_mut(clusters)).zip(labels)
            {
                if label == NO_LABEL || slow_rows && team.check().is_err() {
                    out.fill(f64::NAN);
                } else {
                    solver.solve(row, out);
                }
            }
            Ok(())
        })?;
        team.check()
    }

    /// Labels up to `TILE` rows. Bad values fail the screen, so only doubtful rows need checking.
    pub(crate) fn label_tile(
        &self,
        reader: &Reader,
        rows: &[u32],
        work: &mut Workspace,
    ) -> TileResult<[u32; TILE]> {
        reader.pack(rows, work);
        reader.screen(rows, &self.probe, None, work);
        let mut labels = work.screen.first;
        for lane in set_bits(work.screen.doubtful) {
            reader.exact(&rows[lane..=lane], &mut work.exact);
            let row = &work.exact[0];
            labels[lane] = if load::all_within(row, MAX_WORKING) {
                work.screen.nearest(lane, row, self.points()) as u32
            } else if let Some(fault) =
                reader.fault(rows[lane], self.missing).or_else(|| reader.too_far(rows[lane], row))
            {
                if !self.lenient {
                    return Err(fault);
                }
                NO_LABEL
            } else if self.missing == Missing::Partial
                && row[..self.space.width].iter().any(|value| !value.is_nan())
            {
                let ranked = self.partial_distances(row).zip(self.points().rows()).zip(0..);
                let best = ranked.min_by(|(a, _), (b, _)| {
                    a.0.total_cmp(&b.0).then_with(|| by_coordinates(a.1, b.1))
                });
                best.map_or(NO_LABEL, |best| best.1)
            } else {
                NO_LABEL
            };
        }
        Ok(labels)
    }

    /// Squared distances over the features that a row has.
    fn partial_distances(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        let present = move || (0..self.space.width).filter(move |&j| !row[j].is_nan());
        self.points().rows().map(move |point| {
            // These curves spread the row's whole length over the features it has, so the
            // prototype is stretched to match.
            let (origin, factor) = (&self.space.origin, &self.space.factor);
            let uncentred = |j: usize| point[j] + origin[j] * factor[j];
            let mut stretch = 0.0;
            if matches!(self.space.curve, Curve::Share | Curve::Unit) {
                let part: f64 = present().map(|j| uncentred(j).powi(2)).sum();
                let whole: f64 = (0..self.space.width).map(|j| uncentred(j).powi(2)).sum();
                stretch = if part > 0.0 { (whole / part).sqrt() - 1.0 } else { 0.0 };
            }
            let shift = |j: usize| if stretch > 0.0 { stretch * uncentred(j) } else { 0.0 };
            present().map(|j| (row[j] - point[j] - shift(j)).powi(2)).sum()
        })
    }

    /// Runs `each` on every tile of rows in parallel, with the tile's part of `out`.
    fn each_tile<T: Send>(
        &self,
        sources: &[Source],
        team: &Team,
        per_row: usize,
        mut out: &mut [T],
        each: impl Fn(&Reader, &[u32], &mut Workspace, &mut [T]) -> TileResult<()> + Sync,
    ) -> Result<()> {
        let (len, width) = (sources.iter().map(Source::len).sum::<usize>(), self.space.width);
        if sources.iter().any(|source| source.width() != width) || out.len() != len * per_row {
            return Err(Error::Invalid(format!(
                "expected rows of {width} features, and room for {len} results"
            )));
        }
        let (block_rows, parallel) = block_size(len, width, self.clusters(), team);
        memory::check_room(Source::split_bytes(sources, block_rows))?;
        let (pieces, narrow_origin) =
            (Source::split(sources, block_rows, 0), self.space.narrow_origin());
        let jobs: Vec<_> = pieces
            .iter()
            .filter_map(|piece| Some((piece, out.split_off_mut(..piece.1.len() * per_row)?)))
            .collect();
        let start = || (Workspace::default(), None);
        let results = memory::catch(|| {
            team.fold(jobs.into_iter(), parallel, start, |(work, fault), (piece, out)| {
                let reader = Reader::new(piece, &self.space, narrow_origin.as_deref());
                let all = Vec::from_iter(0..piece.1.len() as u32);
                for (rows, out) in all.chunks(TILE).zip(out.chunks_mut(TILE * per_row)) {
                    team.check()?;
                    Fault::keep_first(fault, each(&reader, rows, work, out).err());
                }
                Ok(())
            })
        })?;
        let mut first = None;
        results.into_iter().for_each(|(_, fault)| Fault::keep_first(&mut first, fault));
        first.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
