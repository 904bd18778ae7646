//! The `equiclust._core` extension: arrays in, arrays out, with the GIL released in between.

mod arrays;
mod fit;
mod groups;
mod job;
mod model;
mod options;
mod record;
mod remote;
mod sparse;
mod stream;

use equiclust_core::{Isa, limits};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The instruction set in use.
#[pyfunction]
fn simd() -> String {
    Isa::active().name()
}

/// Makes the process use the named instruction set.
#[pyfunction]
fn use_simd(name: &str) -> PyResult<()> {
    let available = Isa::available();
    if available.iter().any(|isa| isa.name() == name && isa.activate()) {
        return Ok(());
    }
    let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
    Err(PyValueError::new_err(format!(
        "EQUICLUST_SIMD is {name:?}, but this processor runs only {names:?}"
    )))
}

/// Refuses a job that is past a limit.
#[pyfunction]
fn check_limits(rows: u64, features: usize, clusters: usize) -> PyResult<()> {
    limits::check(rows, features, clusters).map_err(job::exception)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::arrays::row_major;
    #[pymodule_export]
    use super::fit::{best_response, fit};
    #[pymodule_export]
    use super::groups::{GroupModels, fit_groups, levels_in_groups, percentiles};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::options::Options;
    #[pymodule_export]
    use super::remote::{Worker, fit_remote};
    #[pymodule_export]
    use super::sparse::{SparseModel, fit_sparse};
    #[pymodule_export]
    use super::stream::Stream;
    #[pymodule_export]
    use super::{check_limits, simd, use_simd};

    #[pymodule_export]
    const MAX_CLUSTERS: usize = super::limits::MAX_CLUSTERS;
    #[pymodule_export]
    const MAX_EFFORT: f64 = super::limits::MAX_EFFORT;
    #[pymodule_export]
    const MAX_FUZZINESS: f64 = super::limits::MAX_FUZZINESS;
    #[pymodule_export]
    const NO_LABEL: u32 = equiclust_core::NO_LABEL;
    #[pymodule_export]
    const OUTER_SLOPE: f64 = equiclust_core::OUTER_SLOPE;
    #[pymodule_export]
    const OUTLIER_FACTOR: f64 = equiclust_core::OUTLIER_FACTOR;
    #[pymodule_export]
    const ECHO: f64 = equiclust_core::ECHO;
    #[pymodule_export]
    const KEPT: u8 = equiclust_core::Source::KEPT;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
