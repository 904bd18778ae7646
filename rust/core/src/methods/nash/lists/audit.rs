//! The audit of a block: every row is proven settled or found to gain, and its list is renewed.
//!
//! A row is searched against ever more clusters, until that settles it. First come its cluster's
//! neighbours, where those tell much. Next are the clusters that have changed since the last audit,
//! since its lower bound still holds for the others. Then come all, and in the rare case that `f32`
//! cannot tell, all exactly.

use super::candidates::{self, Candidate, Clusters, ListedRows};
use super::neighbours::{KEPT, Neighbours};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::centres::PackedCentres;
use crate::kernel::gather::{Bar, Hit, Wanted, by_estimate};
use crate::kernel::rounded;
use crate::kernel::screen::Margin;
use crate::kernel::simd::{Simd, dispatch};
use crate::kernel::tile::MAX_ROW_NORM;
use crate::methods::nash::moves::Accepted;
use crate::methods::nash::row_state::{AT_ONCE, NEVER};
use crate::methods::nash::rule::Means;
use crate::nearest::Depth;
use crate::runtime::Executor;
use crate::table::{Block, Pass, RowState, Workspace, role};
use crate::tuning::nearest::BOUND_REACH;
use serde::{Deserialize, Serialize};

/// The size factors have no precision left for a row that is over this share of its cluster.
const MOST_SHARE: f64 = 0.5;

/// Of the changed clusters, this many of the cheapest are offered to a list. One may be the row's own.
const OFFERED: usize = 3;

/// Some of the clusters, and their numbers among all.
#[derive(Serialize, Deserialize)]
pub(super) struct Subset {
    pub centres: PackedCentres,
    pub numbers: Vec<usize>,
}

impl Subset {
    pub fn new(means: &Means, numbers: Vec<usize>) -> Subset {
        let mut centres = PackedCentres::for_gathering(&means.points.select(&numbers), true);
        for (at, &cluster) in numbers.iter().enumerate() {
            centres.set_inverse_weight(at, means.inverse_weight[cluster]);
        }
        Subset { centres, numbers }
    }
}

/// Its reply is the number of rows that gain.
#[derive(Serialize, Deserialize)]
pub(crate) struct Audit<'a> {
    pub(super) clusters: Clusters<'a>,
    pub(super) all: PackedCentres,
    /// Unless nearly all have.
    pub(super) changed: Option<Subset>,
    pub(super) neighbours: Option<Neighbours>,
    /// The verdicts on the last round's movers.
    pub(super) accepted: Accepted,
}

enum Finding {
    Settled,
    Gains,
    Unsure,
}

/// What was gathered for one row.
struct Gathered<'a> {
    values: &'a [f32],
    /// Its squared length, and its squared distance to its own mean.
    norm: f32,
    own_distance: f32,
    /// Clusters that could cost less than this are measured.
    bar: f32,
    hits: &'a [Hit],
    rest: f32,
}

