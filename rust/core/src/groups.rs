//! A model for each group of a table's rows.

use crate::error::{Error, Result};
use crate::fit::fit;
use crate::kernel::TILE;
use crate::kernel::distance::TIED;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::MAX_WORKING;
use crate::model::{Fit, Measure, Model, NO_LABEL};
use crate::nearest::Depth;
use crate::options::Options;
use crate::runtime::{Executor, Merge, memory, merged};
use crate::table::{Fault, Reader, RowStore, Source, Table, Workspace};
use crate::tuning::work::{PARALLEL_PASS, ROW_OVERHEAD};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

/// Small groups are fitted in about this many runs for each thread. A group that is longer than a run
/// gets all the threads.
const RUNS_PER_THREAD: usize = 16;

/// A fit of no rows costs as much as this many rows do.
const ROWS_PER_FIT: usize = 32;

/// With up to this many values in a group's points, sorting its rows costs more than measuring them one by one.
const FEW_VALUES: usize = 96;
const BLOCK: usize = 256 * TILE;

/// The most rows that a thread sorts by group at once.
const MOST_SORTED: usize = 1 << 19;

/// Rows whose categories have their own levels in each group.
#[derive(Clone, Copy)]
pub struct GroupedRows<'a> {
    /// Its categories number each row's level among those of its group.
    pub source: &'a Source<'a>,
    /// For each group in turn, the features of each category.
    pub widths: &'a [u32],
}

impl<'a> GroupedRows<'a> {
    fn of_group(&self, group: usize, rows: Range<usize>) -> Source<'a> {
        let categories = self.source.categories();
        self.source.slice(rows).with_levels(&self.widths[group * categories..][..categories])
    }

    /// Fits groups that follow each other, each up to its end, and writes the rows' labels.
    ///
    /// A category has one of the options' `features`. `keep` is given each group's fit, or none if it has no
    /// row to fit. What it has kept is returned for each run of groups, in order.
    pub fn fit<'o, T: Default + Send>(
        &self,
        ends: &[usize],
        options: impl Fn(usize) -> Result<Cow<'o, Options>> + Sync,
        executor: &Executor,
        mut labels: &mut [u32],
        keep: impl Fn(&mut T, Option<&Fit>) + Sync,
    ) -> Result<Vec<T>> {
        let start = |group: usize| group.checked_sub(1).map_or(0, |last| ends[last]);
        let work = |groups: Range<usize>| {
            start(groups.end) - start(groups.start) + ROWS_PER_FIT * groups.len()
        };
        let share = work(0..ends.len()) / (RUNS_PER_THREAD * executor.threads());
        let is_large = |group: usize| {
            work(group..group + 1)
                > share.max(PARALLEL_PASS / (self.source.width() + ROW_OVERHEAD) / ROW_OVERHEAD)
        };
        let (mut runs, mut first) = (Vec::new(), 0);
        for end in 1..=ends.len() {
            if end == ends.len() || is_large(end) || work(first..end) > share {
                let labels = labels.split_off_mut(..start(end) - start(first)).unwrap_or_default();
                runs.push((first..end, labels, Ok(T::default())));
                first = end;
            }
        }
        let fit_run = |(groups, labels, kept): &mut (Range<usize>, &mut [u32], Result<T>),
                       executor: &Executor| {
            let offset = start(groups.start);
            *kept = groups.try_fold(T::default(), |mut kept, group| {
                let (source, labels) = (
                    self.of_group(group, start(group)..ends[group]),
                    &mut labels[start(group) - offset..ends[group] - offset],
                );
                let fitted = options(group)
                    .and_then(|options| fit_group(&source, &options, executor, labels));
                let fitted = fitted.map_err(|error| {
                    error.in_group(
                        group,
                        |column| source.unspread(column),
                        |row| row + start(group) as u64,
                    )
                })?;
                keep(&mut kept, fitted.as_ref());
                Ok(kept)
            });
        };
        let (large, small): (Vec<_>, Vec<_>) =
            runs.iter_mut().partition(|run| ends.len() == 1 || is_large(run.0.start));
        executor.fold(
            small.into_iter(),
            true,
            || (),
            |(), run| {
                fit_run(run, &Executor::new(Some(1), Some(&|_| executor.check().is_ok())));
                executor.count_pass();
                Ok(())
            },
        )?;
        large.into_iter().for_each(|run| fit_run(run, executor));
        executor.check()?;
        runs.into_iter().map(|run| run.2).collect()
    }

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

fn fit_group(
    source: &Source,
    options: &Options,
    executor: &Executor,
    labels: &mut [u32],
) -> Result<Option<Fit>> {
    let mut options = Cow::Borrowed(options);
    if !options.features.is_empty() && options.features.len() < source.width() {
        let features =
            (0..source.width()).map(|column| options.features[source.unspread(column)]).collect();
        options.to_mut().features = features;
    }
    let mut store = RowStore::new(options.clusters, None);
    let table = &mut Table::local(std::slice::from_ref(source), &mut store, executor)?;
    match if source.is_empty() { Err(Error::NoCandidates) } else { fit(table, &options) } {
        Ok(fit) => fit.labels(table, labels).map(|()| Some(fit)),
        Err(Error::NoRows { .. } | Error::NoDirection | Error::NoCandidates) => {
            labels.fill(NO_LABEL);
            Ok(None)
        }
        Err(error) => Err(error),
    }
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
