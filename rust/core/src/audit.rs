//! Auditing any clustering by the game's rule.

use crate::error::Result;
use crate::kernel::TILE;
use crate::memory;
use crate::methods::context::Context;
use crate::methods::nash::ledger::Ledger;
use crate::model::NO_LABEL;
use crate::options::{Method, Nash, Options};
use crate::rows::block::role;
use crate::rows::{Scale, Table};

/// Writes each row's best response under the given labels, and how much the sum of squares would
/// fall if it alone moved. A row with a missing value or no weight gets [`NO_LABEL`] and NaN.
///
/// The scaling is learnt as a fit learns it, from the rows that take part.
pub fn best_response(
    table: &mut Table,
    labels: &[u32],
    clusters: usize,
    scale: Scale,
    best: &mut [u32],
    gains: &mut [f64],
) -> Result<()> {
    memory::catch(|| audit(table, labels, clusters, scale, best, gains))
}

fn audit(
    table: &mut Table,
    labels: &[u32],
    clusters: usize,
    scale: Scale,
    best: &mut [u32],
    gains: &mut [f64],
) -> Result<()> {
    let options = Options { scale, ..Options::new(Method::Nash(Nash::Sequential), clusters) };
    options.check(table.len, table.width())?;
    best.fill(NO_LABEL);
    gains.fill(f64::NAN);
    let context = Context::prepare(table, &options)?;
    let means = Ledger::from_labels(table, &context, labels, clusters)?.means;
    let (probe, unit, weight_unit) = (means.probe(), table.space.unit, table.space.weight_unit);
    table.walk(|block, work| {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let weights = block.rows.weights(rows);
            block.rows.pack(rows, work);
            block.rows.screen(rows, &probe, Some(&weights.map(|weight| weight as f32)), work);
            block.rows.exact(rows, &mut work.exact);
            for (lane, &row) in rows.iter().enumerate() {
                let at = block.rows.position as usize + row as usize;
                let response = means.respond_after(
                    &work.screen,
                    lane,
                    &work.exact[lane],
                    weights[lane],
                    labels[at] as usize,
                );
                let gain =
                    (response.stay - response.join) / unit / unit * weights[lane] / weight_unit;
                (best[at], gains[at]) =
                    if response.improves { (response.to as u32, gain) } else { (labels[at], 0.0) };
            }
        }
        Ok(())
    })
}
