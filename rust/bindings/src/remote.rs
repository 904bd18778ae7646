//! The two ends of a distributed fit. Python only carries the bytes between them.

use crate::arrays::{Part, sources};
use crate::job::{Cause, Job, exception};
use crate::options::Options;
use crate::record::record;
use equiclust_core::{Result, RowStore, Shard, Table, Transport};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::types::PyDict;
use std::io::Write;

/// A Python function from a request to an iterable of answers.
struct DaskTransport<'a> {
    broadcast: &'a Py<PyAny>,
    cause: &'a Cause,
}

impl Transport for DaskTransport<'_> {
    fn broadcast(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        Python::attach(|py| {
            let answers = self
                .broadcast
                .bind(py)
                .call1((PyBytes::new(py, request),))
                .and_then(|answers| answers.try_iter());
            for answer in answers.map_err(|error| self.cause.keep(error))? {
                let answer = answer.and_then(|answer| Ok(answer.cast_into::<PyBytes>()?));
                receive(answer.map_err(|error| self.cause.keep(error))?.as_bytes())?;
            }
            Ok(())
        })
    }
}

/// Drives a fit of rows, of this shape, that workers hold.
#[pyfunction]
pub fn fit_remote<'py>(
    py: Python<'py>,
    broadcast: Py<PyAny>,
    shape: (u64, usize),
    weighted: bool,
    options: &Options,
    job: Job,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = job.run(py, |executor, cause| {
        let mut transport = DaskTransport { broadcast: &broadcast, cause };
        equiclust_core::fit(
            &mut Table::remote(&mut transport, shape, weighted, executor),
            &options.0,
        )
    })?;
    record(py, &fit)
}

/// The state of one partition during one fit.
#[pyclass(module = "equiclust._core")]
pub struct Worker {
    store: RowStore,
    position: u64,
}

#[pymethods]
impl Worker {
    /// `position` is that of the partition's first row in the whole table.
    #[new]
    fn new(clusters: usize, position: u64) -> Self {
        Worker { store: RowStore::new(clusters, None), position }
    }

    /// The bytes that it holds.
    #[getter]
    fn nbytes(&self) -> usize {
        self.store.size()
    }

    /// What `restore` needs to go on from here, in this process or another.
    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<(usize, Bound<'py, PyBytes>)> {
        let (block_rows, header, [shared, state]) = self.store.snapshot();
        let runs = [&header[..], shared, state];
        // Unlike `PyBytes::new`, this raises `MemoryError` when there is no room.
        let bytes = PyBytes::new_with(py, runs.iter().map(|run| run.len()).sum(), |mut bytes| {
            Ok(runs.iter().try_for_each(|run| bytes.write_all(run))?)
        })?;
        Ok((block_rows, bytes))
    }

    fn restore(&mut self, block_rows: usize, state: &[u8]) -> PyResult<()> {
        let restored = self.store.restore(block_rows, state);
        restored.map_err(exception)
    }

    /// Answers one request. The parts must be the same every time.
    fn serve(
        &mut self,
        py: Python,
        parts: Vec<Part>,
        request: &[u8],
        job: Job,
    ) -> PyResult<Vec<u8>> {
        let sources = sources(&parts)?;
        job.run(py, |executor, _| {
            let mut partition = Shard::new(&sources, self.position, &mut self.store, executor);
            equiclust_core::serve(&mut partition, request, executor)
        })
    }
}
