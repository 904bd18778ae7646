//! How well the clusters of a few rows are separated.

use super::Model;
use crate::error::{Error, Result};
use crate::kernel::TILE;
use crate::kernel::distance::Columns;
use crate::kernel::simd::dispatch;
use crate::runtime::{Executor, memory};

impl Model {
    /// The silhouette of each of a few rows, given in input units, among those rows. A gap is read as
    /// the value of the row's prototype.
    pub fn silhouettes(
        &self,
        values: &[f64],
        labels: &[u32],
        executor: &Executor,
    ) -> Result<Vec<f64>> {
        let labelled = labels.iter().all(|&label| (label as usize) < self.clusters());
        if !labelled || values.len() != labels.len() * self.space.width {
            return Err(Error::Invalid("every row needs the label of a cluster".into()));
        }
        let mut rows = memory::catch(|| Ok(self.entered(values)))?;
        for (row, &label) in rows.rows_mut().zip(labels) {
            let gaps = row
                .iter_mut()
                .zip(&self.points()[label as usize])
                .filter(|(value, _)| value.is_nan());
            gaps.for_each(|(value, fill)| *value = *fill);
        }
        let mut sizes = vec![0.0; self.clusters()];
        labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
        let tiles = memory::catch(|| Ok(Columns::all(&rows)))?;
        let of_tile = |tile: usize| {
            let (mut distances, mut totals) =
                (Vec::new(), memory::filled(sizes.len(), [0.0; TILE]));
            tiles[tile].distances(&rows, &mut distances);
            dispatch!(_s => for (lanes, &label) in distances.iter().zip(labels) {
                totals[label as usize].iter_mut().zip(lanes).for_each(|(total, squared)| *total += squared.sqrt());
            });
            let silhouette = |(lane, &own): (usize, &u32)| {
                let own = own as usize;
                let within = totals[own][lane] / (sizes[own] - 1.0);
                let others =
                    (0..sizes.len()).filter(|&cluster| cluster != own && sizes[cluster] > 0.0);
                let means = others.map(|cluster| totals[cluster][lane] / sizes[cluster]);
                let between = means.fold(f64::INFINITY, f64::min);
                let silhouette = (between - within) / between.max(within);
                // A row that is alone in its cluster has none.
                if silhouette.is_finite() { silhouette } else { 0.0 }
            };
            Ok(Vec::from_iter(labels[tile * TILE..].iter().take(TILE).enumerate().map(silhouette)))
        };
        memory::catch(|| Ok(executor.map(tiles.len(), true, of_tile)?.concat()))
    }
}
