//! Drawing a coreset: a weighted sample whose sums estimate the table's without bias, up to a
//! common factor.
//!
//! A row is drawn if its hash, as a fraction, is under its chance, or inclusion probability. It then counts for its weight
//! over that chance (Horvitz and Thompson).

use super::Sample;
use crate::error::Result;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::simd::dispatch;
use crate::kernel::tile::PackedPoints;
use crate::kernel::{TILE, set_bits};
use crate::random::{Prehashed, fraction};
use crate::runtime::Merge;
use crate::runtime::{Executor, memory};
use crate::stats::count_min::Copies;
use crate::stats::quantiles::{SCORES, scores};
use crate::table::{Block, Pass, RowState, Table, Workspace};
use crate::tuning::work::PARALLEL_VALUES;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Each row's chance of being drawn: `copies · weight · (per_weight + per_cost · cost)`, with
/// the weight cut to its leading bits.
/// Multiplying the chances by an oversampling factor gives nested samples.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SamplingPlan {
    /// The least role of a row that is drawn.
    pub role: u8,
    /// A row whose hash is at most this is always drawn.
    pub always_up_to: u64,
    pub per_weight: f64,
    /// If this is positive, the rows' costs are their [`SCORES`].
    pub per_cost: f64,
    pub copies: Copies,
}

impl SamplingPlan {
    #[inline(always)]
    fn draws(&self, hash: u64, chance: f64) -> bool {
        (hash <= self.always_up_to) | (fraction(hash) < chance)
    }

    /// Fetches one sample.
    pub fn sample(&self, table: &mut Table, oversampling: f64) -> Result<Sample> {
        self.draw(table, oversampling, None)?.sample(oversampling, table.executor)
    }

    /// Fetches the rows of every sample up to this oversampling, projected on `basis` if one is given.
    pub fn draw(
        &self,
        table: &mut Table,
        oversampling: f64,
        basis: Option<&Matrix>,
    ) -> Result<Coreset> {
        let width = basis.map_or(table.width(), Matrix::len);
        let basis = basis.map(PackedPoints::directions);
        let pass = Fetch { plan: self.clone(), oversampling, basis };
        let Fetched { mut entries, values, mut merged, .. } = table.run(&pass)?;
        merged.insert(0, values);
        // Copies that different threads found are joined.
        entries.sort_unstable_by_key(|entry| (entry.hash, entry.class));
        entries.dedup_by(|next, kept| {
            let same = (next.hash, next.class) == (kept.hash, kept.class);
            kept.mantissas += if same { next.mantissas } else { 0 };
            same
        });
        Ok(Coreset {
            plan: pass.plan,
            entries,
            parts: merged,
            width,
            gaps: table.space.gaps.clone(),
        })
    }
}

/// Keeps a weight finite when a chance is zero.
const LEAST_CHANCE: f64 = 1e-18;

/// Room for this many rows is made before a block is drawn from, so that a small one never rehashes.
const EXPECTED_ROWS: usize = 256;

/// Weights that agree in these bits, the exponent and two more, are drawn alike. That bounds the
/// entries of a row whose copies all have different weights.
const CLASS_BITS: u64 = !0 << 50;
const MANTISSA_BITS: u64 = (1 << 52) - 1;

/// The copies of one row that have one class of weight.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    hash: u64,
    class: u64,
    chance: f64,
    /// The exact sum of their weights, in units of the class's last digit.
    mantissas: u128,
    /// The part of the fetched values that holds the row's, and where they start in it.
    part: usize,
    at: usize,
}

impl Entry {
    fn weight(&self) -> f64 {
        let last_digit = f64::from_bits(self.class & !MANTISSA_BITS) * f64::EPSILON;
        self.mantissas as f64 * last_digit
    }
}

/// Rows fetched under a plan.
pub(crate) struct Coreset {
    plan: SamplingPlan,
    /// In hash order.
    entries: Vec<Entry>,
    parts: Vec<Vec<f64>>,
    width: usize,
    gaps: Gaps,
}

impl Coreset {
    /// The sample at this oversampling, which is at most the one that was fetched.
    pub fn sample(&self, oversampling: f64, executor: &Executor) -> Result<Sample> {
        let mut starts = Vec::new();
        let mut weights = Vec::new();
        let mut hashes = Vec::new();
        let drawn = self
            .entries
            .iter()
            .filter(|entry| self.plan.draws(entry.hash, entry.chance * oversampling));
        let most = drawn.clone().count();
        memory::reserve(&mut starts, most);
        memory::reserve(&mut weights, most);
        memory::reserve(&mut hashes, most);
        let least_chance = fraction(self.plan.always_up_to).max(LEAST_CHANCE);
        for entry in drawn {
            let chance = entry.chance * oversampling;
            if hashes.last() != Some(&entry.hash) {
                starts.push(&self.parts[entry.part][entry.at..][..self.width]);
                weights.push(0.0);
                hashes.push(entry.hash);
            }
            weights[hashes.len() - 1] += entry.weight() / chance.clamp(least_chance, 1.0);
        }
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= heaviest);
        let mut rows = Matrix::zeros(starts.len(), self.width);
        let parallel = rows.values().len() > PARALLEL_VALUES;
        let runs = rows.values_mut().chunks_mut(TILE * padded(self.width)).zip(starts.chunks(TILE));
        executor.fold(
            runs,
            parallel,
            || (),
            |_, (run, starts)| {
                for (row, values) in run.chunks_exact_mut(padded(self.width)).zip(starts) {
                    row[..self.width].copy_from_slice(values);
                }
                Ok(())
            },
        )?;
        Ok(Sample { rows, weights, hashes, gaps: self.gaps.clone() })
    }
}