impl Audit<'_> {
    /// Searches these rows against their clusters' neighbours. Returns those that it is unsure of.
    fn search_neighbours(
        &self,
        block: &mut ListedRows,
        rows: &[u32],
        neighbours: &Neighbours,
        work: &mut Workspace,
        movers: &mut u64,
    ) -> Vec<u32> {
        let (reader, clusters) = (block.reader, &self.clusters);
        let margin = Margin::new(reader.space.width);
        let mut unsure = Vec::new();
        let mut hits = Vec::with_capacity(KEPT);
        for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
            work.search.load(&rows[first..]);
            work.search.round(&reader);
            dispatch!(s => for (lane, row) in tile.iter().map(|&row| row as usize).enumerate() {
                let (own, weight) = (block.label(row), reader.weight(row));
                let mut gathered = self.measure_own(s, &work.search.rounded[lane], own, weight);
                let radius = margin.high(gathered.own_distance, gathered.norm).sqrt();
                let (near, mut rest) = neighbours.of(own);
                if gathered.norm >= MAX_ROW_NORM || rest.least_cost(radius) < gathered.bar {
                    unsure.push(row as u32);
                    continue;
                }
                hits.clear();
                for &neighbour in near {
                    if hits.len() >= clusters.list_len && neighbour.least_cost(radius) >= gathered.bar {
                        rest = neighbour;
                        break;
                    }
                    let cluster = neighbour.cluster as usize;
                    let distance = clusters.distance(s, gathered.values, cluster);
                    let estimate = clusters.join(distance, weight, cluster);
                    let lower = margin.low(estimate, gathered.norm);
                    hits.push(Hit { cluster: neighbour.cluster, estimate, lower });
                }
                hits.sort_unstable_by_key(by_estimate);
                (gathered.hits, gathered.rest) = (&hits, rest.least_cost(radius));
                match self.judge(s, block, row, gathered, None) {
                    Finding::Settled => {}
                    Finding::Gains => *movers += 1,
                    Finding::Unsure => unsure.push(row as u32),
                }
            });
        }
        unsure
    }

    /// What is known of a row before any other cluster is.
    #[inline(always)]
    fn measure_own<'v, S: Simd>(
        &self,
        s: S,
        values: &'v [f32],
        own: usize,
        weight: f64,
    ) -> Gathered<'v> {
        let margin = Margin::new(self.clusters.means.points.width());
        let own_distance = self.clusters.distance(s, values, own);
        let norm = rounded::norm(s, values);
        // The margin counts once on each side.
        let at_most = margin.high(margin.high(own_distance, norm), norm);
        let bar = BOUND_REACH * self.clusters.stay(at_most, weight, own);
        Gathered { values, norm, own_distance, bar, hits: &[], rest: 0.0 }
    }

    /// Searches these rows against the changed clusters, or else all. Returns those that it is unsure of.
    fn search(
        &self,
        block: &mut ListedRows,
        rows: &[u32],
        changed: Option<&Subset>,
        (work, executor): (&mut Workspace, &Executor),
        movers: &mut u64,
    ) -> Result<Vec<u32>> {
        let (reader, clusters, search) = (block.reader, &self.clusters, &mut work.search);
        let centres = changed.map_or(&self.all, |changed| &changed.centres);
        let count = if changed.is_some() { OFFERED } else { clusters.list_len + 1 };
        let mut unsure = Vec::new();
        for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
            executor.check()?;
            search.load(&rows[first..]);
            search.round(&reader);
            let mut own_distances = [0.0; TILE];
            let mut bars = [0.0; TILE];
            dispatch!(s => for (lane, row) in tile.iter().map(|&row| row as usize).enumerate() {
                let own = self.measure_own(s, &search.rounded[lane], block.label(row), reader.weight(row));
                (own_distances[lane], bars[lane]) = (own.own_distance, own.bar);
            });
            let weights = reader.f32_weights(tile);
            search.gather(
                &reader,
                centres,
                weights.as_ref(),
                Wanted { count, bar: Bar::Each(&bars) },
            );
            dispatch!(s => for (lane, &row) in tile.iter().enumerate() {
                let gathered = Gathered {
                    values: &search.rounded[lane],
                    norm: search.gathered.norms[lane],
                    own_distance: own_distances[lane],
                    bar: bars[lane],
                    hits: search.gathered.hits(lane),
                    rest: search.gathered.rest[lane],
                };
                match self.judge(s, block, row as usize, gathered, changed) {
                    Finding::Settled => {}
                    Finding::Gains => *movers += 1,
                    Finding::Unsure => unsure.push(row),
                }
            });
        }
        Ok(unsure)
    }

    /// Measures the hits that could matter, and updates the row's list and bounds.
    #[inline(always)]
    fn judge<S: Simd>(
        &self,
        s: S,
        block: &mut ListedRows,
        row: usize,
        gathered: Gathered,
        changed: Option<&Subset>,
    ) -> Finding {
        let Gathered { values, norm, own_distance, bar, hits, rest } = gathered;
        let clusters = &self.clusters;
        let drift = &clusters.drift[..];
        let margin = Margin::new(clusters.means.points.width());
        let (own, weight) = (block.label(row), block.reader.weight(row));
        let stay = clusters.stay(own_distance, weight, own);

        let mut lower = rest;
        let (mut best, mut best_distance, mut least) = (own, 0.0, f32::INFINITY);
        let mut list = block.list(row);
        let mut listed = 0;
        for hit in hits {
            let cluster = changed
                .map_or(hit.cluster as usize, |changed| changed.numbers[hit.cluster as usize]);
            if cluster == own {
                continue;
            }
            let mut join = hit.estimate;
            if hit.lower < margin.high(least, norm).min(bar) {
                let distance = clusters.distance(s, values, cluster);
                join = clusters.join(distance, weight, cluster);
                lower = lower.min(clusters.join(margin.low(distance, norm), weight, cluster));
                if join < least {
                    (best, best_distance, least) = (cluster, distance, join);
                }
            } else {
                lower = lower.min(hit.lower);
            }
            let candidate = Candidate { cluster, gap: join.sqrt() - stay.sqrt() };
            if changed.is_none() && listed < list.len() {
                list.set(listed, candidate, own, drift);
            } else if changed.is_some() && (listed < OFFERED || candidate.gap < 0.0) {
                list.offer(candidate, own, drift);
            }
            listed += 1;
        }
        if changed.is_none() {
            list.clear_from(listed.min(list.len()), own);
        }

        let players = &mut block.players;
        let still_holds = if changed.is_some() { players.lower[row] } else { f32::INFINITY };
        players.recheck_at[row] = NEVER;
        players.forget_bounds(row);
        if clusters.means.is_alone(weight, own) {
            return Finding::Settled;
        }
        if weight * clusters.means.inverse_weight[own] > MOST_SHARE * (1.0 + 1e-9) {
            return Finding::Unsure;
        }
        let upper = clusters.stay(margin.high(own_distance, norm), weight, own).sqrt();
        let lower = margin.low(lower, 0.0).sqrt().min(still_holds);
        if upper < lower {
            (players.upper[row], players.lower[row]) = (upper, lower);
            return Finding::Settled;
        }
        let join_at_most = clusters.join(margin.high(best_distance, norm), weight, best);
        if best != own && join_at_most < clusters.stay(margin.low(own_distance, norm), weight, own)
        {
            players.second_best[row] = best as u32;
            players.recheck_at[row] = AT_ONCE;
            return Finding::Gains;
        }
        Finding::Unsure
    }

    /// Finds the exact best response of each of these rows.
    fn decide(&self, block: &mut ListedRows, rows: &[u32], work: &mut Workspace, movers: &mut u64) {
        let reader = block.reader;
        for tile in rows.chunks(TILE) {
            work.search.load(tile);
            let weights = reader.f32_weights(tile);
            let shortlist = work.search.screen(&reader, &self.all, weights.as_ref(), Depth::Bounds);
            reader.exact(tile, &mut work.exact);
            for (lane, row) in tile.iter().map(|&row| row as usize).enumerate() {
                let own = block.label(row);
                let players = &mut block.players;
                if shortlist.first[lane] as usize == own && shortlist.doubtful >> lane & 1 == 0 {
                    (players.upper[row], players.lower[row]) =
                        (shortlist.upper[lane], shortlist.lower[lane]);
                    continue;
                }
                let values = &work.exact[lane];
                let response = self.clusters.means.shortlisted_response(
                    shortlist,
                    lane,
                    values,
                    reader.weight(row),
                    own,
                );
                if response.improves {
                    players.second_best[row] = response.to as u32;
                    players.recheck_at[row] = AT_ONCE;
                    *movers += 1;
                }
            }
        }
    }
}

impl Pass for Audit<'_> {
    const NAME: &'static str = "list audit";
    const SCREENS: bool = true;
    type Reply = u64;

    fn state(&self) -> Option<RowState> {
        Some(candidates::row_state(self.clusters.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, movers: &mut u64) -> Result<()> {
        let mut rows = block.with_role(role::MEMBER);
        let executor = block.executor;
        let block = &mut ListedRows::new(block, self.clusters.list_len);
        block.take_verdicts(&self.accepted, &self.clusters.drift);
        if let Some(neighbours) = &self.neighbours {
            rows = self.search_neighbours(block, &rows, neighbours, work, movers);
        }
        if let Some(changed) = &self.changed {
            let bounded: Vec<u32>;
            (bounded, rows) =
                rows.iter().partition(|&&row| block.players.lower[row as usize] > 0.0);
            rows.extend(self.search(block, &bounded, Some(changed), (work, executor), movers)?);
            rows.sort_unstable();
        }
        let unsure = self.search(block, &rows, None, (work, executor), movers)?;
        self.decide(block, &unsure, work, movers);
        Ok(())
    }

    fn merge(&self, into: &mut u64, other: u64) {
        *into += other;
    }
}
