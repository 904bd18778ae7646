//! Per cluster and column, the sum of some rows and their weight.

use crate::kernel::matrix::Matrix;

#[derive(Clone)]
pub(super) struct ClusterMoments {
    pub sums: Matrix,
    pub weights: Matrix,
}

impl ClusterMoments {
    pub fn zeros(clusters: usize, width: usize) -> ClusterMoments {
        let sums = Matrix::zeros(clusters, width);
        ClusterMoments { weights: sums.clone(), sums }
    }

    pub fn add(&mut self, row: &[f64], weight: f64, cluster: usize) {
        let columns = self.sums[cluster].iter_mut().zip(&mut self.weights[cluster]);
        for ((sum, total), value) in columns.zip(row) {
            *sum += if value.is_nan() { 0.0 } else { weight * value };
            *total += if value.is_nan() { 0.0 } else { weight };
        }
    }

    /// Moves a point to a cluster's mean, in each column that has any weight.
    pub fn write_mean(&self, cluster: usize, point: &mut [f64]) {
        for ((mean, sum), &weight) in
            point.iter_mut().zip(&self.sums[cluster]).zip(&self.weights[cluster])
        {
            *mean = if weight > 0.0 { sum / weight } else { *mean };
        }
    }

    /// A cluster's sum of squares to this point, less that to its mean.
    pub fn excess(&self, cluster: usize, point: &[f64]) -> f64 {
        let columns = self.sums[cluster].iter().zip(&self.weights[cluster]).zip(point);
        let present = columns.filter(|((_, weight), _)| **weight > 0.0);
        present.map(|((sum, weight), centre)| weight * (sum / weight - centre).powi(2)).sum()
    }

    pub fn total_excess(&self, centres: &Matrix) -> f64 {
        centres.rows().enumerate().map(|(cluster, centre)| self.excess(cluster, centre)).sum()
    }
}
