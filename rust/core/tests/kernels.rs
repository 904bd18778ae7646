//! Every kernel, on every instruction set that this processor runs, against plain arithmetic.

use equiclust_core::kernel::centres::PackedCentres;
use equiclust_core::kernel::distance::{self, Columns};
use equiclust_core::kernel::fixed_point::FixedPoint;
use equiclust_core::kernel::matrix::Matrix;
use equiclust_core::kernel::rescreen::FarRows;
use equiclust_core::kernel::screen::Shortlist;
use equiclust_core::kernel::sums::Sums;
use equiclust_core::kernel::tile::{F32Rows, Tile};
use equiclust_core::kernel::total::Total;
use equiclust_core::kernel::{TILE, algebra, bounds, fuzzy, set_bits};
use equiclust_core::{Executor, Isa, Method, Nash, Options, Panel, RowStore, Source, Table, fit};
use std::sync::Mutex;

const WIDTHS: [usize; 9] = [1, 3, 4, 8, 15, 16, 17, 33, 100];

fn on_every_isa(test: impl Fn(usize)) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    for isa in Isa::available() {
        assert!(isa.activate());
        WIDTHS.into_iter().for_each(&test);
    }
}

/// Irregular values in [0, 1).
fn values(len: usize, seed: usize) -> Vec<f64> {
    (0..len).map(|i| (((i * 31 + seed * 7919) as f64).sin() * 43758.5453).rem_euclid(1.0)).collect()
}

fn matrix(len: usize, width: usize, seed: usize) -> Matrix {
    Matrix::from_flat(width, &values(len * width, seed))
}

fn squared(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{found} is not {expected} on {:?}",
        Isa::active()
    );
}

#[test]
fn exact_distances_and_products() {
    on_every_isa(|width| {
        let (rows, points, mut columns) =
            (matrix(37, width, 1), matrix(5, width, 2), Columns::default());
        let mut all = Vec::new();
        columns.fill(rows.values(), width);
        columns.distances(&points, &mut all);
        for (lane, row) in rows.rows().enumerate() {
            for (index, point) in points.rows().enumerate() {
                assert_close(distance::squared(row, point), squared(row, point), 1e-14);
                assert_close(all[index][lane], squared(row, point), 1e-14);
                assert_close(
                    algebra::dot(row, point),
                    row.iter().zip(point).map(|(a, b)| a * b).sum(),
                    1e-14,
                );
            }
        }
    });
}

#[test]
fn the_screen_bounds_every_distance_and_finds_the_nearest() {
    on_every_isa(|width| {
        for (len, clusters, offset) in
            [(64, 1, 0.0), (5, 2, 0.0), (20, 13, 0.0), (64, 600, 0.0), (64, 9, 1e3), (50, 70, 1e4)]
        {
            let narrow = Vec::from_iter(
                values(2 * len * width, 3).iter().map(|value| (value + offset) as f32),
            );
            let rows = Matrix::from_flat(
                width,
                &Vec::from_iter(narrow.iter().map(|&value| f64::from(value))),
            );
            let points =
                Vec::from_iter(values(clusters * width, 4).iter().map(|value| value + offset));
            let (points, chosen) = (
                Matrix::from_flat(width, &points),
                Vec::from_iter((0..len as u32).map(|row| 2 * row)),
            );
            let (mut tile, mut screen) = (Tile::default(), Shortlist::default());
            tile.pack(F32Rows { values: &narrow, origin: &vec![0.0; width], unit: 1.0 }, &chosen);
            let centres = PackedCentres::new(&points);
            screen.screen(&tile, &centres, None);
            assert!(offset == 0.0 || screen.coarse.count_ones() > 40);
            let coarse = Vec::from_iter(set_bits(screen.coarse).map(|lane| 2 * lane));
            screen.rescreen(&rows.select(&coarse), &centres, None, &mut FarRows::default());
            for (lane, row) in rows.rows().step_by(2).enumerate() {
                let distances =
                    Vec::from_iter(points.rows().map(|point| squared(row, point).sqrt()));
                let (first, second) = (screen.first[lane] as usize, screen.second[lane] as usize);
                for (cluster, &distance) in distances.iter().enumerate() {
                    assert!(cluster != first || distance <= screen.upper[lane].into());
                    assert!(cluster == first || distance >= screen.lower[lane].into());
                    assert!(
                        cluster == first
                            || cluster == second
                            || distance >= screen.rest[lane].into()
                    );
                }
                let found = if screen.doubtful >> lane & 1 == 1 {
                    distance::nearest(row, &points, 0..clusters)
                } else {
                    first
                };
                assert!(distances.iter().all(|&distance| distance >= distances[found]));
            }
            assert!(clusters > 100 || screen.doubtful.count_ones() <= 2);
        }
    });
}

