//! The k-means clusters of the cells. Each batch earns some work for a search that goes on from the last one.

use super::cells::Cells;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::start::{improved_labels, repeated, screening};
use crate::random::Rng;
use crate::runtime::Executor;
use std::collections::BTreeMap;

/// The search gets this share of the work of placing the rows. New cells show a change, and earn so many passes over
/// the cells each, up to that work itself.
const EFFORT: f64 = 0.15;
const PASSES_PER_NEW_CELL: f64 = 0.5;

/// It waits until it can afford this many passes, which the first new cell earns.
const LEAST_PASSES: f64 = 3.0;

/// In passes over the cells.
pub(super) fn earnings(rows: usize, new_cells: usize, clusters: usize) -> f64 {
    let placing = rows as f64 / clusters as f64;
    let for_change =
        if new_cells > 0 { LEAST_PASSES + PASSES_PER_NEW_CELL * new_cells as f64 } else { 0.0 };
    EFFORT * placing + for_change.min(placing)
}

/// Moves the points to the means of their cells. With enough credit it searches first, and spends it.
pub(super) fn improve(
    cells: &mut Cells,
    points: &mut Matrix,
    (wanted, credit): (usize, &mut f64),
    rng: &mut Rng,
    executor: &Executor,
) -> Result<()> {
    let means = |cells: &Cells, points: &Matrix| {
        Matrix::from_rows(
            cells.width,
            cells.by_cluster(points).iter().map(|cluster| &cluster.point),
        )
    };
    let (k, mut has_cells) = (wanted.min(cells.all.len()), vec![false; wanted]);
    cells.all.iter().for_each(|cell| has_cells[cell.cluster] = true);
    if k > 1 && (has_cells[..k].contains(&false) || *credit >= LEAST_PASSES) {
        *points = means(cells, &repeated(points, k));
        let work = std::mem::take(credit) * screening(cells.all.len(), cells.width, k) as f64;
        let labels = improved_labels(&cells.packed().0, points, work as u64, rng, executor)?;
        let numbers = old_numbers(cells, &labels, k);
        cells
            .all
            .iter_mut()
            .zip(labels)
            .for_each(|(cell, label)| cell.cluster = numbers[label as usize]);
    }
    *points = means(cells, points);
    Ok(())
}

/// Each new cluster takes the number of the old one that it shares most weight with, or else a spare one.
fn old_numbers(cells: &Cells, labels: &[u32], clusters: usize) -> Vec<usize> {
    let mut shared = BTreeMap::new();
    for (cell, &label) in cells.all.iter().zip(labels) {
        *shared.entry((label as usize, cell.cluster)).or_insert(0.0) += cell.weight;
    }
    let mut pairs = Vec::from_iter(shared);
    pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (mut numbers, mut is_free) = (vec![None; clusters], vec![true; clusters]);
    for ((new, old), _) in pairs {
        if numbers[new].is_none() && is_free[old] {
            (numbers[new], is_free[old]) = (Some(old), false);
        }
    }
    let mut spare = (0..clusters).filter(|&old| is_free[old]);
    numbers.into_iter().filter_map(|number| number.or_else(|| spare.next())).collect()
}
