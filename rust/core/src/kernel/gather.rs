//! Gathering each row's few cheapest clusters out of many, with a bound on the rest.
//!
//! Costs are estimated for a slab of clusters at a time. The least estimate of each small group of
//! clusters sets the bars that an estimate must be under, and lets most groups be passed over.

use super::centres::{GROUP, PackedCentres};
use super::estimator::Estimator;
use super::margin::Margin;
use super::rounded::{self, F32Matrix};
use super::simd::{Simd, dispatch, dispatch_bytes};
use super::tile::{MAX_ROW_NORM, Sink};
use super::{TILE, matrix::Aligned, set_bits};
use crate::runtime::memory;

/// The clusters whose estimates are held at once. They must stay in the second-level cache.
const SLAB: usize = 512;

/// The most clusters that can be asked for.
pub const MOST_WANTED: usize = 33;

/// The hits that a row can hold. With more, estimates are too coarse to be of use.
const CAPACITY: usize = 128;

/// An estimate is rarely off by more than this share of its worst-case error.
const LIKELY_ERROR: f32 = 0.25;

/// A cluster that a row may want.
#[derive(Clone, Copy, Default)]
pub struct Hit {
    /// Its number among the packed centres.
    pub cluster: u32,
    /// An estimate of the cost of joining it.
    pub estimate: f32,
    /// The cost is at least this.
    pub lower: f32,
}

/// What to gather. A cluster is a hit if it is among the cheapest, or might cost less than the bar.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// How many of the cheapest, up to [`MOST_WANTED`]. With none, only the bar counts.
    pub count: usize,
    /// The bar. It is never much above the cost of the last of those.
    pub bar: Bar<'a>,
}

/// The cost up to which every cluster must be found.
#[derive(Clone, Copy)]
pub enum Bar<'a> {
    /// This many times the least.
    Times(f32),
    /// One per row.
    Each(&'a [f32; TILE]),
}

/// One thread's buffers, and what it found last.
pub struct Gather {
    estimates: Aligned<f32>,
    hits: Vec<Hit>,
    lens: [usize; TILE],
    /// The lowest group minima so far, in order.
    lowest: [[f32; TILE]; MOST_WANTED],
    /// An estimate is at most `row_terms · centre_terms` too high.
    row_terms: [[f32; TILE]; 2],
    /// The lanes whose rows are neither missing a value nor too long for `f32`.
    measurable: u64,
    /// The lanes that had more hits than they could hold.
    crowded: u64,
    /// About each row's squared length.
    pub norms: [f32; TILE],
    /// Every cluster that is no hit costs at least this. It is not positive if nothing could be proven.
    pub rest: [f32; TILE],
}

impl Default for Gather {
    fn default() -> Self {
        let zeros = [0.0; TILE];
        Gather {
            estimates: Aligned::default(),
            hits: Vec::new(),
            lens: [0; TILE],
            lowest: [zeros; MOST_WANTED],
            row_terms: [zeros; 2],
            measurable: 0,
            crowded: 0,
            norms: zeros,
            rest: zeros,
        }
    }
}

impl Gather {
    /// A row's hits, by rising estimate.
    pub fn hits(&self, lane: usize) -> &[Hit] {
        &self.hits[lane * CAPACITY..][..self.lens[lane]]
    }

