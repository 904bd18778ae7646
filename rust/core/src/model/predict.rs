//! Labels for any rows.

use super::{Model, Output};
use crate::error::{Error, Result};
use crate::kernel::matrix::by_coordinates;
use crate::kernel::{TILE, convert, distance, set_bits};
use crate::nearest::priced::{Offer, PricedCentres};
use crate::nearest::{Depth, Rule};
use crate::runtime::{Executor, Merge, memory, merged};
use crate::table::{BlockPlan, Fault, Missing, Reader, Source, Workspace};

/// The label of a row that has none.
pub const NO_LABEL: u32 = u32::MAX;

/// Past this many times the largest price, a squared distance has no digit left for it.
const FAR: f64 = 1e16;

/// Squared distances on the unit sphere that are this close differ by rounding alone.
const TIED_ON_SPHERE: f64 = 1e-14;

pub(crate) type TileResult<T> = std::result::Result<T, Fault>;

impl Model {
    /// Writes each row's label, or [`NO_LABEL`].
    pub fn predict(&self, sources: &[Source], executor: &Executor, out: &mut [u32]) -> Result<()> {
        self.each_tile(sources, executor, 1, Output::by_row(out, 1), |reader, rows, work, out| {
            out.copy_from_slice(
                &self.label_tile(reader, rows, work, Depth::Cheapest)?[..rows.len()],
            );
            Ok(())
        })
    }

    /// Labels up to `TILE` rows.
    pub(crate) fn label_tile(
        &self,
        reader: &Reader,
        rows: &[u32],
        work: &mut Workspace,
        depth: Depth,
    ) -> TileResult<[u32; TILE]> {
        let mut labels = self.nearest_tile(reader, rows, work, depth)?;
        if self.rule == Rule::LargestWeight {
            let mut solver = self.mixer().solver();
            reader.exact(rows, &mut work.exact);
            for (label, row) in
                labels.iter_mut().zip(work.exact.rows()).filter(|(label, _)| **label != NO_LABEL)
            {
                *label = solver.solve(row).largest() as u32;
            }
        }
        if let Some(prices) = self.prices() {
            let priced = self.priced.get_or_init(|| PricedCentres::new(self.points(), prices));
            let dearest = prices.iter().fold(0.0, |most, price| price.abs().max(most));
            let offers = &mut [Offer::default(); TILE][..rows.len()];
            priced.offers((reader, rows), (&mut work.search, &mut work.shopping), offers);
            for ((label, offer), row) in
                labels.iter_mut().zip(offers).zip(work.shopping.rows.rows())
            {
                if *label != NO_LABEL && !convert::all_within(row, f64::MAX) {
                    let all = self.partial_distances(row).zip(0..);
                    let all = all.map(|(distance, cluster)| Offer { cluster, distance });
                    let cheaper =
                        |a: Offer, b: Offer| if priced.rank(b) < priced.rank(a) { b } else { a };
                    *offer = all.reduce(cheaper).unwrap_or(*offer);
                }
                // From far enough away, rounding would outweigh both the prices and the centres.
                if *label != NO_LABEL && offer.distance < FAR * dearest {
                    *label = offer.cluster;
                }
            }
        }
        Ok(labels)
    }

    /// The nearest prototype of up to `TILE` rows, or [`NO_LABEL`] for those that get no label.
    pub(super) fn nearest_tile(
        &self,
        reader: &Reader,
        rows: &[u32],
        work: &mut Workspace,
        depth: Depth,
    ) -> TileResult<[u32; TILE]> {
        work.search.load(rows);
        let mut nearest = work.search.nearest(reader, &self.centres, depth);
        for lane in set_bits(nearest.unmeasurable) {
            reader.exact(&rows[lane..=lane], &mut work.exact);
            nearest.labels[lane] = self.label_odd_row(reader, rows[lane], &work.exact[0])?;
        }
        Ok(nearest.labels)
    }

