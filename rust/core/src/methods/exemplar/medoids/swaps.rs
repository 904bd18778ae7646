//! FasterPAM (Schubert and Rousseeuw) on a sample, without a matrix of distances.
//!
//! A candidate changes the cost only of the rows that are nearer to it than to their second medoid.
//! These are found once by the screen, as its `Reach`, and then price its swap with every medoid. A
//! swap that looks good is measured exactly before it is made.

use crate::error::Result;
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::{squared, squared_with};
use crate::kernel::margin::Margin;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::COARSE;
use crate::kernel::simd::dispatch;
use crate::kernel::tile::{PackedPoints, Tile};
use crate::kernel::{TILE, lanes_under, set_bits};
use crate::nearest::{Depth, Search};
use crate::runtime::{Executor, memory};
use crate::sampling::PackedSample;
use crate::tuning::medoids::{CANDIDATES_PER_SCAN, MOST_VALUES};
use crate::tuning::work::PARALLEL_PASS;
use std::collections::HashSet;

/// A swap must gain this share of the costs that it changes, which rounding cannot. So none cycle.
const ROUNDING: f64 = 1e-11;

/// A row's nearest two medoids, with its squared distances to them.
type NearestTwo = [(usize, f64); 2];

/// The rows that a candidate could serve, each with a lower bound on its squared distance.
type Reach = Vec<(u32, f64)>;

/// Two or more medoids, and how they serve a sample.
pub(super) struct Swaps<'a> {
    packed: &'a PackedSample,
    executor: &'a Executor<'a>,
    /// The rows that are medoids.
    pub medoids: Vec<usize>,
    centres: PackedCentres,
    nearest: Vec<NearestTwo>,
    /// Per medoid, what its rows would lose by going to their second.
    removal_losses: Vec<f64>,
    cheapest_to_remove: usize,
    /// Per medoid, how much of that a candidate saves. It is zero between uses.
    saved: Vec<f64>,
    search: Search,
}

impl<'a> Swaps<'a> {
    /// `points` are those of the `medoids`, and then any that are never swapped out.
    pub fn new(
        packed: &'a PackedSample,
        points: &Matrix,
        medoids: Vec<usize>,
        executor: &'a Executor,
    ) -> Result<Self> {
        let mut swaps = Swaps {
            packed,
            executor,
            centres: PackedCentres::movable(points),
            nearest: memory::filled(packed.len(), NearestTwo::default()),
            removal_losses: vec![0.0; points.len()],
            cheapest_to_remove: 0,
            saved: vec![0.0; points.len()],
            search: Search::default(),
            medoids,
        };
        let all = packed.all();
        let tiles = all.chunks(TILE).zip(swaps.nearest.chunks_mut(TILE));
        let parallel = packed.len() * swaps.centres.points.values().len() > PARALLEL_PASS;
        executor.fold(tiles, parallel, Search::default, |search, (rows, nearest)| {
            let found = nearest_two(packed, &swaps.centres, rows, search);
            nearest.iter_mut().zip(found).for_each(|(to, two)| *to = two);
            Ok(())
        })?;
        swaps.count_removal_losses();
        Ok(swaps)
    }

    pub fn labels(&self) -> Vec<usize> {
        memory::collect(self.nearest.iter().map(|two| two[0].0))
    }

    /// The sum of squares.
    pub fn cost(&self) -> f64 {
        let rows = self.nearest.iter().zip(&self.packed.sample.weights);
        rows.map(|(two, weight)| weight * two[0].1).sum()
    }

    /// Swaps these candidates in, a batch at a time, and says whether any swap was made.
    pub fn try_candidates(&mut self, candidates: &[usize]) -> Result<bool> {
        // A candidate reaches the rows of about three clusters, and each takes as much memory as four values.
        let reached_values = (12 * self.packed.len()).div_ceil(self.medoids.len());
        let batch = (MOST_VALUES / reached_values).max(CANDIDATES_PER_SCAN);
        let mut swapped = false;
        for batch in candidates.chunks(batch) {
            let mut reaches = self.reaches(&self.packed.sample.points(batch))?;
            while self.sweep(batch, &mut reaches)? {
                swapped = true;
            }
        }
        Ok(swapped)
    }