    /// Gathers for the first `len` rows, which have these weights or else weight 1.
    pub fn run(
        &mut self,
        rows: Estimator,
        len: usize,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        wanted: Wanted,
    ) {
        debug_assert!(wanted.count <= MOST_WANTED);
        if self.estimates.is_empty() {
            self.estimates = Aligned::zeros(SLAB * TILE);
            self.hits = memory::filled(TILE * CAPACITY, Hit::default());
        }
        self.start(rows, len, wanted.count);
        for first in (0..centres.points.len()).step_by(SLAB) {
            let slab = first..centres.points.len().min(first + SLAB);
            dispatch_bytes!(s => self.estimate(s, rows, len, centres, weights, slab.clone()));
            dispatch!(s => self.select(s, len, centres, slab.clone(), wanted));
        }
        for lane in 0..len {
            self.prune(lane, wanted.count);
            let hits = &mut self.hits[lane * CAPACITY..][..self.lens[lane]];
            hits.sort_unstable_by_key(by_estimate);
            // Unless hits were dropped, all other estimates are above the cheapest too.
            if (self.measurable & !self.crowded) >> lane & 1 == 1 && wanted.count > 0 {
                let cheap = self.lowest[wanted.count - 1][lane];
                self.rest[lane] =
                    self.rest[lane].max(cheap - self.error(lane, centres.largest_error_terms));
            }
        }
    }

    /// The same for rows of weight 1 that are too few to fill a vector, each measured on its own.
    pub fn run_singly(
        &mut self,
        (rows, len): (&F32Matrix, usize),
        centres: &PackedCentres,
        count: usize,
    ) {
        let (margin, mut all) = (Margin::new(centres.points.width()), Vec::new());
        memory::reserve(&mut all, centres.points.len());
        self.hits.resize(self.hits.len().max(len * CAPACITY), Hit::default());
        dispatch!(s => for lane in 0..len {
            let norm = rounded::norm(s, &rows[lane]);
            all.clear();
            for cluster in 0..centres.points.len() {
                let estimate = centres.join_cost(s, &rows[lane], 1.0, cluster) + centres.surcharges[cluster];
                all.push(Hit { cluster: cluster as u32, estimate, lower: margin.low(estimate, norm) });
            }
            let kept = count.min(all.len() - 1);
            let (hits, next, _) = all.select_nth_unstable_by_key(kept, by_estimate);
            hits.sort_unstable_by_key(by_estimate);
            self.hits[lane * CAPACITY..][..kept].copy_from_slice(hits);
            (self.lens[lane], self.norms[lane], self.rest[lane]) = (kept, norm, next.lower);
        })
    }

    fn start(&mut self, rows: Estimator, len: usize, count: usize) {
        self.lens = [0; TILE];
        self.lowest[..count.max(1)].fill([f32::INFINITY; TILE]);
        let norms = match rows {
            Estimator::Bytes(tile) => {
                self.row_terms = [tile.errors, tile.lengths];
                &tile.norms
            }
            Estimator::F32(tile) => {
                self.row_terms = [tile.norms, [1.0; TILE]];
                &tile.norms
            }
        };
        self.norms = *norms;
        (self.measurable, self.crowded) = (0, 0);
        for lane in 0..TILE {
            let measurable = lane < len && norms[lane] < MAX_ROW_NORM;
            self.measurable |= u64::from(measurable) << lane;
            self.rest[lane] = if measurable { f32::INFINITY } else { 0.0 };
        }
    }

    #[inline(always)]
    fn estimate<S: Simd>(
        &mut self,
        s: S,
        rows: Estimator,
        len: usize,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        slab: std::ops::Range<usize>,
    ) {
        for lane in (0..len).step_by(2 * S::LANES) {
            // Each pair of vectors has its own part, so that it is written and read in order.
            let out = &mut self.estimates[lane * SLAB..][..2 * S::LANES * SLAB];
            let weights = weights.map(|weights| &weights[lane..][..2 * S::LANES]);
            let mut sink = CostSink { out, first: slab.start, centres, weights };
            rows.scan(s, lane, centres, slab.clone(), &mut sink);
        }
    }

