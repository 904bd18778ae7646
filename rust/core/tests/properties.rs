//! Any table gives a result that meets the definitions, wherever its rows live.

use equiclust_core::{
    Archetypes, Error, Executor, Fit, Fuzzy, Method, NO_LABEL, Nash, Options, Panel, Result,
    RowStore, Scale, Shard, Source, Table, Transport, fit, serve,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Rows {
    width: usize,
    values: Vec<f64>,
    weights: Option<Vec<f64>>,
}

impl Rows {
    fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Whether some row with a weight has a value, or on a sphere all its values.
    fn has_member(&self, scale: Scale) -> bool {
        let needed = if matches!(scale, Scale::Share | Scale::Unit) { self.width } else { 1 };
        let weighty = |row: usize| self.weights.as_ref().is_none_or(|weights| weights[row] > 0.0);
        let present = |values: &[f64]| values.iter().filter(|value| !value.is_nan()).count();
        let mut rows = self.values.chunks(self.width).enumerate();
        rows.any(|(row, values)| weighty(row) && present(values) >= needed)
    }

    /// Whether the values are so unlike in size that a refusal is in order.
    fn spans_past_the_limit(&self) -> bool {
        let sizes = self.values.iter().copied().filter(|&value| value > 0.0);
        sizes.clone().fold(0.0, f64::max) / 1e100 > sizes.fold(f64::INFINITY, f64::min)
    }

    fn source(&self, rows: std::ops::Range<usize>) -> Source<'_> {
        let values = &self.values[rows.start * self.width..rows.end * self.width];
        let panel = Panel::numbers(values, self.width);
        Source::new(
            rows.len(),
            vec![panel],
            self.weights.as_ref().map(|weights| &weights[rows.clone()]),
            None,
        )
        .unwrap()
    }

    fn fit(&self, options: &Options) -> Result<(Fit, Vec<u32>)> {
        let (executor, mut store) =
            (Executor::new(Some(2), None), RowStore::new(options.clusters, None));
        let mut table = Table::local(&[self.source(0..self.len())], &mut store, &executor)?;
        let (fitted, mut labels) = (fit(&mut table, options)?, vec![0; self.len()]);
        fitted.labels(&mut table, &mut labels)?;
        Ok((fitted, labels))
    }
}

fn rows(
    value: impl Strategy<Value = f64> + Clone,
    weight: impl Strategy<Value = f64> + Clone,
) -> impl Strategy<Value = Rows> {
    (1..150usize, 1..10usize).prop_flat_map(move |(len, width)| {
        let weights = prop::option::of(prop::collection::vec(weight.clone(), len));
        (prop::collection::vec(value.clone(), len * width), weights)
            .prop_map(move |(values, weights)| Rows { width, values, weights })
    })
}

/// Small integers, so that ties and duplicates are common, with some gaps and zero weights.
fn tied_rows() -> impl Strategy<Value = Rows> {
    rows(
        prop_oneof![60 => (0..4).prop_map(f64::from), 1 => Just(f64::NAN)],
        (0..20).prop_map(f64::from),
    )
}

fn methods() -> impl Strategy<Value = Method> {
    prop::sample::select(vec![
        Method::Nash(Nash::Auto { effort: 1.0, tolerance: 0.0 }),
        Method::Maxoids { restarts: 3, trim: 0.05 },
        Method::Medoids { restarts: 2 },
        Method::Archetypes(Archetypes {
            real_rows: false,
            trim: 0.05,
            restarts: 3,
            tolerance: 1e-3,
        }),
        Method::Archetypes(Archetypes { real_rows: true, trim: 0.0, restarts: 1, tolerance: 1e-3 }),
        Method::Fuzzy(Fuzzy { tolerance: 1e-3, restarts: 1, ..Fuzzy::default() }),
    ])
}

fn scales() -> impl Strategy<Value = Scale> {
    prop::sample::select(vec![
        Scale::None,
        Scale::Standard,
        Scale::Robust,
        Scale::Log,
        Scale::Share,
        Scale::Unit,
    ])
}

/// Partitions that are reached only through bytes, and answer last first.
struct Workers<'a>(Vec<(u64, Source<'a>, RowStore)>);

