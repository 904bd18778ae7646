//! Saying why limits were not met.

use super::boundary::NearRow;
use super::bounds::{Bounds, Units};
use crate::error::{Error, Result};
use crate::methods::exemplar::lookup::Locate;
use crate::table::{Table, role};

/// Refuses a row that is too heavy for any cluster.
pub(super) fn check_heaviest(
    table: &mut Table,
    rows: &[NearRow],
    goal: &Bounds,
    clusters: usize,
) -> Result<()> {
    let room = goal.room(clusters);
    let Some(row) = rows.iter().max_by_key(|row| row.weight).filter(|row| row.weight > room) else {
        return Ok(());
    };
    let position = table.run(&Locate::among(role::MEMBER, &[row.hash]))?[0].position;
    let what = match row.copies {
        1 => format!("row {position} cannot be split, and has"),
        copies => {
            format!("copies of a row stay together, and row {position} has {copies} copies, or")
        }
    };
    Err(Error::Invalid(format!(
        "the size limits cannot be met: {what} {} of the weight, where a cluster has room for {}; \
         widen the limits, or use fewer clusters",
        percent(goal, row.weight),
        percent(goal, room.min(goal.most)),
    )))
}

pub(super) fn not_found(sizes: &[Units], goal: &Bounds) -> Error {
    let ends = [sizes.iter().min(), sizes.iter().max()];
    let [least, most] = ends.map(|size| percent(goal, size.copied().unwrap_or(0)));
    Error::LimitsNotMet(format!(
        "found no clusters within the size limits, since a row is not split and its copies stay \
         together; the nearest had shares from {least} to {most}; widen the limits, or raise n_init"
    ))
}

/// To four digits or so.
fn percent(goal: &Bounds, weight: Units) -> String {
    let share = 100.0 * goal.share(weight);
    format!("{share:.0$}%", (3.0 - share.log10().floor()).clamp(1.0, 7.0) as usize)
}
