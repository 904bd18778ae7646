//! A few rows in the scaled space, and how well their clusters are separated there.

use super::Model;
use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::memory;

impl Model {
    /// Row-major rows in input units, as they lie in the scaled space.
    pub fn scaled(&self, values: &[f64]) -> Result<Vec<f64>> {
        let mut scaled = memory::catch(|| Ok(self.entered(values).to_flat()))?;
        scaled.iter_mut().for_each(|value| *value /= self.space.unit);
        Ok(scaled)
    }

    fn entered(&self, values: &[f64]) -> Matrix {
        let mut rows = Matrix::from_flat(self.space.width, values);
        self.space.enter(&mut rows);
        rows
    }

    /// The silhouette of each of a few complete rows, given in input units, among those rows.
    pub fn silhouettes(
        &self,
        values: &[f64],
        labels: &[u32],
        team: &crate::Team,
    ) -> Result<Vec<f64>> {
        let rows = memory::catch(|| Ok(self.entered(values)))?;
        let mut sizes = vec![0.0; self.clusters()];
        labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
        let silhouette = |(row, &own): (&[f64], &u32)| {
            let (own, mut totals) = (own as usize, vec![0.0; sizes.len()]);
            rows.rows()
                .zip(labels)
                .for_each(|(other, &label)| totals[label as usize] += squared(row, other).sqrt());
            let within = totals[own] / (sizes[own] - 1.0);
            let others = (0..sizes.len()).filter(|&cluster| cluster != own && sizes[cluster] > 0.0);
            let between = others
                .map(|cluster| totals[cluster] / sizes[cluster])
                .fold(f64::INFINITY, f64::min);
            Some((between - within) / between.max(within))
                .filter(|value| value.is_finite())
                .unwrap_or(0.0)
        };
        memory::catch(|| {
            team.map(labels.len(), true, |row| Ok(silhouette((&rows[row], &labels[row]))))
        })
    }
}
