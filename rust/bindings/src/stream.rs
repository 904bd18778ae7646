//! A model that learns from batches.

use crate::arrays::{Array, Part, output, sources, total_len};
use crate::job::{Job, exception};
use crate::model::Model;
use crate::record::record;
use equiclust_core::Earlier;
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::collections::HashMap;

/// It never changes: each batch gives a new one.
#[pyclass(frozen, module = "equiclust._core")]
pub struct Stream(equiclust_core::Stream);

#[pymethods]
impl Stream {
    /// `fields` are those of `Earlier` that the model has.
    #[new]
    fn new(
        model: &Model,
        fields: HashMap<String, PyReadonlyArray1<f64>>,
        wanted: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let given = |name: &str| fields.get(name).and_then(|values| values.as_slice().ok());
        let field = |name: &str| given(name).unwrap_or_default();
        let earlier = Earlier {
            sizes: field("sizes"),
            weights: field("weights"),
            left_out: field("left_out").iter().sum::<f64>() as u64,
            iterations: field("iterations").iter().sum::<f64>() as usize,
            positions: given("positions"),
            centres: field("centres"),
            means: field("means"),
            presence: field("presence"),
            null_counts: field("null_counts"),
            overall_mean: field("overall_mean"),
            overall_deviation: field("overall_deviation"),
            working_means: field("working_means"),
            working_deviation: field("working_deviation"),
            mean_shares: field("mean_shares"),
            radii: field("radii"),
            distance_quantiles: field("distance_quantiles"),
        };
        equiclust_core::Stream::new(model.0.clone(), &earlier, wanted, seed)
            .map(Stream)
            .map_err(exception)
    }

    #[getter]
    fn rows_seen(&self) -> u64 {
        self.0.rows_seen()
    }

    /// The stream after these rows, its record, and their labels.
    fn after<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part<'py>>,
        decay: f64,
        job: Job,
    ) -> PyResult<(Stream, Bound<'py, PyDict>, Array<'py, u32>)> {
        let (sources, labels) = (sources(&parts)?, output::<u32>(py, total_len(&parts))?);
        let mut writer = labels.readwrite();
        let out = writer.as_slice_mut()?;
        let (next, fit) =
            job.run(py, |executor, _| self.0.after(&sources, decay, executor, out))?;
        Ok((Stream(next), record(py, &fit)?, labels))
    }
}
