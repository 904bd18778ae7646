//! Archetypal analysis (Cutler and Breiman): prototypes that are convex mixes of rows, placed so that
//! the rows are as near as can be to convex mixes of the prototypes.

mod analysis;
mod descent;
mod hull;
pub(crate) mod leading_rows;
mod level;
pub(crate) mod mixing;
mod real_rows;
mod span;

use super::assign::cluster_means;
use super::exemplar::lookup::nearest_rows;
use super::exemplar::{maxoids, restarts};
use super::prepared::Prepared;
use super::{Clustering, PrototypeKind};
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::nearest::Rule;
use crate::table::Table;
use analysis::Analysis;
use hull::Blends;
use mixing::Label;

/// The options of archetypal analysis.
#[derive(Clone, Copy, Debug)]
pub struct Archetypes {
    /// Whether each archetype is a single row.
    pub real_rows: bool,
    /// The share of the rows, the most isolated, that are no part of any archetype and do not pull one.
    pub trim: f64,
    /// The number of starts.
    pub restarts: usize,
    /// The fit ends when its steps raise the explained variance by no more than this.
    pub tolerance: f64,
}

/// What a fit found beside its points.
pub(crate) struct Blending {
    /// For each archetype, the hashes of its rows with their weights, heaviest first.
    pub parts: Vec<Vec<(u64, f64)>>,
    /// Each archetype's hash, if they were to be rows.
    pub rows: Option<Vec<u64>>,
    pub explained_variance: f64,
}

pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Matrix>,
    options: &Archetypes,
) -> Result<Clustering> {
    let first = match &start {
        Some(points) => nearest_rows(table, points)?,
        None => restarts::seeded_prototypes(table, prepared, maxoids::k_maxoids)?,
    };
    if first.hashes.is_empty() {
        return Err(Error::NoCandidates);
    }
    let mean = mean_of(table, prepared)?;
    let analysis =
        Analysis::new(table, prepared, options, mean.select(&vec![0; first.hashes.len()]));
    let found = match start {
        Some(points) => analysis.run_from(table, &points, first)?,
        None => analysis.search(table, first)?,
    };

    let rows = options.real_rows.then(|| found.blends.rows().hashes);
    let Blends { points, parts } = found.blends;
    let (sums, explained_variance) = label(table, prepared, &points, &mean)?;
    let listed = |parts: &Vec<hull::Part>| {
        let mut listed = Vec::from_iter(parts.iter().map(|(row, weight)| (row.hash, *weight)));
        listed.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        listed
    };
    let parts = Vec::from_iter(parts.iter().map(listed));
    let kind = PrototypeKind::Archetype(Blending { parts, rows, explained_variance });
    Ok(Clustering { points, sums, kind, rule: Rule::LargestWeight, progress: found.progress })
}

/// 1 − (squared residuals of the rows' mixtures of these points) / (squared distances to their mean).
pub(crate) fn explained_variance(
    table: &mut Table,
    prepared: &Prepared,
    points: &Matrix,
) -> Result<f64> {
    let mean = mean_of(table, prepared)?;
    Ok(label(table, prepared, points, &mean)?.1)
}

/// Labels the rows, and returns the clusters' sums and the explained variance.
fn label(
    table: &mut Table,
    prepared: &Prepared,
    points: &Matrix,
    mean: &Matrix,
) -> Result<(Sums, f64)> {
    let (_, variance) = table.run(&Label::new(mean, &prepared.format))?;
    let (sums, error) = table.run(&Label::new(points, &prepared.format))?;
    let unexplained = if error.value() == 0.0 { 0.0 } else { error.value() / variance.value() };
    Ok((sums, 1.0 - unexplained))
}

fn mean_of(table: &mut Table, prepared: &Prepared) -> Result<Matrix> {
    cluster_means(table, &Matrix::zeros(1, table.width()), &prepared.format)
}
