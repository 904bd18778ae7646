//! Scoring each row by its group's model.

use super::GroupedRows;
use crate::error::{Error, Result};
use crate::kernel::TILE;
use crate::kernel::distance::TIED;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::MAX_WORKING;
use crate::model::{Measure, Model, NO_LABEL};
use crate::nearest::Depth;
use crate::runtime::{Executor, Merge, memory, merged};
use crate::table::{Fault, Reader, Workspace};
use crate::tuning::work::{PARALLEL_PASS, ROW_OVERHEAD};
use std::collections::BTreeMap;

/// With up to this many values in a group's points, sorting its rows costs more than measuring them one by one.
const FEW_VALUES: usize = 96;
const BLOCK: usize = 256 * TILE;

/// The most rows that a thread sorts by group at once.
const MOST_SORTED: usize = 1 << 19;

impl GroupedRows<'_> {
    /// Writes each row's label by its group's model, or [`NO_LABEL`]. A row of a group that is past the last has none.
    pub fn predict(
        &self,
        models: &impl Models,
        groups: &[u32],
        executor: &Executor,
        out: &mut [u32],
    ) -> Result<()> {
        out.fill(NO_LABEL);
        let mut left = memory::collect(groups.iter().copied());
        if self.widths.is_empty() && 2 * self.source.width() <= FEW_VALUES {
            self.label_clear_rows(models, &mut left, executor, out)?;
        }
        if left.iter().all(|&group| group == NO_LABEL) {
            return Ok(());
        }
        self.each_tile(models, &left, executor, (out, 1), |_, model, (reader, rows), work, out| {
            out.extend(&model.label_tile(reader, rows, work, Depth::Cheapest)?[..rows.len()]);
            Ok(())
        })
    }

    /// Labels the rows that a small, plain model leaves in no doubt, where they lie, and takes them out of `groups`.
    fn label_clear_rows(
        &self,
        models: &impl Models,
        groups: &mut [u32],
        executor: &Executor,
        out: &mut [u32],
    ) -> Result<()> {
        let (width, lanes) = (self.source.width(), Vec::from_iter(0..TILE as u32));
        let parallel = groups.len() * (width + ROW_OVERHEAD) * ROW_OVERHEAD > PARALLEL_PASS;
        let blocks = (0..groups.len())
            .step_by(BLOCK)
            .zip(groups.chunks_mut(BLOCK).zip(out.chunks_mut(BLOCK)));
        let label_block =
            |tile: &mut Matrix, (first, (groups, out)): (usize, (&mut [u32], &mut [u32]))| {
                for (first, (groups, out)) in
                    (first..).step_by(TILE).zip(groups.chunks_mut(TILE).zip(out.chunks_mut(TILE)))
                {
                    tile.reshape(groups.len(), width);
                    self.source
                        .slice(first..first + groups.len())
                        .read(&lanes[..groups.len()], tile);
                    for ((row, group), label) in tile.rows_mut().zip(groups).zip(out) {
                        let plain = models
                            .plain(*group as usize)
                            .filter(|plain| plain[2].len() <= FEW_VALUES);
                        if let Some(nearest) =
                            plain.and_then(|plain| clearly_nearest(&mut row[..width], plain))
                        {
                            (*label, *group) = (nearest, NO_LABEL);
                        }
                    }
                }
                Ok(())
            };
        executor.fold(blocks, parallel, Matrix::default, label_block).map(drop)
    }

    /// Writes `per_row` numbers for each row: those of its group's model, and then NaN.
    pub fn measure(
        &self,
        models: &impl Models,
        groups: &[u32],
        measure: impl Fn(usize) -> Measure + Sync,
        executor: &Executor,
        (out, per_row): (&mut [f64], usize),
    ) -> Result<()> {
        out.fill(f64::NAN);
        self.each_tile(models, groups, executor, (out, per_row), |group, model, tile, work, out| {
            out.resize(tile.1.len() * measure(group).per_row(model.clusters()), 0.0);
            model.measure_tile(measure(group), tile, work, executor, out)
        })
    }

    /// Each thread sorts a block of rows by group, and has `each` give the results for a tile of one group.
    fn each_tile<T: Copy + Send>(
        &self,
        models: &impl Models,
        groups: &[u32],
        executor: &Executor,
        (out, per_row): (&mut [T], usize),
        each: impl Fn(
            usize,
            &Model,
            (&Reader, &[u32]),
            &mut Workspace,
            &mut Vec<T>,
        ) -> std::result::Result<(), Fault>
        + Sync,
    ) -> Result<()> {
        let parallel =
            groups.len() * (self.source.width() + ROW_OVERHEAD) * ROW_OVERHEAD > PARALLEL_PASS;
        let size = groups
            .len()
            .div_ceil(if parallel { executor.threads() } else { 1 })
            .clamp(1, MOST_SORTED);
        let blocks = groups.chunks(size).zip(out.chunks_mut(size * per_row)).enumerate();
        let work_on = |(by_width, results, first): &mut Scratch<T>,
                       (block, (groups, out)): (usize, (&[u32], &mut [T]))| {
            let (span, mut piece) = (block * size..block * size + groups.len(), None);
            let (sorted, ends) = sort_by_group(groups, models.groups());
            for (group, (&start, &end)) in
                ends.iter().zip(&ends[1..]).enumerate().filter(|(_, (start, end))| start < end)
            {
                let Some(model) = models.get(group)? else { continue };
                piece.take_if(|_| !self.widths.is_empty());
                let piece = piece
                    .get_or_insert_with(|| (span.start as u64, self.of_group(group, span.clone())));
                if piece.1.width() != model.space.width {
                    return Err(Error::Invalid(format!(
                        "expected rows of {} features",
                        model.space.width
                    )));
                }
                let work = by_width.entry(model.space.width).or_default();
                work.search.only_labels = true;
                let reader = Reader::new(piece, &model.space, None);
                for rows in sorted[start as usize..end as usize].chunks(TILE) {
                    results.clear();
                    if let Err(fault) = each(group, model, (&reader, rows), work, results) {
                        first.merge(Some((fault, group)));
                        continue;
                    }
                    for (&row, values) in
                        rows.iter().zip(results.chunks(results.len() / rows.len()))
                    {
                        out[row as usize * per_row..][..per_row]
                            .iter_mut()
                            .zip(values)
                            .for_each(|(to, from)| *to = *from);
                    }
                }
                if group % TILE == 0 || (end - start) as usize > 4 * TILE {
                    executor.check()?;
                }
            }
            Ok(())
        };
        let states = memory::catch(|| executor.fold(blocks, parallel, Default::default, work_on))?;
        let first: Option<(Fault, usize)> = merged(states.into_iter().map(|state| state.2));
        first.map_or(executor.check(), |(fault, group)| {
            Err(Error::from(fault).in_group(
                group,
                |column| self.of_group(group, 0..0).unspread(column),
                |row| row,
            ))
        })
    }
}

