//! The `f32` screen: each row's three cheapest clusters, and what they prove.
//!
//! Costs are per unit of weight. A row of weight `w` at squared distance `D²` from a cluster of
//! weight `W` joins it for `D² / (1 + w/W)` and stays in it for `D² / (1 - w/W)`. With `1/W = 0`
//! both are plain distances, which makes this the nearest-prototype kernel too.

use super::centres::PackedCentres;
use super::distance::squared;
use super::gather::Gather;
use super::margin::Margin;
use super::matrix::Matrix;
use super::rounded::F32Matrix;
use super::simd::{Simd, TAG_MASK, dispatch};
use super::tile::{Sink, Tile};
use super::{TILE, lanes_under, set_bits};

/// A cost that no cluster has. It fills the shortlist when there are fewer than three.
const UNREACHED: f32 = f32::from_bits(0x7e00_0000);

/// A row is coarse if its margin is over this share of its second cost.
pub(crate) const COARSE: f32 = 1.0 / 16.0;

/// Hits are measured to a little past their bar, so that the margin does not reach back over it.
const MEASURED_SLACK: f32 = 1.01;

/// How many clusters one tag can tell apart. A tag is a cluster's number, kept in a cost's low bits.
const GROUP: usize = TAG_MASK as usize + 1;

/// Each row's two cheapest clusters, and a bound on the rest. Costs are square roots, so they add
/// like distances.
#[derive(Clone)]
#[repr(align(64))]
pub struct Shortlist {
    /// The three lowest costs, before their roots are taken.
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
    pub upper: [f32; TILE],
    /// The cost of joining any cluster but `first` is at least this.
    pub lower: [f32; TILE],
    /// The cost of joining any cluster but `first` and `second` is at least this.
    pub rest: [f32; TILE],
    /// The rows that are not proven to be best off in `first`.
    pub doubtful: u64,
    /// The doubtful rows that are too far from the origin for `f32` to rank their clusters.
    pub coarse: u64,
}

impl Default for Shortlist {
    fn default() -> Self {
        let zeros = [0.0; TILE];
        Shortlist {
            costs: [zeros; 3],
            first: [0; TILE],
            second: [0; TILE],
            stay: zeros,
            join: zeros,
            upper: zeros,
            lower: zeros,
            rest: zeros,
            doubtful: 0,
            coarse: 0,
        }
    }
}

/// The three lowest costs so far, each tagged with its cluster.
struct TopThree<'a, S: Simd, const V: usize, const WEIGHTED: bool> {
    centres: &'a PackedCentres,
    weights: [S::F; V],
    places: [[S::F; V]; 3],
}

