//! Fitting and scoring sparse rows.

use crate::arrays::{Array, copied, joined, output};
use crate::job::{Job, exception};
use crate::options::{Options, scale};
use equiclust_core::{SparseInput, SparseSpace, SparseTable, Stored};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[derive(FromPyObject)]
enum Values<'py> {
    F32(PyReadonlyArray1<'py, f32>),
    F64(PyReadonlyArray1<'py, f64>),
}

/// The Python side's `Csr`.
#[derive(FromPyObject)]
pub struct Csr<'py>(Values<'py>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, i64>, usize);

impl Csr<'_> {
    fn input(&self) -> PyResult<SparseInput<'_>> {
        let values = match &self.0 {
            Values::F32(values) => Stored::F32(values.as_slice()?),
            Values::F64(values) => Stored::F64(values.as_slice()?),
        };
        SparseInput::new(self.2.as_slice()?, self.1.as_slice()?, values, self.3).map_err(exception)
    }
}

/// The Python side's `SparseRows`: a matrix, and any weights and mask.
#[derive(FromPyObject)]
pub struct Rows<'py>(
    Csr<'py>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<PyReadonlyArray1<'py, u8>>,
);

impl Rows<'_> {
    fn table(&self) -> PyResult<SparseTable<'_>> {
        let weights = self.1.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let eligible = self.2.as_ref().map(|eligible| eligible.as_slice()).transpose()?;
        Ok(SparseTable { input: self.0.input()?, weights, eligible })
    }
}

/// Returns the figures of a record, its matrices as values, columns and bounds, and the labels.
#[pyfunction]
pub fn fit_sparse<'py>(
    py: Python<'py>,
    rows: Rows<'py>,
    options: &Options,
    start: Option<Csr<'py>>,
    job: Job,
) -> PyResult<(Bound<'py, PyDict>, Bound<'py, PyDict>, Array<'py, u32>)> {
    let (table, start) = (rows.table()?, start.as_ref().map(Csr::input).transpose()?);
    let labels = output::<u32>(py, table.input.rows())?;
    let mut writer = labels.readwrite();
    let out = writer.as_slice_mut()?;
    let fit = job.run(py, |executor, _| {
        equiclust_core::fit_sparse(table, &options.0, start, executor, out)
    })?;
    let (figures, matrices) = (PyDict::new(py), PyDict::new(py));
    for (name, values) in fit.figures {
        figures.set_item(name, copied(py, &values)?)?;
    }
    for (name, rows) in fit.matrices {
        let arrays = (
            PyArray1::from_vec(py, rows.values),
            PyArray1::from_vec(py, rows.columns),
            PyArray1::from_vec(py, rows.bounds),
        );
        matrices.set_item(name, arrays)?;
    }
    Ok((figures, matrices, labels))
}

/// Sparse prototypes in a working space.
#[pyclass(frozen, module = "equiclust._core")]
pub struct SparseModel(equiclust_core::SparseModel);

#[pymethods]
impl SparseModel {
    #[new]
    fn new(points: Csr, scaling: Option<&str>, unit: f64) -> PyResult<Self> {
        let space = SparseSpace { transform: scale(scaling)?.transform(), unit };
        equiclust_core::SparseModel::new(points.input()?, space).map(SparseModel).map_err(exception)
    }

    /// The flat distances to so many nearest clusters, and their numbers. Without a count, the distances to all.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        rows: Csr<'py>,
        count: Option<usize>,
        job: Job,
    ) -> PyResult<(Array<'py, f64>, Array<'py, u32>)> {
        let (input, k) = (rows.input()?, self.0.clusters());
        let count = count.map(|count| count.clamp(1, k));
        let (distances, clusters) = (
            output(py, input.rows() * count.unwrap_or(k))?,
            output(py, input.rows() * count.unwrap_or(0))?,
        );
        let mut writers = (distances.readwrite(), clusters.readwrite());
        let out = (writers.0.as_slice_mut()?, writers.1.as_slice_mut()?);
        job.run(py, |executor, _| self.0.measure(input, executor, out.0, out.1))?;
        Ok((distances, clusters))
    }

    /// As `Model.exemplars`.
    fn exemplars<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'py>,
        count: usize,
        near: Option<Csr<'py>>,
        job: Job,
    ) -> PyResult<(Vec<usize>, Array<'py, u64>)> {
        let (table, near) = (rows.table()?, near.as_ref().map(Csr::input).transpose()?);
        let found = job.run(py, |executor, _| self.0.exemplars(table, count, near, executor))?;
        Ok((found.iter().map(Vec::len).collect(), joined(py, found.iter().map(Vec::as_slice))?))
    }
}
