//! Fits and audits of rows in this process.

use crate::arrays::{Array, Part, copied, joined, output, sources, total_len};
use crate::job::Job;
use crate::model::geometry;
use crate::options::{Options, Scaling};
use crate::turns::{between_turns, keep_thread_state};
use equiclust_core::{Error, Executor, RowStore, Table};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::path::PathBuf;

/// A finished fit. Its parts are converted only when they are asked for.
#[pyclass(frozen, module = "equiclust._core")]
pub struct Fit(pub equiclust_core::Fit);

#[pymethods]
impl Fit {
    #[getter]
    fn clusters(&self) -> usize {
        self.0.model.clusters()
    }

    #[getter]
    fn distinct_rows(&self) -> usize {
        self.0.distinct_rows
    }

    #[getter]
    fn error(&self) -> f64 {
        self.0.error()
    }

    #[getter]
    fn converged(&self) -> bool {
        self.0.converged
    }

    #[getter]
    fn safer_fuzziness(&self) -> Option<f64> {
        self.0.safer_fuzziness
    }

    /// Where the prototypes are in the table, if they are rows.
    #[getter]
    fn positions(&self) -> Option<Vec<u64>> {
        self.0.positions.clone()
    }

    /// The cluster, position and weight of each row that an archetype is mixed from.
    #[getter]
    fn components(&self) -> Option<Vec<(u32, u64, f64)>> {
        let components = self.0.components.as_ref()?;
        Some(components.iter().map(|part| (part.cluster, part.position, part.weight)).collect())
    }

    /// The model's space and points, its prototypes in input units, and any prices.
    fn geometry<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (model, width) = (&self.0.model, self.0.model.points().width());
        let points = joined(py, model.points().rows().map(|point| &point[..width]))?;
        let points = points.reshape([model.clusters(), width])?;
        let prices = model.prices().map(|prices| copied(py, prices)).transpose()?;
        (geometry(py, model.space())?, points, self.matrix(py, &self.0.centres)?, prices)
            .into_pyobject(py)
    }

    /// The fields of the Python side's `Training`.
    fn training<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (fit, fields) = (&self.0, PyDict::new(py));
        macro_rules! set {
            ($($field:ident),* => |$value:ident| $converted:expr) => {
                $(let $value = &fit.$field;
                fields.set_item(stringify!($field), $converted)?;)*
            };
        }
        set!(shares, radii, distance_quantiles, overall_mean, overall_deviation, null_counts => |values| copied(py, values)?);
        set!(positions, sizes, left_out, typical_distance, inertia, objective => |value| value);
        set!(fuzziness, explained_variance, agreement, iterations, converged => |value| value);
        let matrix =
            |values: Option<&Vec<f64>>| values.map(|flat| self.matrix(py, flat)).transpose();
        set!(means => |values| matrix(Some(values))?);
        set!(presence => |values| matrix(values.as_ref())?);
        if let Some(working) = &fit.working {
            fields.set_item("working_means", matrix(Some(&working.means))?)?;
            fields.set_item("working_deviation", copied(py, &working.deviation)?)?;
            fields.set_item("mean_shares", matrix(working.shares.as_ref())?)?;
        }
        Ok(fields)
    }
}

impl Fit {
    fn matrix<'py>(&self, py: Python<'py>, flat: &[f64]) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let width = self.0.model.points().width();
        copied(py, flat)?.reshape([flat.len() / width, width])
    }
}

/// Fits the rows, and labels them unless their state is kept on disk, under `folder`.
/// `lenient` is for one fit among many, as of groups or resamples: it takes turns with Polars' other
/// threads, and a table without one usable row gives `None` and not an error.
#[pyfunction]
#[pyo3(signature = (parts, options, job, lenient = false, folder = None))]
pub fn fit<'py>(
    py: Python<'py>,
    parts: Vec<Part<'py>>,
    options: &Options,
    job: Job,
    lenient: bool,
    folder: Option<PathBuf>,
) -> PyResult<Option<(Fit, Array<'py, u32>)>> {
    let (sources, in_memory) = (sources(&parts)?, folder.is_none());
    let labels = output::<u32>(py, if in_memory { total_len(&parts) } else { 0 })?;
    let mut writer = labels.readwrite();
    let out = writer.as_slice_mut()?;
    let work = |executor: &Executor| {
        let mut store = RowStore::new(options.0.clusters, folder);
        let mut table = Table::local(&sources, &mut store, executor)?;
        match equiclust_core::fit(&mut table, &options.0) {
            Err(Error::NoRows { .. } | Error::NoDirection | Error::NoCandidates) if lenient => {
                Ok(None)
            }
            Ok(fit) if in_memory => fit.labels(&mut table, out).map(|()| Some(fit)),
            result => result.map(Some),
        }
    };
    if lenient {
        keep_thread_state(py);
    }
    let fitted =
        job.run(
            py,
            |executor, _| if lenient { between_turns(|| work(executor)) } else { work(executor) },
        )?;
    Ok(fitted.map(|fit| (Fit(fit), labels)))
}

/// Each row's best response under these labels, and its gain.
#[pyfunction]
pub fn best_response<'py>(
    py: Python<'py>,
    parts: Vec<Part<'py>>,
    labels: PyReadonlyArray1<'py, u32>,
    clusters: usize,
    scaling: Scaling,
    job: Job,
) -> PyResult<(Array<'py, u32>, Array<'py, f64>)> {
    let (sources, labels) = (sources(&parts)?, labels.as_slice()?);
    let scaling = scaling.parse()?;
    let (best, gains) = (output(py, total_len(&parts))?, output(py, total_len(&parts))?);
    let mut writers = (best.readwrite(), gains.readwrite());
    let out = (writers.0.as_slice_mut()?, writers.1.as_slice_mut()?);
    job.run(py, |executor, _| {
        let mut store = RowStore::new(clusters, None);
        let mut table = Table::local(&sources, &mut store, executor)?;
        match equiclust_core::best_response(&mut table, labels, clusters, scaling, out.0, out.1) {
            Err(Error::NoRows { .. } | Error::NoDirection) => Ok(()),
            result => result,
        }
    })?;
    Ok((best, gains))
}
