//! Greedy k-means++ (Arthur and Vassilvitskii) on a sample.

mod groups;

use crate::error::Result;
use crate::kernel::margin::Margin;
use crate::kernel::simd::dispatch;
use crate::kernel::tile::{MAYBE_FAR, PackedPoints, Tile};
use crate::kernel::{TILE, distance};
use crate::random::Rng;
use crate::runtime::{Executor, memory};
use crate::sampling::PackedSample;
use groups::Group;

/// k-means++ places many seeds in groups of about this many. Larger groups seed a little better, and each
/// seed costs a pass over its group.
pub(crate) const SEEDS_PER_GROUP: usize = 512;

/// A screened distance under this many times its error is measured again in `f64`.
const TRUSTED_ERRORS: f32 = 8.0;

type TileOfCosts = [f64; TILE];

/// A sample, transposed once for any number of seedings.
pub(crate) struct Seeder<'a> {
    packed: &'a PackedSample,
    tiles: Vec<Tile>,
    /// Spare lanes hold zero.
    weights: Vec<TileOfCosts>,
}

/// Each row's weighted squared distance to its nearest seed, and each tile's sum of those.
struct SeedCosts {
    rows: Vec<TileOfCosts>,
    tiles: Vec<f64>,
}

impl SeedCosts {
    /// The costs before there is a seed.
    fn unseeded(len: usize) -> SeedCosts {
        let mut rows = memory::filled(len.div_ceil(TILE), [f64::INFINITY; TILE]);
        rows.as_flattened_mut()[len..].fill(0.0);
        SeedCosts { tiles: vec![f64::INFINITY; rows.len()], rows }
    }

    fn total(&self) -> f64 {
        self.tiles.iter().sum()
    }

    /// A row, with probability in proportion to its cost, unless all costs are zero.
    fn draw(&self, rng: &mut Rng) -> Option<usize> {
        let tile = rng.weighted(self.tiles.iter().copied())?;
        Some(tile * TILE + rng.weighted(self.rows[tile].iter().copied())?)
    }
}

/// The number of candidates for each seed that Arthur and Vassilvitskii suggest.
pub(crate) fn usual_trials(clusters: usize) -> usize {
    2 + (clusters as f64).ln() as usize
}

impl<'a> Seeder<'a> {
    pub fn new(packed: &'a PackedSample) -> Self {
        let transpose = |rows: &[u32]| {
            let mut tile = Tile::default();
            tile.pack(packed.rounded(), rows);
            tile
        };
        let tiles = memory::collect(packed.all().chunks(TILE).map(transpose));
        let mut weights = memory::filled(tiles.len(), [0.0; TILE]);
        weights.as_flattened_mut()[..packed.len()].copy_from_slice(&packed.sample.weights);
        Seeder { packed, tiles, weights }
    }

