//! The clustering methods, each written once as a driver of passes over a table.
//!
//! Each starts from a `Prepared` table, and ends with a `Clustering`.

pub(crate) mod archetypes;
pub(crate) mod assign;
mod curves;
pub(crate) mod exemplar;
pub(crate) mod fuzzy;
pub(crate) mod kmeans;
pub(crate) mod prepared;
pub(crate) mod size_limits;
pub(crate) mod start;

use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::nearest::Rule;

/// What a method found. Each of the table's rows carries the label that its rule gives.
pub(crate) struct Clustering {
    /// The prototypes, in working space.
    pub points: Matrix,
    /// The sums of each cluster's rows.
    pub sums: Sums,
    pub kind: PrototypeKind,
    pub rule: Rule,
    pub progress: Progress,
}

/// What the prototypes are.
pub(crate) enum PrototypeKind {
    Mean,
    /// The rows with these hashes.
    Row(Vec<u64>),
    FuzzyMean(fuzzy::FuzzyFigures),
    Archetype(archetypes::Blending),
}

#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// Iterations over the rows.
    pub iterations: usize,
    /// Whether they ended before their limit.
    pub converged: bool,
}
