//! A first, uniform sample of distinct rows, and the designs of larger samples that follow from it.

use super::Table;
use super::block::Block;
use super::reader::Workspace;
use super::sample::{Design, Sample};
use super::survey::Census;
use super::table::Pass;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Probe;
use crate::random::fraction;
use serde::{Deserialize, Serialize};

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
            block.rows.screen(rows, &self.probe, None, work);
            for (&row, distance) in rows.iter().zip(work.screen.stay_high) {
                block.due[row as usize] = (distance * distance).min(1e38);
                let cost = block.due[row as usize] * block.rows.weight(row as usize) as f32;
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
