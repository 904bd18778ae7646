//! Each kernel on each instruction set, and whole passes of the methods on one thread.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use equiclust_core::kernel::bytes::ByteTile;
use equiclust_core::kernel::centres::PackedCentres;
use equiclust_core::kernel::distance::{self, Columns};
use equiclust_core::kernel::estimator::Estimator;
use equiclust_core::kernel::fixed_point::FixedPoint;
use equiclust_core::kernel::gather::{Bar, Gather, Wanted};
use equiclust_core::kernel::matrix::Matrix;
use equiclust_core::kernel::rounded::F32Matrix;
use equiclust_core::kernel::screen::Shortlist;
use equiclust_core::kernel::sums::Sums;
use equiclust_core::kernel::tile::{F32Rows, Tile};
use equiclust_core::kernel::{TILE, fuzzy};
use equiclust_core::{Executor, Init, Isa, Method, Nash, Options, RowStore, Source, Table, fit};
use std::time::Duration;

fn values(len: usize, seed: usize) -> Vec<f64> {
    (0..len).map(|i| (((i * 31 + seed * 7919) as f64).sin() * 43758.5453).rem_euclid(1.0)).collect()
}

fn kernels(criterion: &mut Criterion) {
    for (isa, (width, clusters)) in
        Isa::available().into_iter().flat_map(|isa| [(isa, (10, 16)), (isa, (784, 100))])
    {
        isa.activate();
        let mut group = criterion.benchmark_group(format!("{}/d={width},k={clusters}", isa.name()));
        group.throughput(Throughput::Elements(TILE as u64));
        let (rows, points) = (
            Matrix::from_flat(width, &values(TILE * width, 0)),
            Matrix::from_flat(width, &values(clusters * width, 1)),
        );
        let (singles, origin) =
            (Vec::from_iter(rows.to_flat().iter().map(|&value| value as f32)), vec![0.0; width]);
        let (narrow, lanes) = (
            F32Rows { values: &singles, origin: &origin, unit: 1.0 },
            Vec::from_iter(0..TILE as u32),
        );
        let (mut tile, mut screen, centres) =
            (Tile::default(), Shortlist::default(), PackedCentres::new(&points));
        let (mut columns, mut distances, mut own) = (Columns::default(), Vec::new(), [0.0; TILE]);
        let format = FixedPoint::new(&vec![1.0; width], 40, 40, 1 << 40);
        let labels = Vec::from_iter(lanes.iter().map(|lane| lane % clusters as u32));
        tile.pack(narrow, &lanes);
        columns.fill(rows.values(), width);
        columns.distances(&points, &mut distances);

        group.bench_function("pack", |b| b.iter(|| tile.pack(narrow, &lanes)));
        group.bench_function("nearest", |b| b.iter(|| screen.screen(&tile, &centres, None)));
        group.bench_function("distance", |b| b.iter(|| columns.distances(&points, &mut distances)));
        group.bench_function("maxoid", |b| {
            b.iter(|| distance::to_labelled(&rows, &labels, &points, &mut own))
        });
        let mut sums = Sums::default();
        group.bench_function("sums", |b| {
            b.iter(|| sums.add_rows(&format, &rows, &labels, &[1.0; TILE]))
        });
        for m in [2.0, 1.3] {
            let mut step = || {
                fuzzy::accumulate(
                    &mut distances.clone(),
                    m,
                    &columns,
                    &points,
                    &[1.0; TILE],
                    &format,
                    &mut sums,
                )
            };
            group.bench_function(format!("fuzzy m={m}"), |b| b.iter(&mut step));
        }
    }
}

/// Quantising a tile of embeddings, and gathering its cheapest clusters in bytes.
fn bytes(criterion: &mut Criterion) {
    let (width, clusters) = (256, 1024);
    let centred = |len: usize, seed: usize| {
        let values = Vec::from_iter(values(len * width, seed).iter().map(|value| value - 0.5));
        Matrix::from_flat(width, &values)
    };
    let rows = F32Matrix::rounding(&centred(TILE, 0));
    let centres = PackedCentres::for_gathering(&centred(clusters, 1), true);
    for isa in Isa::available() {
        isa.activate();
        let mut group = criterion.benchmark_group(format!("{}/d={width},k={clusters}", isa.name()));
        group.throughput(Throughput::Elements(TILE as u64));
        let (mut tile, mut gather) = (ByteTile::default(), Gather::default());
        tile.pack(&rows, TILE);
        group.bench_function("quantise", |b| b.iter(|| tile.pack(&rows, TILE)));
        for count in [2, 17] {
            let wanted = Wanted { count, bar: Bar::Times(1.0) };
            let mut run = || gather.run(Estimator::Bytes(&tile), TILE, &centres, None, wanted);
            group.bench_function(format!("gather {count}"), |b| b.iter(&mut run));
        }
    }
}

/// Five iterations from a fixed start, with the scan and the summary around them.
fn methods(criterion: &mut Criterion) {
    let (width, clusters) = (10, 16);
    let (rows, executor) = (values(100_000 * width, 2), Executor::new(Some(1), None));
    let sources = [Source::matrix(&rows[..], width).unwrap()];
    for (name, method) in [
        ("sweep", Method::Nash(Nash::Sequential)),
        ("fast path", Method::Nash(Nash::Auto { effort: 0.0, tolerance: 0.0 })),
        ("maxoids", Method::Maxoids { restarts: 1, trim: 0.0 }),
    ] {
        let init = Some(Init::Points(rows[..clusters * width].to_vec()));
        let options = Options { init, max_iter: Some(5), ..Options::new(method, clusters) };
        let run = || {
            fit(
                &mut Table::local(&sources, &mut RowStore::new(clusters, None), &executor)?,
                &options,
            )
        };
        criterion.bench_function(name, |b| b.iter(|| run().unwrap()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = kernels, bytes, methods
}
criterion_main!(benches);
