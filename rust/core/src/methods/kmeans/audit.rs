//! The audit, which proves each row settled or finds that it gains.
//!
//! A row that plays among all clusters is proven by Hamerly's bounds. One with a list is searched against
//! ever more clusters, until that settles it:
//!
//! 1. Its cluster's neighbours, where those tell much.
//! 2. Its list, and the clusters that have moved far from their *marks*, which is where they stood when all
//!    rows last met them. The others cannot have come much nearer than its bound.
//! 3. All clusters, which renews its list.
//!
//! The rows that are left unproven are screened, and decided exactly.

use super::list::Candidate;
use super::moves::Moves;
use super::neighbours::{KEPT, Neighbours};
use super::players::Players;
use super::targets::Clusters;
use crate::error::Result;
use crate::hartigan::drift::AT_ONCE;
use crate::hartigan::hamerly::Change;
use crate::kernel::TILE;
use crate::kernel::bounds::HamerlyUpdate;
use crate::kernel::centres::PackedCentres;
use crate::kernel::gather::{Bar, Hit, Wanted, by_estimate};
use crate::kernel::margin::Margin;
use crate::kernel::rounded;
use crate::kernel::simd::{Simd, dispatch};
use crate::kernel::tile::MAX_ROW_NORM;
use crate::runtime::Executor;
use crate::table::Workspace;
use crate::tuning::nearest::BOUND_REACH;
use serde::{Deserialize, Serialize};

/// The size factors have no precision left for a row that is over this share of its cluster.
const MOST_SHARE: f64 = 0.5;

/// How rows are to be proven settled.
#[derive(Serialize, Deserialize)]
pub(super) enum Audit {
    Hamerly(HamerlyUpdate),
    Neighbours(Neighbours),
    Changes(Box<Changes>),
    Everything,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Changes {
    pub touched: Vec<bool>,
    /// The clusters that are searched again, and their centres.
    pub far: Vec<usize>,
    pub centres: Option<PackedCentres>,
    /// The most that any other differs from its mark.
    pub change: Change,
}

impl Audit {
    /// Proves what it can of these rows, and flags those that are sure to gain. Returns the others.
    pub fn unproven(
        &self,
        (clusters, all): (&Clusters, &PackedCentres),
        players: &mut Players,
        mut rows: Vec<u32>,
        (work, executor): (&mut Workspace, &Executor),
        moves: &mut Moves,
    ) -> Result<Vec<u32>> {
        let margin = Margin::new(clusters.means.points.width());
        let mut proof = Proof { clusters, players, margin, change: Change::NONE, moves, executor };
        match self {
            Audit::Hamerly(update) => {
                let Players { label, upper, lower, .. } = proof.players;
                update.apply(label, upper, lower);
                rows.retain(|&row| {
                    upper[row as usize].partial_cmp(&lower[row as usize])
                        != Some(std::cmp::Ordering::Less)
                });
                return Ok(rows);
            }
            Audit::Neighbours(neighbours) => rows = proof.by_neighbours(&rows, neighbours, work),
            Audit::Changes(changes) => {
                proof.change = changes.change;
                rows = proof.by_changes(rows, changes, work)?;
            }
            Audit::Everything => {}
        }
        proof.by_all(&rows, all, work)
    }
}

/// An audit of one block's listed rows.
struct Proof<'a, 'p> {
    clusters: &'a Clusters<'a>,
    players: &'a mut Players<'p>,
    margin: Margin,
    change: Change,
    moves: &'a mut Moves,
    executor: &'a Executor<'a>,
}

/// What is known of a row before any other cluster is.
#[derive(Clone, Copy)]
struct Standing {
    row: usize,
    own: usize,
    weight: f64,
    /// Its squared length, and its squared distance to its own mean.
    norm: f32,
    distance: f32,
    /// Its cost of staying, and an upper bound on the root of that, which is infinite if there is none.
    stay: f32,
    upper: f32,
    /// Clusters that could cost less than this are measured.
    bar: f32,
}

/// The cheapest of the clusters that were measured for a row, and a lower bound on them all.
struct Measured {
    best: usize,
    distance: f32,
    least: f32,
    lower: f32,
}

impl Proof<'_, '_> {
    #[inline(always)]
    fn standing<S: Simd>(&self, s: S, row: usize, values: &[f32]) -> Standing {
        let (clusters, margin) = (self.clusters, self.margin);
        let (own, weight) = (self.players.label(row), self.players.reader.weight(row));
        let (distance, norm) = (clusters.distance(s, values, own), rounded::norm(s, values));
        let at_most = margin.high(distance, norm);
        let upper = match weight * clusters.means.inverse_weight[own] <= MOST_SHARE * (1.0 + 1e-9) {
            true => clusters.stay(at_most, weight, own).sqrt(),
            false => f32::INFINITY,
        };
        // The margin counts once on each side.
        let bar = BOUND_REACH * clusters.stay(margin.high(at_most, norm), weight, own);
        let stay = clusters.stay(distance, weight, own);
        Standing { row, own, weight, norm, distance, stay, upper, bar }
    }

