//! The bottom-k sample: the distinct rows with the lowest hashes, which is a uniform sample of them.

use super::Sample;
use super::coreset::SamplingPlan;
use crate::error::Result;
use crate::random::fraction;
use crate::runtime::Least;
use crate::stats::scan::TableStats;
use crate::table::{Block, Pass, Table, Workspace};
use crate::tuning::sampling::{BOTTOM_K_PER_CLUSTER, LEAST_BOTTOM_K};
use serde::{Deserialize, Serialize};

/// The lowest distinct hashes among the rows of some role.
pub(crate) struct BottomK {
    hashes: Vec<u64>,
    pub role: u8,
    /// Whether these are all the distinct rows.
    pub complete: bool,
}

impl BottomK {
    /// Enough rows to seed this many rough centres on.
    pub fn take(table: &mut Table, role: u8, clusters: usize) -> Result<BottomK> {
        let count = BottomK::size(clusters);
        // One more tells whether there are more.
        let mut hashes = table.run(&LowestHashes { role, count: count + 1 })?.into_sorted();
        let complete = hashes.len() <= count;
        hashes.truncate(count);
        Ok(BottomK { hashes, role, complete })
    }

    fn size(clusters: usize) -> usize {
        (BOTTOM_K_PER_CLUSTER * clusters).max(LEAST_BOTTOM_K)
    }

    /// The sample that `take` would give for fewer clusters.
    pub fn for_clusters(&self, clusters: usize) -> BottomK {
        self.first(BottomK::size(clusters))
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    /// A smaller sample of the same kind.
    pub fn first(&self, count: usize) -> BottomK {
        let hashes = self.hashes[..count.min(self.len())].to_vec();
        BottomK { hashes, role: self.role, complete: self.complete && count >= self.len() }
    }

    /// These are the rows whose hashes are at most this.
    pub fn highest_hash(&self) -> u64 {
        if self.complete { u64::MAX } else { self.hashes.last().copied().unwrap_or(0) }
    }

    /// About how many distinct rows there are. These hashes fill a known share of the range of hashes.
    pub fn distinct_rows(&self) -> f64 {
        self.len() as f64 / fraction(self.highest_hash())
    }

    /// A plan that draws just these rows.
    fn plan(&self) -> SamplingPlan {
        SamplingPlan {
            role: self.role,
            always_up_to: self.highest_hash(),
            ..SamplingPlan::default()
        }
    }

    /// Fetches these rows.
    pub fn rows(&self, table: &mut Table) -> Result<Sample> {
        self.plan().sample(table, 0.0)
    }

    /// Fetches every row of the same role.
    pub fn all_rows(&self, table: &mut Table) -> Result<Sample> {
        SamplingPlan { always_up_to: u64::MAX, ..self.plan() }.sample(table, 0.0)
    }

    /// Fetches about `size` rows by weight, or all if there are no more.
    pub fn uniform_sample(
        &self,
        table: &mut Table,
        stats: &TableStats,
        size: usize,
    ) -> Result<Sample> {
        if stats.members.rows <= size as u64 {
            return self.all_rows(table);
        }
        self.uniform_plan(stats, size).sample(table, 1.0)
    }

    /// A plan that draws these rows, and about `size` by weight.
    pub fn uniform_plan(&self, stats: &TableStats, size: usize) -> SamplingPlan {
        let plan = self.plan();
        let copies = stats.count_min.copies(stats.members.rows, self.distinct_rows());
        SamplingPlan { per_weight: size as f64 / stats.total_weight(), copies, ..plan }
    }
}

/// Finds the `count` lowest distinct hashes.
#[derive(Serialize, Deserialize)]
pub(crate) struct LowestHashes {
    role: u8,
    count: usize,
}

impl Pass for LowestHashes {
    type Reply = Least<u64>;

    fn run(&self, block: &mut Block, _: &mut Workspace, lowest: &mut Least<u64>) -> Result<()> {
        let rows = block.hash.iter().zip(block.role.iter()).filter(|(_, role)| **role >= self.role);
        rows.for_each(|(&hash, _)| lowest.offer(hash, self.count));
        Ok(())
    }
}
