//! Fits and audits of rows in this process.

use crate::arrays::{Array, Part, output, sources, total_len};
use crate::job::Job;
use crate::options::{Options, Scaling};
use crate::record::record;
use equiclust_core::{Error, RowStore, Table};
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::PathBuf;

/// Fits the rows, and labels them unless their state is kept on disk, under `folder`.
#[pyfunction]
#[pyo3(signature = (parts, options, job, folder = None))]
pub fn fit<'py>(
    py: Python<'py>,
    parts: Vec<Part<'py>>,
    options: &Options,
    job: Job,
    folder: Option<PathBuf>,
) -> PyResult<(Bound<'py, PyDict>, Array<'py, u32>)> {
    let (sources, in_memory) = (sources(&parts)?, folder.is_none());
    let labels = output::<u32>(py, if in_memory { total_len(&parts) } else { 0 })?;
    let mut writer = labels.readwrite();
    let out = writer.as_slice_mut()?;
    let fit = job.run(py, |executor, _| {
        let mut store = RowStore::new(options.0.clusters, folder);
        let mut table = Table::local(&sources, &mut store, executor)?;
        let fit = equiclust_core::fit(&mut table, &options.0)?;
        if in_memory {
            fit.labels(&mut table, out)?;
        }
        Ok(fit)
    })?;
    Ok((record(py, &fit)?, labels))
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