    /// Returns the cost of joining a cluster, and a lower bound on it.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        s: S,
        values: &[f32],
        at: &Standing,
        cluster: usize,
        so_far: &mut Measured,
    ) -> [f32; 2] {
        let distance = self.clusters.distance(s, values, cluster);
        let join = self.clusters.join(distance, at.weight, cluster);
        if join < so_far.least {
            (so_far.best, so_far.distance, so_far.least) = (cluster, distance, join);
        }
        [join, self.clusters.join(self.margin.low(distance, at.norm), at.weight, cluster)]
    }

    #[inline(always)]
    fn root(&self, lower: f32) -> f32 {
        self.margin.low(lower, 0.0).sqrt()
    }

    /// Records a row's root bounds on its listed clusters and, at their marks, on the others. Returns whether
    /// it is proven settled, or sure to gain.
    #[inline(always)]
    fn judge(
        &mut self,
        at: &Standing,
        measured: &Measured,
        [lower, rest, marked]: [f32; 3],
    ) -> bool {
        let (clusters, players, row) = (self.clusters, &mut *self.players, at.row);
        players.watch_list(row, &clusters.drift);
        if at.upper < lower.min(rest) {
            (players.upper[row], players.lower[row], players.rest[row]) = (at.upper, lower, marked);
            self.moves.slack.add(rest - at.upper);
            return true;
        }
        players.forget_bounds(row);
        // With gaps, plain costs bound the true ones from one side only.
        let means = &clusters.means;
        let stay = clusters.stay(self.margin.low(at.distance, at.norm), at.weight, at.own);
        let join =
            clusters.join(self.margin.high(measured.distance, at.norm), at.weight, measured.best);
        let gains = measured.best != at.own
            && at.upper.is_finite()
            && means.by_column().is_none()
            && join < stay;
        if gains {
            players.flag(row, measured.best);
            self.moves.moved += 1;
        }
        gains || means.is_alone(at.weight, at.own)
    }

    /// Makes a new list of the cheapest hits. All other clusters cost at least `rest`.
    #[inline(always)]
    fn renew<S: Simd>(
        &mut self,
        s: S,
        values: &[f32],
        at: &Standing,
        hits: &[Hit],
        mut rest: f32,
    ) -> bool {
        let mut measured =
            Measured { best: at.own, distance: 0.0, least: f32::INFINITY, lower: f32::INFINITY };
        let mut listed = 0;
        for hit in hits.iter().filter(|hit| hit.cluster as usize != at.own) {
            let cluster = hit.cluster as usize;
            let could_matter = hit.lower < self.margin.high(measured.least, at.norm).min(at.bar);
            let [join, lower] = if could_matter {
                self.measure(s, values, at, cluster, &mut measured)
            } else {
                [hit.estimate, hit.lower]
            };
            if listed < self.players.list_len {
                let candidate = Candidate { cluster, gap: join.sqrt() - at.stay.sqrt() };
                self.players.list(at.row).set(listed, candidate, at.own, &self.clusters.drift);
                measured.lower = measured.lower.min(lower);
                listed += 1;
            } else {
                rest = rest.min(lower);
            }
        }
        if !hits.is_empty() {
            self.players.list(at.row).clear_from(listed, at.own);
        }
        let rest = self.root(rest);
        self.judge(at, &measured, [self.root(measured.lower), rest, self.change.weaken(rest)])
    }

