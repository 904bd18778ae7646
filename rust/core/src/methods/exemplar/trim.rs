//! Barring isolated rows from being prototypes.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::{Columns, least_lanes};
use crate::kernel::margin::Margin;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::kernel::tile::{MAYBE_FAR, PackedPoints};
use crate::runtime::Executor;
use crate::sampling::bottom_k::BottomK;
use crate::stats::quantiles::{self, Ranked, SCORES, scores};
use crate::stats::roles::Recast;
use crate::stats::scan::TableStats;
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// The limit on isolation is guessed this many standard deviations low. A lower guess leaves more rows
/// to be scored, and a higher is more often wrong.
const GUESS_DEVIATIONS: f64 = 2.0;

/// The rows that isolation is measured against. More estimate it better and slower.
const LANDMARKS: usize = 1024;

/// A sum of masses may fall short of a whole number by this much rounding.
const MASS_ROUNDING: f64 = 1e-6;

/// That share of a count, rounded up, but not for the rounding in a product like `0.07 × 100`.
fn share_of(share: f64, count: f64) -> f64 {
    (share * count - 1e-9).ceil()
}

/// Bars the `⌈share·n⌉` rows that are farthest from their `share·n`-th nearest neighbour, as
/// estimated on landmarks.
/// Rows tied with one that stays are not barred.
pub(crate) fn bar_isolated(
    table: &mut Table,
    stats: &TableStats,
    bottom_k: &BottomK,
    share: f64,
) -> Result<()> {
    let barred = (share_of(share, stats.members.rows as f64) as u64).min(stats.members.rows - 1);
    if barred == 0 {
        return Ok(());
    }
    let sample = bottom_k.uniform_sample(table, stats, LANDMARKS)?;
    // In these units the sample weighs as much as it has rows, copies included.
    let size = stats.members.rows.min(LANDMARKS as u64) as f64;
    let per_weight = size / sample.weights.iter().sum::<f64>();
    let masses = sample.weights.iter().map(|weight| weight * per_weight).collect();
    let needed = share_of(share, size) - MASS_ROUNDING;
    let rows = sample.all_points();
    let landmarks = Landmarks { rows, hashes: sample.hashes, masses, needed };

    // A row that is sure to score under the limit needs no score. The limit is guessed low, and then
    // lower until the guess proves to be under it.
    let mut known = landmarks.own_scores(table.executor)?;
    known.sort_by(|a, b| b.0.total_cmp(&a.0));
    let known_mass: f64 = known.iter().map(|&(_, mass)| mass).sum();
    let expected = share * known_mass;
    let mut mass_above = expected + GUESS_DEVIATIONS * expected.sqrt() + 1.0;
    let mut pass = Isolation { stages: landmarks.stages(), landmarks, guess: 0.0 };
    loop {
        let mut passed = 0.0;
        let guess = known.iter().find(|&&(_, mass)| {
            passed += mass;
            passed > mass_above
        });
        pass.guess = guess.map_or(0.0, |&(score, _)| score);
        table.run(&pass)?;
        let limit =
            quantiles::select(table, Ranked::Scores, &[(0, stats.members.rows - 1 - barred)])?[0];
        if limit as f32 >= pass.guess {
            return table.run(&Recast::TrimAbove(limit as f32));
        }
        mass_above *= 4.0;
    }
}

/// The rows that isolation is measured against, in hash order.
#[derive(Serialize, Deserialize)]
struct Landmarks {
    rows: Matrix,
    hashes: Vec<u64>,
    masses: Vec<f64>,
    /// A row's score is the radius that holds this mass of landmarks other than itself.
    needed: f64,
}

impl Landmarks {
    /// The scores and masses of the first landmarks, which are a random quarter.
    fn own_scores(&self, executor: &Executor) -> Result<Vec<(f32, f64)>> {
        let all = Vec::from_iter(0..self.rows.len().min(LANDMARKS / 4));
        let tiles = Vec::from_iter(all.chunks(TILE));
        let score_tile = |tile: usize| {
            let (mut columns, mut distances) = (Columns::default(), Vec::new());
            columns.fill(self.rows.select(tiles[tile]).values(), self.rows.width());
            columns.distances(&self.rows, &mut distances);
            let hashes = tiles[tile].iter().map(|&landmark| self.hashes[landmark]);
            Ok(self.scores(&distances, hashes))
        };
        let scores = executor.map(tiles.len(), true, score_tile)?.concat();
        Ok(scores.into_iter().zip(self.masses.iter().copied()).collect())
    }

    /// Runs of the landmarks that double in length, each with the number of its first.
    fn stages(&self) -> Vec<(usize, PackedPoints)> {
        let starts = std::iter::successors(Some(0), |&start| Some(TILE + 2 * start));
        let stage = |start: usize| {
            let run = Vec::from_iter(start..self.rows.len().min(TILE + 2 * start));
            (start, PackedPoints::new(&self.rows.select(&run)))
        };
        starts.take_while(|&start| start < self.rows.len()).map(stage).collect()
    }

