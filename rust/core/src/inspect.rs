//! Questions about a clustering that need all of a local table's rows at once.

use crate::error::{Error, Result};
use crate::kernel::TILE;
use crate::kernel::distance::{self, squared};
use crate::kernel::matrix::Matrix;
use crate::methods::context::{Context, pilot_size};
use crate::methods::election::{Contest, Poll, Prototypes, Question};
use crate::methods::nash::ledger::Ledger;
use crate::methods::{maxoids, trim};
use crate::model::{Model, NO_LABEL};
use crate::options::{Method, Nash, Options};
use crate::rows::Table;
use crate::rows::block::role;
use crate::rows::sample::Pilot;
use crate::rows::survey::Census;

/// Writes each row's best response under the given labels, and how much the sum of squares would
/// fall if it alone moved. A row with a missing value or no weight gets [`NO_LABEL`] and NaN.
pub fn best_response(
    table: &mut Table,
    labels: &[u32],
    clusters: usize,
    best: &mut [u32],
    gains: &mut [f64],
) -> Result<()> {
    let options = Options::new(Method::Nash(Nash::Sequential), clusters);
    options.check(table.len, table.width())?;
    best.fill(NO_LABEL);
    gains.fill(f64::NAN);
    let context = Context::prepare(table, &options)?;
    let means = Ledger::from_labels(table, &context, labels, clusters)?.means;
    let (probe, unit, weight_unit) = (means.probe(), table.space.unit, table.space.weight_unit);
    table.walk(|block, work| {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let weights = block.rows.weights(rows);
            block.rows.pack(rows, work);
            work.screen.run(&work.tile, &probe, Some(&weights.map(|weight| weight as f32)));
            block.rows.exact(rows, &mut work.exact);
            for (lane, &row) in rows.iter().enumerate() {
                let at = block.rows.position as usize + row as usize;
                let response = means.respond_after(
                    &work.screen,
                    lane,
                    &work.exact[lane],
                    weights[lane],
                    labels[at] as usize,
                );
                let gain =
                    (response.stay - response.join) / unit / unit * weights[lane] / weight_unit;
                (best[at], gains[at]) =
                    if response.improves { (response.to as u32, gain) } else { (labels[at], 0.0) };
            }
        }
        Ok(())
    })
}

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
        let census = Census::take(table, self.space.curve, self.missing, 0)?;
        table.enter(self.space.clone());
        let pilot = Pilot::take(table, role::MEMBER, pilot_size(1))?;
        trim::bar_isolated(table, &census, &pilot, trim)?;
        let (aims, chosen) =
            if extreme { self.extreme_aims(table)? } else { (self.points.clone(), Vec::new()) };
        scores.fill(f64::NAN);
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

    /// Row-major rows in input units, as they lie in the scaled space.
    pub fn scaled(&self, values: &[f64]) -> Vec<f64> {
        let mut rows = Matrix::from_flat(self.space.width, values);
        self.space.enter(&mut rows);
        rows.to_flat().into_iter().map(|value| value / self.space.unit).collect()
    }

    /// The silhouette of each of a few complete rows, given in input units, among those rows.
    pub fn silhouettes(
        &self,
        values: &[f64],
        labels: &[u32],
        team: &crate::Team,
    ) -> Result<Vec<f64>> {
        let mut rows = Matrix::from_flat(self.space.width, values);
        self.space.enter(&mut rows);
        let mut sizes = vec![0.0; self.clusters()];
        labels.iter().for_each(|&label| sizes[label as usize] += 1.0);
        let silhouette = |(row, &own): (&[f64], &u32)| {
            let (own, mut totals) = (own as usize, vec![0.0; sizes.len()]);
            rows.rows()
                .zip(labels)
                .for_each(|(other, &label)| totals[label as usize] += squared(row, other).sqrt());
            let within = totals[own] / (sizes[own] - 1.0);
            let others = (0..sizes.len()).filter(|&cluster| cluster != own && sizes[cluster] > 0.0);
            let between = others
                .map(|cluster| totals[cluster] / sizes[cluster])
                .fold(f64::INFINITY, f64::min);
            Some((between - within) / between.max(within))
                .filter(|value| value.is_finite())
                .unwrap_or(0.0)
        };
        team.map(labels.len(), true, |row| Ok(silhouette((&rows[row], &labels[row]))))
    }
}
