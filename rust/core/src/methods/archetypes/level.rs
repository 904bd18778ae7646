//! The rows that archetypes are fitted to: a coreset at first, and then the table.

use super::leading_rows::leaders;
use super::leading_rows::{Leaders, LeadingRows, Ranking};
use super::mixing::{Formats, Mix, Mixed};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::runtime::Executor;
use crate::sampling::Sample;
use crate::table::Table;
use crate::tuning::work::PARALLEL_PASS;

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
        self.table.run(&LeadingRows { aims, ranking, count }).map(leaders)
    }

    fn executor(&self) -> &Executor<'_> {
        self.table.executor
    }
}

#[derive(Clone, Copy)]
pub(super) struct OnCoreset<'a> {
    /// These stand for the untrimmed rows.
    pub rows: &'a Sample,
    pub candidates: &'a Sample,
    pub formats: &'a Formats,
    pub executor: &'a Executor<'a>,
}

impl Level for OnCoreset<'_> {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed> {
        let pass = Mix::new(points, self.formats);
        Ok(pass.read(
            &self.rows.run(&pass, self.rows.rows.len() > 4 * TILE, self.executor)?,
            points.width(),
        ))
    }

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders> {
        let parallel = self.candidates.rows.len() * aims.values().len() > PARALLEL_PASS;
        self.candidates
            .run(&LeadingRows { aims, ranking, count }, parallel, self.executor)
            .map(leaders)
    }

    fn executor(&self) -> &Executor<'_> {
        self.executor
    }
}

/// Errors are those of a coreset, but any row of the table is a candidate.
pub(super) struct AllCandidates<'a, 'b> {
    pub coreset: OnCoreset<'a>,
    pub table: &'a mut Table<'b>,
}

impl Level for AllCandidates<'_, '_> {
    fn mix(&mut self, points: &Matrix) -> Result<Mixed> {
        self.coreset.mix(points)
    }

    fn leading_rows(&mut self, aims: Matrix, ranking: Ranking, count: usize) -> Result<Leaders> {
        self.table.run(&LeadingRows { aims, ranking, count }).map(leaders)
    }

    fn executor(&self) -> &Executor<'_> {
        self.table.executor
    }
}
