//! Each row's distance to every prototype, or to its nearest few.

use super::predict::TileResult;
use super::{Model, NO_LABEL};
use crate::kernel::algebra::dot;
use crate::kernel::distance::{self, Columns, squared};
use crate::kernel::gather::{Bar, MOST_WANTED, Wanted};
use crate::kernel::margin::Margin;
use crate::kernel::matrix::by_coordinates;
use crate::kernel::rescreen::MAX_WORKING;
use crate::kernel::simd::dispatch;
use crate::kernel::{TILE, convert, fuzzy};
use crate::runtime::memory;
use crate::table::{Reader, Workspace};

/// From this many features, distances come from products. One under the second figure's share of the
/// two squared lengths has lost too many digits, and is measured again by differences.
const LEAST_PRODUCT_WIDTH: usize = 32;
const CANCELLED: f64 = 1.0 / 64.0;

impl Model {
    /// Writes the squared distances of up to `TILE` rows, row by row. A row without a label gets NaN.
    fn squared_by_row(
        &self,
        reader: &Reader,
        rows: &[u32],
        work: &mut Workspace,
        out: &mut [f64],
    ) -> TileResult<()> {
        let k = self.clusters();
        reader.exact(rows, &mut work.exact);
        // Without products, either way round gives the same bits. The longer side fills the vectors.
        if k < rows.len() {
            work.measure(self.points());
            for (lane, out) in out.chunks_exact_mut(k).enumerate() {
                out.iter_mut().zip(&work.distances).for_each(|(to, lanes)| *to = lanes[lane]);
            }
        } else {
            self.measure_by_column(work, out);
        }
        for ((&row, values), out) in rows.iter().zip(work.exact.rows()).zip(out.chunks_exact_mut(k))
        {
            if convert::all_within(values, MAX_WORKING) {
                self.zero_if_shown(values, out);
            } else if self.label_odd_row(reader, row, values)? == NO_LABEL {
                out.fill(f64::NAN);
            } else {
                out.iter_mut()
                    .zip(self.partial_distances(values))
                    .for_each(|(to, from)| *to = from);
            }
        }
        Ok(())
    }

    /// Measures `work.exact` against a tile of prototypes at a time.
    fn measure_by_column(&self, work: &mut Workspace, out: &mut [f64]) {
        let (k, points) = (self.clusters(), self.points());
        let (tiles, norms) = self.columns.get_or_init(|| {
            (Columns::all(points), points.rows().map(|point| dot(point, point)).collect())
        });
        let by_products = k >= TILE && points.width() >= LEAST_PRODUCT_WIDTH;
        let row_norms = Vec::from_iter(work.exact.rows().map(|row| dot(row, row)));
        work.distances.resize(row_norms.len(), [0.0; TILE]);
        for ((first, tile), norms) in (0..).step_by(TILE).zip(tiles).zip(norms.chunks(TILE)) {
            match by_products {
                true => tile.products(&work.exact, &mut work.distances),
                false => tile.distances(&work.exact, &mut work.distances),
            }
            dispatch!(_s => for (lane, (out, found)) in out.chunks_exact_mut(k).zip(&work.distances).enumerate() {
                let (out, mut unsure) = (&mut out[first..][..norms.len()], false);
                let is_sure = |distance: f64, norm: f64| distance > CANCELLED * (row_norms[lane] + norm);
                for ((to, &found), &norm) in out.iter_mut().zip(found).zip(norms) {
                    *to = if by_products { row_norms[lane] + norm - 2.0 * found } else { found };
                    unsure |= by_products & !is_sure(*to, norm);
                }
                for at in (0..out.len()).filter(|_| unsure) {
                    if !is_sure(out[at], norms[at]) {
                        out[at] = squared(&work.exact[lane], &points[first + at]);
                    }
                }
            });
        }
    }

    /// The centres that users see are rounded, and a row that equals one is at no distance from it.
    fn zero_if_shown(&self, row: &[f64], squared: &mut [f64]) {
        let least =
            dispatch!(_s => squared.iter().fold(u64::MAX, |least, d| d.to_bits().min(least)));
        let nearest = squared.iter().position(|distance| distance.to_bits() == least).unwrap_or(0);
        if self.is_shown(row, nearest) {
            squared[nearest] = 0.0;
        }
    }

    fn is_shown(&self, row: &[f64], cluster: usize) -> bool {
        let map = self.space.origin().iter().zip(self.space.factor());
        let mut values = row.iter().zip(&self.points()[cluster]).zip(map);
        values
            .all(|((&x, point), (origin, factor))| x == (point / factor + origin - origin) * factor)
    }

