//! Clustering as a potential game: rows move to their best response until none can improve.
//!
//! The result is a Nash equilibrium, which is what the k-means literature calls a Hartigan optimum.
//! `rule` is the move rule, and `ibrc` the paper's algorithms. The default first finds a start on a
//! sample by breathing and random swap (`search`), and then takes all rows to an equilibrium (`refine`,
//! or `lists` when the clusters are many or have few rows).

pub(crate) mod best_response;
mod drift;
mod ibrc;
pub(crate) mod lists;
mod moves;
pub(crate) mod refine;
pub(crate) mod row_state;
mod rule;
mod search;
pub(crate) mod size_limits;
mod sums;
#[cfg(test)]
mod tests;

use super::assign::assign;
use super::fuzzy;
use super::prepared::Prepared;
use super::{Clustering, Progress, PrototypeKind};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::nearest::Rule;
use crate::stats::scan::TableStats;
use crate::table::RowState;
use crate::table::Table;
use crate::tuning::lists::{LEAST_CLUSTERS, LEAST_SPARSE_CLUSTERS, SPARSE_ROWS};
use lists::ListRefinement;
use refine::Refinement;
use row_state::PLAYERS;
use sums::ClusterSums;

/// How to reach an equilibrium.
#[derive(Clone, Debug)]
pub enum Nash {
    /// A search on a sample, then refinement on all rows.
    Auto {
        /// Scales the search's budget. The default is 1, and 0 turns the search off.
        effort: f64,
        /// Above 0, the fit ends once a round gains less than this share of the sum of squares.
        tolerance: f64,
    },
    /// S-IBRC, or sequential iterated best-response clustering: random rows, then sweeps in row order.
    Sequential,
    /// FS-IBRC: fuzzy c-means, then sweeps in row order.
    FuzzySequential {
        /// As in [`fuzzy::Fuzzy`].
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

/// When refinement stops short of an equilibrium.
#[derive(Clone, Copy)]
struct Limits {
    max_iter: usize,
    tolerance: f64,
    /// About the sum of squares at the start.
    first_cost: f64,
}

impl Limits {
    /// Whether a round's gain is under the tolerance, after the sum of squares has fallen by `fallen`.
    fn is_negligible(&self, gain: f64, fallen: f64) -> bool {
        self.tolerance > 0.0 && gain < self.tolerance * (self.first_cost - fallen)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Equilibrium,
    Tolerance,
    MaxIter,
}

pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Start>,
    algorithm: &Nash,
) -> Result<Clustering> {
    let tolerance = if let Nash::Auto { tolerance, .. } = *algorithm { tolerance } else { 0.0 };
    let mut game = Game {
        prepared,
        algorithm,
        tolerance,
        warm_start: start.is_some(),
        // As in Lloyd's algorithm, the first is an assignment and its means. The paper counts only sweeps.
        iterations: usize::from(matches!(algorithm, Nash::Auto { .. })),
        state: PLAYERS,
    };
    let sums = match start {
        Some(Start::Labels(labels, clusters)) => {
            ClusterSums::from_labels(table, prepared, labels, clusters)?
        }
        Some(Start::Points(points)) => game.start_from(table, points)?,
        None => game.first_partition(table)?,
    };
    let mut played = game.play(table, sums)?;
    for _ in 0..prepared.clusters {
        let ending = played.1;
        let (clustering, holds) = game.conclude(table, played)?;
        let is_empty = |cluster: usize| clustering.sums.weight(&prepared.format, cluster) == 0.0;
        if ending == Ending::Tolerance && (0..clustering.points.len()).any(is_empty) {
            // The last assignment emptied a cluster, which no equilibrium has.
            game.tolerance = 0.0;
        } else if holds {
            return Ok(clustering);
        }
        game.warm_start = true;
        let sums = game.start_from(table, clustering.points)?;
        played = game.play(table, sums)?;
    }
    Ok(game.conclude(table, played)?.0)
}

/// The centres that the search finds on a sample, as a start for other methods. Rows that `f64` cannot
/// tell apart may leave too few.
pub(crate) fn search_centres(table: &mut Table, prepared: &Prepared) -> Result<Matrix> {
    let effort = 1.0;
    if starts_on_two_levels(prepared.clusters, effort) {
        return Ok(search::two_level::search(table, prepared, effort)?.0);
    }
    search::search(table, prepared, effort)
}

/// One fit, from its first partition on.
struct Game<'a> {
    prepared: &'a Prepared,
    algorithm: &'a Nash,
    tolerance: f64,
    warm_start: bool,
    iterations: usize,
    /// The state that the rows were left with.
    state: RowState,
}

impl Game<'_> {
    fn first_partition(&self, table: &mut Table) -> Result<ClusterSums> {
        let prepared = self.prepared;
        let centres = match *self.algorithm {
            Nash::Auto { effort, .. } if starts_on_two_levels(prepared.clusters, effort) => {
                let (centres, groups) = search::two_level::search(table, prepared, effort)?;
                if centres.len() == prepared.clusters && !prepared.stats.has_gaps() {
                    return ClusterSums::from_groups(table, prepared, centres, &groups);
                }
                centres
            }
            Nash::Auto { effort, .. } => search::search(table, prepared, effort)?,
            Nash::Sequential => prepared.random_rows(table)?,
            Nash::FuzzySequential { fuzziness } => {
                fuzzy::seeded_centres(table, prepared, fuzziness)?
            }
        };
        // If centres are short, some are repeated. Their clusters start empty, and best response fills them.
        let chosen = (0..prepared.clusters).map(|cluster| cluster % centres.len());
        self.start_from(table, centres.select(&Vec::from_iter(chosen)))
    }