    fn sweep(&mut self, candidates: &[usize], reaches: &mut [Reach]) -> Result<bool> {
        let serving = HashSet::<usize>::from_iter(self.medoids.iter().copied());
        let mut swapped = false;
        for (&candidate, reach) in candidates.iter().zip(reaches) {
            self.executor.check()?;
            if !serving.contains(&candidate) {
                swapped |= self.try_candidate(candidate, reach)?;
            }
        }
        Ok(swapped)
    }

    /// A later swap can move a row's second medoid away. Its reach then misses that row, which only
    /// makes a candidate look worse than it is.
    fn reaches(&self, candidates: &Matrix) -> Result<Vec<Reach>> {
        let numbers = Vec::from_iter(0..candidates.len());
        let scans = Vec::from_iter(numbers.chunks(CANDIDATES_PER_SCAN));
        let parallel = self.packed.len() * candidates.values().len() > PARALLEL_PASS;
        let scan = |scan: usize| self.scan(&candidates.select(scans[scan]));
        Ok(self.executor.map(scans.len(), parallel, scan)?.into_iter().flatten().collect())
    }

    fn scan(&self, candidates: &Matrix) -> Result<Vec<Reach>> {
        let packed = PackedPoints::new(candidates);
        let margin = Margin::new(self.centres.points.width());
        let mut reaches = vec![Reach::new(); candidates.len()];
        let mut screened = vec![[0.0; TILE]; candidates.len()];
        let mut tile = Tile::default();
        for (rows, nearest) in self.packed.all().chunks(TILE).zip(self.nearest.chunks(TILE)) {
            self.executor.check()?;
            tile.pack(self.packed.rounded(), rows);
            tile.distances(&packed, &mut screened);
            let mut bars = [0.0; TILE];
            bars.iter_mut().zip(nearest).for_each(|(bar, two)| *bar = (two[1].1 as f32).next_up());
            let is_coarse = |lane: usize| margin.absolute(tile.norms[lane]) > COARSE * bars[lane];
            let coarse =
                (0..rows.len()).fold(0, |all, lane| all | u64::from(is_coarse(lane)) << lane);
            dispatch!(s => for ((reach, lanes), candidate) in reaches.iter_mut().zip(&mut screened).zip(candidates.rows()) {
                for lane in 0..TILE {
                    lanes[lane] = margin.low(lanes[lane], tile.norms[lane]);
                }
                for lane in set_bits(lanes_under(s, lanes, &bars) & coarse) {
                    let exact = squared_with(s, &self.packed.sample.rows[rows[lane] as usize], candidate);
                    lanes[lane] = (exact as f32).next_down().max(0.0);
                }
                let within = lanes_under(s, lanes, &bars);
                memory::reserve(reach, within.count_ones() as usize);
                reach.extend(set_bits(within).map(|lane| (rows[lane], f64::from(lanes[lane]))));
            });
        }
        Ok(reaches)
    }

    /// Makes the candidate's best swap if that gains, and says whether it did.
    fn try_candidate(&mut self, candidate: usize, reach: &mut Reach) -> Result<bool> {
        if self.hopeful_medoids(reach).is_empty() {
            return Ok(false);
        }
        let point = &self.packed.sample.points(&[candidate])[0];
        for (row, distance) in reach.iter_mut() {
            *distance = squared(&self.packed.sample.rows[*row as usize], point);
        }
        let medoid =
            self.hopeful_medoids(reach).into_iter().find(|&medoid| self.gains(reach, medoid));
        if let Some(medoid) = medoid {
            self.medoids[medoid] = candidate;
            self.swap(medoid, point, reach)?;
        }
        Ok(medoid.is_some())
    }

