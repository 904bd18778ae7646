//! What is learnt about a table before it is clustered: its checks, range, scaling and precision.

pub(crate) mod count_min;
pub(crate) mod moments;
pub(crate) mod precision;
pub(crate) mod quantiles;
pub(crate) mod roles;
pub(crate) mod rounding;
pub(crate) mod scaling;
pub(crate) mod scan;