    fn start_from(&self, table: &mut Table, points: Matrix) -> Result<ClusterSums> {
        let has_lists = lists_pay(&self.prepared.stats, points.width(), points.len());
        ClusterSums::from_points(table, self.prepared, points, has_lists || self.tolerance > 0.0)
    }

    /// Moves rows until none gains, and no two clusters have the same mean.
    ///
    /// Copies of one row that fill two clusters have no reason to move. Joining such twins is free,
    /// and empties a cluster that other rows can gain by. If none does, the twins may have been rows
    /// that differ in their last digit, so they are parted again.
    fn play(&mut self, table: &mut Table, mut sums: ClusterSums) -> Result<(ClusterSums, Ending)> {
        let mut before_joining = None;
        for _ in 0..=self.prepared.clusters {
            let ending = self.move_rows(table, &mut sums)?;
            if ending != Ending::Equilibrium {
                return Ok((sums, ending));
            }
            if let Some(joined) = sums.means.with_twins_joined() {
                before_joining = Some(sums.means.points);
                sums = self.start_from(table, joined)?;
                continue;
            }
            if let Some(parted) = before_joining.filter(|_| sums.has_empty()) {
                sums = self.start_from(table, parted)?;
                self.state = PLAYERS;
            }
            return Ok((sums, ending));
        }
        Ok((sums, Ending::MaxIter))
    }

    fn move_rows(&mut self, table: &mut Table, sums: &mut ClusterSums) -> Result<Ending> {
        let max_iter = self.prepared.max_iter - self.iterations;
        let limits = Limits { max_iter, tolerance: self.tolerance, first_cost: sums.first_cost };
        let rows = self.prepared.stats.members.rows;
        let (ending, iterations) = match self.algorithm {
            Nash::Auto { .. }
                if lists_pay(&self.prepared.stats, table.width(), sums.means.len()) =>
            {
                let refinement = ListRefinement::new(table, sums, limits, &self.prepared.stats);
                self.state = refinement.row_state();
                refinement.run(self.warm_start)?
            }
            Nash::Auto { .. } => Refinement::new(table, sums, limits).run(rows, self.warm_start)?,
            Nash::Sequential | Nash::FuzzySequential { .. } => ibrc::sweep(table, sums, max_iter)?,
        };
        self.iterations += iterations;
        Ok(ending)
    }

    /// Leaves every row with the label that `predict` would give it, and says whether the ending still holds.
    fn conclude(
        &self,
        table: &mut Table,
        (sums, ending): (ClusterSums, Ending),
    ) -> Result<(Clustering, bool)> {
        let settled = ending == Ending::Equilibrium;
        let has_empty = sums.has_empty();
        let ClusterSums { mut means, mut sums, format, .. } = sums;
        // Where a cluster has no value at all, its centre is the table's mean.
        for (cluster, inverse_weights) in means.by_column.iter().flat_map(Matrix::rows).enumerate()
        {
            for j in (0..table.width()).filter(|&j| inverse_weights[j].is_infinite()) {
                means.points[cluster][j] = table.space.fill[j];
            }
        }
        // At an equilibrium a cluster is empty only if the rows that `f64` can tell apart ran out.
        let kept =
            (0..means.len()).filter(|&cluster| !settled || sums.weight(&format, cluster) > 0.0);
        let points = means.points.select(&Vec::from_iter(kept));
        // Rows with gaps can tie between clusters that differ, so moving them changes the sums.
        let sums_hold = settled
            && !has_empty
            && (row_state::break_ties(table, &points, self.state)? == 0
                || means.by_column.is_none());
        if !sums_hold {
            sums = assign(table, &points, &format)?;
        }
        let progress =
            Progress { iterations: self.iterations, converged: ending != Ending::MaxIter };
        let holds = !settled || sums_hold || means.by_column.is_none();
        Ok((
            Clustering { points, sums, kind: PrototypeKind::Mean, rule: Rule::Nearest, progress },
            holds,
        ))
    }
}

/// A search of all clusters at once leaves no seams between groups, and more effort affords it for more.
fn starts_on_two_levels(clusters: usize, effort: f64) -> bool {
    clusters as f64 >= LEAST_CLUSTERS as f64 * effort.max(1.0).sqrt()
}

/// Lists measure in `f32` by plain differences, which cannot pass over a gap.
fn lists_pay(stats: &TableStats, width: usize, clusters: usize) -> bool {
    let few_rows = (stats.members.rows as f64) < SPARSE_ROWS * (clusters * width) as f64;
    !stats.has_gaps()
        && (clusters >= LEAST_CLUSTERS || few_rows && clusters >= LEAST_SPARSE_CLUSTERS)
}
