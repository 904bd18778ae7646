//! S-IBRC and FS-IBRC after their first partition: sequential best response, as in the paper.

use super::Progress;
use super::ledger::Ledger;
use crate::error::Result;
use crate::kernel::TILE;
use crate::rows::Table;
use crate::rows::block::role;

/// Sweeps rows 1 to n, moving each to its best response and updating the two means at once, until
/// a sweep moves no row.
pub(super) fn sweep(table: &mut Table, ledger: &mut Ledger, max_iter: usize) -> Result<Progress> {
    let clusters = ledger.means.points.len();
    for iterations in 1..=max_iter {
        let mut moved = false;
        table.walk(|block, work| {
            for rows in block.with_role(role::MEMBER).chunks(TILE) {
                block.team.check()?;
                block.rows.exact(rows, &mut work.exact);
                for (row, values) in rows.iter().map(|&row| row as usize).zip(work.exact.rows()) {
                    let (own, weight) = (block.label[row] as usize, block.rows.weight(row));
                    let response = ledger.means.respond(values, weight, own, 0..clusters);
                    if response.improves {
                        ledger.transfer(values, weight, 1, own, response.to);
                        moved = true;
                    }
                    block.relabel(row, if response.improves { response.to } else { own });
                }
            }
            Ok(())
        })?;
        if !moved {
            return Ok(Progress { iterations, converged: true });
        }
    }
    Ok(Progress { iterations: max_iter, converged: false })
}
