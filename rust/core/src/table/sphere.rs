//! The sphere that rows lie on under the share and unit transforms.

use super::Space;
use crate::kernel::algebra::{add_scaled, approach, dot};
use crate::kernel::matrix::Matrix;
use serde::{Deserialize, Serialize};

/// The unit sphere, in working space.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sphere {
    centre: Vec<f64>,
    pub radius: f64,
}

impl Sphere {
    /// There is none unless the space's transform gives every row length 1.
    pub fn of(space: &Space) -> Option<Sphere> {
        let centre = || space.origin.iter().map(|origin| -origin * space.unit).collect();
        let is_round = space.transform.is_spherical();
        is_round.then(|| Sphere { centre: centre(), radius: space.unit })
    }

    /// Moves a point to the nearest one on the sphere, and returns how far out it was, in radii. A
    /// point at the centre stays there.
    pub fn project(&self, point: &mut [f64]) -> f64 {
        add_scaled(point, &self.centre, -1.0);
        point.iter_mut().for_each(|value| *value /= self.radius);
        let length = dot(point, point).sqrt();
        // The mean of copies of a row is that row, and must stay so.
        let is_on_it = (length - 1.0).abs() <= 4.0 * f64::EPSILON;
        let stretch = if length > 0.0 && !is_on_it { self.radius / length } else { self.radius };
        point
            .iter_mut()
            .zip(&self.centre)
            .for_each(|(value, centre)| *value = *value * stretch + centre);
        length
    }

    /// Points on the sphere, each drawn in to lie as far from the centre as another does.
    pub fn shortened_like(&self, points: &Matrix, others: &Matrix) -> Matrix {
        let mut points = points.clone();
        for (point, other) in points.rows_mut().zip(others.rows()) {
            approach(point, &self.centre, 1.0 - self.project(&mut other.to_vec()));
        }
        points
    }

    pub fn project_all(&self, points: &mut Matrix) {
        points.rows_mut().for_each(|point| _ = self.project(point));
    }
}
