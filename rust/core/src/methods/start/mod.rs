//! Centres to start from, found on samples.
//!
//! With few clusters it pays to `search`. Independent chains each seed by k-means++, and breathe and swap on
//! samples of rising size, and the best result on the largest wins. The number of chains depends on the
//! effort alone, so the result does not depend on the threads. With many clusters, plain `seeds` do.

mod breathing;
mod level;
mod proposals;
mod random_swap;
mod sampler;
mod samples;
mod solver;
mod tiny;
mod work;

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;
use crate::sampling::{PackedSample, Sample, pca};
use crate::seeding::Seeder;
use crate::table::Table;
use crate::tuning::work::PARALLEL_VALUES;
pub(crate) use level::improved_labels;
use level::{Settled, search_level};
pub(crate) use sampler::Sampler;
use samples::Samples;
use work::Budget;
pub(crate) use work::screening;

/// At effort 1 the search's budget fades to nothing at this many clusters, or at a quarter of that on a wide
/// table. Relocation does as well from there.
const MOST_CLUSTERS: f64 = 176.0;
const NARROW_FEATURES: f64 = 48.0;

/// Chains at effort 1, and the work of each in passes over its larger sample. More chains make a bad result
/// rarer, and each goes less deep.
const CHAINS: f64 = 2.0;
const PASSES: f64 = 13.0;

/// A small table has nothing else to spend time on, and gets these further passes, and this work for each
/// cluster. One of the third figure's rows gets half.
const SMALL_TABLE_PASSES: f64 = 700.0;
const SMALL_TABLE_WORK: f64 = 2e5;
const SMALL_TABLE_ROWS: f64 = 4500.0;

/// Swaps that may fail in a row, per pair of clusters.
const FAILURES_PER_PAIR: f64 = 3.0;
/// A tiny problem has few equilibria, and often comes by the thousand as the groups of a frame. So where
/// `rows · k²` is under this, the failures fall with the square of that size.
const TINY_PROBLEM: f64 = 4800.0;

/// Plain seeds are placed in groups of at least this many.
const SEEDS_PER_GROUP: usize = 32;

/// What a search found.
pub(crate) struct Searched {
    pub centres: Matrix,
    /// How many of the table's rows its largest sample stands for.
    pub rows: f64,
    /// Whether it had its whole budget, and so few clusters that relocation would add nothing.
    pub is_thorough: bool,
    /// Whether it saw only the leading principal directions.
    pub is_projected: bool,
}

/// There is no search without effort, or with too many clusters for it.
pub(crate) fn search(
    table: &mut Table,
    sampler: &mut Sampler,
    effort: f64,
) -> Result<Option<Searched>> {
    let (clusters, seed) = (sampler.prepared.clusters, sampler.prepared.seed);
    let most = MOST_CLUSTERS * (0.25 + 0.75 * narrowness(table.width()));
    let fading = (2.0 - 2.0 * clusters as f64 / (most * effort.sqrt().max(1.0))).min(1.0);
    if effort * fading <= 0.0 {
        return Ok(None);
    }
    let effort = effort * fading;
    let samples = Samples::draw(table, sampler, effort)?;
    // The root of the effort goes to larger samples. The rest is shared between more chains and deeper ones.
    let chains = (CHAINS * effort.sqrt().sqrt()).ceil() as usize;
    let chain_effort = effort.min(CHAINS * effort.sqrt() / chains as f64);
    let budgets = budgets(&samples, sampler.prepared.stats.members.rows, clusters, chain_effort);

    let executor = table.executor;
    let smallest = &samples.levels[0];
    let run_chains = || {
        let seeder = Seeder::new(smallest);
        let run_chain = |chain: usize| {
            let mut rng = Rng::new(seed, chain);
            let seeds = seeder.greedy(clusters, &mut rng, executor)?;
            let mut found = Settled { cost: f64::INFINITY, means: smallest.sample.points(&seeds) };
            for (level, &budget) in samples.levels.iter().zip(&budgets) {
                found = search_level(level, &found.means, budget, &mut rng, executor)?;
            }
            Ok(found)
        };
        executor.map(
            chains,
            smallest.len() * clusters * (1 + budgets[0].failures) > PARALLEL_VALUES,
            run_chain,
        )
    };
    let largest = &samples.levels[samples.levels.len() - 1].sample;
    let results = tiny::search(largest, clusters, (chains, chain_effort), seed, executor)
        .unwrap_or_else(run_chains)?;
    let best = results.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or_default();
    let centres = samples.basis.as_ref().map(|basis| pca::lift(&best.means, basis));
    Ok(Some(Searched {
        is_projected: centres.is_some(),
        centres: repeated(&centres.unwrap_or(best.means), clusters),
        rows: samples.rows,
        is_thorough: 2.0 * clusters as f64 <= most && effort >= 1.0,
    }))
}

