//! The `f32` screen: each row's three cheapest clusters, and what they prove.
//!
//! Costs are per unit of weight. A row of weight `w` at squared distance `D²` from a cluster of
//! weight `W` joins it for `D² / (1 + w/W)` and stays in it for `D² / (1 - w/W)`. With `1/W = 0`
//! both are plain distances, which makes this the nearest-prototype kernel too.

use super::algebra::dot;
use super::matrix::Matrix;
use super::simd::{Simd, TAG_MASK, dispatch};
use super::tile::{MAX_ROW_NORM, MAYBE_FAR, Sink, Targets, Tile};
use super::{TILE, distance, set_bits};
use serde::{Deserialize, Serialize};

/// A cost that no cluster has. It fills the shortlist when there are fewer than three.
const UNREACHED: f32 = f32::from_bits(0x7e00_0000);

/// A row is coarse if its margin is over this share of its second cost.
const COARSE: f32 = 1.0 / 16.0;

/// How many clusters one tag can tell apart.
const GROUP: usize = TAG_MASK as usize + 1;

/// How far a screened cost can be from the true one.
///
/// With `γ = (d + 8)·2⁻²⁴`, rounding the inputs and summing `d` products moves a squared distance
/// by at most `γ((|x| + |c|)² + |x|²)`. As `|c| ≤ |x| + D`, that is under `7γ(|x|² + D²)`: a part
/// that depends on the row alone, and a part relative to the cost. Tags and size factors add to
/// the second, and underflow to the first.
#[derive(Clone, Copy, Default)]
pub struct Margin {
    per_norm: f32,
    relative: f32,
}

impl Margin {
    /// The margin for rows of `width` features.
    pub fn new(width: usize) -> Margin {
        let gamma = (width + 8) as f32 * (f32::EPSILON / 2.0);
        Margin {
            per_norm: 7.0 * gamma,
            relative: 10.0 * gamma + (GROUP + 64) as f32 * f32::EPSILON,
        }
    }

    /// The part that depends on a row's squared length. It is infinite if a product may overflow.
    #[inline(always)]
    pub fn absolute(self, norm: f32) -> f32 {
        if norm < MAX_ROW_NORM { self.per_norm * norm + 1e-30 } else { f32::INFINITY }
    }

    #[inline(always)]
    fn low(self, cost: f32, norm: f32) -> f32 {
        let low = (cost - self.absolute(norm)) * (1.0 - self.relative);
        if low > 0.0 { low } else { 0.0 }
    }

    #[inline(always)]
    fn high(self, cost: f32, norm: f32) -> f32 {
        let high = (cost + self.absolute(norm)) * (1.0 + self.relative);
        if cost < MAYBE_FAR { high } else { f32::INFINITY }
    }
}

/// The clusters as the screen sees them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Probe {
    /// The clusters' points, exactly.
    pub points: Matrix,
    /// The length of each.
    pub(super) lengths: Vec<f64>,
    targets: Targets,
    /// `1/W` per cluster, padded for lookups.
    pub(super) lightness: Vec<f32>,
    /// `1 / (1 + 1/W)`: the factor for joining with weight 1.
    pub(super) discount: Vec<f32>,
}

impl Probe {
    /// A probe of plain distances.
    pub fn new(points: &Matrix) -> Probe {
        let lightness = vec![0.0; points.len().next_multiple_of(32)];
        Probe {
            points: points.clone(),
            lengths: points.rows().map(|point| dot(point, point).sqrt()).collect(),
            targets: Targets::new(points),
            lightness,
            discount: vec![1.0; points.len()],
        }
    }

    /// Sets a cluster's `1/W`.
    pub fn weigh(&mut self, cluster: usize, lightness: f64) {
        self.lightness[cluster] = lightness as f32;
        self.discount[cluster] = (1.0 / (1.0 + lightness)) as f32;
    }

    /// Moves a cluster's point.
    pub fn place(&mut self, cluster: usize, point: &[f64]) {
        let norm = dot(point, point);
        self.targets.set(cluster, &point[..self.points.width()], norm);
        self.points[cluster].copy_from_slice(point);
        self.lengths[cluster] = norm.sqrt();
    }
}

