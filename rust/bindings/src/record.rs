//! A fit as named runs of numbers, which is how the Python side takes one fit or many, and gives models back.

use crate::arrays::{copied, joined};
use equiclust_core::{Constant, Curve, Error, Fit, Missing, Model, Rule, Space, Transform};
use pyo3::prelude::*;
use pyo3::types::PyDict;

type Writer = fn(&Fit, &mut Vec<f64>);

fn floats(counts: &[u64]) -> impl Iterator<Item = f64> {
    counts.iter().map(|&count| count as f64)
}

/// What a fit lacks is empty. The Python side's `Fitted.of` reads them.
const FIELDS: &[(&str, Writer)] = &[
    ("origin", |fit, out| out.extend(fit.model.space().origin())),
    ("factor", |fit, out| out.extend(fit.model.space().factor())),
    ("unit", |fit, out| out.push(fit.model.space().unit())),
    ("constants", |fit, out| {
        out.extend(
            fit.model
                .space()
                .constants()
                .iter()
                .flat_map(|c| [c.column as f64, c.value, c.tolerance]),
        )
    }),
    ("curves", |fit, out| out.extend(fit.model.space().curves().iter().flat_map(curve_numbers))),
    ("points", |fit, out| {
        out.extend(fit.model.points().rows().flat_map(|point| &point[..fit.model.points().width()]))
    }),
    ("prices", |fit, out| out.extend(fit.model.prices().unwrap_or_default())),
    ("centres", |fit, out| out.extend(&fit.centres)),
    ("components", |fit, out| {
        out.extend(
            fit.components
                .iter()
                .flatten()
                .flat_map(|c| [c.cluster.into(), c.position as f64, c.weight]),
        )
    }),
    ("positions", |fit, out| out.extend(floats(fit.positions.as_deref().unwrap_or_default()))),
    ("sizes", |fit, out| out.extend(floats(&fit.sizes))),
    ("shares", |fit, out| out.extend(&fit.shares)),
    ("radii", |fit, out| out.extend(&fit.radii)),
    ("means", |fit, out| out.extend(if fit.means == fit.centres { &[][..] } else { &fit.means })),
    ("overall_mean", |fit, out| out.extend(&fit.overall_mean)),
    ("overall_deviation", |fit, out| out.extend(&fit.overall_deviation)),
    ("echoes", |fit, out| out.extend(floats(&fit.echoes))),
    ("typical_distance", |fit, out| out.push(fit.typical_distance)),
    ("inertia", |fit, out| out.push(fit.inertia)),
    ("objective", |fit, out| out.extend(fit.objective)),
    ("fuzziness", |fit, out| out.extend(fit.fuzziness)),
    ("iterations", |fit, out| out.push(fit.iterations as f64)),
    ("converged", |fit, out| out.push(fit.converged.into())),
    ("presence", |fit, out| out.extend(fit.presence.iter().flatten())),
    ("null_counts", |fit, out| out.extend(floats(&fit.null_counts))),
    ("left_out", |fit, out| out.push(fit.left_out as f64)),
    ("working_means", |fit, out| out.extend(fit.working.iter().flat_map(|w| &w.means))),
    ("working_deviation", |fit, out| out.extend(fit.working.iter().flat_map(|w| &w.deviation))),
    ("mean_shares", |fit, out| {
        out.extend(fit.working.iter().flat_map(|w| w.shares.iter().flatten()))
    }),
    ("explained_variance", |fit, out| out.extend(fit.explained_variance)),
    ("distance_quantiles", |fit, out| out.extend(&fit.distance_quantiles)),
    ("weight", |fit, out| out.extend(fit.weight)),
    ("agreeing", |fit, out| out.extend(floats(&fit.agreeing))),
    ("inherited", |fit, out| out.extend(fit.inherited.iter().map(|&number| f64::from(number)))),
    ("safer_fuzziness", |fit, out| out.extend(fit.safer_fuzziness)),
    ("distinct_rows", |fit, out| out.push(fit.distinct_rows as f64)),
    ("error", |fit, out| out.push(fit.error())),
];

/// An array for each field that is not empty.
pub fn record<'py>(py: Python<'py>, fit: &Fit) -> PyResult<Bound<'py, PyDict>> {
    let (record, mut values) = (PyDict::new(py), Vec::new());
    make_room(&mut values, fit).map_err(crate::job::exception)?;
    for (name, write) in FIELDS {
        values.clear();
        write(fit, &mut values);
        if !values.is_empty() {
            record.set_item(name, copied(py, &values)?)?;
        }
    }
    Ok(record)
}