    /// Labels a row with a value that is missing or refused. `values` are in working space.
    pub(crate) fn label_odd_row(
        &self,
        reader: &Reader,
        row: u32,
        values: &[f64],
    ) -> TileResult<u32> {
        if let Some(fault) = reader.fault(row, self.missing).or_else(|| reader.too_far(row, values))
        {
            return if self.lenient { Ok(NO_LABEL) } else { Err(fault) };
        }
        let mut gaps = (0..self.space.width).filter(|&j| values[j].is_nan());
        let has_a_value = gaps.clone().count() < self.space.width;
        // A level that the fit did not see is no reason to skip a row.
        let skips =
            self.missing == Missing::Skip && gaps.any(|j| !reader.given.is_unseen(row as usize, j));
        if skips || !has_a_value {
            return Ok(NO_LABEL);
        }
        Ok(self.nearest_with_gaps(values) as u32)
    }

    pub(super) fn nearest_with_gaps(&self, values: &[f64]) -> usize {
        if !self.space.transform.is_spherical() {
            return distance::nearest(values, self.points(), 0..self.clusters());
        }
        // A row with one value is as far from every stretched prototype, but for rounding.
        let distances = Vec::from_iter(self.partial_distances(values));
        let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
        let bar = least + self.tied_on_sphere();
        let tied = (0..self.clusters()).filter(|&cluster| distances[cluster] <= bar);
        let nearest = tied.min_by(|&a, &b| by_coordinates(&self.points()[a], &self.points()[b]));
        nearest.unwrap_or(0)
    }

    /// How far rounding alone can part two squared distances, beside its share of them.
    pub(super) fn tied_on_sphere(&self) -> f64 {
        let unit = if self.space.transform.is_spherical() { self.space.unit } else { 0.0 };
        TIED_ON_SPHERE * unit * unit
    }

    /// Squared distances over the features that a row has.
    pub(super) fn partial_distances(&self, row: &[f64]) -> impl Iterator<Item = f64> {
        self.points().rows().map(move |point| self.space.partial_distance(row, point))
    }

    /// Runs `each` on every tile of rows in parallel, with the tile's part of `out`. If rows are
    /// refused, the first is reported.
    pub(crate) fn each_tile<T: Copy + Default + Send>(
        &self,
        sources: &[Source],
        executor: &Executor,
        per_row: usize,
        mut out: Output<T>,
        each: impl Fn(&Reader, &[u32], &mut Workspace, &mut [T]) -> TileResult<()> + Sync,
    ) -> Result<()> {
        let len: usize = sources.iter().map(Source::len).sum();
        let width = self.space.width;
        if sources.iter().any(|source| source.width() != width) || !out.holds(len, per_row) {
            return Err(Error::Invalid(format!(
                "expected rows of {width} features, and room for {len} results"
            )));
        }
        let plan = BlockPlan::new(len, width, self.clusters(), executor);
        memory::check_room(Source::split_bytes(sources, plan.rows))?;
        let pieces = Source::split(sources, plan.rows, 0);
        let f32_origin = self.space.f32_origin();
        let blocks = Vec::from_iter(pieces.iter().map(|piece| {
            let reader = Reader::new(piece, &self.space, f32_origin.as_deref());
            (reader, out.split_off(reader.source.len()))
        }));

        let start = || (Workspace::default(), Vec::new(), None);
        let work_on = |(work, buffer, fault): &mut (Workspace, Vec<T>, Option<Fault>),
                       (reader, mut out): (Reader, Output<T>)| {
            work.search.only_labels = true;
            let all = Vec::from_iter(0..reader.source.len() as u32);
            for rows in all.chunks(TILE) {
                executor.check()?;
                let place = (rows[0] as usize, rows.len());
                fault.merge(out.fill(place, buffer, |out| each(&reader, rows, work, out)).err());
            }
            Ok(())
        };
        let results =
            memory::catch(|| executor.fold(blocks.into_iter(), plan.parallel, start, work_on))?;
        let first: Option<Fault> = merged(results.into_iter().map(|(_, _, fault)| fault));
        first.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
