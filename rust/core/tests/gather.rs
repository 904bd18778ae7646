//! Estimates in bytes and in `f32`, on every instruction set, against plain arithmetic.

use equiclust_core::Isa;
use equiclust_core::kernel::TILE;
use equiclust_core::kernel::bytes::ByteTile;
use equiclust_core::kernel::centres::PackedCentres;
use equiclust_core::kernel::estimator::Estimator;
use equiclust_core::kernel::gather::{Bar, Gather, Wanted};
use equiclust_core::kernel::matrix::Matrix;
use equiclust_core::kernel::rounded::F32Matrix;
use equiclust_core::kernel::tile::{F32Rows, Tile};

/// How a value in [0, 1) in a column becomes a feature: even, heavy-tailed, with one dominant column,
/// far from the origin, and at the ends of a byte's range, where sums of products saturate first.
const SHAPES: [fn(f64, usize) -> f64; 5] = [
    |value, _| value - 0.5,
    |value, _| (value + 1e-3).powi(-2),
    |value, column| if column == 0 { 1e3 * value } else { value },
    |value, _| value + 50.0,
    |value, _| if value < 0.1 { -1.0 } else { 1.0 },
];

fn values(len: usize, width: usize, seed: usize, shape: fn(f64, usize) -> f64) -> Vec<f32> {
    let irregular = |i: usize| (((i * 31 + seed * 7919) as f64).sin() * 43758.5453).rem_euclid(1.0);
    (0..len * width).map(|i| shape(irregular(i), i % width) as f32).collect()
}

fn matrix(width: usize, values: &[f32]) -> Matrix {
    Matrix::from_flat(width, &Vec::from_iter(values.iter().map(|&value| f64::from(value))))
}

/// Gathers for some rows, checks each claim, and returns how many rows had their nearest proven.
fn check(
    len: usize,
    width: usize,
    clusters: usize,
    shape: fn(f64, usize) -> f64,
    count: usize,
) -> (usize, Gather) {
    let narrow = values(len, width, 1, shape);
    let (rows, points) =
        (matrix(width, &narrow), matrix(width, &values(clusters, width, 2, shape)));
    let centres = PackedCentres::for_gathering(&points, true);
    let (mut bytes, mut tile) = (ByteTile::default(), Tile::default());
    let estimator = if centres.has_bytes() {
        bytes.pack(&F32Matrix::rounding(&rows), len);
        Estimator::Bytes(&bytes)
    } else {
        let from = F32Rows { values: &narrow, origin: &vec![0.0; width], unit: 1.0 };
        tile.pack(from, &Vec::from_iter(0..len as u32));
        Estimator::F32(&tile)
    };
    let mut gather = Gather::default();
    let bars = [rows[0].iter().map(|value| value * value).sum::<f64>() as f32; TILE];
    let bar = if count > 0 { Bar::Times(1.1) } else { Bar::Each(&bars) };
    gather.run(estimator, len, &centres, None, Wanted { count, bar });

    let mut proven = 0;
    for (lane, row) in rows.rows().enumerate() {
        let cost = |point: &[f64]| row.iter().zip(point).map(|(x, c)| (x - c).powi(2)).sum::<f64>();
        for (cluster, point) in points.rows().enumerate() {
            let hit = gather.hits(lane).iter().find(|hit| hit.cluster as usize == cluster);
            let bound = hit.map_or(gather.rest[lane], |hit| hit.lower);
            assert!(
                f64::from(bound) <= cost(point) * (1.0 + 1e-6),
                "{bound} is over {} at width {width} on {:?}",
                cost(point),
                Isa::active()
            );
        }
        proven += usize::from(points.rows().any(|point| cost(point) < gather.rest[lane].into()));
    }
    (proven, gather)
}

#[test]
fn no_cluster_costs_less_than_its_bound_and_the_bounds_prove_most_rows() {
    let mut first = None;
    for isa in Isa::available() {
        assert!(isa.activate());
        for (len, width, clusters) in
            [(TILE, 3, 600), (5, 33, 17), (TILE, 64, 513), (37, 130, 300), (20, 1001, 40)]
        {
            let [_, proven, _] = [0, 3, 17]
                .map(|count| SHAPES.map(|shape| check(len, width, clusters, shape, count).0));
            assert!(proven[0] * 10 >= len * 9, "{proven:?} of {len} rows at width {width}");
        }
        // Products of bytes are exact, whichever instruction makes them. These rows' lengths are too.
        let (_, gather) = check(TILE, 256, 100, SHAPES[4], 3);
        let hits = (0..TILE).flat_map(|lane| gather.hits(lane));
        let estimates = Vec::from_iter(hits.map(|hit| (hit.cluster, hit.estimate.round())));
        assert_eq!(*first.get_or_insert_with(|| estimates.clone()), estimates, "{isa:?}");
    }
}
