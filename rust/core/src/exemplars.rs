//! Ranking real rows as examples of a model's clusters.

use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, distance};
use crate::methods::context::pilot_size;
use crate::methods::election::{Contest, Poll, Prototypes, Question};
use crate::methods::{maxoids, trim};
use crate::model::Model;
use crate::rows::Table;
use crate::rows::block::role;
use crate::rows::pilot::Pilot;
use crate::rows::survey::Census;

impl Model {
    /// Scores each row as an exemplar of its cluster: the higher the better, and NaN for a row that
    /// may not be one. Also writes a hash of each row's values, to break ties by.
    ///
    /// A central row is near its prototype. An extreme row is far from the other clusters' extreme
    /// rows, which the guarded maxoid update finds with the labels held fixed.
    pub fn exemplar_scores(
        &self,
        table: &mut Table,
        extreme: bool,
        trim: f64,
        scores: &mut [f64],
        hashes: &mut [u64],
    ) -> Result<()> {
        if table.width() != self.space.width {
            return Err(Error::Invalid(format!("expected rows of {} features", self.space.width)));
        }
        scores.fill(f64::NAN);
        let census = match Census::take(table, self.space.curve, self.missing, 0) {
            Err(Error::NoRows { .. }) => return Ok(()),
            census => census?,
        };
        table.enter(self.space.clone());
        let pilot = Pilot::take(table, role::MEMBER, pilot_size(1))?;
        trim::bar_isolated(table, &census, &pilot, trim)?;
        let (aims, chosen) =
            if extreme { self.extreme_aims(table)? } else { (self.points.clone(), Vec::new()) };
        table.walk(|block, work| {
            let mut distances = [0.0; TILE];
            for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
                let labels = self.label_tile(&block.rows, rows, work)?;
                block.rows.exact(rows, &mut work.exact);
                distance::to_labelled(&work.exact, &labels, &aims, &mut distances);
                for (lane, &row) in rows.iter().enumerate() {
                    let at = block.rows.position as usize + row as usize;
                    hashes[at] = block.hash[row as usize];
                    scores[at] = match chosen.get(labels[lane] as usize) {
                        Some(&hash) if hash == hashes[at] => f64::INFINITY,
                        _ if extreme => distances[lane],
                        _ => -distances[lane],
                    };
                }
            }
            Ok(())
        })
    }

    /// The point that each cluster's extreme rows are far from, and the hash of the most extreme.
    fn extreme_aims(&self, table: &mut Table) -> Result<(Matrix, Vec<u64>)> {
        let mut poll = |aims: &Matrix| -> Result<_> {
            let contests = vec![Contest::new(&self.points, aims.clone())];
            Ok(table.run(&Poll { contests, question: Question::Farthest })?.swap_remove(0).winners)
        };
        if self.clusters() == 1 {
            return Ok((self.points.clone(), Vec::new()));
        }
        // A cluster with no candidate keeps its prototype.
        let mut extremes =
            Prototypes { points: self.points.clone(), hashes: vec![0; self.clusters()] };
        let first = poll(&maxoids::means_of_others(&self.points))?;
        for (cluster, winner) in
            first.iter().enumerate().filter(|(_, winner)| !winner.values.is_empty())
        {
            extremes.replace(cluster, winner);
        }
        loop {
            let aims = maxoids::means_of_others(&extremes.points);
            if !maxoids::accept_in_turn(&mut extremes, &poll(&aims)?) {
                return Ok((aims, extremes.hashes));
            }
        }
    }
}
