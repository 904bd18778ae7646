//! All the rows of a fit, wherever they are.

use super::block::{Block, Partition};
use super::reader::Workspace;
use super::{Curve, Scratch, Source, Space};
use crate::error::{Error, Result};
use crate::team::Team;
use serde::{Serialize, de::DeserializeOwned};

/// Work done on every block. Neither its effect on a row nor its merged reply may depend on how
/// rows are ordered or grouped into blocks.
pub(crate) trait Pass: Sync + Serialize + DeserializeOwned {
    /// Names the pass to a worker.
    const NAME: &str;
    /// Whether it packs rows for the screen.
    const SCREENS: bool = false;
    type Reply: Default + Send + Serialize + DeserializeOwned;

    fn run(&self, block: &mut Block, work: &mut Workspace, reply: &mut Self::Reply) -> Result<()>;
    fn merge(&self, into: &mut Self::Reply, other: Self::Reply);
}

/// Carries requests to partitions in other processes.
pub trait Transport {
    /// Has each partition answer `request` with [`crate::serve`], and hands every answer to
    /// `receive`, in any order. A partition that is rebuilt must first be served all earlier
    /// requests again.
    fn broadcast(
        &mut self,
        request: &[u8],
        receive: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()>;
}

enum Place<'a> {
    Here(Partition<'a>),
    Away(&'a mut dyn Transport),
}

/// The rows of a fit.
pub struct Table<'a> {
    place: Place<'a>,
    pub(crate) team: &'a Team<'a>,
    /// The space that passes read rows in.
    pub(crate) space: Space,
    pub(crate) len: u64,
    pub(crate) weighted: bool,
}

impl<'a> Table<'a> {
    /// Rows in this process: in memory, or mapped from files.
    pub fn local(
        sources: &[Source<'a>],
        scratch: &'a mut Scratch,
        team: &'a Team<'a>,
    ) -> Result<Self> {
        let width = sources.first().map_or(0, Source::width);
        let weighted = sources.iter().any(|source| source.weights.is_some());
        if sources
            .iter()
            .any(|source| source.width() != width || source.weights.is_some() != weighted)
        {
            return Err(Error::Invalid("every source must have the same columns".into()));
        }
        let len = sources.iter().map(|source| source.len() as u64).sum();
        let place = Place::Here(Partition::new(sources, 0, scratch, team));
        Ok(Table { place, team, space: Space::bent(Curve::None, width), len, weighted })
    }

    /// `len` rows of `width` features on workers.
    pub fn remote(
        transport: &'a mut dyn Transport,
        (len, width): (u64, usize),
        weighted: bool,
        team: &'a Team<'a>,
    ) -> Self {
        Table {
            place: Place::Away(transport),
            team,
            space: Space::bent(Curve::None, width),
            len,
            weighted,
        }
    }

    pub(crate) fn width(&self) -> usize {
        self.space.width
    }

    /// Changes the space, but not the unit of weight or the constant columns.
    pub(crate) fn enter(&mut self, space: Space) {
        let constants = std::mem::take(&mut self.space.constants);
        self.space = Space { weight_unit: self.space.weight_unit, constants, ..space };
    }

    pub(crate) fn run<P: Pass>(&mut self, pass: &P) -> Result<P::Reply> {
        self.team.count_pass();
        match &mut self.place {
            Place::Here(partition) => partition.run(pass, &self.space, self.team),
            Place::Away(transport) => {
                self.team.check()?;
                let mut merged = P::Reply::default();
                let request = postcard::to_stdvec(&(P::NAME, &self.space, pass))?;
                transport.broadcast(&request, &mut |answer| {
                    pass.merge(&mut merged, postcard::from_bytes(answer)?);
                    Ok(())
                })?;
                Ok(merged)
            }
        }
    }

    /// Screens the blocks of a local table in parallel, and returns each thread's accumulator.
    pub(crate) fn fold_blocks<A: Default + Send>(
        &mut self,
        each: impl Fn(&mut Block, &mut Workspace, &mut A) -> Result<()> + Sync,
    ) -> Result<Vec<A>> {
        self.team.count_pass();
        match &mut self.place {
            Place::Here(partition) => partition.fold(&self.space, self.team, each),
            Place::Away(_) => Err(Error::Invalid("this needs the rows in one process".into())),
        }
    }

    /// Visits the blocks in row order, which only a local table has.
    pub(crate) fn walk(
        &mut self,
        each: impl FnMut(&mut Block, &mut Workspace) -> Result<()> + Send,
    ) -> Result<()> {
        self.team.count_pass();
        match &mut self.place {
            Place::Here(partition) => partition.walk(&self.space, self.team, each),
            Place::Away(_) => Err(Error::Invalid(
                "this needs the rows in one order, which workers do not have; use algorithm=\"auto\"".into(),
            )),
        }
    }
}
