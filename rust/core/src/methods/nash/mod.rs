//! Clustering as a potential game: rows move to their best response until none can improve.

mod clocks;
mod decay;
mod game;
pub(crate) mod ledger;
pub(crate) mod round;
mod rule;
mod search;
mod settle;
mod swaps;
mod sweep;
#[cfg(test)]
mod tests;

use super::context::Context;
use super::fuzzy;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::options::{Fuzzy, Nash};
use crate::rows::Table;
use ledger::Ledger;
use settle::Settler;

pub(crate) struct Progress {
    pub iterations: usize,
    pub converged: bool,
}

/// A start that the user gave, in working space.
pub(crate) enum Start<'a> {
    Points(Matrix),
    Labels(&'a [u32], usize),
}

/// Leaves each row with its label, and returns the partition's ledger.
pub(crate) fn fit(
    table: &mut Table,
    context: &Context,
    start: Option<Start>,
    algorithm: &Nash,
) -> Result<(Ledger, Progress)> {
    let (mut ledger, mut points) = match &start {
        Some(Start::Labels(labels, clusters)) => {
            let ledger = Ledger::from_labels(table, context, labels, *clusters)?;
            let points = ledger.means.points.clone();
            (ledger, points)
        }
        Some(Start::Points(points)) => {
            (Ledger::from_points(table, context, points)?, points.clone())
        }
        None => {
            let points = first_centres(table, context, algorithm)?;
            (Ledger::from_points(table, context, &points)?, points)
        }
    };
    let (mut iterations, mut before_joining) = (0, None);
    for _ in 0..=context.clusters {
        let left = context.max_iter - iterations;
        let progress = match algorithm {
            Nash::Auto { .. } => Settler::new(table, &mut ledger, points).run(
                context.census.rows,
                start.is_some(),
                left,
            )?,
            Nash::Sequential | Nash::FuzzySequential { .. } => {
                sweep::sweep(table, &mut ledger, left)?
            }
        };
        iterations += progress.iterations;
        if !progress.converged {
            break;
        }
        // Copies of one row that fill two clusters have no reason to move. Joining them is free,
        // and empties a cluster that other rows can gain by. If none did, they may have been rows
        // that differ in their last digit, so they are parted again.
        let Some(joined) = ledger.means.with_twins_joined() else {
            if let Some(parted) =
                before_joining.filter(|_| ledger.empty_clusters().next().is_some())
            {
                ledger = Ledger::from_points(table, context, &parted)?;
            }
            return Ok((ledger, Progress { iterations, converged: true }));
        };
        before_joining = Some(ledger.means.points);
        (ledger, points) = (Ledger::from_points(table, context, &joined)?, joined);
    }
    Ok((ledger, Progress { iterations, converged: false }))
}

fn first_centres(table: &mut Table, context: &Context, algorithm: &Nash) -> Result<Matrix> {
    let centres = match *algorithm {
        Nash::Auto { effort } => search::search(table, context, effort)?,
        Nash::Sequential => context.pilot.first(context.clusters).rows(table)?.rows,
        Nash::FuzzySequential { fuzziness } => {
            fuzzy::fit(table, context, None, &Fuzzy { fuzziness, restarts: 1, ..Fuzzy::default() })?
                .0
                .centres
        }
    };
    // A centre that is short repeats another. Its cluster starts empty, and best response fills it.
    Ok(centres
        .select(&Vec::from_iter((0..context.clusters).map(|cluster| cluster % centres.len()))))
}
