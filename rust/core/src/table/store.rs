//! Large zeroed buffers, in memory or in a file.

use crate::error::{Error, Result};
use memmap2::MmapMut;
use std::io::{self, BufWriter, Read};
use std::path::Path;

/// The size of a huge page. Larger buffers are mapped in those, which fault 512 times less often.
const HUGE_PAGE: usize = 2 << 20;

pub(crate) enum Store {
    Small(Vec<u64>),
    Mapped(MmapMut),
}

impl Store {
    pub const EMPTY: Store = Store::Small(Vec::new());

    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }

    /// At least `bytes` zeros, in an unnamed file if a folder is given.
    pub fn new(bytes: usize, folder: Option<&Path>) -> Result<Store> {
        if bytes < HUGE_PAGE / 4 {
            return Ok(Store::Small(vec![0; bytes.div_ceil(8)]));
        }
        if let Some(folder) = folder {
            // Writing the zeros claims the disk space now, when running out is an error and not a
            // bus fault.
            let mut file = BufWriter::with_capacity(HUGE_PAGE, tempfile::tempfile_in(folder)?);
            io::copy(&mut io::repeat(0).take(bytes as u64), &mut file)?;
            let file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
            // SAFETY: the file has no name, so nothing else can change or shorten it.
            return Ok(Store::Mapped(unsafe { MmapMut::map_mut(&file) }?));
        }
        let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE));
        let map = map.map_err(|_| Error::OutOfMemory(bytes))?;
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        Ok(Store::Mapped(map))
    }

    pub fn as_slice(&self) -> &[u8] {
        match self {
            Store::Small(words) => bytemuck::cast_slice(words),
            Store::Mapped(map) => map,
        }
    }

    /// The bytes, aligned for any plain number.
    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Store::Small(words) => bytemuck::cast_slice_mut(words),
            Store::Mapped(map) => map,
        }
    }
}

/// Takes the next `len` values from the front of `bytes`.
pub(crate) fn carve<'a, T: bytemuck::Pod>(bytes: &mut &'a mut [u8], len: usize) -> &'a mut [T] {
    let (front, rest) = std::mem::take(bytes).split_at_mut(len * size_of::<T>());
    *bytes = rest;
    bytemuck::cast_slice_mut(front)
}