    /// The scores of a tile of rows, from their squared distances to the landmarks.
    fn scores(&self, distances: &[[f64; TILE]], hashes: impl Iterator<Item = u64>) -> Vec<f32> {
        let bounds = self.bounds(distances);
        let mut near = Vec::new();
        let score = |(lane, hash): (usize, u64)| {
            let itself = self.hashes.binary_search(&hash).ok();
            let mass = |at: usize| (self.masses[at] - f64::from(itself == Some(at))).max(0.0);
            for bound in [bounds[lane], f64::INFINITY] {
                near.clear();
                let within = (0..distances.len()).filter(|&at| distances[at][lane] <= bound);
                near.extend(within.map(|at| (distances[at][lane], mass(at))));
                if near.iter().map(|&(_, mass)| mass).sum::<f64>() >= self.needed {
                    break;
                }
            }
            self.radius(&mut near) as f32
        };
        hashes.enumerate().map(score).collect()
    }

    /// Per row, a squared distance that holds a few more landmarks than it needs: the largest of the
    /// least distances in so many runs of them.
    fn bounds(&self, distances: &[[f64; TILE]]) -> [f64; TILE] {
        let mut bounds = [0.0; TILE];
        let runs = distances.chunks((distances.len() / (self.needed as usize + 2)).max(1));
        dispatch!(_s => for run in runs {
            let least = least_lanes(run);
            for lane in 0..TILE {
                bounds[lane] = if least[lane] > bounds[lane] { least[lane] } else { bounds[lane] };
            }
        });
        bounds
    }

    /// `near` holds landmarks' squared distances and masses.
    fn radius(&self, mut near: &mut [(f64, f64)]) -> f64 {
        let mut needed = self.needed;
        loop {
            // Landmarks weigh about 1, so the answer is near this rank.
            let rank = (needed as usize).min(near.len() - 1);
            let (closer, pivot, farther) =
                near.select_nth_unstable_by_key(rank, |landmark| landmark.0.to_bits());
            let mass: f64 = closer.iter().map(|landmark| landmark.1).sum();
            if mass >= needed && !closer.is_empty() {
                near = closer;
            } else if mass + pivot.1 >= needed || farther.is_empty() {
                return pivot.0.sqrt();
            } else {
                needed -= mass + pivot.1;
                near = farther;
            }
        }
    }
}

/// Gives each row its score, or 0 if the screen proves that to be under the guess.
#[derive(Serialize, Deserialize)]
pub(crate) struct Isolation {
    landmarks: Landmarks,
    stages: Vec<(usize, PackedPoints)>,
    guess: f32,
}

impl Isolation {
    /// Drops each row as soon as it has found enough landmarks within the guess. Until then its score
    /// holds the mass that it has found.
    fn drop_crowded(
        &self,
        block: &mut Block,
        rows: &mut Vec<u32>,
        work: &mut Workspace,
    ) -> Result<()> {
        let reader = block.rows;
        let margin = Margin::new(reader.space.width);
        let squared_guess = (self.guess * self.guess).min(MAYBE_FAR);
        // One of the landmarks may be the row itself, and masses are summed in `f32`.
        let enough = ((self.landmarks.needed + 1.0)
            * (1.0 + LANDMARKS as f64 * f64::from(f32::EPSILON))) as f32;
        let mut screened = Vec::new();
        for (start, landmarks) in &self.stages {
            screened.resize(landmarks.len(), [0.0; TILE]);
            for (first, tile_rows) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
                block.executor.check()?;
                work.search.load(&rows[first..]);
                let tile = work.search.tile(&reader);
                tile.distances(landmarks, &mut screened);
                // The margin counts once for the screen, and once for taking it off and not on.
                let bars = tile.norms.map(|norm| margin.low(margin.low(squared_guess, norm), norm));
                let masses = masses_within(&screened, &self.landmarks.masses[*start..], &bars);
                let found = scores(block);
                tile_rows.iter().zip(masses).for_each(|(&row, mass)| found[row as usize] += mass);
            }
            let found = scores(block);
            rows.retain(|&row| found[row as usize] <= enough);
        }
        Ok(())
    }
}

/// Per row, the mass of the landmarks whose screened distance is under its bar.
fn masses_within(screened: &[[f32; TILE]], masses: &[f64], bars: &[f32; TILE]) -> [f32; TILE] {
    dispatch!(_s => {
        let mut found = [0.0; TILE];
        for (lanes, &mass) in screened.iter().zip(masses) {
            for lane in 0..TILE {
                let is_within = (lanes[lane] < bars[lane]) & (bars[lane] > 0.0);
                found[lane] += if is_within { mass as f32 } else { 0.0 };
            }
        }
        found
    })
}

impl Pass for Isolation {
    const SCREENS: bool = true;
    type Reply = ();

    fn state(&self) -> Option<RowState> {
        Some(SCORES)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, _: &mut ()) -> Result<()> {
        let mut unsure = block.with_role(role::MEMBER);
        if self.guess > 0.0 {
            scores(block).fill(0.0);
            self.drop_crowded(block, &mut unsure, work)?;
        }
        scores(block).fill(0.0);
        for rows in unsure.chunks(TILE) {
            block.executor.check()?;
            block.rows.distances(rows, &self.landmarks.rows, work);
            let hashes = rows.iter().map(|&row| block.hash[row as usize]);
            for (&row, score) in rows.iter().zip(self.landmarks.scores(&work.distances, hashes)) {
                scores(block)[row as usize] = score;
            }
        }
        Ok(())
    }
}
