//! The pass that labels every row at given prices, and brings back those nearest to a boundary.

use super::bounds::Units;
use super::subproblem::Priced;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::limits::MAX_LIMITED;
use crate::methods::prepared::Prepared;
use crate::nearest::priced::cheapest;
use crate::random::combine;
use crate::runtime::Merge;
use crate::runtime::memory;
use crate::table::{Block, Pass, Workspace, role};
use serde::{Deserialize, Serialize};

/// The units in a weight of 1. They leave room to add up a bound for every cluster.
pub(super) fn units_per_weight(prepared: &Prepared) -> f64 {
    prepared.stats.fixed_point_weight() / (4 * MAX_LIMITED) as f64
}

/// What a row adds to the signature of an assignment.
pub(super) fn signature(hash: u64, label: u32, copies: u64) -> u64 {
    combine(hash, label.into()).wrapping_mul(copies)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Boundary {
    centres: Matrix,
    prices: Vec<f64>,
    format: FixedPoint,
    per_weight: f64,
    /// How many distinct rows to bring back.
    most: usize,
}

/// The copies of one row.
#[derive(Serialize, Deserialize)]
pub(super) struct NearRow {
    /// How much dearer its second cluster is.
    pub gap: f64,
    pub hash: u64,
    pub label: u32,
    pub weight: Units,
    pub copies: u64,
    pub cost: f64,
    pub values: Vec<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Labelled {
    pub(super) sums: Sums,
    pub(super) sizes: Vec<Units>,
    /// The weighted sum of squares, without prices.
    pub(super) cost: Total,
    /// A sum of hashes that tells one assignment from another.
    pub(super) signature: u64,
    pub(super) heaviest: Units,
    /// By rising gap.
    pub(super) near: Vec<NearRow>,
    /// The least gap of a row that was left out, if any was.
    pub(super) band: Option<f64>,
}

impl Labelled {
    /// Sorts the rows, merges copies, and keeps the first `most`.
    fn rank(&mut self, most: usize) {
        self.near.sort_unstable_by(|a, b| a.gap.total_cmp(&b.gap).then(a.hash.cmp(&b.hash)));
        self.near.dedup_by(|next, kept| {
            if next.hash == kept.hash {
                kept.weight += next.weight;
                kept.copies += next.copies;
            }
            next.hash == kept.hash
        });
        self.narrow_band(self.near.get(most).map(|row| row.gap));
        self.near.truncate(most);
    }

    fn narrow_band(&mut self, gap: Option<f64>) {
        self.band = self.band.into_iter().chain(gap).reduce(f64::min);
    }
}

impl Boundary {
    pub(super) fn new(priced: &Priced, prepared: &Prepared, most: usize) -> Boundary {
        let Priced { centres, prices } = priced.clone();
        let (format, per_weight) = (prepared.format.clone(), units_per_weight(prepared));
        Boundary { centres, prices, format, per_weight, most }
    }
}

impl Pass for Boundary {
    type Reply = Labelled;

    fn run(&self, block: &mut Block, work: &mut Workspace, found: &mut Labelled) -> Result<()> {
        found.sizes.resize(self.prices.len(), 0);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.check_if_slow(&self.centres)?;
            block.rows.distances(rows, &self.centres, work);
            let choice = cheapest(&work.distances, &self.prices);
            let (weights, mut costs) = (block.rows.weights(rows), [0.0; TILE]);
            found.sums.add_rows(&self.format, &work.exact, &choice.labels, &weights);
            memory::reserve(&mut found.near, TILE);
            for (lane, &row) in rows.iter().enumerate() {
                let (label, gap, hash) =
                    (choice.labels[lane], choice.gaps[lane], block.hash[row as usize]);
                let weight = ((weights[lane] * self.per_weight) as Units).max(1);
                block.label[row as usize] = label;
                costs[lane] = work.distances[label as usize][lane];
                found.sizes[label as usize] += weight;
                found.signature = found.signature.wrapping_add(signature(hash, label, 1));
                found.heaviest = found.heaviest.max(weight);
                if self.most > 0 && found.band.is_none_or(|band| gap <= band) {
                    let values = memory::collect(work.exact[lane].iter().copied());
                    found.near.push(NearRow {
                        gap,
                        hash,
                        label,
                        weight,
                        copies: 1,
                        cost: costs[lane],
                        values,
                    });
                }
            }
            found.cost.add(&costs[..rows.len()], &weights);
            if found.near.len() > 2 * self.most {
                found.rank(self.most);
            }
        }
        Ok(())
    }

    fn finish(&self, found: &mut Labelled) {
        found.rank(self.most);
    }
}

impl Merge for Labelled {
    fn merge(&mut self, other: Labelled) {
        self.sums.merge(other.sums);
        self.sizes.resize(self.sizes.len().max(other.sizes.len()), 0);
        self.sizes.iter_mut().zip(other.sizes).for_each(|(ours, theirs)| *ours += theirs);
        self.cost.merge(other.cost);
        self.signature = self.signature.wrapping_add(other.signature);
        self.heaviest = self.heaviest.max(other.heaviest);
        self.narrow_band(other.band);
        memory::reserve(&mut self.near, other.near.len());
        self.near.extend(other.near);
    }
}