#[test]
fn a_short_tile_is_screened_after_a_full_one_with_more_clusters() {
    on_every_isa(|width| {
        let narrow = Vec::from_iter(values(TILE * width, 3).iter().map(|&value| value as f32));
        let (origin, mut tile, mut screen) =
            (vec![0.0; width], Tile::default(), Shortlist::default());
        for (len, clusters) in [(TILE as u32, 200), (1, 1)] {
            let rows = F32Rows { values: &narrow, origin: &origin, unit: 1.0 };
            tile.pack(rows, &Vec::from_iter(0..len));
            screen.screen(&tile, &PackedCentres::new(&matrix(clusters, width, 4)), None);
        }
        assert_eq!((screen.first[0], screen.doubtful), (0, 0));
    });
}

#[test]
fn sums_are_exact_in_any_order_and_can_be_undone() {
    on_every_isa(|width| {
        for bits in [20, 70, 140] {
            let (rows, weights, format) = (
                matrix(50, width, 5),
                values(50, 6),
                FixedPoint::new(&vec![1.0; width], bits, bits, 50),
            );
            let mean = |sums: &Sums| {
                let mut means = Matrix::zeros(1, width);
                (sums.means(&format, &mut means), means.to_flat())
            };
            let (mut forward, mut backward) = (Sums::default(), Sums::default());
            forward.add_rows(&format, &rows, &[0; 50], &weights);
            for row in (0..50).rev() {
                backward.add_rows(&format, &rows.select(&[row]), &[1], &weights[row..]);
                backward.transfer(&format, &rows[row], weights[row], 1, 0);
            }
            assert_eq!(mean(&forward), mean(&backward));
            assert_eq!(backward.weight(&format, 1), 0.0);
            for (j, found) in mean(&forward).1.into_iter().enumerate() {
                let sum: f64 = rows.rows().zip(&weights).map(|(row, weight)| row[j] * weight).sum();
                assert_close(found, sum / weights.iter().sum::<f64>(), 1e-13);
            }
        }
    });
}

#[test]
fn the_mean_of_copies_is_exact_whatever_their_weights() {
    on_every_isa(|width| {
        for bits in [90, 300] {
            let (rows, weights) = (matrix(1, width, 5).select(&[0; 50]), values(50, 6));
            let (format, mut sums) =
                (FixedPoint::new(&vec![1.0; width], bits, bits, 50), Sums::default());
            let mut mean = Matrix::zeros(1, width);
            sums.add_rows(&format, &rows, &[0; 50], &weights);
            assert!(sums.mean(&format, 0, &mut mean[0]).error <= format.resolution() * 2.0);
            assert_eq!(mean[0], rows[0]);
        }
    });
}

#[test]
fn a_total_keeps_terms_that_plain_addition_loses() {
    let mut total = Total::default();
    total.add(&[1e16], &[1.0]);
    total.add(&[0.25; 8], &[2.0; 8]);
    assert_eq!(total.value(), 1e16 + 4.0);
}