    /// Searches these rows against their clusters' neighbours. Returns those that it is unsure of.
    fn by_neighbours(
        &mut self,
        rows: &[u32],
        neighbours: &Neighbours,
        work: &mut Workspace,
    ) -> Vec<u32> {
        let (clusters, margin) = (self.clusters, self.margin);
        let mut unsure = Vec::new();
        let mut hits = Vec::with_capacity(KEPT);
        for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
            work.search.load(&rows[first..]);
            work.search.round(&self.players.reader);
            dispatch!(s => for (lane, &row) in tile.iter().enumerate() {
                let values = &work.search.rounded[lane];
                let at = self.standing(s, row as usize, values);
                let radius = margin.high(at.distance, at.norm).sqrt();
                let (near, mut rest) = neighbours.of(at.own);
                let is_enclosed = at.norm < MAX_ROW_NORM && rest.least_cost(radius) >= at.bar;
                hits.clear();
                for &neighbour in near.iter().take_while(|_| is_enclosed) {
                    if hits.len() >= clusters.list_len && neighbour.least_cost(radius) >= at.bar {
                        rest = neighbour;
                        break;
                    }
                    let cluster = neighbour.cluster as usize;
                    let estimate = clusters.join(clusters.distance(s, values, cluster), at.weight, cluster);
                    hits.push(Hit { cluster: neighbour.cluster, estimate, lower: margin.low(estimate, at.norm) });
                }
                hits.sort_unstable_by_key(by_estimate);
                if !is_enclosed || !self.renew(s, values, &at, &hits, rest.least_cost(radius)) {
                    unsure.push(row);
                }
            });
        }
        unsure
    }

    /// Searches these rows against the clusters that have changed. Returns those that it is unsure of.
    fn by_changes(
        &mut self,
        mut rows: Vec<u32>,
        changes: &Changes,
        work: &mut Workspace,
    ) -> Result<Vec<u32>> {
        let Changes { touched, far, centres, change } = changes;
        let mut unsure = Vec::new();
        rows.retain(|&number| {
            let (row, players) = (number as usize, &mut *self.players);
            if players.rest[row] == 0.0 || players.recheck_at[row] <= AT_ONCE {
                unsure.push(number);
                return false;
            }
            let holds = far.is_empty() && players.upper[row] < change.weaken(players.rest[row]);
            !holds
                || touched[players.label(row)]
                || players.list(row).clusters().any(|cluster| touched[cluster])
        });
        let reader = self.players.reader;
        for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
            self.executor.check()?;
            let search = &mut work.search;
            search.load(&rows[first..]);
            search.round(&reader);
            if let Some(centres) = centres {
                let mut bars = [0.0; TILE];
                for (bar, &row) in bars.iter_mut().zip(tile) {
                    *bar = self.players.rest[row as usize].powi(2);
                }
                let wanted = Wanted { count: 0, bar: Bar::Each(&bars) };
                search.gather(&reader, centres, reader.f32_weights(tile).as_ref(), wanted);
            }
            dispatch!(s => for (lane, &row) in tile.iter().enumerate() {
                let values = &search.rounded[lane];
                let at = self.standing(s, row as usize, values);
                let mut measured = Measured { best: at.own, distance: 0.0, least: f32::INFINITY, lower: f32::INFINITY };
                let (mut lower, mut marked) = (self.players.lower[at.row], self.players.rest[at.row]);
                let measures_all = at.upper >= lower;
                for place in 0..self.players.list_len {
                    let cluster = self.players.list(at.row).cluster(place);
                    if cluster != at.own && (measures_all || touched[cluster]) {
                        let [join, low] = self.measure(s, values, &at, cluster, &mut measured);
                        let candidate = Candidate { cluster, gap: join.sqrt() - at.stay.sqrt() };
                        self.players.list(at.row).set(place, candidate, at.own, &self.clusters.drift);
                        measured.lower = measured.lower.min(low);
                    }
                }
                lower = self.root(measured.lower).min(if measures_all { f32::INFINITY } else { lower });
                let mut rest = change.weaken(marked);
                if centres.is_some() {
                    let mut least = search.gathered.rest[lane];
                    for hit in search.gathered.hits(lane) {
                        let cluster = far[hit.cluster as usize];
                        if cluster != at.own && !self.players.list(at.row).clusters().any(|listed| listed == cluster) {
                            least = least.min(if hit.lower < at.bar { self.measure(s, values, &at, cluster, &mut measured)[1] } else { hit.lower });
                        }
                    }
                    let least = self.root(least);
                    (rest, marked) = (rest.min(least), marked.min(least));
                }
                if !self.judge(&at, &measured, [lower, rest, marked]) {
                    unsure.push(row);
                }
            });
        }
        unsure.sort_unstable();
        Ok(unsure)
    }

    /// Searches these rows against all clusters. Returns those that it is unsure of.
    fn by_all(
        &mut self,
        rows: &[u32],
        all: &PackedCentres,
        work: &mut Workspace,
    ) -> Result<Vec<u32>> {
        let (reader, search) = (self.players.reader, &mut work.search);
        let mut unsure = Vec::new();
        let mut standings = Vec::with_capacity(TILE);
        for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
            self.executor.check()?;
            search.load(&rows[first..]);
            search.round(&reader);
            standings.clear();
            let mut bars = [0.0; TILE];
            dispatch!(s => for (lane, &row) in tile.iter().enumerate() {
                standings.push(self.standing(s, row as usize, &search.rounded[lane]));
                bars[lane] = standings[lane].bar;
            });
            let wanted = Wanted { count: self.players.list_len + 1, bar: Bar::Each(&bars) };
            search.gather(&reader, all, reader.f32_weights(tile).as_ref(), wanted);
            dispatch!(s => for (lane, at) in standings.iter().enumerate() {
                let gathered = &search.gathered;
                if !self.renew(s, &search.rounded[lane], at, gathered.hits(lane), gathered.rest[lane]) {
                    unsure.push(tile[lane]);
                }
            });
        }
        Ok(unsure)
    }
}
