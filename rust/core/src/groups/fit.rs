//! Fitting groups side by side.

use super::GroupedRows;
use crate::error::{Error, Result};
use crate::fit::fit;
use crate::model::{Fit, NO_LABEL};
use crate::options::Options;
use crate::runtime::Executor;
use crate::table::{RowStore, Source, Table};
use crate::tuning::work::{PARALLEL_PASS, ROW_OVERHEAD};
use std::borrow::Cow;
use std::ops::Range;

/// Small groups are fitted in about this many runs for each thread. A group that is longer than a run
/// gets all the threads.
const RUNS_PER_THREAD: usize = 16;

/// A fit of no rows costs as much as this many rows do.
const ROWS_PER_FIT: usize = 32;

impl GroupedRows<'_> {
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