    /// As `seed`, with the usual trials and groups.
    pub fn greedy(
        &self,
        clusters: usize,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<Vec<usize>> {
        self.seed(clusters, usual_trials(clusters), SEEDS_PER_GROUP, rng, executor)
    }

    /// Up to `clusters` rows of the sample that are apart from each other. Each is the best of
    /// `trials` candidates drawn by their share of the sum of squares.
    pub fn seed(
        &self,
        clusters: usize,
        trials: usize,
        per_group: usize,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<Vec<usize>> {
        if clusters >= 2 * per_group {
            let seeds =
                self.seed_in_groups(clusters, clusters / per_group, trials, rng, executor)?;
            // A group whose rows are not all apart may leave its share unused.
            if seeds.len() == clusters.min(self.packed.len()) {
                return Ok(seeds);
            }
        }
        self.seed_at_once(clusters, trials, rng, executor)
    }

    /// Each seed costs a pass over its group, and not over a sample that grows with the clusters.
    fn seed_in_groups(
        &self,
        clusters: usize,
        groups: usize,
        trials: usize,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<Vec<usize>> {
        let sample = &self.packed.sample;
        let coarse = self.seed_at_once(groups, trials, rng, executor)?;
        let coarse = sample.points(&coarse);
        let groups = Group::all(sample, &coarse, clusters, executor)?;
        let seed = rng.below(u32::MAX as usize) as u64;
        let seed_group = |number: usize| {
            let Group { rows, clusters, .. } = &groups[number];
            let packed = PackedSample::new(sample.select(rows));
            let rng = &mut Rng::new(seed, number);
            let seeds = Seeder::new(&packed).seed_at_once(*clusters, trials, rng, executor)?;
            Ok(Vec::from_iter(seeds.into_iter().map(|seed| rows[seed])))
        };
        let mut seeds = executor.map(groups.len(), true, seed_group)?.concat();
        // Neighbours that stand side by side would slow the search for nearest centres.
        seeds.sort_unstable_by_key(|&row| (sample.hashes[row], row));
        Ok(seeds)
    }

    fn seed_at_once(
        &self,
        clusters: usize,
        trials: usize,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<Vec<usize>> {
        let len = self.packed.len();
        let mut seeds = Vec::new();
        let mut costs = SeedCosts::unseeded(len);
        let mut outcomes = Vec::from_iter((0..trials).map(|_| SeedCosts::unseeded(len)));
        let mut candidates =
            Vec::from_iter(rng.weighted(self.packed.sample.weights.iter().copied()));
        while !candidates.is_empty() && seeds.len() < clusters {
            executor.check()?;
            self.try_candidates(&candidates, &costs, &mut outcomes);
            let totals = outcomes[..candidates.len()].iter().map(SeedCosts::total).enumerate();
            let (best, _) = totals.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
            seeds.push(candidates[best]);
            std::mem::swap(&mut costs, &mut outcomes[best]);
            candidates = (0..trials).filter_map(|_| costs.draw(rng)).collect();
        }
        Ok(seeds)
    }

    /// Finds what the costs would be if each candidate in turn became a seed.
    fn try_candidates(&self, candidates: &[usize], costs: &SeedCosts, outcomes: &mut [SeedCosts]) {
        let rows = &self.packed.sample.rows;
        let points = self.packed.sample.points(candidates);
        let packed = PackedPoints::new(&points);
        let margin = Margin::new(rows.width());
        let mut screened = vec![[0.0; TILE]; candidates.len()];
        dispatch!(_s => for (t, tile) in self.tiles.iter().enumerate() {
            tile.distances(&packed, &mut screened);
            let (weights, before) = (&self.weights[t], &costs.rows[t]);
            let mut trusted = [0.0; TILE];
            for lane in 0..TILE {
                trusted[lane] = TRUSTED_ERRORS * margin.absolute(tile.norms[lane]);
            }
            for (c, screened) in screened.iter().enumerate() {
                let is_trusted =
                    |lane: usize| (screened[lane] >= trusted[lane]) & (screened[lane] < MAYBE_FAR);
                let mut after = [0.0; TILE];
                let mut unsure = false;
                for lane in 0..TILE {
                    let cost = weights[lane] * f64::from(screened[lane]);
                    after[lane] = if cost < before[lane] { cost } else { before[lane] };
                    unsure |= !is_trusted(lane);
                }
                if unsure {
                    for lane in (0..tile.len()).filter(|&lane| !is_trusted(lane)) {
                        let exact = distance::squared(&rows[t * TILE + lane], &points[c]);
                        after[lane] = before[lane].min(weights[lane] * exact);
                    }
                }
                outcomes[c].rows[t] = after;
                outcomes[c].tiles[t] = sum_by_halves(after);
            }
        })
    }
}

/// An order of addition that vectorises, and is the same at any vector width.
#[inline(always)]
fn sum_by_halves(mut lanes: TileOfCosts) -> f64 {
    for half in [32, 16, 8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}
