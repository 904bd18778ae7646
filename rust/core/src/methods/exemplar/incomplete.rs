//! Whether a row with a gap may be a prototype. The scan bars all of them.

use crate::error::Result;
use crate::methods::prepared::Prepared;
use crate::sampling::bottom_k::BottomK;
use crate::stats::scan::Tally;
use crate::table::{Block, Pass, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// Complete rows are enough if they are this many per cluster, or one in this many of all rows.
/// With fewer, a cluster would often have none.
const ENOUGH: usize = 4;

/// Lets rows with gaps be prototypes, unless there are enough complete ones.
pub(crate) fn admit_if_needed(table: &mut Table, prepared: &Prepared) -> Result<()> {
    let Prepared { stats, clusters, .. } = prepared;
    if !stats.has_gaps() {
        return Ok(());
    }
    let distinct = BottomK::take(table, role::CANDIDATE, *clusters)?.len();
    let Tally { rows, incomplete, .. } = &stats.members;
    let are_common = ENOUGH as u64 * (*rows - incomplete) >= *rows;
    let needed = if are_common { *clusters } else { ENOUGH * clusters };
    if distinct < needed { table.run(&AdmitIncomplete) } else { Ok(()) }
}

/// Makes a candidate of every eligible row. It must come before any are trimmed.
#[derive(Serialize, Deserialize)]
pub(crate) struct AdmitIncomplete;

impl Pass for AdmitIncomplete {
    const NAME: &str = "admit incomplete";
    type Reply = ();

    fn run(&self, block: &mut Block, _: &mut Workspace, _: &mut ()) -> Result<()> {
        let eligible = block.rows.source.eligible;
        for row in block.with_role(role::UNTRIMMED).into_iter().map(|row| row as usize) {
            if eligible.is_none_or(|eligible| eligible[row]) {
                block.role[row] = role::CANDIDATE;
            }
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}