impl Transport for Workers<'_> {
    fn broadcast(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let executor = Executor::new(Some(1), None);
        self.0.iter_mut().rev().try_for_each(|(position, source, store)| {
            let mut partition =
                Shard::new(std::slice::from_ref(source), *position, store, &executor);
            receive(&serve(&mut partition, request, &executor)?)
        })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_row_gains_by_moving(rows in tied_rows(), clusters in 1..9usize, exponent in -400..400, sequential: bool, seed: u64) {
        let algorithm = if sequential { Nash::Sequential } else { Nash::Auto { effort: 1.0, tolerance: 0.0 } };
        let scaled = Rows { values: rows.values.iter().map(|value| value * 2f64.powi(exponent)).collect(), ..rows.clone() };
        let result = scaled.fit(&Options { seed, ..Options::new(Method::Nash(algorithm), clusters) });
        if !rows.has_member(Scale::None) {
            prop_assert!(matches!(result, Err(Error::NoRows { .. } | Error::NoDirection)), "{result:?}");
            return Ok(());
        }
        let (fitted, mut labels) = result?;
        let found = sum_of_squares(&rows, &labels);
        prop_assert!((fitted.inertia / 4f64.powi(exponent) - found).abs() <= 1e-9 * (found + 1.0));
        for row in 0..rows.len().min(40) {
            for other in (0..clusters as u32).filter(|_| labels[row] != NO_LABEL).collect::<Vec<_>>() {
                let own = std::mem::replace(&mut labels[row], other);
                prop_assert!(sum_of_squares(&rows, &labels) >= found - 1e-9);
                labels[row] = own;
            }
        }
    }

    #[test]
    fn workers_give_the_same_fit(rows in tied_rows(), method in methods(), scale in scales(), clusters in 1..6usize, cut in 0.0..1.0) {
        let (options, cut) = (Options { scale, ..Options::new(method, clusters) }, (cut * rows.len() as f64) as usize);
        let parts = [0..cut, cut..rows.len()].map(|part| (part.start as u64, rows.source(part), RowStore::new(clusters, None)));
        let (mut workers, executor) = (Workers(parts.into()), Executor::new(None, None));
        let mut table = Table::remote(&mut workers, (rows.len() as u64, rows.width), rows.weights.is_some(), &executor);
        let (remote, local) = (fit(&mut table, &options), rows.fit(&options).map(|(fitted, _)| fitted));
        prop_assert_eq!(local.is_ok(), rows.has_member(scale), "{:?}", local);
        prop_assert_eq!(format!("{remote:?}"), format!("{local:?}"));
    }

    #[test]
    fn any_floats_give_labels_that_equal_predictions_or_a_refusal(
        rows in rows(prop::num::f64::ANY.prop_map(|value| (value / 1e10).abs().min(1e299)), prop::num::f64::NORMAL.prop_map(|weight| weight.abs().min(1e300))),
        method in methods(),
        scale in scales(),
        clusters in 1..6usize,
    ) {
        match rows.fit(&Options { scale, ..Options::new(method, clusters) }) {
            Ok((fitted, labels)) => {
                let mut predicted = vec![0; rows.len()];
                fitted.model.predict(&[rows.source(0..rows.len())], &Executor::new(None, None), &mut predicted).unwrap();
                prop_assert_eq!(predicted, labels);
                prop_assert!(fitted.centres.iter().all(|value| value.is_finite()));
            }
            Err(error) => prop_assert!(rows.spans_past_the_limit() && matches!(error, Error::Value { .. } | Error::Range { .. }), "{error}"),
        }
    }
}

fn sum_of_squares(rows: &Rows, labels: &[u32]) -> f64 {
    let mut total = 0.0;
    for (cluster, j) in (0..9).flat_map(|cluster| (0..rows.width).map(move |j| (cluster, j))) {
        let value = |row: usize| rows.values[row * rows.width + j];
        let weight = |row: usize| rows.weights.as_ref().map_or(1.0, |weights| weights[row]);
        let members = (0..rows.len()).filter(|&row| labels[row] == cluster && !value(row).is_nan());
        let sum = |term: &dyn Fn(usize) -> f64| -> f64 {
            members.clone().map(|row| weight(row) * term(row)).sum()
        };
        let mean = sum(&value) / sum(&|_| 1.0).max(1e-9);
        total += sum(&|row| (value(row) - mean).powi(2));
    }
    total
}