impl<S: Simd, const V: usize, const WEIGHTED: bool> Sink<S, V> for TopThree<'_, S, V, WEIGHTED> {
    #[inline(always)]
    fn take(&mut self, s: S, cluster: usize, distances: [S::F; V]) {
        let tag = s.splat(f32::from_bits(cluster as u32 & TAG_MASK));
        let table = if WEIGHTED { &self.centres.inverse_weight } else { &self.centres.join_factor };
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

impl Shortlist {
    /// Screens a tile, whose rows have the given positive weights or else weight 1.
    pub fn screen(&mut self, tile: &Tile, centres: &PackedCentres, weights: Option<&[f32; TILE]>) {
        match weights {
            Some(weights) => dispatch!(s => self.screen_with::<_, true>(s, tile, centres, weights)),
            None => dispatch!(s => self.screen_with::<_, false>(s, tile, centres, &[1.0; TILE])),
        }
    }

    #[inline(always)]
    fn screen_with<S: Simd, const WEIGHTED: bool>(
        &mut self,
        s: S,
        tile: &Tile,
        centres: &PackedCentres,
        weights: &[f32; TILE],
    ) {
        for start in (0..centres.packed.len()).step_by(GROUP) {
            let mut group = [[0.0; TILE]; 3];
            let places = if start == 0 { &mut self.costs } else { &mut group };
            let mut lane = 0;
            while lane < tile.len() {
                let left = (tile.len() - lane).div_ceil(S::LANES);
                lane += if S::ROOMY && left > 2 {
                    rank::<S, 4, WEIGHTED>(s, tile, lane, centres, start, weights, places)
                } else if left > 1 {
                    rank::<S, 2, WEIGHTED>(s, tile, lane, centres, start, weights, places)
                } else {
                    rank::<S, 1, WEIGHTED>(s, tile, lane, centres, start, weights, places)
                };
            }
            if start == 0 {
                for lane in 0..TILE {
                    self.first[lane] = self.costs[0][lane].to_bits() & TAG_MASK;
                    self.second[lane] = self.costs[1][lane].to_bits() & TAG_MASK;
                }
            } else {
                self.merge_group(&group, start, tile.len());
            }
        }
        self.derive_bounds(s, &tile.norms[..tile.len()], centres, weights);
    }

    /// Merges in the shortlists of a later group of clusters.
    fn merge_group(&mut self, group: &[[f32; TILE]; 3], start: usize, len: usize) {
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

    /// Turns the three lowest costs into bounds, and finds the rows that they leave in doubt.
    #[inline(always)]
    fn derive_bounds<S: Simd>(
        &mut self,
        s: S,
        row_norms: &[f32],
        centres: &PackedCentres,
        weights: &[f32; TILE],
    ) {
        let mut norms = [0.0; TILE];
        norms[..row_norms.len()].copy_from_slice(row_norms);
        let margin = Margin::new(centres.points.width());
        let inverse_weight = s.lookup(&centres.inverse_weight, &self.first);
        for lane in 0..TILE {
            let share = weights[lane] * inverse_weight[lane];
            let norm = norms[lane];
            let [first, second, third] = [0, 1, 2].map(|place| self.costs[place][lane]);
            let join_to_stay = (1.0 + share) / (1.0 - share);
            // Near a share of 1 the factor has no precision left, so such a row stays doubtful.
            let high =
                if share <= 0.5 { margin.high(first, norm) * join_to_stay } else { f32::INFINITY };
            self.stay[lane] = (first * join_to_stay).abs().sqrt();
            self.join[lane] = second.abs().sqrt();
            self.upper[lane] = high.sqrt();
            self.lower[lane] = margin.low(second, norm).sqrt();
            self.rest[lane] = margin.low(third, norm).sqrt();
        }
        let proven = lanes_under(s, &self.upper, &self.lower);
        self.doubtful = !proven & (u64::MAX >> (TILE - row_norms.len()));
        self.coarse = 0;
        for lane in set_bits(self.doubtful) {
            let sharp = margin.absolute(norms[lane]) < COARSE * self.costs[1][lane];
            self.coarse |= u64::from(!sharp) << lane;
        }
    }

    /// Shortlists from gathered hits, by measuring in `f32` those that could cost under `reach` times
    /// the least. Returns the lanes that this leaves unsettled, because too much was not gathered.
    pub fn refine(
        &mut self,
        gathered: &Gather,
        (rows, len): (&F32Matrix, usize),
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        reach: f32,
    ) -> u64 {
        let weights = weights.unwrap_or(&[1.0; TILE]);
        let mut seconds = [0.0; TILE];
        let mut unsettled = 0;
        dispatch!(s => {
            for lane in 0..len {
                let mut top = [(UNREACHED, 0); 3];
                let mut rest = gathered.rest[lane];
                for hit in gathered.hits(lane) {
                    let wanted = hit.lower < top[1].0.min(reach * top[0].0) * MEASURED_SLACK;
                    let lacks_second = top[1].0 == UNREACHED;
                    if !wanted && !lacks_second {
                        rest = rest.min(hit.lower);
                        continue;
                    }
                    let cost = centres.join_cost(s, &rows[lane], weights[lane], hit.cluster as usize);
                    super::enter_top(&mut top, (cost, hit.cluster));
                }
                (self.first[lane], self.second[lane]) = (top[0].1, top[1].1);
                seconds[lane] = top[1].0;
                self.costs[0][lane] = top[0].0;
                self.costs[1][lane] = top[1].0.min(rest);
                self.costs[2][lane] = top[2].0.min(rest);
            }
            self.derive_bounds(s, &gathered.norms[..len], centres, weights);
        });
        for lane in 0..len {
            self.join[lane] = seconds[lane].sqrt();
            let needed = if reach.is_finite() { self.upper[lane] } else { self.join[lane] };
            let settled = needed < self.rest[lane];
            unsettled |= u64::from(!settled) << lane;
        }
        unsettled
    }

    /// Takes over one lane of another shortlist.
    pub fn copy_lane(&mut self, lane: usize, other: &Shortlist, from: usize) {
        self.first[lane] = other.first[from];
        self.second[lane] = other.second[from];
        self.stay[lane] = other.stay[from];
        self.join[lane] = other.join[from];
        self.upper[lane] = other.upper[from];
        self.lower[lane] = other.lower[from];
        self.rest[lane] = other.rest[from];
        self.doubtful = self.doubtful & !(1 << lane) | (other.doubtful >> from & 1) << lane;
    }

    /// A row's candidates with their squared distances, if all other points are proven farther.
    pub fn nearest_two(
        &self,
        lane: usize,
        row: &[f64],
        points: &Matrix,
    ) -> Option<[(usize, f64); 2]> {
        let two = [self.first[lane] as usize, self.second[lane] as usize];
        if two[0] == two[1] {
            return None;
        }
        let two = two.map(|cluster| (cluster, squared(row, &points[cluster])));
        let farther = two[0].1.max(two[1].1).sqrt();
        (farther < f64::from(self.rest[lane].next_down())).then_some(two)
    }

    /// A row's candidates: the clusters that `rest` does not speak of.
    pub fn candidates(&self, lane: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        [self.first[lane] as usize, self.second[lane] as usize].into_iter()
    }
}

/// Ranks one group of clusters for `V` vectors of rows, and returns how many lanes that was.
#[inline(always)]
fn rank<S: Simd, const V: usize, const WEIGHTED: bool>(
    s: S,
    tile: &Tile,
    lane: usize,
    centres: &PackedCentres,
    start: usize,
    weights: &[f32; TILE],
    places: &mut [[f32; TILE]; 3],
) -> usize {
    let unreached = [s.splat(UNREACHED); V];
    let mut top =
        TopThree::<S, V, WEIGHTED> { centres, weights: unreached, places: [unreached; 3] };
    for v in 0..V {
        top.weights[v] = s.load(&weights[lane + v * S::LANES..]);
    }
    let clusters = start..centres.packed.len().min(start + GROUP);
    tile.scan(s, lane, &centres.packed, clusters, &mut top);
    for (place, found) in places.iter_mut().zip(top.places) {
        for v in 0..V {
            s.store(found[v], &mut place[lane + v * S::LANES..]);
        }
    }
    V * S::LANES
}
