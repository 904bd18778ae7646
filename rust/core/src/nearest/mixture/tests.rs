//! A mixture is the nearest point of a convex hull exactly if no corner lies beyond it, as seen from the row.

use super::Mixer;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;

#[test]
fn every_mixture_is_convex_and_the_nearest() {
    let rng = &mut Rng::new(0, 0);
    for case in 0..400 {
        let (corners, width) = (1 + rng.below(20), 1 + rng.below(12));
        // Whole numbers give repeated corners, and corners in one plane.
        let mut draw = |len: usize| {
            let value = |_| if case % 2 == 0 { rng.uniform() * 3.0 } else { rng.below(3) as f64 };
            Matrix::from_flat(width, &Vec::from_iter((0..len * width).map(value)))
        };
        let (points, mut rows) = (draw(corners), draw(10));
        if width > 1 {
            rows[0][0] = f64::NAN;
        }
        let mixer = Mixer::new(&points);
        let (mut solver, mut weights) = (mixer.solver(), vec![0.0; corners]);
        for row in rows.rows() {
            let error = solver.solve(row).measure(row);
            solver.write_weights(&mut weights);
            assert!(weights.iter().all(|&weight| weight >= 0.0));
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            let present = || (0..width).filter(|&j| !row[j].is_nan());
            let mix = |j: usize| points.rows().zip(&weights).map(|(p, w)| p[j] * w).sum::<f64>();
            assert!(
                (present().map(|j| (row[j] - mix(j)).powi(2)).sum::<f64>() - error).abs() < 1e-9
            );
            for point in points.rows() {
                let beyond: f64 = present().map(|j| (row[j] - mix(j)) * (point[j] - mix(j))).sum();
                assert!(beyond < 1e-7, "case {case}: a corner lies {beyond} beyond");
            }
        }
    }
}
