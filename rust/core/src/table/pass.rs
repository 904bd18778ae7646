//! The unit of work on a table.

use super::{Block, RowState, Workspace};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::gaps::Gaps;
use crate::runtime::{Executor, Merge};
use serde::{Serialize, de::DeserializeOwned};

/// What a worker knows a pass by. Only the list in `serve.rs` implements it, so none can be left out there.
pub(crate) trait Served {
    const NAME: &str;
}

/// Work done on every block. Neither its effect on a row nor its merged reply may depend on how
/// rows are ordered or grouped into blocks.
pub(crate) trait Pass: Served + Sync + Serialize + DeserializeOwned {
    /// Whether it searches for nearest centres, which is faster on an `f32` copy of the rows.
    const SCREENS: bool = false;
    type Reply: Merge + Default + Send + Serialize + DeserializeOwned;

    /// The state that it keeps in [`Block::state`], if any.
    fn state(&self) -> Option<RowState> {
        None
    }

    /// Works on one block, and adds to this thread's reply.
    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Self::Reply) -> Result<()>;

    /// Completes a merged reply with whatever this process's threads gathered in common, and drops
    /// what is not wanted of it.
    fn finish(&self, _reply: &mut Self::Reply) {}
}

/// What goes with the rows in [`Workspace::exact`].
pub(crate) struct TileFacts<'a> {
    pub weights: &'a [f64],
    pub hashes: &'a [u64],
    pub gaps: &'a Gaps,
    pub executor: &'a Executor<'a>,
}

/// A pass that only reads rows, a tile at a time, and so runs on a sample as it does on a table.
pub(crate) trait TilePass: Served + Sync + Serialize + DeserializeOwned {
    /// The least role of the rows that it reads.
    const ROLE: u8;
    type Reply: Merge + Default + Send + Serialize + DeserializeOwned;

    fn tile(&self, rows: TileFacts, work: &mut Workspace, reply: &mut Self::Reply) -> Result<()>;
}

impl<P: TilePass> Pass for P {
    type Reply = P::Reply;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut P::Reply) -> Result<()> {
        let (executor, gaps, mut hashes) = (block.executor, &block.rows.space.gaps, [0; TILE]);
        for rows in block.with_role(P::ROLE).chunks(TILE) {
            executor.check()?;
            block.rows.exact(rows, &mut work.exact);
            hashes.iter_mut().zip(rows).for_each(|(hash, &row)| *hash = block.hash[row as usize]);
            let (weights, hashes) =
                (&block.rows.weights(rows)[..rows.len()], &hashes[..rows.len()]);
            self.tile(TileFacts { weights, hashes, gaps, executor }, work, reply)?;
        }
        Ok(())
    }
}