    #[inline(always)]
    fn select<S: Simd>(
        &mut self,
        s: S,
        len: usize,
        centres: &PackedCentres,
        slab: std::ops::Range<usize>,
        wanted: Wanted,
    ) {
        let n = S::LANES;
        let terms = &centres.error_terms[slab.clone()];
        let widest = &centres.group_error_terms[slab.start / GROUP..slab.end.div_ceil(GROUP)];
        // There must be many more minima than clusters wanted, or the bar would let most through.
        let part_len =
            1 << (centres.points.len() / (3 * wanted.count).max(1)).clamp(1, GROUP).ilog2();
        let estimates = std::mem::take(&mut self.estimates);
        for lane in (0..len).step_by(n) {
            let part = &estimates[lane / (2 * n) * 2 * n * SLAB..][..2 * n * slab.len()];
            let offset = lane % (2 * n);
            let mut minima = [s.splat(0.0); SLAB / GROUP];
            for (least, group) in minima.iter_mut().zip(part.chunks(GROUP * 2 * n)) {
                *least = s.splat(f32::INFINITY);
                for part in group.chunks(part_len * 2 * n) {
                    let mut entering = s.splat(f32::INFINITY);
                    for costs in part.chunks_exact(2 * n) {
                        entering = s.min_bits(entering, s.load(&costs[offset..][..n]));
                    }
                    *least = s.min_bits(*least, entering);
                    for place in &mut self.lowest[..wanted.count] {
                        let held = s.load(&place[lane..][..n]);
                        s.store(s.min_bits(held, entering), &mut place[lane..]);
                        entering = s.max_bits(held, entering);
                    }
                }
            }
            let bar = self.lower_bars(s, lane, centres.typical_error_terms, wanted);
            let cheap = s.load(&self.cheap(wanted.count)[lane..][..n]);
            let row_terms =
                [s.load(&self.row_terms[0][lane..][..n]), s.load(&self.row_terms[1][lane..][..n])];
            let active = (self.measurable >> lane) as u32 & ((1 << n) - 1);
            let limits = HitTest::<S> { row_terms, bar, cheap, active };

            for (group, costs) in part.chunks(GROUP * 2 * n).enumerate() {
                if limits.hits(s, minima[group], widest[group]) == 0 {
                    continue;
                }
                // The mask of each cluster is set aside first, which spares a branch for each.
                let mut masks = [0; GROUP];
                let mut any = 0u64;
                for (at, (costs, &terms)) in
                    costs.chunks_exact(2 * n).zip(&terms[group * GROUP..]).enumerate()
                {
                    masks[at] = limits.hits(s, s.load(&costs[offset..][..n]), terms);
                    any |= u64::from(masks[at] != 0) << at;
                }
                for at in set_bits(any) {
                    let index = group * GROUP + at;
                    for hit in set_bits(masks[at].into()) {
                        let estimate = costs[at * 2 * n + offset + hit];
                        self.push(
                            lane + hit,
                            slab.start + index,
                            estimate,
                            terms[index],
                            wanted.count,
                        );
                    }
                }
            }
        }
        self.estimates = estimates;
    }

    /// Lowers `rest` for one vector of rows to what the estimates so far call for, and returns it.
    #[inline(always)]
    fn lower_bars<S: Simd>(
        &mut self,
        s: S,
        first: usize,
        typical: [f32; 2],
        wanted: Wanted,
    ) -> S::F {
        for lane in first..first + S::LANES {
            let slack = LIKELY_ERROR * self.error(lane, typical);
            let asked = match wanted.bar {
                Bar::Times(times) => times * (self.lowest[0][lane] + slack),
                Bar::Each(bars) => bars[lane],
            };
            let last = if wanted.count > 0 {
                (self.cheap(wanted.count)[lane] + slack) * LAST_SLACK
            } else {
                asked
            };
            self.rest[lane] = self.rest[lane].min(asked).min(last);
        }
        s.load(&self.rest[first..][..S::LANES])
    }

    /// At least `count` estimates are no higher than this.
    #[inline(always)]
    fn cheap(&self, count: usize) -> &[f32; TILE] {
        count.checked_sub(1).map_or(&[0.0; TILE], |last| &self.lowest[last])
    }

    #[inline(always)]
    fn error(&self, lane: usize, terms: [f32; 2]) -> f32 {
        self.row_terms[0][lane] * terms[0] + self.row_terms[1][lane] * terms[1]
    }

