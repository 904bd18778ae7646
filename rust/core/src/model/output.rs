//! Where the results for some rows are written.

use crate::runtime::memory;

/// Room for the same number of values for each row.
pub struct Output<'a, T> {
    /// One run of whole rows, or one for each column.
    runs: Vec<&'a mut [T]>,
    per_run: usize,
}

impl<'a, T: Copy + Default> Output<'a, T> {
    /// Row after row.
    pub fn by_row(values: &'a mut [T], per_row: usize) -> Self {
        Output { runs: vec![values], per_run: per_row }
    }

    /// Column after column, as a frame holds them.
    pub fn by_column(values: &'a mut [T], per_row: usize) -> Self {
        match values.len() / per_row {
            0 => Output::by_row(values, per_row),
            rows => Output { runs: values.chunks_mut(rows).collect(), per_run: 1 },
        }
    }

    pub(super) fn holds(&self, rows: usize, per_row: usize) -> bool {
        self.runs.len() * self.per_run == per_row
            && self.runs.iter().all(|run| run.len() == rows * self.per_run)
    }

    /// Takes the room of the first rows.
    pub(super) fn split_off(&mut self, rows: usize) -> Self {
        let (per_run, runs) = (self.per_run, self.runs.iter_mut());
        let runs = runs.map(|run| run.split_off_mut(..rows * per_run).unwrap_or_default());
        Output { runs: memory::collect(runs), per_run }
    }

    /// Has `write` fill in `rows` rows from `first` on, row after row.
    pub(super) fn fill<R>(
        &mut self,
        (first, rows): (usize, usize),
        buffer: &mut Vec<T>,
        write: impl FnOnce(&mut [T]) -> R,
    ) -> R {
        let columns = self.runs.len();
        if columns == 1 {
            return write(&mut self.runs[0][first * self.per_run..][..rows * self.per_run]);
        }
        if buffer.len() != rows * columns {
            *buffer = memory::filled(rows * columns, T::default());
        }
        let result = write(buffer);
        for (column, run) in self.runs.iter_mut().enumerate() {
            let values = buffer[column..].iter().step_by(columns);
            run[first..][..rows].iter_mut().zip(values).for_each(|(to, from)| *to = *from);
        }
        result
    }
}
