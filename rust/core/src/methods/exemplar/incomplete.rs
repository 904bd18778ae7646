//! Whether a row with a gap may be a prototype. The scan bars all of them.

use crate::error::Result;
use crate::methods::prepared::Prepared;
use crate::sampling::bottom_k::BottomK;
use crate::stats::roles::Recast;
use crate::stats::scan::Tally;
use crate::table::{Table, role};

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
    if distinct < needed { table.run(&Recast::AdmitIncomplete) } else { Ok(()) }
}