/// One thread's buffers for each width, its results for a tile, and its first refused row with that one's group.
type Scratch<T> = (BTreeMap<usize, Workspace>, Vec<T>, Option<(Fault, usize)>);

/// The groups' models, which may be made only when they are needed.
pub trait Models: Sync {
    /// The number of groups.
    fn groups(&self) -> usize;
    /// None if the group had no row to fit.
    fn get(&self, group: usize) -> Result<Option<&Model>>;
    /// The origin, the factors and the row-major points, if a label follows from those alone.
    fn plain(&self, group: usize) -> Option<[&[f64]; 3]>;
}

/// None for a row with a gap, or one that rounding could give another label.
#[inline]
fn clearly_nearest(row: &mut [f64], [origin, factor, points]: [&[f64]; 3]) -> Option<u32> {
    row.iter_mut()
        .zip(origin.iter().zip(factor))
        .for_each(|(value, (origin, factor))| *value = (*value - origin) * factor);
    let (mut nearest, mut least, mut second, mut rest) = (0, f64::INFINITY, f64::INFINITY, points);
    for cluster in 0.. {
        let Some(point) = rest.split_off(..row.len()) else { break };
        let distance: f64 =
            row.iter().zip(point).map(|(value, centre)| (value - centre) * (value - centre)).sum();
        let (is_nearer, farther) =
            (distance < least, if distance < least { least } else { distance });
        second = if farther < second { farther } else { second };
        (nearest, least) = if is_nearer { (cluster, distance) } else { (nearest, least) };
    }
    (least < MAX_WORKING && second > least * (1.0 + 4.0 * TIED) + MAX_WORKING.recip())
        .then_some(nearest)
}

/// A counting sort. Group g has the places from the g-th bound to the next.
fn sort_by_group(groups: &[u32], len: usize) -> (Vec<u32>, Vec<u32>) {
    let (mut sorted, mut bounds) = (memory::zeros(groups.len()), memory::zeros::<u32>(len + 3));
    groups.iter().for_each(|&group| bounds[len.min(group as usize) + 2] += 1);
    (1..bounds.len()).for_each(|place| bounds[place] += bounds[place - 1]);
    for (row, &group) in (0..).zip(groups) {
        let next = &mut bounds[len.min(group as usize) + 1];
        sorted[*next as usize] = row;
        *next += 1;
    }
    bounds.truncate(len + 1);
    (sorted, bounds)
}
