//! The rows in one process, cut into blocks, with the state that a fit keeps for each row.

use super::copy::Copied;
use super::reader::{Reader, Workspace};
use super::store::{Store, carve};
use super::table::Pass;
use super::{Source, Space};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::tile::Narrow;
use crate::team::Team;
use std::path::PathBuf;

/// What a row takes part in. Each role includes those of the one before.
pub(crate) mod role {
    /// Nothing: it has a missing value or no weight.
    pub const ABSENT: u8 = 0;
    /// It counts in its cluster.
    pub const MEMBER: u8 = 1;
    /// It also counts in the choice among restarts, since `trim` did not bar it.
    pub const VOTER: u8 = 2;
    /// It may also be a prototype.
    pub const CANDIDATE: u8 = 3;
}

/// The size of the fields of `Block`, per row.
const STATE_BYTES: usize = 8 + 5 * 4 + 1;

/// Multiply-adds in one pass over a block: small enough to share out and to interrupt, and large
/// enough to fill tiles when few rows need a look.
const BLOCK_WORK: usize = 1 << 30;

/// Below this many multiply-adds a pass is over before a second thread could start.
const PARALLEL_WORK: usize = 1 << 21;

/// A run of rows and their state. The slices are padded to whole tiles with absent rows.
pub(crate) struct Block<'a> {
    pub rows: Reader<'a>,
    pub team: &'a Team<'a>,
    /// A seeded hash of the row's values: its identity, and its random number.
    pub hash: &'a mut [u64],
    pub label: &'a mut [u32],
    /// The cluster that the row would join next.
    pub rival: &'a mut [u32],
    /// When to screen the row again. Until a fit has labels, `trim` and then sampling each keep a
    /// score here from one pass to the next.
    pub due: &'a mut [f32],
    /// An upper bound on the root cost of staying.
    pub stay_high: &'a mut [f32],
    /// A lower bound on the root cost of joining another cluster.
    pub join_low: &'a mut [f32],
    pub role: &'a mut [u8],
}

impl Block<'_> {
    /// The rows with at least this role.
    pub fn with_role(&self, least: u8) -> Vec<u32> {
        let roles = &self.role[..self.rows.source.len()];
        let all = 0..roles.len() as u32;
        if roles.iter().fold(u8::MAX, |lowest, &role| lowest.min(role)) >= least {
            return all.collect();
        }
        all.filter(|&row| roles[row as usize] >= least).collect()
    }

    /// The labels of up to `TILE` rows.
    pub fn labels(&self, rows: &[u32]) -> [u32; TILE] {
        let mut labels = [0; TILE];
        labels.iter_mut().zip(rows).for_each(|(to, &row)| *to = self.label[row as usize]);
        labels
    }

    /// Gives a row a label of which nothing is proven.
    pub fn relabel(&mut self, row: usize, label: usize) {
        (self.label[row], self.stay_high[row], self.join_low[row]) =
            (label as u32, f32::INFINITY, 0.0);
    }
}

/// The state of one fit's rows in one process. It outlives any one pass.
pub struct Scratch {
    clusters: usize,
    folder: Option<PathBuf>,
    block_rows: usize,
    state: Option<Store>,
    /// Row-major `f32` rows, for input that cannot be screened as it is.
    copy: Option<Store>,
    /// What each block's part of the copy holds.
    copied: Vec<Copied>,
}

impl Scratch {
    /// Empty state for a fit of this many clusters, kept in files under `folder` if one is given.
    pub fn new(clusters: usize, folder: Option<PathBuf>) -> Scratch {
        Scratch { clusters, folder, block_rows: 0, state: None, copy: None, copied: Vec::new() }
    }

    /// The rows per block and the state of the rows: all that [`Scratch::restore`] needs. The `f32`
    /// copy is left out, since the next pass can make it again.
    pub fn snapshot(&self) -> (usize, &[u8]) {
        (self.block_rows, self.state.as_ref().map_or(&[], Store::as_slice))
    }

    /// Takes up a fit where a [`Scratch::snapshot`] of the same sources left it.
    pub fn restore(&mut self, block_rows: usize, state: &[u8]) -> Result<()> {
        *self = Scratch { block_rows, ..Scratch::new(self.clusters, self.folder.take()) };
        if !state.is_empty() {
            let mut store = Store::new(state.len(), self.folder.as_deref())?;
            store.bytes()[..state.len()].copy_from_slice(state);
            self.state = Some(store);
        }
        Ok(())
    }

    /// The bytes that the state and the copy take.
    pub fn size(&self) -> usize {
        self.state.iter().chain(&self.copy).map(|store| store.as_slice().len()).sum()
    }
}

/// The rows that one process holds.
pub struct Partition<'a> {
    pub(crate) pieces: Vec<(u64, Source<'a>)>,
    scratch: &'a mut Scratch,
    parallel: bool,
}