/// The rows that `seeds` looks at. Wide ones cost more, and gain less from a good seeding.
pub(crate) fn seeding_rows(width: usize, clusters: usize) -> f64 {
    ((256 / width).clamp(4, 12) * (clusters + 16)) as f64
}

/// Greedy k-means++ and one Lloyd step on a few rows for each cluster, which are taken from `drawn` if there is one.
pub(crate) fn seeds(
    table: &mut Table,
    sampler: &mut Sampler,
    drawn: Option<&Sample>,
) -> Result<Matrix> {
    let (clusters, seed) = (sampler.prepared.clusters, sampler.prepared.seed);
    let rows = seeding_rows(table.width(), clusters);
    let own = drawn.is_none().then(|| sampler.sample(table, rows)).transpose()?;
    let sample = drawn.or(own.as_ref()).expect("one of the two was drawn");
    let stride = (sample.rows.len() / rows as usize).max(1);
    let packed = PackedSample::new(
        sampler.simplified(sample.select(&Vec::from_iter((0..sample.rows.len()).step_by(stride)))),
    );
    let per_group = clusters.isqrt().max(SEEDS_PER_GROUP);
    let seeds = Seeder::new(&packed).seed(
        clusters,
        4,
        per_group,
        &mut Rng::new(seed, 0),
        table.executor,
    )?;
    let points = packed.sample.points(&seeds);
    let labels = packed.labels(&points, table.executor)?;
    Ok(repeated(&packed.sample.means(&labels, points), clusters))
}

/// Swaps pay most on a narrow table, where each stirs few rows.
fn narrowness(width: usize) -> f64 {
    ((NARROW_FEATURES + 2.0) / (NARROW_FEATURES + width as f64)).min(1.0)
}

/// Rows that `f64` cannot tell apart may leave too few centres. The clusters of their repeats start empty.
pub(crate) fn repeated(centres: &Matrix, clusters: usize) -> Matrix {
    centres.select(&Vec::from_iter((0..clusters).map(|cluster| cluster % centres.len())))
}

/// A chain's budget on each level.
fn budgets(samples: &Samples, rows: u64, clusters: usize, effort: f64) -> Vec<Budget> {
    let largest = &samples.levels[samples.levels.len() - 1].sample.rows;
    let one_pass = work::screening(largest.len(), largest.width(), clusters) as f64;
    let for_small_table = (SMALL_TABLE_PASSES * one_pass + SMALL_TABLE_WORK * clusters as f64)
        * narrowness(largest.width())
        / (1.0 + (rows as f64 / SMALL_TABLE_ROWS).powi(2));
    // Depth pays most where passes are dear. In the plane, equilibria differ in many places at once.
    let passes = effort.max(1.0) * (PASSES + 220.0 / largest.width().max(2).pow(2) as f64);
    let work = effort * (passes * one_pass + for_small_table);
    // A second level gets up to half, and nothing if it has no more rows to tell of.
    let second_share = (1.0 - samples.levels[0].len() as f64 / largest.len() as f64).max(0.0) / 2.0;
    let budget = |(level, sample): (usize, &PackedSample)| Budget {
        work: (work * if level == 0 { 1.0 - second_share } else { second_share }) as u64,
        failures: patience(sample.len(), clusters, effort),
        searched: level > 0,
    };
    samples.levels.iter().enumerate().map(budget).collect()
}

/// How many swaps in a row may fail. There are about k² different swaps to try.
fn patience(rows: usize, clusters: usize, effort: f64) -> usize {
    let k = clusters as f64;
    let size = (effort.max(1.0) * rows as f64 * k * k / TINY_PROBLEM).min(1.0);
    (effort.min(1.0) * (k * k * FAILURES_PER_PAIR * size * size).ceil()) as usize
}
