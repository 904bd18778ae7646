//! Running the core without the GIL: threads, Ctrl-C, progress, and errors in Python's terms.

use equiclust_core::{Error, Executor};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use std::sync::OnceLock;

/// The Python side's `Job`.
#[derive(FromPyObject)]
pub struct Job(
    /// The features' names, for messages.
    Py<PyAny>,
    /// The number of threads.
    Option<usize>,
    /// Called now and then with the number of passes made.
    Option<Py<PyAny>>,
);

/// Holds the Python exception that stopped a job.
#[derive(Default)]
pub struct Cause(OnceLock<PyErr>);

impl Cause {
    /// Keeps the first exception, and gives the error that unwinds the core.
    pub fn keep(&self, error: PyErr) -> Error {
        self.0.get_or_init(|| error);
        Error::Interrupted
    }
}

/// The fewest threads that Polars or OpenMP have been told to use, as joblib tells its workers. It is read
/// with the GIL held, since Python may change the environment.
fn limit_of_environment() -> Option<usize> {
    let limit = |name: &str| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    let limits = ["POLARS_MAX_THREADS", "OMP_NUM_THREADS"].into_iter().filter_map(limit);
    limits.filter(|&threads| threads > 0).min().map(|threads| Executor::cores().min(threads))
}

impl Job {
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Executor, &Cause) -> equiclust_core::Result<T> + Send,
    ) -> PyResult<T> {
        let Job(_, threads, progress) = self;
        let cause = Cause::default();
        let monitor = |passes: u64| {
            let watch = |py: Python| {
                py.check_signals()?;
                progress.iter().try_for_each(|progress| progress.call1(py, (passes,)).map(drop))
            };
            Python::attach(watch).map_err(|error| cause.keep(error)).is_ok()
        };
        let threads = threads.or_else(limit_of_environment);
        let result = py.detach(|| work(&Executor::new(threads, Some(&monitor)), &cause));
        result.map_err(|error| cause.0.into_inner().unwrap_or_else(|| self.exception(py, error)))
    }

    fn exception(&self, py: Python, error: Error) -> PyErr {
        let name = |column: usize| {
            let name = self.0.bind(py).get_item(column).and_then(|name| name.repr());
            name.map_or(column.to_string(), |name| name.to_string())
        };
        match error {
            Error::InGroup(group, error) => {
                let exception = self.exception(py, *error);
                // The Python side knows the group's key, if anything does.
                exception.value(py).setattr("group", group).err().unwrap_or(exception)
            }
            Error::Value { row, column, problem } => PyValueError::new_err(format!(
                "the value in column {}, row {row} {problem}",
                name(column)
            )),
            Error::Range { column, low, high } => PyValueError::new_err(format!(
                "column {} {}",
                name(column),
                Error::describe_range(low, high)
            )),
            Error::NoRows { empty_column: Some(column) } => PyValueError::new_err(format!(
                "column {} is null or NaN in every row; fill it or leave it out of the features",
                name(column)
            )),
            _ => exception(error),
        }
    }
}

/// The exception for an error that names no column.
pub fn exception(error: Error) -> PyErr {
    match error {
        Error::OutOfMemory(_) | Error::Threads(_) => PyMemoryError::new_err(error.to_string()),
        Error::Spill(error) => PyOSError::new_err((error.raw_os_error(), error.to_string())),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
