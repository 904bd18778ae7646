//! The first labels and lists, from a start on two levels. A row searches only the centres of its few
//! nearest groups, which costs `√k` and not `k`.

use super::audit::Subset;
use super::candidates::{self, Candidate, ListedRows};
use crate::error::Result;
use crate::kernel::algebra::dot;
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::squared;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::gather::{Bar, Wanted};
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{SharedSums, Sums};
use crate::kernel::total::Total;
use crate::kernel::{TILE, store_lanes};
use crate::methods::nash::row_state::NEVER;
use crate::nearest::Depth;
use crate::runtime::memory;
use crate::table::{Block, Pass, RowState, Workspace, role};
use crate::tuning::lists::{PROBED_GROUPS, by_width};
use serde::{Deserialize, Serialize};

/// An estimate in bytes is off by under a hundredth of the squared distance from the origin. This many
/// times that distance is a spread in which neighbouring centres are farther apart.
const LEAST_BYTE_SPREAD: f64 = 0.1;

/// Which centres belong to each coarse cluster.
pub(crate) struct Groups {
    pub coarse: Matrix,
    pub members: Vec<Vec<usize>>,
}

impl Groups {
    /// Whether estimates in bytes can tell most groups' centres apart. Their error grows with the distance
    /// from the origin, and nothing checks them here, so coarse ones would undo the search.
    fn suit_bytes(&self, points: &Matrix) -> bool {
        let is_spread = |&(coarse, members): &(&[f64], &Vec<usize>)| {
            let spread: f64 = members.iter().map(|&member| squared(&points[member], coarse)).sum();
            spread > LEAST_BYTE_SPREAD * members.len() as f64 * dot(coarse, coarse)
        };
        2 * self.coarse.rows().zip(&self.members).filter(is_spread).count() > self.members.len()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FirstLists {
    coarse: PackedCentres,
    groups: Vec<Subset>,
    list_len: usize,
    format: FixedPoint,
    sums: SharedSums,
}

impl FirstLists {
    pub(in crate::methods::nash) fn new(
        points: &Matrix,
        groups: &Groups,
        format: &FixedPoint,
    ) -> FirstLists {
        let bytes = groups.suit_bytes(points);
        let subset = |numbers: &Vec<usize>| Subset {
            centres: PackedCentres::for_gathering(&points.select(numbers), bytes),
            numbers: numbers.clone(),
        };
        FirstLists {
            coarse: PackedCentres::for_gathering(&groups.coarse, bytes),
            groups: groups.members.iter().map(subset).collect(),
            list_len: by_width(points.width()).list_len,
            format: format.clone(),
            sums: SharedSums::new(points.len()),
        }
    }

    /// The rows that search each group. Every row also gets some centre of its nearest group as a
    /// label, for the case that `f32` cannot measure it.
    fn probe(
        &self,
        block: &mut ListedRows,
        members: &[u32],
        work: &mut Workspace,
    ) -> Vec<Vec<u32>> {
        let mut probing = vec![Vec::new(); self.groups.len()];
        for (first, rows) in (0..).step_by(TILE).zip(members.chunks(TILE)) {
            work.search.load(&members[first..]);
            let wanted = Wanted { count: PROBED_GROUPS, bar: Bar::None };
            work.search.gather(&block.reader, &self.coarse, None, wanted);
            let mut nearest = [0; TILE];
            let mut all_measured = true;
            for (lane, &row) in rows.iter().enumerate() {
                let hits = work.search.gathered.hits(lane);
                hits.iter()
                    .take(PROBED_GROUPS)
                    .for_each(|hit| probing[hit.cluster as usize].push(row));
                nearest[lane] = hits.first().map_or(0, |hit| hit.cluster);
                all_measured &= !hits.is_empty();
            }
            if !all_measured {
                nearest = work.search.nearest(&block.reader, &self.coarse, Depth::Cheapest).labels;
            }
            for (group, &row) in nearest.iter_mut().zip(rows) {
                let numbers = &self.groups[*group as usize].numbers;
                *group = numbers[(block.hash[row as usize] % numbers.len() as u64) as usize] as u32;
            }
            store_lanes(block.players.label, rows, &nearest);
        }
        probing
    }
}

impl Pass for FirstLists {
    const NAME: &str = "first lists";
    const SCREENS: bool = true;
    /// The clusters' sums, and about the sum of squares to the points.
    type Reply = (Sums, Total);

    fn state(&self) -> Option<RowState> {
        Some(candidates::row_state(self.list_len))
    }

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        (_, cost): &mut Self::Reply,
    ) -> Result<()> {
        let (members, executor) = (block.with_role(role::MEMBER), block.executor);
        let block = &mut ListedRows::new(block, self.list_len);
        let reader = block.reader;
        let probing = self.probe(block, &members, work);

        // Each row's cheapest so far, in order. Their estimates stand in `gap`.
        let kept = self.list_len + 1;
        let unknown = Candidate { cluster: 0, gap: f32::INFINITY };
        let mut cheapest = memory::filled(reader.source.len() * kept, unknown);
        for (group, rows) in self.groups.iter().zip(&probing) {
            for (first, tile) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
                executor.check()?;
                work.search.load(&rows[first..]);
                let estimates = work.search.estimate(&reader, &group.centres);
                for (lane, &row) in tile.iter().enumerate() {
                    let cheapest = &mut cheapest[row as usize * kept..][..kept];
                    for (&cluster, lanes) in group.numbers.iter().zip(estimates) {
                        insert(cheapest, Candidate { cluster, gap: lanes[lane] });
                    }
                }
            }
        }

        block.players.recheck_at.fill(NEVER);
        for rows in members.chunks(TILE) {
            let weights = reader.weights(rows);
            let mut costs = [0.0; TILE];
            for (lane, row) in rows.iter().map(|&row| row as usize).enumerate() {
                let found =
                    cheapest[row * kept..][..kept].iter().take_while(|found| found.gap.is_finite());
                let mut clusters = found.map(|found| found.cluster);
                let own = clusters.next().unwrap_or(block.label(row));
                costs[lane] = f64::from(cheapest[row * kept].gap.clamp(0.0, f32::MAX));
                block.players.relabel(row, own);
                block.list(row).fill_as_due(clusters, own);
            }
            cost.add(&costs[..rows.len()], &weights);
            reader.batches(rows, &mut work.exact, |first, batch| {
                for (lane, values) in (first..).zip(batch.rows()) {
                    let label = block.label(rows[lane] as usize);
                    self.sums.add(&self.format, values, weights[lane], label);
                }
            });
        }
        Ok(())
    }

    fn merge(&self, into: &mut Self::Reply, other: Self::Reply) {
        into.0.absorb(other.0);
        into.1.merge(&other.1);
    }

    fn finish(&self, (sums, _): &mut Self::Reply) {
        sums.absorb(self.sums.take());
    }
}

/// Keeps the cheapest, in order.
#[inline]
fn insert(cheapest: &mut [Candidate], entering: Candidate) {
    let mut place = cheapest.len() - 1;
    if entering.gap < cheapest[place].gap {
        while place > 0 && entering.gap < cheapest[place - 1].gap {
            cheapest[place] = cheapest[place - 1];
            place -= 1;
        }
        cheapest[place] = entering;
    }
}
