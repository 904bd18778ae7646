//! Fuzzy c-means (Bezdek), as in section 2.3 of the potential-game paper.
//!
//! `c_means` is the algorithm. Around it, restarts run on a sample, and the fuzziness is lowered
//! until the centres stay apart.

mod c_means;
mod fuzziness;
mod sample_fit;
pub(crate) mod step;

use super::assign::{assign, drop_empty};
use super::exemplar::best_row::{BestRows, Goal};
use super::exemplar::labelling::Labelling;
use super::prepared::Prepared;
use super::{Clustering, Progress, PrototypeKind, kmeans};
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::nearest::Rule;
use crate::stats::roles::Recast;
use crate::table::Table;
use c_means::{Solution, c_means};
use sample_fit::SampleFit;
use step::Step;

/// How often centres without rows are moved, beyond the `log₂ k` times that it takes to part k
/// centres that start on one point. Each time costs a whole fit.
const RELOCATIONS: usize = 3;

/// The options of fuzzy c-means.
#[derive(Clone, Debug)]
pub struct Fuzzy {
    /// The exponent `m`. `None` chooses one at which the centres stay apart.
    pub fuzziness: Option<f64>,
    /// The fit ends when the objective falls by this share or less.
    pub tolerance: f64,
    /// The number of starts.
    pub restarts: usize,
}

impl Default for Fuzzy {
    fn default() -> Self {
        Fuzzy { fuzziness: None, tolerance: 1e-7, restarts: 4 }
    }
}

/// What goes with fuzzy centres.
#[derive(Clone, Copy)]
pub(crate) struct FuzzyFigures {
    pub fuzziness: f64,
    pub objective: f64,
    /// If the centres collapsed, a fuzziness at which they stay apart.
    pub safer_fuzziness: Option<f64>,
}

/// Fits all rows, from `start` or else from the best restart on a sample. The first restart begins at
/// the centres that the search of `NashKMeans` finds, since seeding alone often misses a cluster.
pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Matrix>,
    options: &Fuzzy,
) -> Result<Clustering> {
    let searched = start.is_none().then(|| kmeans::centres(table, prepared)).transpose()?;
    fit_from(
        table,
        prepared,
        start,
        searched.filter(|found| found.len() == prepared.clusters),
        options,
    )
}

/// The centres of one run from k-means++, which is the start of FS-IBRC.
pub(crate) fn seeded_centres(
    table: &mut Table,
    prepared: &Prepared,
    fuzziness: Option<f64>,
) -> Result<Matrix> {
    let options = Fuzzy { fuzziness, restarts: 1, ..Fuzzy::default() };
    Ok(fit_from(table, prepared, None, None, &options)?.points)
}

fn fit_from(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Matrix>,
    searched: Option<Matrix>,
    options: &Fuzzy,
) -> Result<Clustering> {
    let packed = prepared.seeding_sample(table, &prepared.bottom_k)?;
    let on_sample = SampleFit::new(&packed, prepared, table, searched, options.restarts);
    let automatic = || fuzziness::automatic(&packed.sample);
    let (mut fuzziness, mut centres) = match options.fuzziness {
        Some(fuzziness) => (fuzziness, start.clone()),
        None => {
            let apart = on_sample.keep_apart(automatic())?;
            (apart.fuzziness, start.clone().or(Some(apart.centres)))
        }
    };
    loop {
        let first = match centres {
            Some(centres) => centres,
            None => on_sample.best_restart(fuzziness)?.centres,
        };
        let (solution, mut sums) = converge(table, prepared, first, fuzziness, options.tolerance)?;
        let has_empty = !empty_clusters(&sums, prepared, &solution.centres).is_empty();
        let collapsed = has_empty || on_sample.collapsed(&solution.centres)?;
        let safer_fuzziness = match fuzziness::lower(fuzziness).filter(|_| collapsed) {
            None => None,
            Some(lower) if options.fuzziness.is_some() => {
                Some(on_sample.keep_apart(lower.min(automatic()))?.fuzziness)
            }
            Some(lower) => {
                fuzziness = lower;
                centres = start.clone();
                continue;
            }
        };
        let Solution { centres: mut points, objective, progress, .. } = solution;
        if prepared.stats.has_gaps() && safer_fuzziness.is_none() {
            drop_empty(table, &mut points, &mut sums, &prepared.format)?;
        }
        let kind = PrototypeKind::FuzzyMean(FuzzyFigures { fuzziness, objective, safer_fuzziness });
        return Ok(Clustering { points, sums, kind, rule: Rule::Nearest, progress });
    }
}

/// Iterates on all rows, and labels them. A centre that ends up nearest to no row, as a twin does,
/// is moved to where rows are served worst, and the iterations go on.
fn converge(
    table: &mut Table,
    prepared: &Prepared,
    mut centres: Matrix,
    fuzziness: f64,
    tolerance: f64,
) -> Result<(Solution, Sums)> {
    let mut relocations_left = RELOCATIONS + centres.len().ilog2() as usize;
    let mut iterations = 0;
    loop {
        let step = Step::new(centres, fuzziness, &prepared.extent, &table.space, 1.0);
        let solution =
            c_means(step, tolerance, prepared.max_iter - iterations, |step| table.run(step))?;
        iterations += solution.progress.iterations;
        let sums = assign(table, &solution.centres, &prepared.format)?;
        let empty = empty_clusters(&sums, prepared, &solution.centres);
        if empty.is_empty() || relocations_left == 0 {
            let progress = Progress { iterations, ..solution.progress };
            return Ok((Solution { progress, ..solution }, sums));
        }
        if prepared.stats.has_gaps() {
            // The rows that are served worst may all have gaps.
            table.run(&Recast::AdmitIncomplete)?;
        }
        centres = relocated(table, &solution.centres, &empty)?;
        relocations_left -= 1;
    }
}

fn empty_clusters(sums: &Sums, prepared: &Prepared, centres: &Matrix) -> Vec<usize> {
    (0..centres.len()).filter(|&cluster| sums.weight(&prepared.format, cluster) == 0.0).collect()
}

/// Moves each empty centre halfway between another centre and that cluster's farthest row. A centre
/// placed on a row would stick to it. If too few clusters can be split, some are left as they are.
fn relocated(table: &mut Table, centres: &Matrix, empty: &[usize]) -> Result<Matrix> {
    let pass = BestRows::new(
        (vec![Labelling::new(centres, None, None)], 0),
        std::slice::from_ref(centres),
        Goal::Farthest,
    );
    let farthest = table.run(&pass)?.remove(0);
    let mut to_split = Vec::from_iter((0..farthest.len()).filter(|&c| farthest[c].score > 0.0));
    to_split.sort_by(|&a, &b| farthest[b].score.total_cmp(&farthest[a].score));
    let mut moved = centres.clone();
    for (&cluster, split) in empty.iter().zip(to_split) {
        moved[cluster].copy_from_slice(&centres[split]);
        approach(&mut moved[cluster], &farthest[split].values, 0.5);
    }
    Ok(moved)
}
