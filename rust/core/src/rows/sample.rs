//! Weighted samples, drawn by each row's hash so that they do not depend on row order.

use super::Table;
use super::block::Block;
use super::reader::Workspace;
use super::sketch::Copies;
use super::survey::Census;
use super::table::Pass;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Probe;
use crate::kernel::simd::dispatch;
use crate::kernel::tile::Targets;
use crate::kernel::{TILE, set_bits};
use crate::random::fraction;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Distinct rows with weights, in hash order, that stand for the whole table.
pub(crate) struct Sample {
    pub rows: Matrix,
    /// At most 1.
    pub weights: Vec<f64>,
    pub hashes: Vec<u64>,
}

/// The lowest distinct hashes among the rows of some role: a uniform sample of distinct rows.
pub(crate) struct Pilot {
    hashes: Vec<u64>,
    role: u8,
    /// Whether these are all the distinct rows.
    pub complete: bool,
}

impl Pilot {
    pub fn take(table: &mut Table, role: u8, count: usize) -> Result<Pilot> {
        let pass = Lowest { role, count: count + 1 };
        let mut hashes = table.run(&pass)?;
        pass.trim(&mut hashes);
        let complete = hashes.len() <= count;
        hashes.truncate(count);
        Ok(Pilot { hashes, role, complete })
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    pub fn first(&self, count: usize) -> Pilot {
        let hashes = self.hashes[..count.min(self.len())].to_vec();
        Pilot { hashes, role: self.role, complete: self.complete && count >= self.len() }
    }

    /// A design that draws just these rows.
    fn design(&self) -> Design {
        let floor = if self.complete { u64::MAX } else { self.hashes.last().copied().unwrap_or(0) };
        Design { role: self.role, floor, ..Design::default() }
    }

    pub fn rows(&self, table: &mut Table) -> Result<Sample> {
        Ok(self.design().draw(table, 0.0, None)?.sample(0.0))
    }

    /// Every row of the pilot's role.
    pub fn everything(&self, table: &mut Table) -> Result<Sample> {
        Pilot { hashes: Vec::new(), role: self.role, complete: true }.rows(table)
    }

    /// A design that draws about `size` rows by weight.
    pub fn uniform(&self, census: &Census, size: usize) -> Design {
        let design = self.design();
        let copies = census.sketch.copies(census.rows, self.len() as f64 / fraction(design.floor));
        Design { per_weight: size as f64 / census.total_weight(), copies, ..design }
    }

    /// A design that draws about `size` rows: half by weight, and half by their share of the sum
    /// of squares around `rough` centres. The second half keeps heavy tails and rare clusters.
    pub fn by_importance(
        &self,
        table: &mut Table,
        census: &Census,
        rough: &Matrix,
        size: usize,
    ) -> Result<Design> {
        let counts = table.run(&Gauge { role: self.role, probe: Probe::new(rough) })?;
        let bins = (0u32..).zip(counts).filter(|bin| bin.1 > 0);
        let bins: Vec<_> = bins
            .map(|(bin, count)| (f64::from(f32::from_bits(bin << BIN_SHIFT)), count as f64))
            .collect();
        // A row is drawn once at most, so the worst rows pass their surplus chances down.
        let (mut left, mut per_cost) = (size as f64 / 2.0, 0.0);
        for end in (0..bins.len()).rev().filter(|&end| bins[end].0 > 0.0) {
            per_cost = left / bins[..=end].iter().map(|(cost, count)| cost * count).sum::<f64>();
            if per_cost * bins[end].0 <= 1.0 {
                break;
            }
            left -= bins[end].1;
        }
        Ok(Design { per_cost, ..self.uniform(census, size / 2) })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lowest {
    role: u8,
    count: usize,
}

impl Lowest {
    /// Keeps the lowest, and returns the highest hash that could still be among them.
    fn trim(&self, hashes: &mut Vec<u64>) -> u64 {
        hashes.sort_unstable();
        hashes.dedup();
        hashes.truncate(self.count);
        hashes.get(self.count - 1).map_or(u64::MAX, |highest| highest.saturating_sub(1))
    }
}

impl Pass for Lowest {
    const NAME: &str = "lowest";
    type Reply = Vec<u64>;

    fn run(&self, block: &mut Block, _: &mut Workspace, lowest: &mut Vec<u64>) -> Result<()> {
        // After any trim, the first `count` hashes are the sorted lowest.
        let mut bar = lowest.get(self.count - 1).copied().unwrap_or(u64::MAX);
        let mut fresh = lowest.len() < self.count;
        for (&hash, &role) in block.hash.iter().zip(block.role.iter()) {
            if hash <= bar && role >= self.role {
                lowest.push(hash);
                if lowest.len() >= 2 * self.count {
                    bar = self.trim(lowest);
                    fresh = lowest.len() < self.count;
                }
            }
        }
        if fresh && lowest.len() >= self.count {
            self.trim(lowest);
        }
        Ok(())
    }

    fn merge(&self, into: &mut Vec<u64>, other: Vec<u64>) {
        into.extend(other);
        self.trim(into);
    }
}

/// Costs are binned by their exponent and two further bits.
const BIN_SHIFT: u32 = 21;

/// Scores each row by its squared distance to the nearest rough centre.
#[derive(Serialize, Deserialize)]
pub(crate) struct Gauge {
    role: u8,
    probe: Probe,
}

impl Pass for Gauge {
    const NAME: &str = "gauge";
    const SCREENS: bool = true;
    type Reply = Vec<u64>;

    fn run(&self, block: &mut Block, work: &mut Workspace, counts: &mut Vec<u64>) -> Result<()> {
        counts.resize(1 << (31 - BIN_SHIFT), 0);
        for rows in block.with_role(self.role).chunks(TILE) {
            block.rows.pack(rows, work);
            work.screen.run(&work.tile, &self.probe, None);
            for (&row, distance) in rows.iter().zip(work.screen.stay_high) {
                let cost = (distance * distance * block.rows.weight(row as usize) as f32).min(1e38);
                block.due[row as usize] = cost;
                counts[(cost.to_bits() >> BIN_SHIFT) as usize] += 1;
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Vec<u64>, other: Vec<u64>) {
        into.resize(into.len().max(other.len()), 0);
        into.iter_mut().zip(other).for_each(|(ours, theirs)| *ours += theirs);
    }
}

/// Each row's chance of being drawn. Multiplying the chances by a boost gives nested samples.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Design {
    role: u8,
    /// A row whose hash is at most this is always drawn.
    floor: u64,
    per_weight: f64,
    per_cost: f64,
    copies: Copies,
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
        entries.sort_unstable_by_key(|entry| (entry.hash, entry.weight.to_bits()));
        entries.dedup_by(|next, kept| {
            let same = (next.hash, next.weight) == (kept.hash, kept.weight);
            kept.copies += if same { next.copies } else { 0 };
            same
        });
        Ok(Draw { design: pass.design, entries, values, width })
    }
}

/// The copies of one row that have one weight.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    hash: u64,
    weight: f64,
    chance: f64,
    copies: u64,
    /// Where its values start.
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
            weights[hashes.len() - 1] += entry.weight * entry.copies as f64 / chance;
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
    known: HashMap<(u64, u64), usize, crate::random::Prehashed>,
}

impl Pass for Fetch {
    const NAME: &str = "fetch";
    type Reply = Fetched;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Fetched) -> Result<()> {
        let Design { role, per_weight, per_cost, ref copies, .. } = self.design;
        let width = self.basis.as_ref().map_or(block.rows.space.width, Targets::len);
        let mut fresh = Vec::with_capacity(block.rows.source.len().min(256));
        reply.known.reserve(fresh.capacity());
        for first in (0..block.rows.source.len()).step_by(TILE) {
            let (hashes, costs) = (&block.hash[first..][..TILE], &block.due[first..][..TILE]);
            let weights = block.rows.weights_from(first);
            let (mut chances, mut drawn) = (copies.of(hashes), 0u64);
            dispatch!(_s => for lane in 0..TILE {
                let cost = if per_cost > 0.0 { per_cost * f64::from(costs[lane]) } else { 0.0 };
                chances[lane] *= per_weight * weights[lane] + cost;
                drawn |= u64::from(self.design.draws(hashes[lane], chances[lane] * self.boost)) << lane;
            });
            for lane in set_bits(drawn).filter(|lane| block.role[first + lane] >= role) {
                let (hash, weight, chance) = (hashes[lane], weights[lane], chances[lane]);
                let index = *reply.known.entry((hash, weight.to_bits())).or_insert_with(|| {
                    let at = reply.entries.len() * width;
                    reply.entries.push(Entry { hash, weight, chance, copies: 0, at });
                    fresh.push((first + lane) as u32);
                    reply.entries.len() - 1
                });
                reply.entries[index].copies += 1;
            }
        }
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
        into.values.extend(other.values);
    }
}