#[test]
fn fuzzy_memberships_and_sums_follow_equations_10_and_11() {
    on_every_isa(|width| {
        for m in [1.1, 1.5, 2.0, 3.7] {
            let (rows, mut centres, mut columns) =
                (matrix(TILE, width, 7), matrix(3, width, 8), Columns::default());
            let (mut distances, mut sums, format) =
                (Vec::new(), Sums::default(), FixedPoint::new(&vec![1.0; width], 60, 60, 64));
            columns.fill(rows.values(), width);
            columns.distances(&centres, &mut distances);
            let share = |c: usize, lane: usize| {
                1.0 / distances
                    .iter()
                    .map(|d| (distances[c][lane] / d[lane]).powf(1.0 / (m - 1.0)))
                    .sum::<f64>()
            };
            let mut memberships = distances.clone();
            fuzzy::memberships(&mut memberships, m);
            let terms = fuzzy::accumulate(
                &mut distances.clone(),
                m,
                &columns,
                &Matrix::zeros(3, width),
                &[0.5; TILE],
                &format,
                &mut sums,
            );
            sums.means(&format, &mut centres);
            for lane in 0..TILE {
                (0..3).for_each(|c| assert_close(memberships[c][lane], share(c, lane), 1e-11));
                assert_close(
                    terms[lane],
                    (0..3).map(|c| share(c, lane).powf(m) * distances[c][lane]).sum(),
                    1e-11,
                );
            }
            let pull = |lane: usize| share(2, lane).powf(m);
            let sum: f64 = (0..TILE).map(|lane| pull(lane) * rows[lane][width - 1]).sum();
            assert_close(centres[2][width - 1], sum / (0..TILE).map(pull).sum::<f64>(), 1e-11);
        }
    });
}

#[test]
fn rows_are_rechecked_when_their_clusters_have_drifted() {
    on_every_isa(|width| {
        let drift = Vec::from_iter(values(32 * width, 9).iter().map(|&time| time as f32));
        let pick = |seed| {
            Vec::from_iter(
                values(256, seed).iter().map(|share| (share * drift.len() as f64) as u32),
            )
        };
        let (labels, second_best, due) = (pick(10), pick(11), [1.0; 256]);
        let has_run = |&row: &u32| {
            drift[labels[row as usize] as usize] + drift[second_best[row as usize] as usize] >= 1.0
        };
        assert_eq!(
            bounds::rows_to_recheck(&drift, &labels, &second_best, &due, &mut Vec::new()),
            Vec::from_iter((0..256).filter(has_run))
        );
    });
}

/// Covers the kernels that read, check and hash rows, which only a whole fit uses.
#[test]
fn every_layout_of_the_same_rows_gives_the_same_fit() {
    on_every_isa(|width| {
        let doubles =
            Vec::from_iter(values(300 * width, 12).iter().map(|value| (value * 1000.0).round()));
        let singles = Vec::from_iter(doubles.iter().map(|&value| value as f32));
        let columns = Vec::from_iter((0..width).map(|j| {
            Vec::from_iter(doubles[j..].iter().step_by(width).map(|&value| value as i16))
        }));
        let panels = columns.iter().map(|column| Panel::numbers(&column[..], 1)).collect();
        let sources = [
            Source::matrix(&doubles[..], width),
            Source::matrix(&singles[..], width),
            Source::new(300, panels, None, None),
        ];
        for method in [
            Method::Nash(Nash::Auto { effort: 0.1, tolerance: 0.0 }),
            Method::Maxoids { restarts: 2, trim: 0.0 },
        ] {
            let fits = sources.each_ref().map(|source| {
                let (executor, mut store) = (Executor::new(None, None), RowStore::new(4, None));
                let mut table =
                    Table::local(&[source.as_ref().unwrap().clone()], &mut store, &executor)
                        .unwrap();
                fit(&mut table, &Options::new(method.clone(), 4)).unwrap()
            });
            let nearest = |row: &[f64]| {
                fits[0]
                    .centres
                    .chunks(width)
                    .map(|centre| squared(row, centre))
                    .fold(f64::MAX, f64::min)
            };
            assert_close(fits[0].inertia, doubles.chunks(width).map(nearest).sum(), 1e-12);
            assert!(fits.iter().all(|other| other.centres == fits[0].centres));
        }
    });
}
