//! The rows that archetypes are fitted to: a coreset at first, and then the table.

use super::leading_rows::{Leaders, LeadingRows, Ranking};
use super::mixing::{Formats, Mix, Mixed};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::runtime::Executor;
use crate::sampling::Sample;
use crate::table::Table;

/// The two passes that every iteration makes.
pub(super) trait Level {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed>;

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders>;

    fn executor(&self) -> &Executor<'_>;
}

pub(super) struct WholeTable<'a, 'b> {
    pub table: &'a mut Table<'b>,
    pub formats: &'a Formats,
}

impl Level for WholeTable<'_, '_> {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed> {
        let pass = Mix::new(points, self.formats);
        Ok(pass.read(&self.table.run(&pass)?, points.width()))
    }

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders> {
        self.table.run(&LeadingRows { aims, ranking, count })
    }

    fn executor(&self) -> &Executor<'_> {
        self.table.executor
    }
}

#[derive(Clone, Copy)]
pub(super) struct Coreset<'a> {
    /// These stand for the untrimmed rows.
    pub rows: &'a Sample,
    pub candidates: &'a Sample,
    pub formats: &'a Formats,
    pub executor: &'a Executor<'a>,
}

impl Level for Coreset<'_> {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed> {
        let pass = Mix::new(points, self.formats);
        Ok(pass.read(&pass.on_sample(self.rows, self.executor)?, points.width()))
    }

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders> {
        LeadingRows { aims, ranking, count }.on_sample(self.candidates, self.executor)
    }

    fn executor(&self) -> &Executor<'_> {
        self.executor
    }
}

/// Errors are those of a coreset, but any row of the table is a candidate.
pub(super) struct AllCandidates<'a, 'b> {
    pub coreset: Coreset<'a>,
    pub table: &'a mut Table<'b>,
}

impl Level for AllCandidates<'_, '_> {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed> {
        self.coreset.mix(points)
    }

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders> {
        self.table.run(&LeadingRows { aims, ranking, count })
    }

    fn executor(&self) -> &Executor<'_> {
        self.table.executor
    }
}
