//! A run of rows, as a pass sees it.

use super::Reader;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::runtime::{Executor, memory};
use crate::tuning::work;
use serde::{Deserialize, Serialize};

/// More blocks per thread even out the load, and each costs a little.
const BLOCKS_PER_THREAD: usize = 8;

/// However many clusters there are, fewer rows than this would leave tiles too empty.
const LEAST_BLOCK_ROWS: usize = 2048;

/// More rows in a block would push its state out of the second-level cache.
const MOST_BLOCK_ROWS: usize = 1 << 15;

/// Multiply-adds in one pass over a block. Fewer share out and interrupt better; more fill tiles
/// better when few rows need a look.
const PER_BLOCK: usize = 1 << 30;

/// What a row takes part in. Each role includes those of the one before.
pub(crate) mod role {
    /// Nothing: it has no weight, or gaps that the fit cannot take.
    pub const ABSENT: u8 = 0;
    /// It is labelled once the fit is over, and then counts in its cluster. On a sphere, that is a row
    /// whose direction is not known: one of zeros, or one with a gap.
    pub const BYSTANDER: u8 = 1;
    /// It also pulls its cluster's centre.
    pub const MEMBER: u8 = 2;
    /// It also counts in the choice among restarts, since `trim` did not bar it.
    pub const UNTRIMMED: u8 = 3;
    /// It may also be a prototype.
    pub const CANDIDATE: u8 = 4;
    /// It must be a prototype.
    pub const KEPT: u8 = 5;
}

/// A kind of state that a method keeps for each row between its passes.
///
/// A table holds one kind at a time. When a pass asks for another, the old state is dropped and the
/// new one starts as zeros.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RowState {
    pub kind: StateKind,
    /// How many 32-bit words a row takes.
    pub words: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StateKind {
    Scores,
    Players,
    Labels,
}

impl RowState {
    /// Differs between states, and is never 0.
    pub(super) fn id(self) -> u64 {
        (self.words as u64) << 8 | self.kind as u64
    }
}

/// A run of rows and what is known of them. The slices are padded to whole tiles with absent rows.
pub(crate) struct Block<'a> {
    pub rows: Reader<'a>,
    pub executor: &'a Executor<'a>,
    /// A seeded hash of the row's values: its identity, and its random number.
    pub hash: &'a mut [u64],
    pub label: &'a mut [u32],
    pub role: &'a mut [u8],
    /// The words of the pass's [`RowState`], which its method lays out as it likes.
    pub state: &'a mut [u32],
}

impl Block<'_> {
    /// The rows with at least this role.
    pub fn with_role(&self, least: u8) -> Vec<u32> {
        let roles = &self.role[..self.rows.source.len()];
        let mut rows = memory::collect(0..roles.len() as u32);
        if roles.iter().fold(u8::MAX, |lowest, &role| lowest.min(role)) < least {
            rows.retain(|&row| roles[row as usize] >= least);
        }
        rows
    }

    /// The rows that are bystanders and no more.
    pub fn bystanders(&self) -> Vec<u32> {
        let mut rows = self.with_role(role::BYSTANDER);
        rows.retain(|&row| self.role[row as usize] == role::BYSTANDER);
        rows
    }

    /// Fails if the job should stop. It only looks if a tile takes long against these centres.
    pub fn check_if_slow(&self, centres: &Matrix) -> Result<()> {
        if centres.values().len() < work::CACHED_VALUES { Ok(()) } else { self.executor.check() }
    }

    /// The labels of up to `TILE` rows.
    pub fn labels(&self, rows: &[u32]) -> [u32; TILE] {
        let mut labels = [0; TILE];
        labels.iter_mut().zip(rows).for_each(|(to, &row)| *to = self.label[row as usize]);
        labels
    }
}

/// How to cut up a job.
pub(crate) struct BlockPlan {
    /// The rows per block.
    pub rows: usize,
    /// Whether the job is worth more than one thread.
    pub parallel: bool,
}

impl BlockPlan {
    pub fn new(len: usize, width: usize, clusters: usize, executor: &Executor) -> BlockPlan {
        let per_row = (width + work::ROW_OVERHEAD) * (clusters + work::ROW_OVERHEAD);
        let parallel = len.saturating_mul(per_row) >= work::PARALLEL_PASS;
        let blocks = if parallel { BLOCKS_PER_THREAD * executor.threads() } else { 1 };
        let rows = len.div_ceil(blocks).min((PER_BLOCK / per_row).max(LEAST_BLOCK_ROWS));
        BlockPlan { rows: rows.clamp(1, MOST_BLOCK_ROWS).next_multiple_of(TILE), parallel }
    }
}