    /// The medoids that it may pay to swap for a candidate, the best first.
    fn hopeful_medoids(&mut self, reach: &Reach) -> Vec<usize> {
        let mut shared_gain = 0.0;
        let mut touched = vec![self.cheapest_to_remove];
        for &(row, distance) in reach {
            let [(own, first), (_, second)] = self.nearest[row as usize];
            let weight = self.packed.sample.weights[row as usize];
            shared_gain += weight * (first - distance).max(0.0);
            let saved = weight * (second - distance.max(first)).max(0.0);
            if self.saved[own] == 0.0 && saved > 0.0 && own != self.cheapest_to_remove {
                touched.push(own);
            }
            self.saved[own] += saved;
        }
        // A loss and what is saved of it can be vast and nearly equal, so rounding gets the benefit.
        let mut change = |medoid: usize| {
            let loss = self.removal_losses[medoid] * (1.0 - ROUNDING);
            (loss - std::mem::take(&mut self.saved[medoid]) - shared_gain, medoid)
        };
        let changes = touched.into_iter().map(&mut change).filter(|&(change, _)| change < 0.0);
        let mut hopeful = Vec::from_iter(changes);
        hopeful.sort_by(|a, b| a.0.total_cmp(&b.0));
        hopeful.into_iter().map(|(_, medoid)| medoid).collect()
    }

    /// Whether a swap lowers the cost, judged by the rows whose cost it changes.
    fn gains(&self, reach: &Reach, medoid: usize) -> bool {
        let (mut old_cost, mut new_cost) = (0.0, 0.0);
        let mut reach = reach.iter().peekable();
        let rows = self.nearest.iter().zip(&self.packed.sample.weights);
        for (row, (&[(own, first), (_, second)], weight)) in (0..).zip(rows) {
            let mut after = if own == medoid { second } else { first };
            if let Some(&(_, distance)) = reach.next_if(|reached| reached.0 == row) {
                after = after.min(distance);
            }
            if after != first {
                old_cost += weight * first;
                new_cost += weight * after;
            }
        }
        new_cost < old_cost * (1.0 - ROUNDING)
    }

    fn swap(&mut self, medoid: usize, candidate: &[f64], reach: &Reach) -> Result<()> {
        self.centres.set_point(medoid, candidate);
        let mut orphans = self.packed.all();
        orphans.retain(|&row| self.nearest[row as usize].iter().any(|near| near.0 == medoid));
        for &(row, distance) in reach {
            let two = &mut self.nearest[row as usize];
            if distance < two[1].1 {
                *two = in_order([two[0], (medoid, distance)]);
            }
        }
        for rows in orphans.chunks(TILE) {
            self.executor.check()?;
            let found = nearest_two(self.packed, &self.centres, rows, &mut self.search);
            rows.iter().zip(found).for_each(|(&row, two)| self.nearest[row as usize] = two);
        }
        self.count_removal_losses();
        Ok(())
    }

    fn count_removal_losses(&mut self) {
        let losses = &mut self.removal_losses;
        losses.fill(f64::INFINITY);
        losses[..self.medoids.len()].fill(0.0);
        for (&[(own, first), (_, second)], weight) in
            self.nearest.iter().zip(&self.packed.sample.weights)
        {
            losses[own] += weight * (second - first);
        }
        let cheapest = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        self.cheapest_to_remove = cheapest.unwrap_or_default();
    }
}

fn in_order([a, b]: NearestTwo) -> NearestTwo {
    if b.1 < a.1 { [b, a] } else { [a, b] }
}

/// For each of up to `TILE` rows.
fn nearest_two<'a>(
    packed: &'a PackedSample,
    centres: &'a PackedCentres,
    rows: &'a [u32],
    search: &'a mut Search,
) -> impl Iterator<Item = NearestTwo> {
    search.load(rows);
    let shortlist = search.screen(packed, centres, None, Depth::RunnerUp);
    rows.iter().enumerate().map(move |(lane, &row)| {
        let row = &packed.sample.rows[row as usize];
        let among_all = || {
            let all = centres.points.rows().map(|point| squared(row, point)).enumerate();
            all.fold([(0, f64::INFINITY); 2], |two, next| {
                if next.1 < two[1].1 { in_order([two[0], next]) } else { two }
            })
        };
        shortlist.nearest_two(lane, row, &centres.points).map_or_else(among_all, in_order)
    })
}
