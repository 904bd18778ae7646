//! Where rows live, and how a pass runs over all of them.
//!
//! A method never touches rows. It sends a `Pass` to a [`Table`], which runs it on every block, in
//! this process or on workers, and merges the replies.

pub(crate) mod block;
pub(crate) mod cells;
mod copy;
pub(crate) mod moments;
pub(crate) mod pilot;
pub(crate) mod prepare;
pub(crate) mod projection;
pub(crate) mod quantiles;
pub(crate) mod reader;
pub(crate) mod rounding;
pub(crate) mod sample;
pub(crate) mod sketch;
mod source;
mod space;
mod store;
pub(crate) mod survey;
pub(crate) mod table;

pub use block::{Partition, Scratch};
pub use source::{Panel, Source, Values};
pub use space::{Constant, Curve, Missing, Scale, Space};
pub use table::{Table, Transport};
