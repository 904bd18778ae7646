//! What one process keeps for its rows from one pass to the next.

use super::cache::Cached;
use super::store::Store;
use super::{RowState, Space};
use crate::error::{Error, Result};
use std::path::PathBuf;

/// The size of a row's hash, label and role.
const SHARED_BYTES: usize = 8 + 4 + 1;

/// A snapshot starts with the id of the method's state and the length of the shared state.
const HEADER_BYTES: usize = 16;

/// The state of one fit's rows in one process.
pub struct RowStore {
    pub(super) clusters: usize,
    folder: Option<PathBuf>,
    /// The rows per block, or 0 until the first pass.
    pub(super) block_rows: usize,
    /// Each block's hashes, labels and roles.
    pub(super) shared: Store,
    /// Each block's words of the method's state.
    pub(super) state: Store,
    state_id: u64,
    /// Row-major `f32` rows, for input that cannot be screened as it is.
    pub(super) copy: Store,
    /// What each block's part of the copy holds.
    pub(super) cached: Vec<Cached>,
    /// The space of the parts that hold working rows.
    cached_space: Space,
}

impl RowStore {
    /// Empty state for a fit of this many clusters, kept in files under `folder` if one is given.
    pub fn new(clusters: usize, folder: Option<PathBuf>) -> RowStore {
        RowStore {
            clusters,
            folder,
            block_rows: 0,
            shared: Store::EMPTY,
            state: Store::EMPTY,
            state_id: 0,
            copy: Store::EMPTY,
            cached: Vec::new(),
            cached_space: Space::default(),
        }
    }

    /// Makes room for the state of this many rows, padding included.
    pub(super) fn provide_state(&mut self, slots: usize, state: Option<RowState>) -> Result<()> {
        if self.shared.is_empty() {
            self.shared = self.allocate(SHARED_BYTES * slots)?;
        }
        if let Some(state) = state.filter(|state| state.id() != self.state_id) {
            (self.state, self.state_id) = (Store::EMPTY, 0);
            self.state = self.allocate(size_of::<u32>() * state.words * slots)?;
            self.state_id = state.id();
        }
        Ok(())
    }

    /// Makes room for an `f32` copy of this many values, in this many blocks.
    pub(super) fn provide_copy(&mut self, values: usize, blocks: usize) -> Result<()> {
        if self.copy.is_empty() {
            self.copy = self.allocate(size_of::<f32>() * values)?;
            self.cached = vec![Cached::Untried; blocks];
        }
        Ok(())
    }

    /// Forgets the working rows of any other space.
    pub(super) fn cache_for(&mut self, space: &Space) {
        if self.cached_space != *space {
            self.cached_space = space.clone();
            let stale = self.cached.iter_mut().filter(|cached| **cached == Cached::Working);
            stale.for_each(|cached| *cached = Cached::Nothing);
        }
    }

    fn allocate(&self, bytes: usize) -> Result<Store> {
        Store::new(bytes, self.folder.as_deref())
    }

    /// The rows per block, and the runs of bytes that [`RowStore::restore`] needs end to end. The
    /// `f32` copy is left out, since the next pass can make it again.
    pub fn snapshot(&self) -> (usize, [u8; HEADER_BYTES], [&[u8]; 2]) {
        let header = [self.state_id, self.shared.as_slice().len() as u64].map(u64::to_le_bytes);
        (self.block_rows, bytemuck::cast(header), [self.shared.as_slice(), self.state.as_slice()])
    }

    /// Takes up a fit where a [`RowStore::snapshot`] of the same sources left it.
    pub fn restore(&mut self, block_rows: usize, snapshot: &[u8]) -> Result<()> {
        let damaged = || Error::Invalid("a worker's saved state is cut short".into());
        let (header, rest) = snapshot.split_first_chunk::<HEADER_BYTES>().ok_or_else(damaged)?;
        let [state_id, shared_len] =
            bytemuck::cast::<_, [[u8; 8]; 2]>(*header).map(u64::from_le_bytes);
        let (shared, state) = rest.split_at_checked(shared_len as usize).ok_or_else(damaged)?;
        *self =
            RowStore { block_rows, state_id, ..RowStore::new(self.clusters, self.folder.take()) };
        self.shared = self.holding(shared)?;
        self.state = self.holding(state)?;
        Ok(())
    }

    fn holding(&self, bytes: &[u8]) -> Result<Store> {
        let mut store = self.allocate(bytes.len())?;
        store.bytes()[..bytes.len()].copy_from_slice(bytes);
        Ok(store)
    }

    /// The bytes that the state and the copy take.
    pub fn size(&self) -> usize {
        [&self.shared, &self.state, &self.copy].iter().map(|store| store.as_slice().len()).sum()
    }
}
