//! The largest job that is accepted.

use crate::error::{Error, Result};

/// Exact sums need spare bits for the number of their terms.
pub const MAX_ROWS: u64 = 100_000_000_000;
/// The screen's error bound needs `d·2⁻²⁴` to be small.
pub const MAX_FEATURES: usize = 250_000;
/// Each takes a few numbers, whether or not any row has it. Hashed features number up to 2²⁴.
pub const MAX_SPARSE_FEATURES: usize = 20_000_000;
/// The largest number of clusters.
pub const MAX_CLUSTERS: usize = 100_000;
/// Clusters times features. Every thread keeps sums of this size.
pub const MAX_PROTOTYPE_VALUES: usize = 200_000_000;
/// The prototypes of a mixture. Its solver keeps tables of prototypes × prototypes.
pub const MAX_MIXED: usize = 4096;
/// The time of an iteration grows with the square of the archetypes.
pub const MAX_ARCHETYPES: usize = 1024;
/// Differences of values must not overflow.
pub const MAX_MAGNITUDE: f64 = 1e300;
/// How many times a column's range may exceed the clusters' width. Squares of both must fit `f64`.
pub const MAX_RANGE: f64 = 1e250;
/// Memberships to this power must not underflow.
pub const MAX_FUZZINESS: f64 = 20.0;
/// The largest effort of a search.
pub const MAX_EFFORT: f64 = 1e6;

pub(crate) fn within(what: &str, size: u64, limit: u64) -> Result<()> {
    if size > limit {
        return Err(Error::Invalid(format!(
            "{size} {what} is past the limit of {limit}; use fewer"
        )));
    }
    Ok(())
}

/// Refuses a job that is past a limit.
pub fn check(rows: u64, features: usize, clusters: usize) -> Result<()> {
    let sizes = [
        ("rows", rows, MAX_ROWS),
        ("features", features as u64, MAX_FEATURES as u64),
        ("clusters", clusters as u64, MAX_CLUSTERS as u64),
        (
            "clusters × features",
            features.saturating_mul(clusters) as u64,
            MAX_PROTOTYPE_VALUES as u64,
        ),
    ];
    sizes.into_iter().try_for_each(|(what, size, limit)| within(what, size, limit))?;
    if features == 0 || clusters == 0 {
        return Err(Error::Invalid("at least one feature and one cluster are needed".into()));
    }
    Ok(())
}
