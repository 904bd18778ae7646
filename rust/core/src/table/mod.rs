//! Where rows live, and how a pass runs over all of them.
//!
//! A method sends a `Pass` to a [`Table`], which runs it on every `Block`, in this process or on
//! workers, and merges the replies. What needs the rows in order uses `walk`, on a local table.
//!
//! A [`Source`] is the user's values, and a [`Space`] maps them to the working space in which all
//! distances are measured. A `Reader` joins the two for one block. A [`Shard`] is the blocks of
//! one process, and its [`RowStore`] keeps what is known of each row between passes.

mod block;
mod cache;
mod curve;
mod pass;
mod reader;
mod remote;
mod row_store;
mod shard;
mod source;
mod space;
mod sphere;
pub(crate) mod store;

pub(crate) use block::{Block, BlockPlan, RowState, StateKind, role};
pub use curve::{Curve, OUTER_SLOPE};
pub(crate) use pass::{Pass, Served, TileFacts, TilePass};
pub(crate) use reader::{Fault, Reader, Workspace};
pub use remote::Transport;
pub use row_store::RowStore;
pub use shard::Shard;
pub use source::{Panel, Source, Values};
pub use space::{Constant, Missing, Scale, Space, Transform};
pub(crate) use sphere::Sphere;

use crate::error::{Error, Result};
use crate::runtime::{Executor, Merge};

enum Place<'a> {
    Local(Shard<'a>),
    Remote(&'a mut dyn Transport),
}

/// All the rows of a fit, wherever they are.
pub struct Table<'a> {
    place: Place<'a>,
    pub(crate) executor: &'a Executor<'a>,
    /// The space that passes read rows in.
    pub(crate) space: Space,
    pub(crate) len: u64,
    pub(crate) weighted: bool,
}

impl<'a> Table<'a> {
    /// Rows in this process: in memory, or mapped from files.
    pub fn local(
        sources: &[Source<'a>],
        store: &'a mut RowStore,
        executor: &'a Executor<'a>,
    ) -> Result<Self> {
        let width = sources.first().map_or(0, Source::width);
        let weighted = sources.iter().any(|source| source.weights.is_some());
        let alike = |other: &Source| other.width() == width && other.weights.is_some() == weighted;
        if !sources.iter().all(alike) {
            return Err(Error::Invalid("every source must have the same columns".into()));
        }
        Ok(Table {
            place: Place::Local(Shard::new(sources, 0, store, executor)),
            executor,
            space: Space::transformed(Transform::None, width),
            len: sources.iter().map(|source| source.len() as u64).sum(),
            weighted,
        })
    }

    /// `len` rows of `width` features on workers.
    pub fn remote(
        transport: &'a mut dyn Transport,
        (len, width): (u64, usize),
        weighted: bool,
        executor: &'a Executor<'a>,
    ) -> Self {
        let space = Space::transformed(Transform::None, width);
        Table { place: Place::Remote(transport), executor, space, len, weighted }
    }

    /// Refuses a slice that does not have one place for each row.
    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        if len as u64 != self.len {
            return Err(Error::Invalid(format!("expected {} values, one for each row", self.len)));
        }
        Ok(())
    }

    pub(crate) fn width(&self) -> usize {
        self.space.width
    }

    /// Changes the space, but not the unit of weight, the constant columns or the curves.
    pub(crate) fn enter(&mut self, space: Space) {
        let constants = std::mem::take(&mut self.space.constants);
        let curves = std::mem::take(&mut self.space.curves);
        self.space = Space { weight_unit: self.space.weight_unit, constants, curves, ..space };
    }

    /// Does some work in another space, and comes back.
    pub(crate) fn in_space<T>(&mut self, space: Space, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = self.space.clone();
        self.enter(space);
        let done = work(self);
        self.space = own;
        done
    }

    /// Runs a pass on every block, and returns the merged reply.
    pub(crate) fn run<P: Pass>(&mut self, pass: &P) -> Result<P::Reply> {
        self.executor.count_pass();
        match &mut self.place {
            Place::Local(shard) => shard.run(pass, &self.space, self.executor),
            Place::Remote(transport) => {
                self.executor.check()?;
                remote::run(*transport, pass, &self.space)
            }
        }
    }

    /// Visits the blocks of a local table in parallel, and merges what the threads found.
    pub(crate) fn fold<A: Merge + Default + Send>(
        &mut self,
        each: impl Fn(&mut Block, &mut Workspace, &mut A) -> Result<()> + Sync,
    ) -> Result<A> {
        self.executor.count_pass();
        self.place.shard()?.fold(&self.space, self.executor, each)
    }

    /// Visits the blocks of a local table in row order, on this thread.
    pub(crate) fn walk(
        &mut self,
        state: Option<RowState>,
        each: impl FnMut(&mut Block, &mut Workspace) -> Result<()> + Send,
    ) -> Result<()> {
        self.executor.count_pass();
        self.place.shard()?.walk(&self.space, self.executor, state, each)
    }
}

impl<'a> Place<'a> {
    fn shard(&mut self) -> Result<&mut Shard<'a>> {
        match self {
            Place::Local(shard) => Ok(shard),
            Place::Remote(_) => Err(Error::Invalid(
                "this needs the rows in one order, which workers do not have; use algorithm=\"auto\"".into(),
            )),
        }
    }
}