    #[inline(always)]
    fn push(&mut self, lane: usize, cluster: usize, estimate: f32, terms: [f32; 2], count: usize) {
        if self.lens[lane] == CAPACITY {
            self.make_room(lane, count);
        }
        let lower = estimate - self.error(lane, terms);
        self.hits[lane * CAPACITY + self.lens[lane]] =
            Hit { cluster: cluster as u32, estimate, lower };
        self.lens[lane] += 1;
    }

    /// Drops the hits of earlier slabs that the bars have since ruled out.
    fn prune(&mut self, lane: usize, count: usize) {
        let (cheap, bar) = (self.cheap(count)[lane], self.rest[lane]);
        let hits = &mut self.hits[lane * CAPACITY..][..self.lens[lane]];
        let mut kept = 0;
        for at in 0..hits.len() {
            hits[kept] = hits[at];
            kept += usize::from((hits[at].estimate <= cheap) | (hits[at].lower < bar));
        }
        self.lens[lane] = kept;
    }

    /// If too many hits are left, only the cheapest are kept, and the bar falls to the others.
    #[cold]
    fn make_room(&mut self, lane: usize, count: usize) {
        self.prune(lane, count);
        if self.lens[lane] > CAPACITY / 2 {
            let hits = &mut self.hits[lane * CAPACITY..][..self.lens[lane]];
            hits.select_nth_unstable_by_key(CAPACITY / 2, by_estimate);
            let dropped = hits[CAPACITY / 2..].iter().map(|hit| hit.lower);
            self.rest[lane] = dropped.fold(self.rest[lane], f32::min);
            self.lens[lane] = CAPACITY / 2;
            self.crowded |= 1 << lane;
        }
    }
}

/// Keeps the last wanted cluster clear of the bar, by more than the screen's relative margin.
const LAST_SLACK: f32 = 1.01;

/// Estimates are never negative, so their bits are in order. A tie goes to the first cluster.
pub fn by_estimate(hit: &Hit) -> u64 {
    u64::from(hit.estimate.to_bits()) << 32 | u64::from(hit.cluster)
}

/// What makes a hit, for one vector of rows.
struct HitTest<S: Simd> {
    row_terms: [S::F; 2],
    bar: S::F,
    cheap: S::F,
    active: u32,
}

impl<S: Simd> HitTest<S> {
    #[inline(always)]
    fn hits(&self, s: S, estimates: S::F, terms: [f32; 2]) -> u32 {
        let limit = s.fma(self.row_terms[0], s.splat(terms[0]), self.bar);
        let limit = s.fma(self.row_terms[1], s.splat(terms[1]), limit);
        !s.less(s.max_bits(limit, self.cheap), estimates) & self.active
    }
}

/// Turns squared distances into the costs of joining, and keeps them.
struct CostSink<'a> {
    out: &'a mut [f32],
    first: usize,
    centres: &'a PackedCentres,
    weights: Option<&'a [f32]>,
}

impl<S: Simd> Sink<S, 2> for CostSink<'_> {
    #[inline(always)]
    fn take(&mut self, s: S, cluster: usize, distances: [S::F; 2]) {
        let n = S::LANES;
        let out = &mut self.out[(cluster - self.first) * 2 * n..][..2 * n];
        for v in 0..2 {
            let cost = match self.weights {
                None => s.fma(
                    distances[v],
                    s.splat(self.centres.join_factor[cluster]),
                    s.splat(self.centres.surcharges[cluster]),
                ),
                Some(weights) => {
                    let inverse_weight = s.splat(self.centres.inverse_weight[cluster]);
                    s.div(
                        distances[v],
                        s.fma(s.load(&weights[v * n..][..n]), inverse_weight, s.splat(1.0)),
                    )
                }
            };
            s.store(s.max_bits(cost, s.splat(0.0)), &mut out[v * n..]);
        }
    }
}
