//! The pass that labels every row at given prices, and brings back those nearest to a boundary.

use super::Priced;
use super::bounds::Units;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::sums::{SharedSums, Sums};
use crate::kernel::total::Total;
use crate::methods::prepared::Prepared;
use crate::nearest::priced::{Offer, PricedCentres};
use crate::random::combine;
use crate::runtime::{Merge, memory};
use crate::table::{Block, Pass, Workspace, role};
use serde::{Deserialize, Serialize};

/// The gap of a row that has just changed cluster counts this much, since it may have to go back.
const MOVED_GAP: f64 = 0.06;

/// The units in a weight of 1.
pub(super) fn units_per_weight(prepared: &Prepared) -> f64 {
    prepared.stats.fixed_point_weight() / 4.0
}

/// What a row adds to the signature of an assignment.
pub(super) fn signature(hash: u64, label: u32, copies: u64) -> u64 {
    combine(hash, label.into()).wrapping_mul(copies)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Boundary {
    centres: PricedCentres,
    format: FixedPoint,
    shared: SharedSums,
    per_weight: f64,
    /// Rows with a wider gap are not brought back, and nor are more than `most` distinct ones.
    widest: f64,
    most: usize,
}

/// The copies of one row.
#[derive(Serialize, Deserialize)]
pub(super) struct NearRow {
    /// How much dearer its second cluster is, as a share of its squared distances to both.
    pub gap: f64,
    pub hash: u64,
    pub label: u32,
    pub weight: Units,
    pub copies: u64,
    pub distance: f64,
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
    pub(super) fn new(priced: &Priced, prepared: &Prepared, (most, widest): (usize, f64)) -> Self {
        Boundary {
            centres: PricedCentres::new(&priced.centres, &priced.prices),
            format: prepared.format.clone(),
            shared: SharedSums::new(priced.prices.len()),
            per_weight: units_per_weight(prepared),
            widest,
            most,
        }
    }
}

impl Pass for Boundary {
    const SCREENS: bool = true;
    type Reply = Labelled;

    fn run(&self, block: &mut Block, work: &mut Workspace, found: &mut Labelled) -> Result<()> {
        let count = if self.most > 0 { 2 } else { 1 };
        found.sizes.resize(self.centres.prices.len(), 0);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.check_if_slow(&self.centres.packed.points)?;
            let offers = &mut [Offer::default(); 2 * TILE][..count * rows.len()];
            self.centres.offers(
                (&block.rows, rows),
                (&mut work.search, &mut work.shopping),
                offers,
            );
            let (weights, values) = (block.rows.weights(rows), &work.shopping.rows);
            let (mut labels, mut distances) = ([0; TILE], [0.0; TILE]);
            memory::reserve(&mut found.near, TILE);
            for (lane, (&row, offers)) in rows.iter().zip(offers.chunks(count)).enumerate() {
                let (first, second) = (offers[0], offers[count - 1]);
                let (label, distance, hash) =
                    (first.cluster, first.distance, block.hash[row as usize]);
                let weight = ((weights[lane] * self.per_weight) as Units).max(1);
                let has_moved = block.label[row as usize] != label;
                (block.label[row as usize], labels[lane], distances[lane]) =
                    (label, label, distance);
                found.sizes[label as usize] += weight;
                found.signature = found.signature.wrapping_add(signature(hash, label, 1));
                found.heaviest = found.heaviest.max(weight);
                let both = (distance + second.distance).max(f64::MIN_POSITIVE);
                let gap = (self.centres.cost(second) - self.centres.cost(first)) / both
                    * if has_moved { MOVED_GAP } else { 1.0 };
                if self.most > 0
                    && gap <= found.band.map_or(self.widest, |band| band.min(self.widest))
                {
                    let values = memory::collect(values[lane].iter().copied());
                    found.near.push(NearRow {
                        gap,
                        hash,
                        label,
                        weight,
                        copies: 1,
                        distance,
                        values,
                    });
                } else {
                    found.narrow_band(Some(gap));
                }
            }
            self.shared.add_rows(&mut found.sums, &self.format, values, &labels, &weights);
            found.cost.add(&distances[..rows.len()], &weights);
            if found.near.len() > self.most + self.most / 4 {
                found.rank(self.most);
            }
        }
        Ok(())
    }

    fn finish(&self, found: &mut Labelled) {
        found.rank(self.most);
        self.shared.drain_into(&mut found.sums);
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
