//! The worker's side of a distributed fit.

use crate::error::{Error, Result};
use crate::memory;
use crate::methods::{assign, election, fuzzy, lookup, nash, trim};
use crate::rows::table::Pass;
use crate::rows::{Partition, Space, moments, pilot, quantiles, sample, survey};
use crate::summary;
use crate::team::Team;

/// Runs one request from a [`crate::Transport`] on a partition, and returns the answer.
pub fn serve(partition: &mut Partition, request: &[u8], team: &Team) -> Result<Vec<u8>> {
    memory::catch(|| answer(partition, request, team))
}

fn answer(partition: &mut Partition, request: &[u8], team: &Team) -> Result<Vec<u8>> {
    let ((name, space), pass): ((&str, Space), _) = postcard::take_from_bytes(request)?;
    macro_rules! passes {
        ($($pass:ty),*) => {$(
            if name == <$pass>::NAME {
                let pass: $pass = postcard::from_bytes(pass)?;
                return Ok(postcard::to_stdvec(&partition.run(&pass, &space, team)?)?);
            }
        )*};
    }
    passes!(survey::Weigh, survey::Survey, survey::Span, moments::Moments, quantiles::Histogram);
    passes!(pilot::Lowest, pilot::Gauge, sample::Fetch, trim::Isolation, trim::Bar);
    passes!(election::Poll, lookup::Snap, lookup::Locate, fuzzy::Step);
    passes!(assign::Assign, nash::round::Round, summary::Finish);
    Err(Error::Invalid(format!(
        "a worker does not know the pass {name:?}; install the same version everywhere"
    )))
}
