//! The search among equilibria of a sample, for centres from which all rows end well.
//!
//! Independent chains each seed by k-means++, and breathe and swap on samples of rising size. The
//! best result on the largest sample wins. The number of chains depends on the effort alone, so the
//! result does not depend on the threads.

mod breathing;
mod level;
mod proposals;
mod random_swap;
mod samples;
mod solver;
pub(super) mod two_level;
mod work;

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::sampling::{PackedSample, pca};
use crate::seeding::Seeder;
use crate::table::Table;
use crate::tuning::search::*;
use crate::tuning::work::PARALLEL_VALUES;
use level::{Budget, Found, search_level};
use samples::Samples;

pub(super) fn search(table: &mut Table, prepared: &Prepared, effort: f64) -> Result<Matrix> {
    let clusters = prepared.clusters;
    let samples = Samples::draw(table, prepared, clusters, effort)?;
    search_samples(&samples, table, prepared, clusters, effort)
}

fn search_samples(
    samples: &Samples,
    table: &Table,
    prepared: &Prepared,
    clusters: usize,
    effort: f64,
) -> Result<Matrix> {
    // The root of the effort goes to larger samples. The rest is shared between more chains and deeper ones.
    let fourth_root = effort.sqrt().sqrt();
    let chains = (CHAINS * fourth_root).ceil().max(1.0) as usize;
    let chain_effort = effort.min(CHAINS * effort.sqrt() / chains as f64);
    let budgets = budgets(samples, prepared.stats.members.rows, clusters, chain_effort);

    let seed = prepared.seed;
    let executor = table.executor;
    let smallest = &samples.levels[0];
    let seeder = Seeder::new(smallest);
    let run_chain = |chain: usize| {
        let mut rng = Rng::new(seed, chain);
        let seeds = seeder.greedy(clusters, &mut rng, executor)?;
        let mut found = Found { cost: f64::INFINITY, means: smallest.sample.points(&seeds) };
        for (level, &budget) in samples.levels.iter().zip(&budgets) {
            found = search_level(level, &found.means, budget, &mut rng, executor)?;
        }
        Ok(found)
    };
    let results = executor.map(
        chains,
        smallest.len() as u64 * clusters as u64 * (1 + budgets[0].failures as u64)
            > PARALLEL_VALUES as u64,
        run_chain,
    )?;
    let best = results.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or_default();
    Ok(match &samples.basis {
        Some(basis) => pca::lift(&best.means, basis),
        None => best.means,
    })
}

/// A chain's budget on each level.
fn budgets(samples: &Samples, rows: u64, clusters: usize, effort: f64) -> Vec<Budget> {
    let largest = &samples.levels[samples.levels.len() - 1].sample.rows;
    let one_pass = work::screening(largest.len(), largest.width(), clusters) as f64;
    let for_small_table = SMALL_TABLE_WORK / (1.0 + rows as f64 / TELLING_ROWS);
    // Depth pays most where passes are dear.
    let work = effort * (effort.max(1.0) * PASSES * one_pass + for_small_table);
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
