//! A fit's prototypes in input units, and the rows of the table that they are or are mixed from.

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::exemplar::lookup::Locate;
use crate::methods::{PrototypeKind, archetypes};
use crate::table::{Table, Transform};

/// One row's part in an archetype.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    /// The archetype.
    pub cluster: u32,
    /// The row's position in the table.
    pub position: u64,
    /// Its weight. Those of an archetype sum to 1.
    pub weight: f64,
}

/// The components of the archetypes in this order.
pub(super) fn components(
    table: &mut Table,
    outcome: &archetypes::Blending,
    order: &[usize],
) -> Result<Vec<Component>> {
    let mut hashes = Vec::from_iter(outcome.parts.iter().flatten().map(|&(hash, _)| hash));
    hashes.sort_unstable();
    hashes.dedup();
    let located = table.run(&Locate::new(&hashes))?;
    let mut components = Vec::new();
    for (cluster, &archetype) in (0..).zip(order) {
        components.extend(outcome.parts[archetype].iter().map(|&(hash, weight)| {
            let position = located[hashes.partition_point(|&other| other < hash)].position;
            Component { cluster, position, weight }
        }));
    }
    Ok(components)
}

/// The prototypes in input units and, if they are rows, their positions. `means` are the clusters'.
pub(super) fn prototypes_in_input(
    table: &mut Table,
    points: &Matrix,
    kind: &PrototypeKind,
    means: &Matrix,
) -> Result<(Matrix, Option<Vec<u64>>)> {
    let hashes = match kind {
        PrototypeKind::Row(hashes)
        | PrototypeKind::Archetype(archetypes::Blending { rows: Some(hashes), .. }) => hashes,
        PrototypeKind::Archetype(_) if table.space.transform == Transform::Share => {
            // A mix of rows on the sphere lies inside it.
            let mut shares = table.space.to_input(points, means);
            for row in shares.rows_mut() {
                let total = row.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                row.iter_mut().for_each(|share| *share /= total);
            }
            return Ok((shares, None));
        }
        _ => return Ok((table.space.to_input(points, means), None)),
    };
    let located = table.run(&Locate::new(hashes))?;
    let mut rows = Matrix::from_rows(points.width(), located.iter().map(|row| &row.values));
    if table.space.gaps.exist() {
        let filled = table.space.to_input(points, means);
        let gaps = rows
            .values_mut()
            .iter_mut()
            .zip(filled.values())
            .filter(|(value, _)| value.is_infinite());
        gaps.for_each(|(value, filled)| *value = *filled);
    }
    Ok((rows, Some(located.iter().map(|row| row.position).collect())))
}
