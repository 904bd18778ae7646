//! Clustering as a potential game: rows move to their best response until none can improve.
//!
//! The result is a Nash equilibrium, which is what the k-means literature calls a Hartigan optimum.
//! `rule` is the move rule, and `ibrc` the paper's algorithms. The default first finds a start on a
//! sample by random swap (`search`), and then takes all rows to an equilibrium (`refine`).

pub(crate) mod best_response;
mod drift;
mod ibrc;
pub(crate) mod refine;
pub(crate) mod row_state;
mod rule;
mod search;
mod sums;
#[cfg(test)]
mod tests;

use super::assign::assign;
use super::fuzzy::{self, Fuzzy};
use super::prepared::Prepared;
use super::{Clustering, Progress, PrototypeKind};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::table::Table;
use refine::Refinement;
use sums::ClusterSums;

/// How to reach an equilibrium.
#[derive(Clone, Debug)]
pub enum Nash {
    /// A search on a sample, then refinement on all rows.
    Auto {
        /// Scales the search's budget. The default is 1, and 0 turns the search off.
        effort: f64,
    },
    /// S-IBRC, or sequential iterated best-response clustering: random rows, then sweeps in row order.
    Sequential,
    /// FS-IBRC: fuzzy c-means, then sweeps in row order.
    FuzzySequential {
        /// As in [`Fuzzy`].
        fuzziness: Option<f64>,
    },
}

/// A first partition.
pub(crate) enum Start<'a> {
    /// Each row with the nearest of these points, in working space.
    Points(Matrix),
    /// A label for each row, and the number of clusters.
    Labels(&'a [u32], usize),
}

pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Start>,
    algorithm: &Nash,
) -> Result<Clustering> {
    let warm_start = start.is_some();
    let sums = match start {
        Some(Start::Labels(labels, clusters)) => {
            ClusterSums::from_labels(table, prepared, labels, clusters)?
        }
        Some(Start::Points(points)) => ClusterSums::from_points(table, prepared, points)?,
        None => {
            let points = first_centres(table, prepared, algorithm)?;
            ClusterSums::from_points(table, prepared, points)?
        }
    };
    let (sums, progress) = equilibrium(table, prepared, sums, algorithm, warm_start)?;
    conclude(table, prepared, sums, progress)
}

fn first_centres(table: &mut Table, prepared: &Prepared, algorithm: &Nash) -> Result<Matrix> {
    let centres = match *algorithm {
        Nash::Auto { effort } => search::search(table, prepared, effort)?,
        Nash::Sequential => prepared.bottom_k.first(prepared.clusters).rows(table)?.rows,
        Nash::FuzzySequential { fuzziness } => {
            let options = Fuzzy { fuzziness, restarts: 1, ..Fuzzy::default() };
            fuzzy::fit(table, prepared, None, &options)?.points
        }
    };
    // If centres are short, some are repeated. Their clusters start empty, and best response fills them.
    let chosen = (0..prepared.clusters).map(|cluster| cluster % centres.len());
    Ok(centres.select(&Vec::from_iter(chosen)))
}

/// Moves rows until none gains, and no two clusters have the same mean.
///
/// Copies of one row that fill two clusters have no reason to move. Joining such twins is free, and
/// empties a cluster that other rows can gain by. If none does, the twins may have been rows that
/// differ in their last digit, so they are parted again.
fn equilibrium(
    table: &mut Table,
    prepared: &Prepared,
    mut sums: ClusterSums,
    algorithm: &Nash,
    warm_start: bool,
) -> Result<(ClusterSums, Progress)> {
    let mut iterations = 0;
    let mut before_joining = None;
    for _ in 0..=prepared.clusters {
        let max_iter = prepared.max_iter - iterations;
        let progress = match algorithm {
            Nash::Auto { .. } => {
                Refinement::new(table, &mut sums).run(prepared.stats.rows, warm_start, max_iter)?
            }
            Nash::Sequential | Nash::FuzzySequential { .. } => {
                ibrc::sweep(table, &mut sums, max_iter)?
            }
        };
        iterations += progress.iterations;
        if !progress.converged {
            break;
        }
        if let Some(joined) = sums.means.with_twins_joined() {
            before_joining = Some(sums.means.points);
            sums = ClusterSums::from_points(table, prepared, joined)?;
            continue;
        }
        if let Some(parted) = before_joining.filter(|_| sums.has_empty()) {
            sums = ClusterSums::from_points(table, prepared, parted)?;
        }
        return Ok((sums, Progress { iterations, converged: true }));
    }
    Ok((sums, Progress { iterations, converged: false }))
}

/// Leaves every row with the label that `predict` would give it.
fn conclude(
    table: &mut Table,
    prepared: &Prepared,
    sums: ClusterSums,
    progress: Progress,
) -> Result<Clustering> {
    let has_empty = sums.has_empty();
    let ClusterSums { means, mut sums, .. } = sums;
    // At an equilibrium a cluster is empty only if the rows that `f64` can tell apart ran out.
    let kept = (0..means.len()).filter(|&cluster| !(progress.converged && means.is_empty(cluster)));
    let points = means.points.select(&Vec::from_iter(kept));
    if progress.converged && !has_empty {
        row_state::break_ties(table, &points)?;
    } else {
        sums = assign(table, &points, &prepared.format)?;
    }
    Ok(Clustering { points, sums, kind: PrototypeKind::Mean, progress })
}
