//! A start for many clusters, whose cost grows with `k·√k` and not with `k²`.
//!
//! In the order of `√k` coarse clusters cut a sample into groups. Each group gets its share of the clusters
//! and is searched on its own, so the groups can run on as many threads.

use super::level::{Budget, search_level};
use super::samples::Samples;
use super::{search_samples, work};
use crate::error::Result;
use crate::kernel::matrix::{Matrix, padded};
use crate::methods::nash::lists::first::Groups;
use crate::methods::prepared::Prepared;
use crate::random::{Rng, combine};
use crate::sampling::PackedSample;
use crate::seeding::Seeder;
use crate::seeding::groups::Group;
use crate::table::Table;
use crate::tuning::lists::by_width;
use crate::tuning::sampling::MOST_VALUES;
use crate::tuning::search::{GROWTH, ROWS_PER_CLUSTER};
use crate::tuning::two_level::*;

/// Groups count their random streams from here, after those of the coarse search's chains.
const FIRST_STREAM: usize = 1 << 30;

/// The centres, and their groups. Rows that `f64` cannot tell apart may leave too few.
pub(in crate::methods::nash) fn search(
    table: &mut Table,
    prepared: &Prepared,
    effort: f64,
) -> Result<(Matrix, Groups)> {
    let &Prepared { clusters, seed, .. } = prepared;
    let executor = table.executor;
    let tuning = by_width(table.width());
    let coarse_clusters =
        (tuning.group_factor * clusters.isqrt().max(LEAST_GROUPS) as f64) as usize;
    let samples = Samples::draw(table, prepared, coarse_clusters, 0.0)?;
    // Better coarse clusters do not make a better start.
    let coarse = search_samples(&samples, table, prepared, coarse_clusters, 0.0)?;
    let sample = samples.larger(table, prepared, sample_size(prepared, table.width()))?;
    let groups = Group::all(&sample, &coarse, clusters, executor)?;

    let solve = |number: usize| {
        let group = &groups[number];
        let packed = PackedSample::new(sample.select(&group.rows));
        let mut rng = Rng::new(seed, FIRST_STREAM + number);
        let seeds = Seeder::new(&packed).greedy(group.clusters, &mut rng, executor)?;
        let one_pass = work::screening(packed.len(), coarse.width(), seeds.len());
        let work = (effort * tuning.swap_passes * one_pass as f64) as u64;
        let budget = Budget { work, failures: usize::MAX, searched: false };
        Ok(search_level(&packed, &packed.sample.points(&seeds), budget, &mut rng, executor)?.means)
    };
    let solved = executor.map(groups.len(), true, solve)?;

    // Neighbours that stand side by side would slow the search for nearest centres.
    let each = solved
        .iter()
        .enumerate()
        .flat_map(|(group, means)| means.rows().map(move |mean| (group, mean)));
    let mut centres = Vec::from_iter((0..).zip(each));
    centres.sort_unstable_by_key(|&(number, _)| combine(seed, number));
    let mut members = vec![Vec::new(); groups.len()];
    centres.iter().enumerate().for_each(|(number, &(_, (group, _)))| members[group].push(number));
    let points = Matrix::from_rows(coarse.width(), centres.iter().map(|&(_, (_, mean))| mean));
    let coarse = coarse.select(&Vec::from_iter(groups.iter().map(|group| group.coarse)));
    Ok((points, Groups { coarse, members }))
}

fn sample_size(prepared: &Prepared, width: usize) -> usize {
    let affordable = (MOST_VALUES / padded(width)).max(LEAST_PER_CLUSTER * prepared.clusters);
    affordable.min(((1.0 + GROWTH) * ROWS_PER_CLUSTER as f64) as usize * prepared.clusters)
}