/// No field is longer, but for a few values.
fn make_room(values: &mut Vec<f64>, fit: &Fit) -> Result<(), Error> {
    let len = fit.centres.len() + fit.overall_mean.len();
    values.try_reserve(len).map_err(|_| Error::OutOfMemory(8 * len))
}

/// A group of fewer rows keeps only one in so many of its quantiles, which would outweigh all its other fields.
const FEW_ROWS: u64 = 1000;
const QUANTILE_STRIDE: usize = 5;

/// For each field, the values of some groups end to end, and how many each has.
#[derive(Default)]
pub struct Stack(Vec<(Vec<f64>, Vec<u32>)>);

impl Stack {
    pub fn push(&mut self, fit: Option<&Fit>) {
        self.0.resize_with(FIELDS.len(), Default::default);
        for ((name, write), (values, lengths)) in FIELDS.iter().zip(&mut self.0) {
            let before = values.len();
            match fit {
                Some(fit)
                    if *name == "distance_quantiles"
                        && fit.sizes.iter().sum::<u64>() < FEW_ROWS =>
                {
                    values.extend(fit.distance_quantiles.iter().step_by(QUANTILE_STRIDE))
                }
                fit => fit.into_iter().for_each(|fit| write(fit, values)),
            }
            lengths.push((values.len() - before) as u32);
        }
    }

    /// The values and the lengths of each field that is not empty, of all these in turn.
    pub fn joined<'py>(py: Python<'py>, stacks: &[Stack]) -> PyResult<Bound<'py, PyDict>> {
        let fields = PyDict::new(py);
        for (place, (name, _)) in FIELDS.iter().enumerate() {
            let runs = stacks.iter().map(|stack| &stack.0[place]);
            if runs.clone().any(|run| !run.0.is_empty()) {
                let values = joined(py, runs.clone().map(|run| &run.0[..]))?;
                fields.set_item(name, (values, joined(py, runs.map(|run| &run.1[..]))?))?;
            }
        }
        Ok(fields)
    }
}

/// Its place among the Python side's `CURVES`, and its fields.
fn curve_numbers(curve: &Curve) -> [f64; 5] {
    match *curve {
        Curve::Straight => [0.0; 5],
        Curve::Log => [1.0, 0.0, 0.0, 0.0, 0.0],
        Curve::Bend { centre, spread, fences: [low, high] } => [2.0, centre, spread, low, high],
        Curve::Between { ends: [low, high] } => [3.0, low, high, 0.0, 0.0],
    }
}

fn curve(numbers: &[f64; 5]) -> Result<Curve, Error> {
    let is_finite = numbers.iter().all(|number| number.is_finite());
    match *numbers {
        [0.0, ..] => Ok(Curve::Straight),
        [1.0, ..] => Ok(Curve::Log),
        [2.0, centre, spread, low, high] if is_finite && spread > 0.0 && low <= high => {
            Ok(Curve::Bend { centre, spread, fences: [low, high] })
        }
        [3.0, low, high, ..] if is_finite && low <= high => {
            Ok(Curve::Between { ends: [low, high] })
        }
        _ => Err(Error::Invalid(format!("it needs the curve {numbers:?}"))),
    }
}

/// The fields that make a model, in the order that [`Kind::model`] takes them.
pub const MODEL_FIELDS: [&str; 7] =
    ["origin", "factor", "unit", "constants", "curves", "points", "prices"];

/// What a record does not say of a model, since its options do.
#[derive(Clone, Copy)]
pub struct Kind {
    pub transform: Transform,
    pub missing: Missing,
    pub by_weight: bool,
}

impl Kind {
    pub fn model(self, fields: [&[f64]; 7]) -> Result<Model, Error> {
        let [origin, factor, unit, constants, curves, points, prices] = fields;
        let ([unit], true) = (unit, origin.len() == factor.len()) else {
            return Err(Error::Invalid(
                "a model needs a unit, and a factor for each feature".into(),
            ));
        };
        let rule = match prices {
            _ if self.by_weight => Rule::LargestWeight,
            [] => Rule::Nearest,
            prices => Rule::Priced(prices.to_vec()),
        };
        let constant = |&[column, value, tolerance]: &[f64; 3]| Constant {
            column: column as usize,
            value,
            tolerance,
        };
        let space = Space::new(self.transform, origin, factor, *unit)
            .with_constants(constants.as_chunks().0.iter().map(constant).collect())?
            .with_curves(curves.as_chunks().0.iter().map(curve).collect::<Result<_, _>>()?)?;
        Model::new(space, points, rule, self.missing)
    }
}