    /// Distances, or with a fuzziness memberships.
    pub(super) fn distances_tile(
        &self,
        (reader, rows): (&Reader, &[u32]),
        fuzziness: Option<f64>,
        work: &mut Workspace,
        out: &mut [f64],
    ) -> TileResult<()> {
        self.squared_by_row(reader, rows, work, out)?;
        let Some(fuzziness) = fuzziness else {
            let per_unit = self.space.unit.recip();
            dispatch!(_s => out.iter_mut().for_each(|value| *value = value.sqrt() * per_unit));
            return Ok(());
        };
        let k = self.clusters();
        work.distances.clear();
        memory::reserve(&mut work.distances, k);
        work.distances.resize(k, [1.0; TILE]);
        for (lane, out) in out.chunks_exact(k).enumerate() {
            work.distances.iter_mut().zip(out).for_each(|(lanes, from)| lanes[lane] = *from);
        }
        fuzzy::memberships(&mut work.distances, fuzziness);
        for (lane, out) in out.chunks_exact_mut(k).enumerate().filter(|(_, out)| !out[0].is_nan()) {
            out.iter_mut().zip(&work.distances).for_each(|(to, lanes)| *to = lanes[lane]);
        }
        Ok(())
    }

    /// Writes each row's `count` least distances, and then their clusters.
    pub(super) fn nearest_few_tile(
        &self,
        (reader, rows): (&Reader, &[u32]),
        count: usize,
        work: &mut Workspace,
        out: &mut [f64],
    ) -> TileResult<()> {
        let (k, mut found, mut unsure) = (self.clusters(), Vec::new(), Vec::new());
        // Among few clusters, most would be gathered.
        if count >= MOST_WANTED || k < 8 * count {
            unsure.extend(0..rows.len());
        } else {
            work.search.load(rows);
            let wanted = Wanted { count: count + 1, bar: Bar::Each(&[f32::INFINITY; TILE]) };
            work.search.gather(reader, &self.centres, None, wanted);
            reader.exact(rows, &mut work.exact);
            for (lane, (row, out)) in
                work.exact.rows().zip(out.chunks_exact_mut(2 * count)).enumerate()
            {
                if self.measure_hits(row, (work, lane), count, &mut found) {
                    self.write_nearest(row, &mut found, out);
                } else {
                    unsure.push(lane);
                }
            }
        }
        let (mut all, rows) = (
            memory::zeros(unsure.len() * k),
            Vec::from_iter(unsure.iter().map(|&lane| rows[lane])),
        );
        if !rows.is_empty() {
            self.squared_by_row(reader, &rows, work, &mut all)?;
        }
        for ((lane, row), all) in unsure.into_iter().zip(work.exact.rows()).zip(all.chunks_exact(k))
        {
            found.clear();
            found.extend(all.iter().copied().zip(0..));
            self.write_nearest(row, &mut found, &mut out[lane * 2 * count..][..2 * count]);
        }
        Ok(())
    }

    /// Measures the gathered clusters that could be among the nearest, and says if no other can be.
    fn measure_hits(
        &self,
        row: &[f64],
        (work, lane): (&Workspace, usize),
        count: usize,
        found: &mut Vec<(f64, usize)>,
    ) -> bool {
        let (gathered, margin) = (&work.search.gathered, Margin::new(self.space.width));
        let low = |bound: f32| f64::from(margin.low(bound, gathered.norms[lane]));
        let mut last = f64::INFINITY;
        found.clear();
        for hit in gathered.hits(lane) {
            if low(hit.lower) <= last {
                let distance = squared(row, &self.points()[hit.cluster as usize]);
                found.insert(
                    found.partition_point(|near| near.0 < distance),
                    (distance, hit.cluster as usize),
                );
                last = found.get(count - 1).map_or(last, |near| near.0);
            }
        }
        last < low(gathered.rest[lane])
    }

    /// Ties go as they do in `predict`.
    fn write_nearest(&self, row: &[f64], found: &mut [(f64, usize)], out: &mut [f64]) {
        let (points, count) = (self.points(), out.len() / 2);
        if found[0].0.is_nan() {
            return out.fill(f64::NAN);
        }
        let order = |a: &(f64, usize), b: &(f64, usize)| {
            a.0.total_cmp(&b.0).then_with(|| by_coordinates(&points[a.1], &points[b.1]))
        };
        found.select_nth_unstable_by(count - 1, order);
        found[..count].sort_unstable_by(order);
        let bar = found[0].0 * (1.0 + distance::TIED) + self.tied_on_sphere();
        let tied = found.iter().filter(|near| near.0 <= bar).map(|near| near.1);
        if tied.clone().count() > 1 {
            let first = match row.iter().any(|value| value.is_nan()) {
                true => self.nearest_with_gaps(row),
                false => distance::nearest(row, points, tied),
            };
            let place = found.iter().position(|near| near.1 == first).unwrap_or(0);
            (found[place].1, found[0].1) = (found[0].1, first);
        }
        if self.is_shown(row, found[0].1) {
            found[0].0 = 0.0;
        }
        for (place, &(squared, cluster)) in found[..count].iter().enumerate() {
            (out[place], out[count + place]) = (self.reported(squared), cluster as f64);
        }
    }
}
