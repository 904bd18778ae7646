//! What a job runs on: threads and memory.

mod executor;
pub(crate) mod memory;
pub(crate) mod pool;

pub use executor::{Executor, Monitor};
