//! What is done on samples, before the whole table plays.

use super::game::{Game, UNAUDITED_TOLERANCE};
use super::{Nash, Start, line};
use crate::error::Result;
use crate::kernel::matrix::{Matrix, padded};
use crate::methods::prepared::{Preparation, Prepared};
use crate::methods::start::{self, Sampler, Searched};
use crate::sampling::Sample;
use crate::table::{Panel, RowStore, Source, Table};
use crate::tuning::sampling::MOST_VALUES;

/// Centres are relocated on this many rows for each cluster, if the table has the second figure's times as many.
const ROWS_PER_CLUSTER: f64 = 256.0;
const LONG_TABLE: f64 = 3.0;

/// Means of m sampled rows each leave about this many m-ths more of the sum of squares than the table's own.
const SAMPLING_LOSS: f64 = 2.0;

/// A table with this many rows for each distinct one is first fitted as its distinct rows, with weights.
/// Each thread or worker brings its own copy of them, so the table may have only the second figure's times a
/// sample's room.
const MANY_COPIES: f64 = 8.0;
const FETCHED_ROOM: f64 = 12.0;

/// What the whole table has left to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Relocate,
    Play,
    /// A sample has come within the tolerance.
    Label,
}

/// Good centres from samples alone, as a start for other methods.
pub(crate) fn centres(table: &mut Table, prepared: &Prepared) -> Result<Matrix> {
    let (mut sampler, k) = (Sampler::new(prepared, true), prepared.clusters);
    let size =
        (ROWS_PER_CLUSTER * k as f64).min(room(table)).max(start::seeding_rows(table.width(), k));
    match start::search(table, &mut sampler, 1.0)? {
        Some(found) if found.is_thorough => Ok(found.centres),
        found => relocated(table, &mut sampler, found, size, 0.0),
    }
}

/// Finds centres, and takes them as far on samples as pays.
pub(super) fn open(
    table: &mut Table,
    prepared: &Prepared,
    effort: f64,
    tolerance: f64,
) -> Result<(Matrix, Next)> {
    let (k, rows) = (prepared.clusters as f64, prepared.stats.members.rows as f64);
    let enough = SAMPLING_LOSS * k / tolerance;
    let most = room(table).min(rows / LONG_TABLE);
    let wanted = if enough <= most { enough } else { ROWS_PER_CLUSTER * k };
    let after = |seen: f64| {
        if tolerance >= UNAUDITED_TOLERANCE && seen >= enough.min(rows) {
            Next::Label
        } else {
            Next::Play
        }
    };

    let mut sampler = Sampler::new(prepared, effort > 0.0 || tolerance == 0.0);
    if table.width() == 1 && effort > 0.0 {
        let sample = sampler.sample(table, enough.min(FETCHED_ROOM * room(table)))?;
        let centres = line::optimal_centres(&sample, prepared.clusters, table.executor)?;
        return Ok((start::repeated(&centres, prepared.clusters), after(enough)));
    }
    let distinct = prepared.bottom_k.distinct_rows();
    let has_copies = distinct <= enough.min(rows / MANY_COPIES) && !prepared.bottom_k.complete;
    if has_copies && rows <= FETCHED_ROOM * room(table) {
        let all = prepared.bottom_k.all_rows(table)?;
        let fit = |table: &mut Table, own: &Prepared| {
            Ok(super::fit(table, own, None, &Nash::Auto { effort, tolerance })?.points)
        };
        return Ok((as_table(all, table, prepared, fit)?, after(rows)));
    }
    // A projection's centres are good only as a start.
    let suffices = |found: &Searched| {
        found.is_thorough
            && found.rows >= wanted.min(rows)
            && (tolerance == 0.0 || !found.is_projected)
    };
    Ok(match start::search(table, &mut sampler, effort)? {
        Some(found) if suffices(&found) => (found.centres, after(found.rows)),
        None if enough <= start::seeding_rows(table.width(), prepared.clusters) => {
            (start::seeds(table, &mut sampler, None)?, Next::Label)
        }
        found if wanted <= most => {
            // A smaller sample than the search's would undo some of its work.
            let searched =
                found.as_ref().filter(|_| tolerance == 0.0).map_or(0.0, |found| found.rows);
            let size = wanted.max(searched).min(most);
            (relocated(table, &mut sampler, found, size, tolerance)?, after(size))
        }
        Some(found) => (found.centres, Next::Relocate),
        None => (start::seeds(table, &mut sampler, None)?, Next::Relocate),
    })
}

/// The most rows in a sample that is played on.
fn room(table: &Table) -> f64 {
    (4 * MOST_VALUES / padded(table.width())) as f64
}

/// Relocates and plays on a sample of this size.
fn relocated(
    table: &mut Table,
    sampler: &mut Sampler,
    found: Option<Searched>,
    size: f64,
    tolerance: f64,
) -> Result<Matrix> {
    let sample = sampler.sample(table, size)?;
    let mut centres = match found {
        Some(found) => found.centres,
        None => start::seeds(table, sampler, Some(&sample))?,
    };
    as_table(sample, table, sampler.prepared, |table, prepared| {
        table.space.enter(&mut centres);
        let tolerance = tolerance.max(UNAUDITED_TOLERANCE);
        let (sums, ..) =
            Game::new(table, prepared, Start::Points(centres), usize::MAX, tolerance)?.run(true)?;
        Ok(sums.points(&table.space))
    })
}

/// Has `solve` find centres for a sample as for a table of its own, and returns them in the whole table's space.
fn as_table(
    sample: Sample,
    whole: &Table,
    prepared: &Prepared,
    solve: impl FnOnce(&mut Table, &Prepared) -> Result<Matrix>,
) -> Result<Matrix> {
    let Sample { rows, weights, .. } = sample;
    let values = rows.to_flat();
    drop(rows);
    let are_equal = weights.iter().all(|&weight| weight == 1.0);
    let panels = vec![Panel::numbers(&values[..], whole.width())];
    let source = Source::new(weights.len(), panels, (!are_equal).then_some(&weights[..]), None)?;
    let mut store = RowStore::new(prepared.clusters, None);
    let table = &mut Table::local(&[source], &mut store, whole.executor)?;
    let own = Prepared::new(table, &Preparation::plain(prepared.clusters, prepared.seed))?;
    let centres = solve(table, &own)?;
    Ok(start::repeated(&table.space.leave(&centres), prepared.clusters))
}
