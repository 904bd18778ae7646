//! Each shortcut against the unpruned rule.

use super::hamerly::bound_update;
use crate::hartigan::Means;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Shortlist;
use crate::kernel::tile::{F32Rows, Tile};
use crate::kernel::{TILE, convert};
use crate::random::Rng;

/// A tile of weighted rows near some means, at a random offset and spread.
struct Scene {
    rows: Matrix,
    weights: [f64; TILE],
    means: Means,
    spread: f64,
    rng: Rng,
}

impl Scene {
    fn new(seed: u64) -> Scene {
        let mut rng = Rng::new(seed, 0);
        let (width, clusters) = (1 + rng.below(40), [1, 2, 3, 9, 300][rng.below(5)]);
        let (offset, spread) =
            ([0.0, 3.0, 1e3, 1e7][rng.below(4)], [1.0, 1e-12, 1e9][rng.below(3)]);
        let mut random = |len: usize| {
            let values =
                Vec::from_iter((0..len * width).map(|_| (offset + rng.uniform()) * spread));
            Matrix::from_flat(width, &values)
        };
        let (rows, mut means) = (random(TILE), Means::new(random(clusters), false, None));
        (0..clusters)
            .for_each(|cluster| means.set_weight(cluster, 1.0 + 50.0 * rng.uniform().powi(3), 0.0));
        Scene {
            rows,
            weights: std::array::from_fn(|_| 0.01 + 0.99 * rng.uniform()),
            means,
            spread,
            rng,
        }
    }

    fn screen(&self) -> Shortlist {
        let (mut values, origin) =
            (vec![0.0; TILE * self.rows.width()], vec![0.0; self.rows.width()]);
        convert::round_to_f32(&self.rows, &mut values);
        let (mut tile, mut screen) = (Tile::default(), Shortlist::default());
        tile.pack(
            F32Rows { values: &values, origin: &origin, unit: 1.0 },
            &Vec::from_iter(0..TILE as u32),
        );
        screen.screen(&tile, &self.means.packed(), Some(&self.weights.map(|weight| weight as f32)));
        screen
    }

    fn unpruned(&self, lane: usize, own: usize) -> super::Response {
        self.means.best_response(
            &self.rows[lane],
            self.weights[lane],
            own,
            0..self.means.points.len(),
        )
    }
}

#[test]
fn the_shortlist_gives_the_unpruned_best_response() {
    for mut scene in (0..300).map(Scene::new) {
        let screen = scene.screen();
        for lane in 0..TILE {
            let own = scene.rng.below(scene.means.points.len());
            let pruned = scene.means.shortlisted_response(
                &screen,
                lane,
                &scene.rows[lane],
                scene.weights[lane],
                own,
            );
            let unpruned = scene.unpruned(lane, own);
            assert_eq!(pruned.improves, unpruned.improves);
            assert!(!unpruned.improves || pruned.to == unpruned.to);
        }
    }
}

#[test]
fn updated_bounds_still_hold_after_the_means_move() {
    let mut skipped = 0;
    for mut scene in (0..300).map(Scene::new) {
        let mut screen = scene.screen();
        for step in [0.0, 1e-3, 1e-2, 0.1] {
            let old = scene.means.clone();
            for cluster in 0..old.points.len() {
                scene.means.points[cluster][0] += (scene.rng.uniform() - 0.5) * step * scene.spread;
                let weight = old.inverse_weight[cluster].recip()
                    * (1.0 + 10.0 * step * (scene.rng.uniform() - 0.5));
                scene.means.set_weight(cluster, weight.max(1.0), 0.0);
            }
            bound_update(&old, &scene.means).apply(
                &screen.first,
                &mut screen.upper,
                &mut screen.lower,
            );
            for lane in (0..TILE).filter(|&lane| screen.upper[lane] < screen.lower[lane]) {
                let unpruned = scene.unpruned(lane, screen.first[lane] as usize);
                assert!(unpruned.stay.sqrt() <= screen.upper[lane].into());
                assert!(unpruned.join.sqrt() >= screen.lower[lane].into());
                skipped += 1;
            }
        }
    }
    assert!(skipped > 5000, "the bounds proved only {skipped} rows settled");
}
