//! Weighted samples, drawn by each row's hash so that they do not depend on row order.

use super::Table;
use super::block::Block;
use super::reader::Workspace;
use super::sketch::Copies;
use super::table::Pass;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::kernel::tile::Targets;
use crate::kernel::{TILE, set_bits};
use crate::memory;
use crate::random::{Prehashed, fraction};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Distinct rows with weights, in hash order, that stand for the whole table.
pub(crate) struct Sample {
    pub rows: Matrix,
    /// At most 1.
    pub weights: Vec<f64>,
    pub hashes: Vec<u64>,
}

/// Each row's chance of being drawn. Multiplying the chances by a boost gives nested samples.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Design {
    pub role: u8,
    /// A row whose hash is at most this is always drawn.
    pub floor: u64,
    pub per_weight: f64,
    pub per_cost: f64,
    pub copies: Copies,
}

impl Design {
    #[inline(always)]
    fn draws(&self, hash: u64, chance: f64) -> bool {
        (hash <= self.floor) | (fraction(hash) < chance)
    }

    /// Fetches the rows of every sample up to this boost, projected on `basis` if one is given.
    pub fn draw(&self, table: &mut Table, boost: f64, basis: Option<&Matrix>) -> Result<Draw> {
        let width = basis.map_or(table.width(), Matrix::len);
        let pass = Fetch { design: self.clone(), boost, basis: basis.map(Targets::directions) };
        let Fetched { mut entries, values, .. } = table.run(&pass)?;
        entries.sort_unstable_by_key(|entry| (entry.hash, entry.class));
        entries.dedup_by(|next, kept| {
            let same = (next.hash, next.class) == (kept.hash, kept.class);
            kept.mantissas += if same { next.mantissas } else { 0 };
            same
        });
        Ok(Draw { design: pass.design, entries, values, width })
    }
}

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
    /// Where the row's values start.
    at: usize,
}

/// Rows fetched under a design.
pub(crate) struct Draw {
    design: Design,
    entries: Vec<Entry>,
    values: Vec<f64>,
    width: usize,
}

impl Draw {
    /// The sample at this boost. A row's weight is divided by its chance, which makes sums over
    /// the sample unbiased.
    pub fn sample(&self, boost: f64) -> Sample {
        let (mut starts, mut weights, mut hashes) = (Vec::new(), Vec::new(), Vec::new());
        let least_chance = fraction(self.design.floor).max(1e-18);
        for entry in
            self.entries.iter().filter(|entry| self.design.draws(entry.hash, entry.chance * boost))
        {
            if hashes.last() != Some(&entry.hash) {
                starts.push(entry.at);
                weights.push(0.0);
                hashes.push(entry.hash);
            }
            let chance = (entry.chance * boost).clamp(least_chance, 1.0);
            let digit = f64::from_bits(entry.class & !MANTISSA_BITS) * f64::EPSILON;
            weights[hashes.len() - 1] += entry.mantissas as f64 * digit / chance;
        }
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= heaviest);
        let rows = Matrix::from_rows(self.width, starts.iter().map(|&at| &self.values[at..]));
        Sample { rows, weights, hashes }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Fetch {
    design: Design,
    boost: f64,
    basis: Option<Targets>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fetched {
    entries: Vec<Entry>,
    values: Vec<f64>,
    #[serde(skip)]
    known: HashMap<(u64, u64), usize, Prehashed>,
    /// Where each row's values start, if rows have weights and so may have several entries.
    #[serde(skip)]
    stored: HashMap<u64, usize, Prehashed>,
    rows: usize,
}

impl Pass for Fetch {
    const NAME: &str = "fetch";
    type Reply = Fetched;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Fetched) -> Result<()> {
        let Design { role, per_weight, per_cost, ref copies, .. } = self.design;
        let width = self.basis.as_ref().map_or(block.rows.space.width, Targets::len);
        let mut fresh = Vec::with_capacity(block.rows.source.len().min(256));
        let weighted = block.rows.source.weights.is_some();
        reply.known.reserve(fresh.capacity());
        for first in (0..block.rows.source.len()).step_by(TILE) {
            let (hashes, costs) = (&block.hash[first..][..TILE], &block.due[first..][..TILE]);
            let weights = block.rows.weights_from(first);
            let (mut chances, mut drawn) = (copies.of(hashes), 0u64);
            dispatch!(_s => for lane in 0..TILE {
                let cost = if per_cost > 0.0 { per_cost * f64::from(costs[lane]) } else { 0.0 };
                chances[lane] *= f64::from_bits(weights[lane].to_bits() & CLASS_BITS) * (per_weight + cost);
                drawn |= u64::from(self.design.draws(hashes[lane], chances[lane] * self.boost)) << lane;
            });
            for lane in set_bits(drawn).filter(|lane| block.role[first + lane] >= role) {
                let (hash, weight, chance) = (hashes[lane], weights[lane].to_bits(), chances[lane]);
                let class = weight & CLASS_BITS;
                let index = *reply.known.entry((hash, class)).or_insert_with(|| {
                    let next = reply.rows * width;
                    let at =
                        if weighted { *reply.stored.entry(hash).or_insert(next) } else { next };
                    if at == next {
                        reply.rows += 1;
                        fresh.push((first + lane) as u32);
                    }
                    reply.entries.push(Entry { hash, class, chance, mantissas: 0, at });
                    reply.entries.len() - 1
                });
                reply.entries[index].mantissas += u128::from(weight & MANTISSA_BITS | 1 << 52);
            }
        }
        memory::reserve(&mut reply.values, fresh.len() * width);
        let mut products = vec![[0.0; TILE]; self.basis.as_ref().map_or(0, Targets::len)];
        for (tile, rows) in fresh.chunks(TILE).enumerate() {
            if let Some(basis) = &self.basis {
                block.rows.pack(&fresh[tile * TILE..], work);
                work.tile.products(basis, &mut products);
                for lane in 0..rows.len() {
                    reply.values.extend(products.iter().map(|lanes| f64::from(lanes[lane])));
                }
            } else {
                block.rows.exact(rows, &mut work.exact);
                work.exact.rows().for_each(|row| reply.values.extend_from_slice(&row[..width]));
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Fetched, other: Fetched) {
        let offset = into.values.len();
        into.entries.extend(
            other.entries.into_iter().map(|entry| Entry { at: entry.at + offset, ..entry }),
        );
        memory::reserve(&mut into.values, other.values.len());
        into.values.extend(other.values);
    }
}
