//! The rows of one process, cut into blocks for its threads.

use super::cache::Cached;
use super::store::carve;
use super::{Block, BlockPlan, Pass, Reader, RowState, RowStore, Source, Space, Workspace};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::tile::F32Rows;
use crate::runtime::pool::lock;
use crate::runtime::{Executor, Merge, merged};
use std::sync::Mutex;

/// The rows that one process holds.
pub struct Shard<'a> {
    /// Each block's rows, after the position of the first in the whole table.
    pieces: Vec<(u64, Source<'a>)>,
    store: &'a mut RowStore,
    parallel: bool,
}

/// How the blocks are visited.
#[derive(Clone, Copy)]
struct Visit<'v> {
    space: &'v Space,
    executor: &'v Executor<'v>,
    parallel: bool,
    /// As [`Pass::SCREENS`].
    screens: bool,
    state: Option<RowState>,
}

/// A block's part of the `f32` copy, and what that holds.
type CopyPart<'v> = Option<(&'v mut Cached, &'v mut [f32])>;

impl<'a> Shard<'a> {
    /// `position` is that of the first row in the whole table. A `RowStore` must always meet the
    /// same sources.
    pub fn new(
        sources: &[Source<'a>],
        position: u64,
        store: &'a mut RowStore,
        executor: &Executor,
    ) -> Self {
        let len = sources.iter().map(Source::len).sum();
        let width = sources.first().map_or(1, Source::width);
        let plan = BlockPlan::new(len, width, store.clusters, executor);
        if store.block_rows == 0 {
            store.block_rows = plan.rows;
        }
        let pieces = Source::split(sources, store.block_rows, position);
        Shard { pieces, store, parallel: plan.parallel }
    }

    /// Runs a pass on every block, in parallel.
    pub(crate) fn run<P: Pass>(
        &mut self,
        pass: &P,
        space: &Space,
        executor: &Executor,
    ) -> Result<P::Reply> {
        let parallel = self.parallel;
        let visit = Visit { space, executor, parallel, screens: P::SCREENS, state: pass.state() };
        let mut merged = self.visit(visit, |block, work, reply| pass.run(block, work, reply))?;
        pass.finish(&mut merged);
        Ok(merged)
    }

    /// Visits every block in parallel, and merges what the threads found.
    pub(super) fn fold<A: Merge + Default + Send>(
        &mut self,
        space: &Space,
        executor: &Executor,
        each: impl Fn(&mut Block, &mut Workspace, &mut A) -> Result<()> + Sync,
    ) -> Result<A> {
        let parallel = self.parallel;
        self.visit(Visit { space, executor, parallel, screens: false, state: None }, each)
    }

    /// Visits every block in row order, on this thread.
    pub(super) fn walk(
        &mut self,
        space: &Space,
        executor: &Executor,
        state: Option<RowState>,
        each: impl FnMut(&mut Block, &mut Workspace) -> Result<()> + Send,
    ) -> Result<()> {
        let each = Mutex::new(each);
        let visit = Visit { space, executor, parallel: false, screens: false, state };
        self.visit(visit, |block, work, _: &mut ()| lock(&each)(block, work))
    }

    fn visit<A: Merge + Default + Send>(
        &mut self,
        visit: Visit,
        each: impl Fn(&mut Block, &mut Workspace, &mut A) -> Result<()> + Sync,
    ) -> Result<A> {
        let Visit { space, executor, parallel, screens, .. } = visit;
        let f32_origin = space.f32_origin();
        let f32_origin = f32_origin.as_deref();
        let zeros = vec![0.0; space.width];
        let blocks = self.blocks(visit, f32_origin)?;

        let start = || (Workspace::default(), A::default());
        let work_on = |(work, found): &mut (Workspace, A), (mut block, copy): (Block, CopyPart)| {
            let Some((cached, values)) = copy else { return each(&mut block, work, found) };
            cached.update(&block.rows, screens, f32_origin.is_some(), values, &mut work.exact);
            let copied = (block.rows.position, block.rows.source.with_values(values));
            let working = F32Rows { values, origin: &zeros, unit: 1.0 };
            let rows = match cached {
                Cached::Input => {
                    Reader { given: block.rows.given, ..Reader::new(&copied, space, f32_origin) }
                }
                Cached::Working if screens => Reader { f32_rows: Some(working), ..block.rows },
                _ => block.rows,
            };
            each(&mut Block { rows, ..block }, work, found)
        };
        let results = executor.fold(blocks.into_iter(), parallel, start, work_on)?;
        Ok(merged(results.into_iter().map(|(_, found)| found)))
    }

    /// Gives each block its part of the store.
    fn blocks<'v>(
        &'v mut self,
        visit: Visit<'v>,
        f32_origin: Option<&'v [f32]>,
    ) -> Result<Vec<(Block<'v>, CopyPart<'v>)>> {
        let Visit { space, executor, screens, state, .. } = visit;
        let readers = self.pieces.iter().map(|piece| Reader::new(piece, space, f32_origin));
        let slots = |rows: Reader| rows.source.len().next_multiple_of(TILE);
        let values = |rows: Reader| rows.source.len() * space.width;

        let store = &mut *self.store;
        store.provide_state(readers.clone().map(slots).sum(), state)?;
        if readers.clone().any(|rows| Cached::is_needed(&rows, screens)) {
            store.provide_copy(readers.clone().map(values).sum(), self.pieces.len())?;
        }
        if screens {
            store.cache_for(space);
        }

        let words = state.map_or(0, |state| state.words);
        let mut shared = store.shared.bytes();
        let mut state = store.state.bytes();
        let mut copy = store.copy.bytes();
        let mut cached = store.cached.iter_mut();
        let block = |rows: Reader<'v>| {
            let block = Block {
                rows,
                executor,
                hash: carve(&mut shared, slots(rows)),
                label: carve(&mut shared, slots(rows)),
                role: carve(&mut shared, slots(rows)),
                state: carve(&mut state, words * slots(rows)),
            };
            (block, cached.next().map(|cached| (cached, carve(&mut copy, values(rows)))))
        };
        Ok(readers.map(block).collect())
    }
}
