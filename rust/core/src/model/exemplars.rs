//! Ranking real rows as examples of a model's clusters.

use super::Model;
use crate::error::{Error, Result};
use crate::kernel::algebra::add_scaled;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, distance};
use crate::methods::exemplar::best_row::{self, BestRows, Goal};
use crate::methods::exemplar::labelling::Labelling;
use crate::methods::exemplar::{Prototypes, maxoids, trim};
use crate::nearest::{Depth, Rows};
use crate::runtime::{Least, Merge, memory};
use crate::sampling::bottom_k::BottomK;
use crate::stats::roles::Recast;
use crate::stats::scan::TableStats;
use crate::table::{Block, Fault, Table, Workspace, role};
use std::cmp::Reverse;

/// Which rows to pick as examples.
#[derive(Clone, Copy, Debug)]
pub struct Exemplars<'a> {
    /// How many per cluster, at most.
    pub count: usize,
    /// Row-major points of the working space, one per cluster, for them to be near. Without those they
    /// are far from the other clusters' extreme rows.
    pub near: Option<&'a [f64]>,
    /// The share of the rows, the most isolated, that may not be picked.
    pub trim: f64,
}

impl Model {
    /// For each cluster, the positions of its best rows in a local table, best first. A row with fewer
    /// gaps comes before any with more.
    ///
    /// The extreme rows are found by the guarded maxoid update, with the labels held fixed.
    pub fn exemplars(&self, table: &mut Table, wanted: Exemplars) -> Result<Vec<Vec<u64>>> {
        memory::catch(|| {
            let Some(stats) = self.scan(table)? else {
                return Ok(vec![Vec::new(); self.clusters()]);
            };
            table.enter(self.space.clone());
            if stats.has_gaps() {
                table.run(&Recast::AdmitIncomplete)?;
                table.space.gaps = Gaps::Filled(self.mean_point());
            }
            let bottom_k = BottomK::take(table, role::MEMBER, 1)?;
            trim::bar_isolated(table, &stats, &bottom_k, wanted.trim)?;
            let order = match wanted.near {
                Some(points) if points.len() == self.clusters() * self.space.width => {
                    Order::Near(Matrix::from_flat(self.space.width, points))
                }
                Some(_) => return Err(Error::Invalid("each cluster needs one point".into())),
                None => self.extremes(table)?,
            };
            let (mut best, fault) = table.fold(|block, work, found| {
                self.rank_block(block, work, &order, wanted.count, found);
                Ok(())
            })?;
            best.resize(self.clusters(), Least::default());
            let positions =
                |best: Least<Rank>| memory::collect(best.into_sorted().iter().map(|rank| rank.2));
            fault.map_or_else(
                || Ok(best.into_iter().map(positions).collect()),
                |fault| Err(fault.into()),
            )
        })
    }

    /// Writes a hash of each row's values after the model's transform, or 0 if the row has no
    /// label or no weight. It lets a caller sample a local table whatever its order.
    pub fn row_hashes(&self, table: &mut Table, hashes: &mut [u64]) -> Result<()> {
        table.check_len(hashes.len())?;
        hashes.fill(0);
        memory::catch(|| {
            self.scan(table)?;
            table.walk(None, |block, _| {
                for row in block.with_role(role::BYSTANDER).into_iter().map(|row| row as usize) {
                    hashes[block.rows.position as usize + row] = block.hash[row].max(1);
                }
                Ok(())
            })
        })
    }

    /// Checks and hashes the rows. There are no statistics if none would take part in a fit.
    fn scan(&self, table: &mut Table) -> Result<Option<TableStats>> {
        if table.width() != self.space.width {
            return Err(Error::Invalid(format!("expected rows of {} features", self.space.width)));
        }
        table.space.constants.clone_from(&self.space.constants);
        table.space.curves.clone_from(&self.space.curves);
        match TableStats::scan(table, self.space.transform, self.missing, 0) {
            Err(Error::NoRows { .. } | Error::NoDirection) => Ok(None),
            stats => stats.map(Some),
        }
    }

    fn mean_point(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.points()[0].len()];
        self.points()
            .rows()
            .for_each(|point| add_scaled(&mut mean, point, 1.0 / self.clusters() as f64));
        mean
    }

    fn extremes(&self, table: &mut Table) -> Result<Order> {
        // A cluster with no candidate keeps its prototype.
        let mut rows =
            Prototypes { points: self.points().clone(), hashes: vec![0; self.clusters()] };
        if self.clusters() == 1 {
            return Ok(Order::Extreme { references: self.points().clone(), rows });
        }
        for round in 0.. {
            let references = maxoids::means_of_others(&rows.points);
            let labelling =
                Labelling::new(self.points(), Some(0), (round > 0).then(|| self.points()));
            let pass = BestRows::new((vec![labelling], 1), &[references], Goal::Farthest);
            let farthest = table.run(&pass.against(vec![rows.points.clone()]))?.remove(0);
            if round == 0 {
                best_row::found(&farthest).for_each(|(cluster, row)| rows.replace(cluster, row));
            } else if !maxoids::accept_in_turn(&mut rows, &farthest) {
                break;
            }
        }
        Ok(Order::Extreme { references: maxoids::means_of_others(&rows.points), rows })
    }

    fn rank_block(
        &self,
        block: &Block,
        work: &mut Workspace,
        order: &Order,
        count: usize,
        (best, first_fault): &mut Ranks,
    ) {
        best.resize(self.clusters(), Least::default());
        let mut scores = [0.0; TILE];
        for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
            let labels = match self.label_tile(&block.rows, rows, work, Depth::Cheapest) {
                Ok(labels) => labels,
                Err(fault) => return first_fault.merge(Some(fault)),
            };
            block.rows.exact(rows, &mut work.exact);
            let mut gaps = [0; TILE];
            for (gaps, row) in
                gaps.iter_mut().zip(work.exact.rows()).filter(|_| block.rows.has_gaps())
            {
                *gaps = row.iter().filter(|value| value.is_nan()).count();
            }
            block.rows.space.gaps.fill(&mut work.exact);
            match order {
                Order::Extreme { rows, references } => distance::beyond_labelled(
                    &work.exact,
                    &labels,
                    &rows.points,
                    references,
                    &mut scores,
                ),
                Order::Near(points) => {
                    distance::to_labelled(&work.exact, &labels, points, &mut scores)
                }
            }
            for (lane, &row) in rows.iter().enumerate() {
                let (cluster, hash) = (labels[lane] as usize, block.hash[row as usize]);
                let score = match order {
                    Order::Extreme { rows, .. } if rows.hashes[cluster] == hash => f64::INFINITY,
                    Order::Extreme { .. } => scores[lane],
                    Order::Near(_) => -scores[lane],
                };
                let position = block.rows.position + u64::from(row);
                best[cluster].offer((gaps[lane], Reverse((score, hash)), position), count);
            }
        }
    }
}

/// What puts a row first in its cluster.
enum Order {
    /// Each cluster's most extreme row, and the point that it is far from.
    Extreme {
        rows: Prototypes,
        references: Matrix,
    },
    Near(Matrix),
}

/// Each cluster's best rows, and the first that is refused.
type Ranks = (Vec<Least<Rank>>, Option<Fault>);

/// The best comes first: by its gaps, its score and hash, and among copies its position.
type Rank = (usize, Reverse<(f64, u64)>, u64);