/// Draws rows by a plan.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fetch {
    plan: SamplingPlan,
    oversampling: f64,
    basis: Option<PackedPoints>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fetched {
    entries: Vec<Entry>,
    /// Part 0 of the values, and the parts that other replies brought, which are too large to copy.
    values: Vec<f64>,
    merged: Vec<Vec<f64>>,
    /// The place among `entries` of each hash and class.
    #[serde(skip)]
    known: HashMap<(u64, u64), usize, Prehashed>,
    /// Where each row's values start, if rows have weights and so may have several entries.
    #[serde(skip)]
    stored: HashMap<u64, usize, Prehashed>,
    rows: usize,
}

impl Fetch {
    /// Enters the rows that are drawn, and returns those whose values the reply still lacks.
    fn choose(&self, block: &mut Block, width: usize, reply: &mut Fetched) -> Vec<u32> {
        let SamplingPlan { role, per_weight, per_cost, ref copies, .. } = self.plan;
        let weighted = block.rows.source.weights.is_some();
        let mut unseen = Vec::with_capacity(block.rows.source.len().min(EXPECTED_ROWS));
        memory::reserve_map(&mut reply.known, unseen.capacity());
        let mut costs = [0.0; TILE];
        for first in (0..block.rows.source.len()).step_by(TILE) {
            if per_cost > 0.0 {
                costs.copy_from_slice(&scores(block)[first..][..TILE]);
            }
            let hashes = &block.hash[first..][..TILE];
            let weights = block.rows.weights_from(first);
            let mut chances = copies.of(hashes);
            let mut drawn = 0u64;
            dispatch!(_s => for lane in 0..TILE {
                let class = f64::from_bits(weights[lane].to_bits() & CLASS_BITS);
                chances[lane] *= class * (per_weight + per_cost * f64::from(costs[lane]));
                let draws = self.plan.draws(hashes[lane], chances[lane] * self.oversampling);
                drawn |= u64::from(draws) << lane;
            });
            let more = drawn.count_ones() as usize;
            memory::reserve(&mut reply.entries, more);
            memory::reserve_map(&mut reply.known, more);
            memory::reserve_map(&mut reply.stored, if weighted { more } else { 0 });
            for lane in set_bits(drawn).filter(|lane| block.role[first + lane] >= role) {
                let (hash, weight) = (hashes[lane], weights[lane].to_bits());
                let class = weight & CLASS_BITS;
                let index = *reply.known.entry((hash, class)).or_insert_with(|| {
                    let next = reply.rows * width;
                    let at =
                        if weighted { *reply.stored.entry(hash).or_insert(next) } else { next };
                    if at == next {
                        reply.rows += 1;
                        unseen.push((first + lane) as u32);
                    }
                    reply.entries.push(Entry {
                        hash,
                        class,
                        chance: chances[lane],
                        mantissas: 0,
                        part: 0,
                        at,
                    });
                    reply.entries.len() - 1
                });
                reply.entries[index].mantissas += u128::from(weight & MANTISSA_BITS | 1 << 52);
            }
        }
        unseen
    }
}

impl Pass for Fetch {
    type Reply = Fetched;

    fn state(&self) -> Option<RowState> {
        (self.plan.per_cost > 0.0).then_some(SCORES)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Fetched) -> Result<()> {
        let width = self.basis.as_ref().map_or(block.rows.space.width, PackedPoints::len);
        let unseen = self.choose(block, width, reply);
        memory::reserve(&mut reply.values, unseen.len() * width);
        let Some(basis) = &self.basis else {
            for rows in unseen.chunks(TILE) {
                block.rows.exact(rows, &mut work.exact);
                work.exact.rows().for_each(|row| reply.values.extend_from_slice(&row[..width]));
            }
            return Ok(());
        };
        let mut products = vec![[0.0; TILE]; width];
        for first in (0..unseen.len()).step_by(TILE) {
            work.search.load(&unseen[first..]);
            let tile = work.search.tile(&block.rows);
            tile.products(basis, &mut products);
            for lane in 0..tile.len() {
                reply.values.extend(products.iter().map(|lanes| f64::from(lanes[lane])));
            }
        }
        Ok(())
    }
}

impl Merge for Fetched {
    fn merge(&mut self, other: Fetched) {
        let parts = 1 + self.merged.len();
        memory::reserve(&mut self.entries, other.entries.len());
        let moved = |entry: Entry| Entry { part: entry.part + parts, ..entry };
        self.entries.extend(other.entries.into_iter().map(moved));
        self.merged.push(other.values);
        self.merged.extend(other.merged);
    }
}
