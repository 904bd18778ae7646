//! The driver's side of a pass on workers. The other side is [`crate::serve`].

use super::{Pass, Space};
use crate::error::Result;
use crate::runtime::Merge;

/// Carries requests to shards in other processes.
pub trait Transport {
    /// Has each shard answer `request` with [`crate::serve`], and hands every answer to
    /// `receive`, in any order. A shard must first be served every earlier request that it
    /// has missed.
    fn broadcast(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()>;
}

pub(super) fn run<P: Pass>(
    transport: &mut dyn Transport,
    pass: &P,
    space: &Space,
) -> Result<P::Reply> {
    let mut merged = P::Reply::default();
    let request = postcard::to_stdvec(&(P::NAME, space, pass))?;
    transport.broadcast(&request, &mut |answer| {
        merged.merge(postcard::from_bytes(answer)?);
        pass.finish(&mut merged);
        Ok(())
    })?;
    Ok(merged)
}
