//! Tables large enough for samples, cells, the projection and batches, on every instruction set.

use equiclust_core::{
    Executor, Fit, Fuzzy, Isa, Method, Nash, Options, RowStore, Source, Table, fit,
};

/// Log-normal-like values, from a fixed sequence.
fn skewed(len: usize) -> Vec<f32> {
    let uniform = |i: usize| ((i as f64 * 31.0).sin() * 43758.5453).rem_euclid(1.0);
    (0..len).map(|i| (3.0 * uniform(i)).exp() as f32).collect()
}

fn fitted(values: &[f32], width: usize, options: &Options, threads: usize) -> (Fit, Vec<u32>) {
    let (executor, mut store) =
        (Executor::new(Some(threads), None), RowStore::new(options.clusters, None));
    let sources = [Source::matrix(values, width).unwrap()];
    let mut table = Table::local(&sources, &mut store, &executor).unwrap();
    let (fitted, mut labels) = (fit(&mut table, options).unwrap(), vec![0; values.len() / width]);
    fitted.labels(&mut table, &mut labels).unwrap();
    (fitted, labels)
}

/// No row is nearer to another prototype or, if `sized`, gains by moving to one.
fn assert_settled(values: &[f32], width: usize, fitted: &Fit, labels: &[u32], sized: bool) {
    for (row, &own) in values.chunks(width).zip(labels) {
        let cost = |cluster: usize, joining: f64| {
            let gaps = row.iter().zip(&fitted.centres[cluster * width..]);
            let distance: f64 = gaps.map(|(&x, centre)| (f64::from(x) - centre).powi(2)).sum();
            let size = fitted.sizes[cluster] as f64;
            if sized && size + joining > 0.0 {
                distance * size / (size + joining)
            } else {
                distance
            }
        };
        let stay = cost(own as usize, -1.0);
        let mut others = (0..fitted.sizes.len()).filter(|&cluster| cluster != own as usize);
        assert!(others.all(|cluster| cost(cluster, 1.0) >= stay * (1.0 - 1e-9)));
    }
}

#[test]
fn every_path_settles_alike_on_any_instruction_set_and_number_of_threads() {
    let nash = || Method::Nash(Nash::Auto { effort: 0.2, tolerance: 0.0 });
    let fuzzy = Fuzzy { tolerance: 1e-2, restarts: 1, fuzziness: Some(1.3) };
    for (method, rows, width, clusters) in [
        (nash(), 9000, 2, 12),
        (nash(), 9000, 7, 9),
        (nash(), 6500, 70, 5),
        (nash(), 2500, 3, 400),
        (Method::Maxoids { restarts: 2, trim: 0.0 }, 3000, 5, 310),
        (Method::Medoids { restarts: 2 }, 3000, 5, 7),
        (Method::Fuzzy(fuzzy), 3000, 5, 7),
    ] {
        let (values, sized) = (skewed(rows * width), matches!(method, Method::Nash(_)));
        let (options, mut fused) = (Options::new(method, clusters), Vec::new());
        for isa in Isa::available() {
            assert!(isa.activate());
            let (fit, labels) = fitted(&values, width, &options, 1);
            assert_settled(&values, width, &fit, &labels, sized);
            if isa != Isa::Portable {
                fused.extend([fit.centres, fitted(&values, width, &options, 9).0.centres]);
            }
        }
        assert!(fused.windows(2).all(|pair| pair[0] == pair[1]));
    }
}
