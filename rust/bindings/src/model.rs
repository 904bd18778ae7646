//! A fitted model's arithmetic.

use crate::arrays::{Part, output, sources, total_len};
use crate::job::Job;
use crate::options;
use equiclust_core::{Measure, Scratch, Space, Table};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Prototypes in a working space.
#[pyclass(frozen, module = "equiclust._core")]
pub struct Model(pub equiclust_core::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        scale: Option<&str>,
        missing: &str,
        origin: PyReadonlyArray1<f64>,
        factor: PyReadonlyArray1<f64>,
        unit: f64,
        points: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let space = Space::new(
            options::scale(scale)?.curve(),
            origin.as_slice()?,
            factor.as_slice()?,
            unit,
        );
        let model =
            equiclust_core::Model::new(space, points.as_slice()?, options::missing(missing)?);
        model.map(Model).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    /// A copy that gives no label to a row that it cannot score, where this one raises.
    fn lenient(&self) -> Model {
        Model(self.0.clone().lenient())
    }

    /// The constructor's `origin`, `factor`, `unit` and `points`.
    fn geometry<'py>(
        &self,
        py: Python<'py>,
    ) -> (Array<'py, f64>, Array<'py, f64>, f64, Array<'py, f64>) {
        let (space, array) = (self.0.space(), |values: &[f64]| PyArray1::from_slice(py, values));
        (array(space.origin()), array(space.factor()), space.unit(), array(&self.0.points()))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        job: Job,
    ) -> PyResult<Array<'py, u32>> {
        let (sources, labels) = (sources(&parts)?, output(py, total_len(&parts))?);
        let mut writer = labels.readwrite();
        let out = writer.as_slice_mut()?;
        job.run(py, |team, _| self.0.predict(&sources, team, out))?;
        Ok(labels)
    }

    /// A flat array of each row's details, distances, mixture, or memberships at `fuzziness`.
    #[pyo3(signature = (parts, what, job, fuzziness = None))]
    fn measure<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        what: &str,
        job: Job,
        fuzziness: Option<f64>,
    ) -> PyResult<Array<'py, f64>> {
        let measure = match (what, fuzziness) {
            ("details", _) => Measure::Details,
            ("distances", _) => Measure::Distances,
            ("mixture", _) => Measure::Mixture,
            ("memberships", Some(fuzziness)) => Measure::Memberships(fuzziness),
            _ => return Err(PyValueError::new_err(format!("cannot measure {what:?}"))),
        };
        let sources = sources(&parts)?;
        let values = output(py, total_len(&parts) * measure.per_row(self.0.clusters()))?;
        let mut writer = values.readwrite();
        let out = writer.as_slice_mut()?;
        job.run(py, |team, _| self.0.measure(&sources, measure, team, out))?;
        Ok(values)
    }

    /// Each row's score as an exemplar of its cluster, and a hash of its values.
    fn exemplar_scores<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        extreme: bool,
        trim: f64,
        job: Job,
    ) -> PyResult<(Array<'py, f64>, Array<'py, u64>)> {
        let sources = sources(&parts)?;
        let (scores, hashes) = (output(py, total_len(&parts))?, output(py, total_len(&parts))?);
        let mut writers = (scores.readwrite(), hashes.readwrite());
        let out = (writers.0.as_slice_mut()?, writers.1.as_slice_mut()?);
        job.run(py, |team, _| {
            let mut scratch = Scratch::new(self.0.clusters(), None);
            self.0.exemplar_scores(
                &mut Table::local(&sources, &mut scratch, team)?,
                extreme,
                trim,
                out.0,
                out.1,
            )
        })?;
        Ok((scores, hashes))
    }

    /// A few flat rows in the scaled space.
    fn scaled<'py>(&self, values: PyReadonlyArray1<'py, f64>) -> PyResult<Array<'py, f64>> {
        Ok(PyArray1::from_vec(values.py(), self.0.scaled(values.as_slice()?)))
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
        job.run(py, |team, _| self.0.silhouettes(values, labels, team))
    }
}
