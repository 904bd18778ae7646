//! The search among equilibria of a sample, for centres from which all rows end well.
//!
//! Independent chains each seed by k-means++, and run random swap on samples of rising size. The
//! best result on the largest sample wins. The number of chains depends on the effort alone, so the
//! result does not depend on the threads.

mod random_swap;
mod samples;
mod solver;
pub(super) mod two_level;
mod work;

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::sampling::pca;
use crate::seeding::{Seeder, greedy_trials};
use crate::table::Table;
use crate::tuning::search::*;
use random_swap::{Budget, Found, random_swap};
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
    let chains = if effort > 0.0 { CHAINS * effort.sqrt().ceil() as usize } else { 1 };
    let chain_effort = CHAINS as f64 * effort / chains as f64;
    let budgets =
        budgets(samples, usual_work(samples, table, prepared, clusters), clusters, chain_effort);

    let seed = prepared.seed;
    let executor = table.executor;
    let smallest = &samples.levels[0];
    let seeder = Seeder::new(smallest);
    let run_chain = |chain: usize| {
        let mut rng = Rng::new(seed, chain);
        let seeds = seeder.seed(clusters, greedy_trials(clusters), &mut rng, executor)?;
        let mut found = Found { cost: f64::INFINITY, means: smallest.sample.rows.select(&seeds) };
        for (level, &budget) in samples.levels.iter().zip(&budgets) {
            found = random_swap(level, &found.means, budget, &mut rng, executor)?;
        }
        Ok(found)
    };
    let results = executor.map(chains, smallest.len() * clusters > PARALLEL_SIZE, run_chain)?;
    let best = results.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or_default();
    Ok(match &samples.basis {
        Some(basis) => pca::lift(&best.means, basis),
        None => best.means,
    })
}

/// A chain's budget on each level. The last of several only compares the chains.
fn budgets(samples: &Samples, usual_work: u64, clusters: usize, effort: f64) -> Vec<Budget> {
    let searched_levels = (samples.levels.len() - 1).max(1);
    let work = (effort * usual_work as f64) as u64 / searched_levels as u64;
    let budget = |level: usize| {
        let failures = (effort * patience(samples.levels[level].len(), clusters)) as usize;
        if level < searched_levels {
            Budget { work, failures, searched: level > 0 }
        } else {
            Budget::NONE
        }
    };
    (0..samples.levels.len()).map(budget).collect()
}

/// A chain's work at effort 1.
fn usual_work(samples: &Samples, table: &Table, prepared: &Prepared, clusters: usize) -> u64 {
    if samples.plan.is_none() {
        return WHOLE_WORK;
    }
    let largest = &samples.levels[samples.levels.len() - 1].sample.rows;
    let table_pass = work::screening(prepared.stats.rows as usize, table.width(), clusters);
    let sample_pass = work::screening(largest.len(), largest.width(), clusters);
    table_pass.min(MOST_PASSES * sample_pass).max(LEAST_WORK)
}

/// How many swaps in a row may fail at effort 1. There are about k² different swaps to try.
fn patience(rows: usize, clusters: usize) -> f64 {
    let k = clusters as f64;
    let size = (rows as f64 / TINY_ROWS).max(1.0);
    let usual = FAILURES_PER_CLUSTER * k + FAILURES_PER_PAIR * k * k;
    let tiny = size * size * (TINY_FAILURES + k.powi(4) / TINY_DIVISOR);
    usual.min(tiny)
}
