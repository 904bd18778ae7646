//! One fit from start to end: prepare the rows, run the method, describe the clusters.

use crate::error::{Error, Problem, Result};
use crate::kernel::fixed_point::two_to;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::{TILE, convert};
use crate::methods::exemplar::{incomplete, maxoids, medoids, restarts, trim};
use crate::methods::kmeans::{self, Nash, Start};
use crate::methods::prepared::{Preparation, Prepared};
use crate::methods::size_limits::{self, Request, SizeLimits};
use crate::methods::{Clustering, archetypes, fuzzy};
use crate::model::summary::Numbering;
use crate::model::{Fit, Model, NO_LABEL};
use crate::nearest::Rule;
use crate::options::{Feature, Init, Method, Options};
use crate::random::combine;
use crate::runtime::memory;
use crate::stats::precision::USUAL_REACH;
use crate::table::{Scale, Space, Table};
use crate::tuning::sampling::{BOTTOM_K_PER_CLUSTER, MOST_VALUES};
use crate::tuning::work::CACHED_VALUES;

/// How far out a start may be, as a multiple of the rows' own range.
const MAX_START: f64 = 1e6;

/// Fits a model to the table. Afterwards [`Fit::labels`] reads the labels from the same table.
pub fn fit(table: &mut Table, options: &Options) -> Result<Fit> {
    options.check(table.len, table.width())?;
    memory::check_room(working_memory(table, options.clusters))?;
    let mut best = fit_once(table, options, options.seed);
    for repeat in 1..options.repeats {
        if best.as_ref().is_err_and(|error| !matches!(error, Error::LimitsNotMet(_))) {
            break;
        }
        match (fit_once(table, options, combine(options.seed, repeat as u64)), &mut best) {
            (Ok(other), Ok(best)) if best.error() <= other.error() => best.forget_table(),
            (Err(Error::LimitsNotMet(_)), best) => best.iter_mut().for_each(Fit::forget_table),
            (other, best) => *best = other,
        }
    }
    // The search for equal sizes goes further, and may end within the limits.
    if let (Err(Error::LimitsNotMet(_)), Some(limits)) = (&best, options.size_limits) {
        let size_limits = Some(SizeLimits { least: 0.0, most: 1.0 / options.clusters as f64 });
        match fit_once(table, &Options { size_limits, ..options.clone() }, options.seed) {
            Ok(equal)
                if equal
                    .shares
                    .iter()
                    .all(|share| (limits.least..=limits.most).contains(share)) =>
            {
                return Ok(equal);
            }
            Ok(_) | Err(Error::LimitsNotMet(_) | Error::TooHeavy { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    best
}

fn fit_once(table: &mut Table, options: &Options, seed: u64) -> Result<Fit> {
    memory::catch(|| {
        let prepared = &mut Prepared::new(table, &Preparation { seed, ..options.preparation() })?;
        let clustering = cluster(table, prepared, options)?;
        let numbering = match &options.init {
            None | Some(Init::Random) => Numbering::ByWeight,
            Some(Init::Points(_) | Init::Labels(_)) => Numbering::AsStarted,
            Some(Init::Model(earlier)) => {
                let prices = earlier.prices_in(&table.space);
                let rule = prices.map_or_else(|| earlier.rule.clone(), Rule::Priced);
                Numbering::Inherited(points_in(&table.space, earlier), rule)
            }
        };
        Fit::describe(table, prepared, clustering, options.missing, numbering)
    })
}

/// Writes each row's best response under the given labels, and how much the sum of squares would
/// fall if it alone moved. A row that would take no part in a fit gets [`NO_LABEL`] and NaN.
///
/// The scaling is learnt as a fit learns it, from the rows that take part.
pub fn best_response(
    table: &mut Table,
    labels: &[u32],
    clusters: usize,
    (scale, features): (Scale, Vec<Feature>),
    best: &mut [u32],
    gains: &mut [f64],
) -> Result<()> {
    let options =
        Options { scale, features, ..Options::new(Method::Nash(Nash::Sequential), clusters) };
    options.check(table.len, table.width())?;
    [labels.len(), best.len(), gains.len()].into_iter().try_for_each(|len| table.check_len(len))?;
    best.fill(NO_LABEL);
    gains.fill(f64::NAN);
    memory::catch(|| {
        let prepared = Prepared::new(table, &options.preparation())?;
        kmeans::best_response::best_responses(table, &prepared, (labels, clusters), best, gains)
    })
}

/// The share of the rows' variance, in the model's scaled space, that their mixtures of its prototypes
/// explain. Only rows that would take part in a fit count.
pub fn explained_variance(table: &mut Table, model: &Model) -> Result<f64> {
    model.check_mixable()?;
    let options = Options {
        init: Some(Init::Model(Box::new(model.clone()))),
        missing: model.missing,
        ..Options::new(Method::Nash(Nash::Sequential), model.clusters())
    };
    options.check(table.len, table.width())?;
    memory::catch(|| {
        let prepared = Prepared::new(table, &options.preparation())?;
        archetypes::explained_variance(table, &prepared, &points_in(&table.space, model))
    })
}

fn cluster(table: &mut Table, prepared: &mut Prepared, options: &Options) -> Result<Clustering> {
    let start = starting_points(table, prepared, options)?;
    if let Method::Maxoids { .. } | Method::Medoids { .. } | Method::Archetypes(_) = options.method
    {
        incomplete::admit_if_needed(table, prepared)?;
    }
    match options.method {
        Method::Maxoids { restarts, trim } => {
            trim::bar_isolated(table, &prepared.stats, &prepared.bottom_k, trim)?;
            restarts::fit(table, prepared, start, restarts, maxoids::k_maxoids)
        }
        Method::Medoids { restarts } => medoids::fit(table, prepared, start, restarts),
        Method::Nash(ref algorithm) => {
            let start = match (&options.init, algorithm) {
                (Some(Init::Labels(labels)), _) => Some(Start::Labels(labels, options.clusters)),
                (None, &Nash::FuzzySequential { fuzziness }) => {
                    Some(Start::Points(fuzzy::seeded_centres(table, prepared, fuzziness)?))
                }
                _ => start.map(Start::Points),
            };
            match (algorithm, options.size_limits) {
                // With fewer distinct rows than clusters, each row gets its own.
                (&Nash::Auto { effort, tolerance }, Some(limits))
                    if prepared.clusters == options.clusters =>
                {
                    let prices = match &options.init {
                        Some(Init::Model(model)) => model.prices_in(&table.space),
                        _ => None,
                    };
                    let request = Request { limits, effort, tolerance, prices };
                    size_limits::fit(table, prepared, start, request)
                }
                _ => kmeans::fit(table, prepared, start, algorithm),
            }
        }
        Method::Archetypes(ref options) => {
            trim::bar_isolated(table, &prepared.stats, &prepared.bottom_k, options.trim)?;
            archetypes::fit(table, prepared, start, options)
        }
        Method::Fuzzy(ref options) => fuzzy::fit(table, prepared, start, options),
    }
}

/// The start in working space, if it is given as points. If there are fewer distinct rows than
/// points, the last points are dropped.
fn starting_points(
    table: &mut Table,
    prepared: &Prepared,
    options: &Options,
) -> Result<Option<Matrix>> {
    let space = &table.space;
    let points = match &options.init {
        None | Some(Init::Labels(_)) => return Ok(None),
        Some(Init::Random) => return prepared.random_rows(table).map(Some),
        Some(Init::Points(values)) => {
            let problems = values
                .iter()
                .enumerate()
                .filter_map(|(at, &value)| space.problem(at % space.width, value));
            if let Some(problem) =
                { problems }.find(|&problem| problem != Problem::Missing || !space.gaps.exist())
            {
                return Err(Error::Invalid(format!("a value in init {problem}")));
            }
            let mut points = Matrix::from_flat(space.width, values);
            space.enter(&mut points);
            space.gaps.fill(&mut points);
            points
        }
        Some(Init::Model(model)) => points_in(space, model),
    };
    let reach = prepared.extent.reaches(space).into_iter().fold(two_to(USUAL_REACH), f64::max);
    if !convert::all_within(points.values(), MAX_START * reach) {
        return Err(Error::Invalid(
            "the start is too far from the rows; give it in the same units".into(),
        ));
    }
    Ok(Some(points.select(&Vec::from_iter(0..prepared.clusters))))
}

/// A model's prototypes in another space with the same scaling.
fn points_in(space: &Space, model: &Model) -> Matrix {
    let mut points = model.space.leave(model.points());
    convert::centre(&mut points, &space.origin, &space.factor);
    points
}

/// A rough estimate of the bytes in samples, sums and buffers: all but the per-row state. It lets a
/// fit that cannot have them fail before it starts.
fn working_memory(table: &Table, clusters: usize) -> usize {
    // Rows and centres are each held in several forms: fetched, padded, rounded, transposed, summed.
    const FORMS: usize = 4;
    let row = FORMS * size_of::<f64>() * padded(table.width());
    let rows = table.len as usize;
    let sample = (MOST_VALUES / padded(table.width())).max(BOTTOM_K_PER_CLUSTER * clusters);
    // Threads share the sums of centres that their caches cannot hold.
    let per_thread = clusters.min(CACHED_VALUES / padded(table.width())) + TILE;
    let threads = table.executor.threads().min(rows.div_ceil(TILE));
    row * (sample.min(rows) + clusters.min(rows) + threads * per_thread)
}