impl<'a> Partition<'a> {
    /// `position` is that of the first row in the whole table. A `Scratch` must always meet the
    /// same sources.
    pub fn new(
        sources: &[Source<'a>],
        position: u64,
        scratch: &'a mut Scratch,
        team: &Team,
    ) -> Self {
        let len: usize = sources.iter().map(Source::len).sum();
        let width = sources.first().map_or(1, Source::width);
        let (block_rows, parallel) = block_size(len, width, scratch.clusters, team);
        if scratch.block_rows == 0 {
            scratch.block_rows = block_rows;
        }
        Partition {
            pieces: Source::split(sources, scratch.block_rows, position),
            scratch,
            parallel,
        }
    }

    /// Runs a pass on every block, in parallel.
    pub(crate) fn run<P: Pass>(
        &mut self,
        pass: &P,
        space: &Space,
        team: &Team,
    ) -> Result<P::Reply> {
        let run = |block: &mut Block, work: &mut Workspace, reply: &mut P::Reply| {
            pass.run(block, work, reply)
        };
        let mut replies = self.visit(space, team, self.parallel, P::SCREENS, run)?.into_iter();
        let mut merged = replies.next().unwrap_or_default();
        replies.for_each(|reply| pass.merge(&mut merged, reply));
        Ok(merged)
    }

    /// Visits every block in parallel, and returns each thread's accumulator.
    pub(crate) fn fold<A: Default + Send>(
        &mut self,
        space: &Space,
        team: &Team,
        each: impl Fn(&mut Block, &mut Workspace, &mut A) -> Result<()> + Sync,
    ) -> Result<Vec<A>> {
        self.visit(space, team, self.parallel, false, each)
    }

    /// Visits every block in row order, on this thread.
    pub(crate) fn walk(
        &mut self,
        space: &Space,
        team: &Team,
        each: impl FnMut(&mut Block, &mut Workspace) -> Result<()> + Send,
    ) -> Result<()> {
        let each = std::sync::Mutex::new(each);
        let run = |block: &mut Block, work: &mut Workspace, _: &mut ()| {
            crate::pool::lock(&each)(block, work)
        };
        self.visit(space, team, false, false, run).map(drop)
    }

    fn visit<R: Default + Send>(
        &mut self,
        space: &Space,
        team: &Team,
        parallel: bool,
        screens: bool,
        run: impl Fn(&mut Block, &mut Workspace, &mut R) -> Result<()> + Sync,
    ) -> Result<Vec<R>> {
        let Scratch { folder, state, copy, copied, .. } = &mut *self.scratch;
        let (narrow_origin, zeros) = (space.narrow_origin(), vec![0.0; space.width]);
        let readers =
            self.pieces.iter().map(|piece| Reader::new(piece, space, narrow_origin.as_deref()));
        let slots = |rows: &Reader| rows.source.len().next_multiple_of(TILE);
        let copy_len = |rows: &Reader| rows.source.len() * space.width;

        if state.is_none() {
            let bytes = STATE_BYTES * readers.clone().map(|rows| slots(&rows)).sum::<usize>();
            *state = Some(Store::new(bytes, folder.as_deref())?);
        }
        if copy.is_none() && readers.clone().any(|rows| Copied::is_needed(&rows, screens)) {
            let bytes = 4 * readers.clone().map(|rows| copy_len(&rows)).sum::<usize>();
            *copy = Some(Store::new(bytes, folder.as_deref())?);
        }
        copied.resize(self.pieces.len(), Copied::Untried);
        let mut state = state.as_mut().map_or(&mut [][..], Store::bytes);
        let mut copy = copy.as_mut().map(Store::bytes);

        let blocks: Vec<_> = readers
            .zip(copied)
            .map(|(rows, copied)| {
                let (state, len) = (&mut state, slots(&rows));
                let block = Block {
                    rows,
                    team,
                    hash: carve(state, len),
                    label: carve(state, len),
                    rival: carve(state, len),
                    due: carve(state, len),
                    stay_high: carve(state, len),
                    join_low: carve(state, len),
                    role: carve(state, len),
                };
                (block, copy.as_mut().map(|copy| (copied, carve::<f32>(copy, copy_len(&rows)))))
            })
            .collect();
        let start = || (Workspace::default(), R::default());
        let results =
            team.fold(blocks.into_iter(), parallel, start, |(work, reply), (mut block, copy)| {
                let Some((copied, values)) = copy else { return run(&mut block, work, reply) };
                copied.update(
                    &block.rows,
                    screens,
                    narrow_origin.is_some(),
                    values,
                    &mut work.exact,
                );
                let (values, piece) =
                    (&*values, (block.rows.position, block.rows.source.with_values(values)));
                let rows = match copied {
                    Copied::Input => Reader::new(&piece, space, narrow_origin.as_deref()),
                    Copied::Working => Reader {
                        narrow: Some(Narrow { values, origin: &zeros, unit: 1.0 }),
                        ..block.rows
                    },
                    Copied::Untried | Copied::Nothing => block.rows,
                };
                run(&mut Block { rows, ..block }, work, reply)
            })?;
        Ok(results.into_iter().map(|(_, reply)| reply).collect())
    }
}

/// The rows per block for a job of this shape, and whether it is worth more than one thread.
pub(crate) fn block_size(len: usize, width: usize, clusters: usize, team: &Team) -> (usize, bool) {
    let per_row = (width + 16) * (clusters + 16);
    let parallel = len.saturating_mul(per_row) >= PARALLEL_WORK;
    let share = if parallel { len.div_ceil(8 * team.threads()) } else { len };
    (share.min(BLOCK_WORK / per_row).clamp(1, 1 << 15).next_multiple_of(TILE), parallel)
}
