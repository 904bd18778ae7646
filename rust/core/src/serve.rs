//! The worker's side of a distributed fit.

use crate::error::{Error, Result};
use crate::methods::archetypes::{leading_rows, mixing};
use crate::methods::exemplar::{best_row, incomplete, lookup, trim};
use crate::methods::kmeans::{first, relocation, round};
use crate::methods::{assign, fuzzy, size_limits};
use crate::model::{agreement, bystanders, finish, members};
use crate::runtime::{Executor, memory};
use crate::sampling::{bottom_k, coreset, sensitivity};
use crate::stats::{moments, quantiles, scan};
use crate::table::{Pass, Shard, Space};

/// Runs one request from a [`crate::Transport`] on a shard, and returns the answer.
pub fn serve(shard: &mut Shard, request: &[u8], executor: &Executor) -> Result<Vec<u8>> {
    memory::catch(|| answer(shard, request, executor))
}

fn answer(shard: &mut Shard, request: &[u8], executor: &Executor) -> Result<Vec<u8>> {
    let ((name, space), pass): ((&str, Space), _) = postcard::take_from_bytes(request)?;
    macro_rules! passes {
        ($($pass:ty),*) => {$(
            if name == <$pass>::NAME {
                let pass: $pass = postcard::from_bytes(pass)?;
                return Ok(postcard::to_stdvec(&shard.run(&pass, &space, executor)?)?);
            }
        )*};
    }
    passes!(scan::WeightCheck, scan::Scan, scan::RangePass, moments::Moments, quantiles::Histogram);
    passes!(scan::AdmitBystanders);
    passes!(bottom_k::LowestHashes, sensitivity::Sensitivity, coreset::Fetch);
    passes!(best_row::BestRows, best_row::RestartCosts);
    passes!(lookup::NearestRows, lookup::Locate, trim::Isolation, trim::Bar);
    passes!(first::FirstAssignment, round::Round, first::BreakTies);
    passes!(relocation::Survey, relocation::Relocate);
    passes!(incomplete::AdmitIncomplete, bystanders::LabelBystanders, members::ShareSums);
    passes!(mixing::Mix, mixing::Label, leading_rows::LeadingRows, agreement::CountAgreeing);
    passes!(fuzzy::step::Step, assign::Assign, size_limits::boundary::Boundary, finish::Finish);
    Err(Error::Invalid(format!(
        "a worker does not know the pass {name:?}; install the same version everywhere"
    )))
}
