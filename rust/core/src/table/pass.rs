//! The unit of work on a table.

use super::{Block, RowState, Workspace};
use crate::error::Result;
use serde::{Serialize, de::DeserializeOwned};

/// Work done on every block. Neither its effect on a row nor its merged reply may depend on how
/// rows are ordered or grouped into blocks.
pub(crate) trait Pass: Sync + Serialize + DeserializeOwned {
    /// Names the pass to a worker.
    const NAME: &str;
    /// Whether it searches for nearest centres, which is faster on an `f32` copy of the rows.
    const SCREENS: bool = false;
    type Reply: Default + Send + Serialize + DeserializeOwned;

    /// The state that it keeps in [`Block::state`], if any.
    fn state(&self) -> Option<RowState> {
        None
    }

    /// Works on one block, and adds to this thread's reply.
    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Self::Reply) -> Result<()>;

    fn merge(&self, into: &mut Self::Reply, other: Self::Reply);

    /// Completes a process's merged reply with whatever its threads gathered in common.
    fn finish(&self, _reply: &mut Self::Reply) {}
}
