//! The worker's side of a distributed fit.

use crate::error::{Error, Result};
use crate::methods::archetypes::{leading_rows, mixing};
use crate::methods::exemplar::{best_row, lookup, trim};
use crate::methods::kmeans::{first, relocation, round};
use crate::methods::{assign, fuzzy, size_limits};
use crate::model::{finish, relabel};
use crate::runtime::{Executor, memory};
use crate::sampling::{bottom_k, coreset, sensitivity};
use crate::stats::{moments, quantiles, roles, scan};
use crate::table::{Served, Shard, Space};

/// Runs one request from a [`crate::Transport`] on a shard, and returns the answer.
pub fn serve(shard: &mut Shard, request: &[u8], executor: &Executor) -> Result<Vec<u8>> {
    memory::catch(|| answer(shard, request, executor))
}

macro_rules! passes {
    ($($pass:ty),* $(,)?) => {
        $(impl Served for $pass {
            const NAME: &'static str = stringify!($pass);
        })*

        fn answer(shard: &mut Shard, request: &[u8], executor: &Executor) -> Result<Vec<u8>> {
            let ((name, space), pass): ((&str, Space), _) = postcard::take_from_bytes(request)?;
            $(if name == <$pass>::NAME {
                let pass: $pass = postcard::from_bytes(pass)?;
                return Ok(postcard::to_stdvec(&shard.run(&pass, &space, executor)?)?);
            })*
            Err(Error::Invalid(format!(
                "a worker does not know the pass {name}; install the same version everywhere"
            )))
        }
    };
}

passes! {
    scan::WeightCheck, scan::Scan, scan::RangePass, roles::Recast, moments::Moments, quantiles::Histogram,
    bottom_k::LowestHashes, sensitivity::Sensitivity, coreset::Fetch, assign::Assign,
    best_row::BestRows, best_row::RestartCosts, lookup::NearestRows, lookup::Locate, trim::Isolation,
    first::FirstAssignment, round::Round<'_>, first::BreakTies, relocation::Survey<'_>, relocation::Relocate<'_>,
    mixing::Mix, mixing::Label, leading_rows::LeadingRows, fuzzy::step::Step, size_limits::boundary::Boundary,
    relabel::Relabel, finish::Finish,
}
