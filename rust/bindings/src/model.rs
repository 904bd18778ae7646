//! A fitted model's arithmetic.

use crate::arrays::{Array, Part, joined, output, sources, total_len};
use crate::job::{Job, exception};
use crate::options::kind;
use equiclust_core::{Error, Executor, Exemplars, Measure, Output, RowStore, Source, Table};
use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// `number` is the fuzziness of memberships, or how many nearest clusters.
pub fn measure_of(what: &str, number: Option<f64>, clusters: usize) -> PyResult<Measure> {
    Ok(match (what, number) {
        ("details", _) => Measure::Details,
        ("distances", _) => Measure::Distances,
        ("mixture", _) => Measure::Mixture,
        ("residual", _) => Measure::Residual,
        ("memberships", Some(fuzziness)) => Measure::Memberships(fuzziness),
        ("nearest", Some(count)) if (1.0..=clusters as f64).contains(&count) => {
            Measure::Nearest(count as usize)
        }
        _ => return Err(PyValueError::new_err(format!("cannot measure {what:?}"))),
    })
}

/// An array of `per_row` values for each row, which `fill` writes without the GIL.
fn for_rows<'py, T: Element + Send>(
    py: Python<'py>,
    parts: &[Part],
    per_row: usize,
    job: Job,
    fill: impl FnOnce(&[Source], &Executor, &mut [T]) -> Result<(), Error> + Send,
) -> PyResult<Array<'py, T>> {
    let (sources, values) = (sources(parts)?, output(py, total_len(parts) * per_row)?);
    let mut writer = values.readwrite();
    let out = writer.as_slice_mut()?;
    job.run(py, |executor, _| fill(&sources, executor, out))?;
    Ok(values)
}

/// Prototypes in a working space.
#[pyclass(frozen, module = "equiclust._core")]
pub struct Model(pub equiclust_core::Model);

#[pymethods]
impl Model {
    /// From the `MODEL_FIELDS` of a record.
    #[new]
    fn new(
        options: (Option<String>, String, bool),
        fields: [PyReadonlyArray1<f64>; 7],
    ) -> PyResult<Self> {
        let fields = fields.iter().map(|field| field.as_slice()).collect::<Result<Vec<_>, _>>()?;
        kind(options)?
            .model(std::array::from_fn(|place| fields[place]))
            .map(Model)
            .map_err(exception)
    }

    /// A copy that gives no label to a row that it cannot score, where this one raises.
    fn lenient(&self) -> Model {
        Model(self.0.clone().lenient())
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        job: Job,
    ) -> PyResult<Array<'py, u32>> {
        for_rows(py, &parts, 1, job, |sources, executor, out| {
            self.0.predict(sources, executor, out)
        })
    }

    /// A flat array of each row's details, distances, mixture, residual, memberships at a fuzziness,
    /// or a number of nearest clusters.
    #[pyo3(signature = (parts, what, job, number = None, by_column = false))]
    fn measure<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        what: &str,
        job: Job,
        number: Option<f64>,
        by_column: bool,
    ) -> PyResult<Array<'py, f64>> {
        let measure = measure_of(what, number, self.0.clusters())?;
        let per_row = measure.per_row(self.0.clusters());
        for_rows(py, &parts, per_row, job, |sources, executor, out| {
            let arrange = if by_column { Output::by_column } else { Output::by_row };
            self.0.measure(sources, measure, executor, arrange(out, per_row))
        })
    }

    /// How many exemplars each cluster has, and the positions of all of them, best first.
    fn exemplars<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        count: usize,
        near: Option<PyReadonlyArray1<f64>>,
        trim: f64,
        job: Job,
    ) -> PyResult<(Vec<usize>, Array<'py, u64>)> {
        let sources = sources(&parts)?;
        let near = near.as_ref().map(|points| points.as_slice()).transpose()?;
        let found = job.run(py, |executor, _| {
            let mut store = RowStore::new(self.0.clusters(), None);
            let mut table = Table::local(&sources, &mut store, executor)?;
            self.0.exemplars(&mut table, Exemplars { count, near, trim })
        })?;
        Ok((found.iter().map(Vec::len).collect(), joined(py, found.iter().map(Vec::as_slice))?))
    }

    fn explained_variance(&self, py: Python, parts: Vec<Part>, job: Job) -> PyResult<f64> {
        let sources = sources(&parts)?;
        job.run(py, |executor, _| {
            let mut store = RowStore::new(self.0.clusters(), None);
            equiclust_core::explained_variance(
                &mut Table::local(&sources, &mut store, executor)?,
                &self.0,
            )
        })
    }

    /// A few flat points of the working space, in input units.
    fn in_input_units<'py>(&self, points: PyReadonlyArray1<'py, f64>) -> PyResult<Array<'py, f64>> {
        let values = self.0.in_input_units(points.as_slice()?).map_err(exception)?;
        Ok(PyArray1::from_vec(points.py(), values))
    }

    /// A hash of each row's values, or 0 for a row that takes no part in a fit.
    fn row_hashes<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        job: Job,
    ) -> PyResult<Array<'py, u64>> {
        for_rows(py, &parts, 1, job, |sources, executor, out| {
            let mut store = RowStore::new(1, None);
            self.0.row_hashes(&mut Table::local(sources, &mut store, executor)?, out)
        })
    }

    /// A few flat rows in the scaled space.
    fn scaled<'py>(&self, values: PyReadonlyArray1<'py, f64>) -> PyResult<Array<'py, f64>> {
        Ok(PyArray1::from_vec(values.py(), self.0.scaled(values.as_slice()?).map_err(exception)?))
    }

    /// The silhouette of each of a few rows, given flat.
    fn silhouettes(
        &self,
        py: Python,
        values: PyReadonlyArray1<f64>,
        labels: PyReadonlyArray1<u32>,
        job: Job,
    ) -> PyResult<Vec<f64>> {
        let (values, labels) = (values.as_slice()?, labels.as_slice()?);
        job.run(py, |executor, _| self.0.silhouettes(values, labels, executor))
    }
}
