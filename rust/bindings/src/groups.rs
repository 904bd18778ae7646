//! Fitting and scoring all of a table's groups in one call.

use crate::arrays::{Array, Part, output, sources};
use crate::job::Job;
use crate::model::measure_of;
use crate::options::{Options, kind};
use crate::record::{Kind, MODEL_FIELDS, Stack};
use equiclust_core::{Error, GroupedRows, Init, Measure, Model, Models, Result, Transform};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::borrow::Cow;
use std::sync::OnceLock;

/// The Python side's `Ragged`: values, and the bounds of each group's.
pub type Ragged<'py, T> = (PyReadonlyArray1<'py, T>, PyReadonlyArray1<'py, i64>);

fn run<'a, T>(values: &'a [T], bounds: &[i64], group: usize) -> &'a [T] {
    let span = bounds.get(group).zip(bounds.get(group + 1));
    span.and_then(|(&start, &end)| values.get(start as usize..end as usize)).unwrap_or_default()
}

/// The models of a stack. Each is made when a row first needs it.
#[pyclass(frozen, module = "equiclust._core")]
pub struct GroupModels {
    kind: Kind,
    is_lenient: bool,
    fields: Vec<(Vec<f64>, Vec<i64>)>,
    fuzziness: (Vec<f64>, Vec<i64>),
    made: Vec<OnceLock<Box<Model>>>,
}

impl Models for GroupModels {
    fn groups(&self) -> usize {
        self.made.len()
    }

    fn get(&self, group: usize) -> Result<Option<&Model>> {
        let Some(slot) = self.made.get(group) else { return Ok(None) };
        if slot.get().is_none() {
            let fields =
                std::array::from_fn(|at| run(&self.fields[at].0, &self.fields[at].1, group));
            if !fields[0].is_empty() {
                let model = self.kind.model(fields)?;
                slot.get_or_init(|| {
                    Box::new(if self.is_lenient { model.lenient() } else { model })
                });
            }
        }
        Ok(slot.get().map(|model| &**model))
    }

    #[inline]
    fn plain(&self, group: usize) -> Option<[&[f64]; 3]> {
        let field = |at: usize| run(&self.fields[at].0, &self.fields[at].1, group);
        let is_plain = self.kind.transform == Transform::None && !self.kind.by_weight;
        // No constants, curves or prices.
        (is_plain && [3, 4, 6].iter().all(|&at| field(at).is_empty()))
            .then(|| [field(0), field(1), field(5)])
    }
}

#[pymethods]
impl GroupModels {
    #[new]
    fn new(
        options: (Option<String>, String, bool),
        fields: Bound<PyDict>,
        groups: usize,
        is_lenient: bool,
    ) -> PyResult<Self> {
        let field = |name: &str| {
            let Some(field) = fields.get_item(name)? else { return Ok(Default::default()) };
            let (values, bounds): Ragged<f64> = field.extract()?;
            PyResult::Ok((values.to_vec()?, bounds.to_vec()?))
        };
        Ok(GroupModels {
            kind: kind(options)?,
            is_lenient,
            fields: MODEL_FIELDS.into_iter().map(field).collect::<PyResult<_>>()?,
            fuzziness: field("fuzziness")?,
            made: Vec::from_iter((0..groups).map(|_| OnceLock::new())),
        })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'py>,
        groups: PyReadonlyArray1<u32>,
        job: Job,
    ) -> PyResult<Array<'py, u32>> {
        let (groups, labels) = (groups.as_slice()?, output(py, rows.0.rows())?);
        let mut writer = labels.readwrite();
        let out = writer.as_slice_mut()?;
        rows.with(self.groups(), |rows| {
            job.run(py, |executor, _| rows.predict(self, groups, executor, out))
        })?;
        Ok(labels)
    }

    /// As `Model.measure`, with `per_row` numbers for each row. A group gives no more than its own nearest clusters.
    fn measure<'py>(
        &self,
        rows: Rows<'py>,
        groups: PyReadonlyArray1<'py, u32>,
        what: &str,
        per_row: usize,
        job: Job,
    ) -> PyResult<Array<'py, f64>> {
        let (py, groups, asked) =
            (groups.py(), groups.as_slice()?, measure_of(what, Some(2.0), usize::MAX)?);
        let values = output(py, rows.0.rows() * per_row)?;
        let mut writer = values.readwrite();
        let out = (writer.as_slice_mut()?, per_row);
        let measure = |group: usize| match asked {
            Measure::Memberships(any) => Measure::Memberships(
                *run(&self.fuzziness.0, &self.fuzziness.1, group).first().unwrap_or(&any),
            ),
            Measure::Nearest(_) => Measure::Nearest(
                self.made[group].get().map_or(1, |model| model.clusters()).min(per_row / 2),
            ),
            other => other,
        };
        rows.with(self.groups(), |rows| {
            job.run(py, |executor, _| rows.measure(self, groups, measure, executor, out))
        })?;
        Ok(values)
    }
}

