//! Each row's best response under any clustering.

use super::Start;
use super::sums::ClusterSums;
use crate::error::Result;
use crate::kernel::TILE;
use crate::methods::prepared::Prepared;
use crate::nearest::Depth;
use crate::table::{Table, role};

/// Writes, at the position of each row that takes part, its best response under the given labels,
/// and how much the sum of squares in the scaled space would fall if it alone moved.
pub(crate) fn best_responses(
    table: &mut Table,
    prepared: &Prepared,
    (labels, clusters): (&[u32], usize),
    best: &mut [u32],
    gains: &mut [f64],
) -> Result<()> {
    let means = ClusterSums::new(table, prepared, Start::Labels(labels, clusters), 0)?.0.means;
    let centres = means.packed();
    table.walk(None, |block, work| {
        let reader = block.rows;
        // These pull no centre, so they gain nothing anywhere.
        for at in block.bystanders().into_iter().map(|row| reader.position as usize + row as usize)
        {
            (best[at], gains[at]) = (labels[at], 0.0);
        }
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let weights = reader.weights(rows);
            work.search.load(rows);
            let shortlist = work.search.screen(
                &reader,
                &centres,
                reader.f32_weights(rows).as_ref(),
                Depth::Bounds,
            );
            reader.exact(rows, &mut work.exact);
            for (lane, &row) in rows.iter().enumerate() {
                let at = reader.position as usize + row as usize;
                let own = labels[at] as usize;
                let response = means.shortlisted_response(
                    shortlist,
                    lane,
                    &work.exact[lane],
                    weights[lane],
                    own,
                );
                let gain = weights[lane] * (response.stay - response.join);
                best[at] = if response.improves { response.to } else { own } as u32;
                gains[at] = if response.improves { reader.space.reported_cost(gain) } else { 0.0 };
            }
        }
        Ok(())
    })
}
