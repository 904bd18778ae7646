//! k-means as a potential game: rows move to their best response until none can improve.
//!
//! The result is a Nash equilibrium, which the k-means literature calls a Hartigan optimum. The default
//! takes four steps:
//!
//! 1. **Start** from centres that `start` finds on a sample.
//! 2. **Relocate** centres from where they are least missed to where they split a cluster best. A long
//!    table does this on a sample.
//! 3. **Play** rounds in which rows move, until few do.
//! 4. **Audit** every row, and play on if any gains.
//!
//! `ibrc` has the paper's own algorithms.

mod audit;
mod auditor;
pub(crate) mod best_response;
pub(crate) mod first;
mod game;
mod ibrc;
mod line;
mod list;
mod moves;
mod neighbours;
mod opening;
mod players;
pub(crate) mod relocation;
pub(crate) mod round;
mod sums;
mod targets;

use super::assign::{assign, drop_empty};
use super::prepared::Prepared;
use super::{Clustering, Progress, PrototypeKind};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::nearest::Rule;
use crate::table::{Sphere, Table};
use game::Game;
use opening::Next;
pub(crate) use opening::centres;
use sums::ClusterSums;

/// How to reach an equilibrium.
#[derive(Clone, Debug)]
pub enum Nash {
    /// Start, relocate, play and audit.
    Auto {
        /// Scales the start's search. The default is 1, and 0 turns the search off.
        effort: f64,
        /// Above 0, the fit ends once a round gains less than this share of the sum of squares.
        tolerance: f64,
    },
    /// S-IBRC, or sequential iterated best-response clustering: random rows, then sweeps in row order.
    Sequential,
    /// FS-IBRC: fuzzy c-means, then sweeps in row order.
    FuzzySequential {
        /// As in [`crate::Fuzzy`].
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

impl Start<'_> {
    /// Its points, or the means of its labels.
    pub fn points(&self, table: &mut Table, prepared: &Prepared) -> Result<Matrix> {
        Ok(match *self {
            Start::Points(ref points) => points.clone(),
            Start::Labels(labels, clusters) => {
                let (sums, ..) =
                    ClusterSums::new(table, prepared, Start::Labels(labels, clusters), 0)?;
                sums.points(&table.space)
            }
        })
    }

    fn clusters(&self) -> usize {
        match self {
            Start::Points(points) => points.len(),
            Start::Labels(_, clusters) => *clusters,
        }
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
    let (start, next) = match (start, algorithm) {
        (Some(start), _) => (start, Next::Play),
        (None, &Nash::Auto { effort, tolerance }) => {
            let (centres, next) = opening::open(table, prepared, effort, tolerance)?;
            (Start::Points(centres), next)
        }
        (None, _) => (Start::Points(prepared.random_rows(table)?), Next::Play),
    };
    // As in Lloyd's algorithm, the first is an assignment and its means. The paper counts only sweeps.
    let iterations = usize::from(matches!(algorithm, Nash::Auto { .. }));
    let mut run = Match { prepared, algorithm: algorithm.clone(), iterations };
    let (points, ending) = match start {
        Start::Points(points) if next == Next::Label => {
            (on_sphere(table, points), Ending::Tolerance)
        }
        start => match run.play(table, start, next)? {
            (sums, Ending::Equilibrium) => return run.close(table, sums),
            (sums, ending) => (sums.points(&table.space), ending),
        },
    };
    let sums = assign(table, &points, &prepared.format)?;
    let is_empty = |cluster: usize| sums.weight(&prepared.format, cluster) == 0.0;
    if ending == Ending::Tolerance && (0..points.len()).any(is_empty) {
        // The last assignment emptied a cluster, which no equilibrium has.
        let exact = Nash::Auto { effort: 0.0, tolerance: 0.0 };
        return fit(table, prepared, Some(Start::Points(points)), &exact);
    }
    Ok(run.clustering(points, sums, ending))
}

fn on_sphere(table: &Table, mut points: Matrix) -> Matrix {
    Sphere::of(&table.space).iter().for_each(|sphere| sphere.project_all(&mut points));
    points
}

/// One fit, which may take several games.
struct Match<'a> {
    prepared: &'a Prepared,
    algorithm: Nash,
    iterations: usize,
}

impl Match<'_> {
    fn play(
        &mut self,
        table: &mut Table,
        start: Start,
        next: Next,
    ) -> Result<(ClusterSums, Ending)> {
        let max_iter = self.prepared.max_iter - self.iterations;
        let (sums, ending, rounds) = match self.algorithm {
            Nash::Auto { tolerance, .. } => {
                Game::new(table, self.prepared, start, max_iter, tolerance)?
                    .run(next == Next::Relocate)?
            }
            _ => ibrc::sweep(table, self.prepared, start, max_iter)?,
        };
        self.iterations += rounds;
        Ok((sums, ending))
    }

    /// Leaves every row of an equilibrium with the label that `predict` would give it. Two kinds of tie can
    /// call for another game.
    ///
    /// Copies of one row that fill two clusters have no reason to move. Joining such twins is free, and
    /// empties a cluster that other rows can gain by. If none does, the twins may have been rows that differ
    /// in their last digit, so they are parted again.
    ///
    /// Rows with gaps can tie between clusters that differ, so that relabelling them changes the sums.
    fn close(mut self, table: &mut Table, mut sums: ClusterSums) -> Result<Clustering> {
        let mut before_joining = None;
        let mut ending = Ending::Equilibrium;
        for _ in 0..=self.prepared.clusters {
            let points = sums.points(&table.space);
            let again = if let Some(joined) = sums.means.with_twins_joined() {
                before_joining = Some(points);
                joined
            } else if sums.has_empty() {
                // The rows that `f64` can tell apart have run out.
                let filled = (0..points.len()).filter(|&c| sums.sums.weight(&sums.format, c) > 0.0);
                let kept = points.select(&Vec::from_iter(filled));
                let changes_sums = sums.means.by_column().is_some() && kept.len() < points.len();
                if before_joining.is_none() && changes_sums {
                    kept
                } else {
                    let mut points = before_joining.unwrap_or(kept);
                    let mut sums = assign(table, &points, &self.prepared.format)?;
                    drop_empty(table, &mut points, &mut sums, &self.prepared.format)?;
                    return Ok(self.clustering(points, sums, ending));
                }
            } else if first::break_ties(table, &points, sums.list_len)? == 0
                || sums.means.by_column().is_none()
            {
                return Ok(self.clustering(points, sums.sums, ending));
            } else {
                points
            };
            (sums, ending) = self.play(table, Start::Points(again), Next::Play)?;
            if ending != Ending::Equilibrium {
                break;
            }
        }
        let points = sums.points(&table.space);
        let sums = assign(table, &points, &self.prepared.format)?;
        let ending = if ending == Ending::Equilibrium { Ending::MaxIter } else { ending };
        Ok(self.clustering(points, sums, ending))
    }

    fn clustering(&self, points: Matrix, sums: Sums, ending: Ending) -> Clustering {
        let progress =
            Progress { iterations: self.iterations, converged: ending != Ending::MaxIter };
        Clustering { points, sums, kind: PrototypeKind::Mean, rule: Rule::Nearest, progress }
    }
}
