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
        1 => "cannot be split, and has".into(),
        copies => format!("has {copies} copies, which stay together and have"),
    };
    let (share, room) = (percent(goal, row.weight), percent(goal, room.min(goal.most)));
    let excess = format!("{what} {share} of the weight, where a cluster has room for {room}");
    Err(Error::TooHeavy { row: position, excess })
}

/// Values over this many bits from the spacing of the rows drag a centre too far for prices to part the others.
const FAR_BITS: i32 = 24;

pub(super) fn not_found(sizes: &[Units], goal: &Bounds, spacing_bits: i32) -> Error {
    let ends = [sizes.iter().min(), sizes.iter().max()];
    let [least, most] = ends.map(|size| percent(goal, size.copied().unwrap_or(0)));
    let (cause, way_out) = match spacing_bits > FAR_BITS {
        true => (
            "some values lie very far from the others",
            "make a code for no data null, or use scale=\"auto\"",
        ),
        false => {
            ("a row is not split and its copies stay together", "widen the limits, or raise n_init")
        }
    };
    Error::LimitsNotMet(format!(
        "found no clusters within the size limits, since {cause}; the nearest had shares from \
         {least} to {most}; {way_out}"
    ))
}

/// To four digits or so.
fn percent(goal: &Bounds, weight: Units) -> String {
    let share = 100.0 * goal.share(weight);
    format!(
        "{share:.0$}%",
        if weight == 0 { 0 } else { (3.0 - share.log10().floor()).clamp(1.0, 7.0) as usize }
    )
}