/// The Python side's `GroupedRows`: a part, and for each group the features of each category.
#[derive(FromPyObject)]
pub struct Rows<'py>(Part<'py>, PyReadonlyArray1<'py, u32>);

impl Rows<'_> {
    fn with<T>(&self, groups: usize, work: impl FnOnce(GroupedRows) -> PyResult<T>) -> PyResult<T> {
        let (source, widths) = (&sources(std::slice::from_ref(&self.0))?[0], self.1.as_slice()?);
        if widths.len() != groups * source.categories() {
            return Err(PyValueError::new_err("each group needs a width for each category"));
        }
        work(GroupedRows { source, widths })
    }
}

/// Fits groups that follow each other, with the same options or each with its own. `starts` has earlier models, and
/// the one that each group starts from, if any. `positions` are the rows' numbers for an error.
#[pyfunction]
pub fn fit_groups<'py>(
    rows: Rows<'py>,
    ends: Vec<usize>,
    options: Vec<PyRef<Options>>,
    starts: Option<(PyRef<GroupModels>, Vec<u32>)>,
    positions: Option<PyReadonlyArray1<u32>>,
    job: Job,
) -> PyResult<(Bound<'py, PyDict>, Array<'py, u32>)> {
    let py = rows.1.py();
    let labels = output::<u32>(py, rows.0.rows())?;
    let mut writer = labels.readwrite();
    let (out, options) =
        (writer.as_slice_mut()?, Vec::from_iter(options.iter().map(|options| &options.0)));
    let positions = positions.as_ref().map(|positions| positions.as_slice()).transpose()?;
    let starts = starts.as_ref().map(|(models, numbers)| (&**models, numbers));
    let of_group = |group: usize| {
        let mut options = Cow::Borrowed(options[group % options.len()]);
        if let Some((models, numbers)) = starts
            && let Some(model) = models.get(numbers[group] as usize)?
        {
            let own = options.to_mut();
            (own.init, own.repeats) = (Some(Init::Model(Box::new(model.clone()))), 1);
        }
        Ok(options)
    };
    let stacks = rows.with(ends.len(), |rows| {
        job.run(py, |executor, _| {
            rows.fit(&ends, of_group, executor, out, Stack::push).map_err(|error| {
                let start = match error {
                    Error::InGroup(group @ 1.., _) => ends[group - 1] as u64,
                    _ => 0,
                };
                error.with_row(|row| {
                    positions.map_or(row - start, |positions| positions[row as usize].into())
                })
            })
        })
    })?;
    Ok((Stack::joined(py, &stacks)?, labels))
}

/// Each row's level among those of its group, from its level among all. Any other gets its group's last resort.
#[pyfunction]
pub fn levels_in_groups<'py>(
    all: PyReadonlyArray1<'py, f32>,
    groups: PyReadonlyArray1<u32>,
    own: Ragged<f32>,
    others: PyReadonlyArray1<f32>,
) -> PyResult<Array<'py, f32>> {
    let (levels, bounds, others) = (own.0.as_slice()?, own.1.as_slice()?, others.as_slice()?);
    let number = |(&level, &group): (&f32, &u32)| match others.get(group as usize) {
        Some(&other) if !level.is_nan() => {
            let own = run(levels, bounds, group as usize);
            let place = own.iter().filter(|&&own| own < level).count();
            if own.get(place) == Some(&level) { place as f32 } else { other }
        }
        // A row with no group is not read, but must not seem to have a gap.
        _ => level * 0.0,
    };
    Ok(PyArray1::from_iter(all.py(), all.as_slice()?.iter().zip(groups.as_slice()?).map(number)))
}

/// Each distance's percentile by its group's quantiles, or else by the first group's.
#[pyfunction]
pub fn percentiles<'py>(
    distances: PyReadonlyArray1<'py, f64>,
    groups: Option<PyReadonlyArray1<u32>>,
    quantiles: Ragged<f64>,
) -> PyResult<Array<'py, f64>> {
    let (values, bounds) = (quantiles.0.as_slice()?, quantiles.1.as_slice()?);
    let groups = groups.as_ref().map(|groups| groups.as_slice()).transpose()?;
    let percentile = |(row, &distance): (usize, &f64)| {
        equiclust_core::percentile(
            run(values, bounds, groups.map_or(0, |groups| groups[row] as usize)),
            distance,
        )
    };
    Ok(PyArray1::from_iter(
        distances.py(),
        distances.as_slice()?.iter().enumerate().map(percentile),
    ))
}