/// What the screen found for each row of a tile. Costs are square roots, so they add like
/// distances.
#[derive(Clone)]
#[repr(align(64))]
pub struct Screen {
    costs: [[f32; TILE]; 3],
    /// The cheapest cluster to join.
    pub first: [u32; TILE],
    /// The next cheapest.
    pub second: [u32; TILE],
    /// The estimated cost of staying in `first`.
    pub stay: [f32; TILE],
    /// The estimated cost of joining `second`.
    pub join: [f32; TILE],
    /// The cost of staying in `first` is at most this.
    pub stay_high: [f32; TILE],
    /// The cost of joining any cluster but `first` is at least this.
    pub join_low: [f32; TILE],
    /// The cost of joining any cluster but `first` and `second` is at least this.
    pub rest_low: [f32; TILE],
    /// The rows that are not proven to be best off in `first`.
    pub doubtful: u64,
    /// The doubtful rows that are too far from the origin for `f32` to rank their clusters.
    pub coarse: u64,
}

impl Default for Screen {
    fn default() -> Self {
        let zeros = [0.0; TILE];
        Screen {
            costs: [zeros; 3],
            first: [0; TILE],
            second: [0; TILE],
            stay: zeros,
            join: zeros,
            stay_high: zeros,
            join_low: zeros,
            rest_low: zeros,
            doubtful: 0,
            coarse: 0,
        }
    }
}

/// The three lowest costs so far, each tagged with its cluster.
struct Podium<'a, S: Simd, const V: usize, const WEIGHTED: bool> {
    probe: &'a Probe,
    weights: [S::F; V],
    places: [[S::F; V]; 3],
}

impl<S: Simd, const V: usize, const WEIGHTED: bool> Sink<S, V> for Podium<'_, S, V, WEIGHTED> {
    #[inline(always)]
    fn take(&mut self, s: S, cluster: usize, distances: [S::F; V]) {
        let tag = s.splat(f32::from_bits(cluster as u32 & TAG_MASK));
        let table = if WEIGHTED { &self.probe.lightness } else { &self.probe.discount };
        let size = s.splat(table[cluster]);
        let [first, second, third] = &mut self.places;
        for v in 0..V {
            let cost = if WEIGHTED {
                s.div(distances[v], s.fma(self.weights[v], size, s.splat(1.0)))
            } else {
                s.mul(distances[v], size)
            };
            let cost = s.tag(cost, tag);
            third[v] = s.min_bits(third[v], s.max_bits(second[v], cost));
            second[v] = s.min_bits(second[v], s.max_bits(first[v], cost));
            first[v] = s.min_bits(first[v], cost);
        }
    }
}

impl Screen {
    /// Screens a tile, whose rows have the given positive weights or else weight 1.
    pub fn run(&mut self, tile: &Tile, probe: &Probe, weights: Option<&[f32; TILE]>) {
        match weights {
            Some(weights) => dispatch!(s => self.run_with::<_, true>(s, tile, probe, weights)),
            None => dispatch!(s => self.run_with::<_, false>(s, tile, probe, &[1.0; TILE])),
        }
    }

    #[inline(always)]
    fn run_with<S: Simd, const WEIGHTED: bool>(
        &mut self,
        s: S,
        tile: &Tile,
        probe: &Probe,
        weights: &[f32; TILE],
    ) {
        for start in (0..probe.targets.len()).step_by(GROUP) {
            let mut group = [[0.0; TILE]; 3];
            let places = if start == 0 { &mut self.costs } else { &mut group };
            let mut lane = 0;
            while lane < tile.len() {
                let left = (tile.len() - lane).div_ceil(S::LANES);
                lane += if S::ROOMY && left > 2 {
                    rank::<S, 4, WEIGHTED>(s, tile, lane, probe, start, weights, places)
                } else if left > 1 {
                    rank::<S, 2, WEIGHTED>(s, tile, lane, probe, start, weights, places)
                } else {
                    rank::<S, 1, WEIGHTED>(s, tile, lane, probe, start, weights, places)
                };
            }
            if start == 0 {
                for lane in 0..TILE {
                    self.first[lane] = self.costs[0][lane].to_bits() & TAG_MASK;
                    self.second[lane] = self.costs[1][lane].to_bits() & TAG_MASK;
                }
            } else {
                self.admit(&group, start, tile.len());
            }
        }
        self.conclude(s, tile, probe, weights);
    }

