//! One fit from start to end: prepare the rows, run the method, describe the clusters.

use crate::error::{Error, Result};
use crate::kernel::load;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::sums::two_to;
use crate::memory;
use crate::methods::assign::assign;
use crate::methods::context::Context;
use crate::methods::nash::{self, Start};
use crate::methods::{fuzzy, maxoids, medoids, restarts, trim};
use crate::options::{Init, Method, Options};
use crate::rows::Table;
use crate::rows::prepare::USUAL_REACH;
use crate::summary::{Fit, Found};

/// How far out a start may be, as a multiple of the rows' own range.
const MAX_START: f64 = 1e6;

/// Fits a model to the table. Afterwards [`Fit::labels`] reads the labels from the same table.
pub fn fit(table: &mut Table, options: &Options) -> Result<Fit> {
    options.check(table.len, table.width())?;
    memory::check_room(working_memory(table, options.clusters))?;
    memory::catch(|| run(table, options))
}

fn run(table: &mut Table, options: &Options) -> Result<Fit> {
    let context = Context::prepare(table, options)?;
    let start = starting_points(table, &context, options)?
        .map(|points| points.select(&Vec::from_iter(0..context.clusters)));
    let found = match (&options.method, &options.init) {
        (Method::Nash(algorithm), Some(Init::Labels(labels))) => {
            equilibrium(table, &context, Some(Start::Labels(labels, options.clusters)), algorithm)?
        }
        (Method::Nash(algorithm), _) => {
            equilibrium(table, &context, start.map(Start::Points), algorithm)?
        }
        (&Method::Maxoids { restarts, trim }, _) => {
            trim::bar_isolated(table, &context.census, &context.pilot, trim)?;
            rows_as_prototypes(table, &context, start, restarts, maxoids::update)?
        }
        (&Method::Medoids { restarts }, _) => {
            rows_as_prototypes(table, &context, start, restarts, medoids::update)?
        }
        (Method::Fuzzy(fuzzy), _) => {
            let (solution, sums) = fuzzy::fit(table, &context, start, fuzzy)?;
            let (points, iterations, converged) =
                (solution.centres.clone(), solution.iterations, solution.converged);
            Found { points, sums, hashes: None, fuzzy: Some(solution), iterations, converged }
        }
    };
    Fit::describe(table, &context, found, options)
}

fn equilibrium(
    table: &mut Table,
    context: &Context,
    start: Option<Start>,
    algorithm: &crate::Nash,
) -> Result<Found> {
    let (ledger, nash::Progress { iterations, converged }) =
        nash::fit(table, context, start, algorithm)?;
    let empty: Vec<usize> = ledger.empty_clusters().collect();
    let (mut points, mut sums) = (ledger.means.points, ledger.sums);
    // At an equilibrium every row is with its nearest mean, and a cluster is empty only if the
    // rows that `f64` can tell apart ran out.
    if converged && !empty.is_empty() {
        points = points.select(&Vec::from_iter(
            (0..points.len()).filter(|cluster| empty.binary_search(cluster).is_err()),
        ));
    }
    if !converged || !empty.is_empty() {
        sums = assign(table, &points, &context.grid)?;
    }
    Ok(Found { points, sums, hashes: None, fuzzy: None, iterations, converged })
}

fn rows_as_prototypes(
    table: &mut Table,
    context: &Context,
    start: Option<Matrix>,
    restarts: usize,
    update: restarts::Update,
) -> Result<Found> {
    let restarts::Run { prototypes, iterations, converged, .. } =
        restarts::best_run(table, context, start, restarts, update)?;
    let sums = assign(table, &prototypes.points, &context.grid)?;
    Ok(Found {
        points: prototypes.points,
        sums,
        hashes: Some(prototypes.hashes),
        fuzzy: None,
        iterations,
        converged,
    })
}

/// The start in working space, if it is given as points.
fn starting_points(table: &Table, context: &Context, options: &Options) -> Result<Option<Matrix>> {
    let space = &table.space;
    let points = match &options.init {
        None | Some(Init::Labels(_)) => return Ok(None),
        Some(Init::Points(values)) => {
            if let Some(problem) = values.iter().find_map(|&value| space.curve.problem(value)) {
                return Err(Error::Invalid(format!("a value in init {problem}")));
            }
            let mut points = Matrix::from_flat(space.width, values);
            space.enter(&mut points);
            points
        }
        Some(Init::Model(model)) => {
            let mut points = model.space.leave(model.points());
            load::centre(&mut points, &space.origin, &space.factor);
            points
        }
    };
    let reach = context.extent.reaches(space).into_iter().fold(0.0, f64::max);
    if !load::all_within(points.values(), MAX_START * reach.max(two_to(USUAL_REACH))) {
        return Err(Error::Invalid(
            "the start is too far from the rows; give it in the same units".into(),
        ));
    }
    Ok(Some(points))
}

/// An estimate of the bytes in samples, sums and buffers: all but the per-row state.
fn working_memory(table: &Table, clusters: usize) -> usize {
    let row = 8 * padded(table.width());
    let sampled = (table.len as usize).min((64 * clusters).max(1 << 14));
    let per_thread = row * (4 * clusters.min(table.len as usize) + 256);
    (4 * sampled * row).min((64 << 20) + (16 * clusters).max(1024) * row)
        + (table.team.threads() + 2) * per_thread
}
