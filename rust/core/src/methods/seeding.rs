//! Greedy k-means++ on a sample.

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::{Margin, Probe, Screen};
use crate::kernel::simd::dispatch;
use crate::kernel::tile::{MAYBE_FAR, Narrow, Targets, Tile};
use crate::kernel::{TILE, distance, load, set_bits};
use crate::memory;
use crate::random::Rng;
use crate::rows::sample::Sample;
use crate::team::Team;

/// A screened distance under this many times its error is measured again in `f64`.
const TRUSTED_ERRORS: f32 = 8.0;

type Lanes = [f64; TILE];

/// A sample, packed once for any number of seedings.
pub(crate) struct Seeder<'a> {
    sample: &'a Sample,
    tiles: Vec<Tile>,
    /// Spare lanes hold zero.
    weights: Vec<Lanes>,
}

/// The usual number of candidates for each seed.
pub(crate) fn greedy_trials(clusters: usize) -> usize {
    2 + (clusters as f64).ln() as usize
}

impl<'a> Seeder<'a> {
    pub fn new(sample: &'a Sample) -> Self {
        let (len, width) = (sample.rows.len(), sample.rows.width());
        let (mut values, origin) = (memory::zeros(len * width), vec![0.0; width]);
        load::narrow(&sample.rows, &mut values);
        let pack = |rows: &[u32]| {
            let mut tile = Tile::default();
            tile.pack(Narrow { values: &values, origin: &origin, unit: 1.0 }, rows);
            tile
        };
        let tiles: Vec<Tile> = (0..len as u32).collect::<Vec<_>>().chunks(TILE).map(pack).collect();
        let mut weights = vec![[0.0; TILE]; tiles.len()];
        weights.as_flattened_mut()[..len].copy_from_slice(&sample.weights);
        Seeder { sample, tiles, weights }
    }

    /// Up to `clusters` rows of the sample that are apart from each other. Each is the best of
    /// `trials` candidates drawn by their share of the sum of squares.
    pub fn seed(
        &self,
        clusters: usize,
        trials: usize,
        rng: &mut Rng,
        team: &Team,
    ) -> Result<Vec<usize>> {
        let mut seeds = Vec::new();
        let mut candidates = Vec::from_iter(rng.weighted(self.sample.weights.iter().copied()));
        // Each row's weighted squared distance to its nearest seed, now and under each candidate.
        let mut costs = memory::filled(self.tiles.len(), [f64::INFINITY; TILE]);
        costs.as_flattened_mut()[self.sample.rows.len()..].fill(0.0);
        let mut offers =
            Vec::from_iter((0..trials).map(|_| memory::collect(costs.iter().copied())));
        let mut subtotals = vec![vec![0.0; self.tiles.len()]; trials];
        while !candidates.is_empty() && seeds.len() < clusters {
            team.check()?;
            self.offer(&candidates, &costs, &mut offers, &mut subtotals);
            let totals =
                subtotals[..candidates.len()].iter().map(|parts| parts.iter().sum::<f64>());
            let best =
                totals.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
            seeds.push(candidates[best]);
            std::mem::swap(&mut costs, &mut offers[best]);
            let draw = |_| {
                let tile = rng.weighted(subtotals[best].iter().copied())?;
                Some(tile * TILE + rng.weighted(costs[tile].iter().copied())?)
            };
            candidates = (0..trials).filter_map(draw).collect();
        }
        Ok(seeds)
    }

    /// Each row's nearest point.
    pub fn labels(&self, points: &Matrix, team: &Team) -> Result<Vec<usize>> {
        let (probe, mut screen, mut labels) = (Probe::new(points), Screen::default(), Vec::new());
        for tile in &self.tiles {
            team.check()?;
            screen.run(tile, &probe, None);
            let first = labels.len();
            labels.extend(screen.first[..tile.len()].iter().map(|&label| label as usize));
            for lane in set_bits(screen.doubtful) {
                labels[first + lane] =
                    screen.nearest(lane, &self.sample.rows[first + lane], points);
            }
        }
        Ok(labels)
    }

    /// Finds every row's cost, and every tile's, if each candidate in turn became a seed.
    fn offer(
        &self,
        candidates: &[usize],
        costs: &[Lanes],
        offers: &mut [Vec<Lanes>],
        subtotals: &mut [Vec<f64>],
    ) {
        let rows = &self.sample.rows;
        let (targets, margin) = (Targets::new(&rows.select(candidates)), Margin::new(rows.width()));
        let mut screened = vec![[0.0; TILE]; candidates.len()];
        dispatch!(_s => for (t, tile) in self.tiles.iter().enumerate() {
            tile.distances(&targets, &mut screened);
            let (weights, costs) = (&self.weights[t], &costs[t]);
            let mut trusted = [0.0; TILE];
            for lane in 0..TILE {
                trusted[lane] = TRUSTED_ERRORS * margin.absolute(tile.norms[lane]);
            }
            for (c, screened) in screened.iter().enumerate() {
                let is_trusted =
                    |lane: usize| (screened[lane] >= trusted[lane]) & (screened[lane] < MAYBE_FAR);
                let (mut offer, mut unsure) = ([0.0; TILE], false);
                for lane in 0..TILE {
                    let cost = weights[lane] * f64::from(screened[lane]);
                    offer[lane] = if cost < costs[lane] { cost } else { costs[lane] };
                    unsure |= !is_trusted(lane);
                }
                if unsure {
                    for lane in (0..tile.len()).filter(|&lane| !is_trusted(lane)) {
                        let exact = distance::squared(&rows[t * TILE + lane], &rows[candidates[c]]);
                        offer[lane] = costs[lane].min(weights[lane] * exact);
                    }
                }
                offers[c][t] = offer;
                for half in [32, 16, 8, 4, 2, 1] {
                    for lane in 0..half {
                        offer[lane] += offer[lane + half];
                    }
                }
                subtotals[c][t] = offer[0];
            }
        })
    }
}