    /// Merges in the shortlists of a later group of clusters.
    fn admit(&mut self, group: &[[f32; TILE]; 3], start: usize, len: usize) {
        let [first, second, third] = &mut self.costs;
        for place in group {
            for lane in 0..len {
                let cost = place[lane];
                let cluster = start as u32 + (cost.to_bits() & TAG_MASK);
                if cost < first[lane] {
                    (first[lane], second[lane], third[lane]) = (cost, first[lane], second[lane]);
                    (self.first[lane], self.second[lane]) = (cluster, self.first[lane]);
                } else if cost < second[lane] {
                    (second[lane], third[lane], self.second[lane]) = (cost, second[lane], cluster);
                } else if cost < third[lane] {
                    third[lane] = cost;
                }
            }
        }
    }

    #[inline(always)]
    fn conclude<S: Simd>(&mut self, s: S, tile: &Tile, probe: &Probe, weights: &[f32; TILE]) {
        let (margin, n) = (Margin::new(tile.width()), S::LANES);
        let lightness = s.lookup(&probe.lightness, &self.first);
        for lane in 0..TILE {
            let (share, norm) = (weights[lane] * lightness[lane], tile.norms[lane]);
            let [first, second, third] = [0, 1, 2].map(|place| self.costs[place][lane]);
            let undiscount = (1.0 + share) / (1.0 - share);
            // Near a share of 1 the factor has no precision left, so such a row stays doubtful.
            let high =
                if share <= 0.5 { margin.high(first, norm) * undiscount } else { f32::INFINITY };
            self.stay[lane] = (first * undiscount).abs().sqrt();
            self.join[lane] = second.abs().sqrt();
            self.stay_high[lane] = high.sqrt();
            self.join_low[lane] = margin.low(second, norm).sqrt();
            self.rest_low[lane] = margin.low(third, norm).sqrt();
        }
        let mut proven = 0;
        for v in 0..TILE / n {
            let (stay, join) = (s.load(&self.stay_high[v * n..]), s.load(&self.join_low[v * n..]));
            proven |= u64::from(s.less(stay, join)) << (v * n);
        }
        self.doubtful = !proven & (u64::MAX >> (TILE - tile.len()));
        self.coarse = 0;
        for lane in set_bits(self.doubtful) {
            let sharp = margin.absolute(tile.norms[lane]) < COARSE * self.costs[1][lane];
            self.coarse |= u64::from(!sharp) << lane;
        }
    }

    /// Corrects `labels` for the doubtful ones among `rows`, which start at lane `first`.
    pub fn settle_doubts(
        &self,
        first: usize,
        rows: &Matrix,
        points: &Matrix,
        labels: &mut [u32; TILE],
    ) {
        for at in set_bits(self.doubtful >> first).take_while(|&at| at < rows.len()) {
            labels[first + at] = self.nearest(first + at, &rows[at], points) as u32;
        }
    }

    /// The exactly nearest point to a doubtful row, after a screen of plain distances.
    pub fn nearest(&self, lane: usize, row: &[f64], points: &Matrix) -> usize {
        if self.stay_high[lane] < self.rest_low[lane] {
            let pair = [self.first[lane] as usize, self.second[lane] as usize];
            distance::nearest(row, points, pair.into_iter())
        } else {
            distance::nearest(row, points, 0..points.len())
        }
    }
}

/// Ranks one group of clusters for `V` vectors of rows, and returns how many lanes that was.
#[inline(always)]
fn rank<S: Simd, const V: usize, const WEIGHTED: bool>(
    s: S,
    tile: &Tile,
    lane: usize,
    probe: &Probe,
    start: usize,
    weights: &[f32; TILE],
    places: &mut [[f32; TILE]; 3],
) -> usize {
    let unreached = [s.splat(UNREACHED); V];
    let mut podium = Podium::<S, V, WEIGHTED> { probe, weights: unreached, places: [unreached; 3] };
    for v in 0..V {
        podium.weights[v] = s.load(&weights[lane + v * S::LANES..]);
    }
    let clusters = start..probe.targets.len().min(start + GROUP);
    tile.scan(s, lane, &probe.targets, clusters, &mut podium);
    for (place, found) in places.iter_mut().zip(podium.places) {
        for v in 0..V {
            s.store(found[v], &mut place[lane + v * S::LANES..]);
        }
    }
    V * S::LANES
}
