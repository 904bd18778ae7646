//! S-IBRC and FS-IBRC after their first partition: iterated best response, as in the paper.

use super::players::{Players, row_state};
use super::sums::ClusterSums;
use super::{Ending, Start};
use crate::error::Result;
use crate::kernel::TILE;
use crate::methods::prepared::Prepared;
use crate::table::{Table, role};

/// Sweeps rows 1 to n, moving each to its best response and updating the two means at once, until
/// a sweep moves no row. Returns the number of sweeps too.
pub(super) fn sweep(
    table: &mut Table,
    prepared: &Prepared,
    start: Start,
    max_iter: usize,
) -> Result<(ClusterSums, Ending, usize)> {
    let (mut sums, ..) = ClusterSums::new(table, prepared, start, 0)?;
    for iterations in 1..=max_iter {
        let mut moved = false;
        for_each_row(table, |row, weight, own| {
            let response = sums.means.best_response(row, weight, own, 0..sums.means.len());
            if !response.improves {
                return own;
            }
            sums.transfer(row, weight, 1, own, response.to);
            moved = true;
            response.to
        })?;
        if !moved {
            return Ok((sums, Ending::Equilibrium, iterations));
        }
    }
    Ok((sums, Ending::MaxIter, max_iter))
}

/// Gives `choose` each row in order, with its weight and its label, and keeps the label it returns.
fn for_each_row(
    table: &mut Table,
    mut choose: impl FnMut(&[f64], f64, usize) -> usize + Send,
) -> Result<()> {
    table.walk(Some(row_state(0)), |block, work| {
        let members = block.with_role(role::MEMBER);
        let (reader, executor) = (block.rows, block.executor);
        let mut players = Players::new(block, 0);
        for rows in members.chunks(TILE) {
            executor.check()?;
            reader.exact(rows, &mut work.exact);
            for (row, values) in rows.iter().map(|&row| row as usize).zip(work.exact.rows()) {
                let label = choose(values, reader.weight(row), players.label[row] as usize);
                players.relabel(row, label);
            }
        }
        Ok(())
    })
}
