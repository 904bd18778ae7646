//! The game on a sample, where a whole centre can be moved, repaired and put back in microseconds.

use super::clocks::Clocks;
use super::round::schedule;
use super::rule::Means;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::bounds::due_rows;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::Group;
use crate::kernel::screen::{Probe, Screen};
use crate::kernel::tile::{Narrow, Tile};
use crate::kernel::{TILE, load, set_bits};
use crate::rows::sample::Sample;
use crate::team::Team;

/// The work between checks for an interrupt: a fraction of a millisecond.
const CHECK_WORK: u64 = 1 << 20;

/// The work of screening this many rows.
pub(super) fn look_work(rows: usize, width: usize, clusters: usize) -> u64 {
    rows as u64 * (16 + width / 3 + clusters * (width + 6) / 32) as u64
}

/// A sample in both precisions.
pub(super) struct Board {
    pub sample: Sample,
    narrow: Vec<f32>,
    origin: Vec<f32>,
    weighted: bool,
}

impl Board {
    pub fn new(sample: Sample) -> Board {
        let (len, width) = (sample.rows.len(), sample.rows.width());
        let mut narrow = crate::memory::zeros(len * width);
        load::narrow(&sample.rows, &mut narrow);
        let weighted = sample.weights.iter().any(|&weight| weight != 1.0);
        Board { sample, narrow, origin: vec![0.0; width], weighted }
    }

    pub fn len(&self) -> usize {
        self.sample.rows.len()
    }
}

/// Everything that a failed trial must put back. Per-row vectors are padded to whole tiles.
#[derive(Clone)]
pub(super) struct Position {
    pub means: Means,
    /// The sum of squares.
    pub cost: f64,
    pub labels: Vec<u32>,
    pub rivals: Vec<u32>,
    /// Each row's root costs when it was last screened.
    pub stay: Vec<f32>,
    pub join: Vec<f32>,
    due: Vec<f32>,
    pub members: Vec<u32>,
    weights: Vec<f64>,
    clocks: Clocks,
    probe: Probe,
}

pub(super) struct Game<'a> {
    board: &'a Board,
    team: &'a Team<'a>,
    pub position: Position,
    /// Roughly the processor cycles spent, as a count that is the same on every machine.
    pub work: u64,
    checked: u64,
    moved: Vec<bool>,
    tile: Tile,
    screen: Screen,
    group: Group,
    chosen: Vec<u32>,
}

impl<'a> Game<'a> {
    /// Starts with each row in the cluster of its nearest point.
    pub fn new(board: &'a Board, points: &Matrix, team: &'a Team<'a>) -> Result<Game<'a>> {
        let (slots, clusters) = (board.len().next_multiple_of(TILE), points.len());
        let position = Position {
            means: Means::new(points.clone()),
            cost: 0.0,
            labels: vec![0; slots],
            rivals: vec![0; slots],
            stay: vec![0.0; slots],
            join: vec![0.0; slots],
            due: vec![f32::INFINITY; slots],
            members: vec![0; clusters],
            weights: vec![0.0; clusters],
            clocks: Clocks::new(points),
            probe: Probe::new(points),
        };
        let (tile, screen, chosen) = (Tile::default(), Screen::default(), Vec::new());
        let mut game = Game {
            board,
            team,
            position,
            work: 0,
            checked: 0,
            moved: vec![true; clusters],
            tile,
            screen,
            group: Group::default(),
            chosen,
        };
        for rows in Vec::from_iter(0..board.len() as u32).chunks(TILE) {
            game.check()?;
            game.look(rows, false);
            for (lane, row) in rows.iter().map(|&row| row as usize).enumerate() {
                let mut label = game.screen.first[lane] as usize;
                if game.screen.doubtful >> lane & 1 == 1 {
                    label = game.screen.nearest(lane, &board.sample.rows[row], points);
                    game.position.due[row] = 0.0;
                }
                game.join(row, label);
            }
        }
        game.recount();
        Ok(game)
    }

    fn check(&mut self) -> Result<()> {
        if self.work - self.checked < CHECK_WORK {
            return Ok(());
        }
        self.checked = self.work;
        self.team.check()
    }

    /// Computes the sum of squares afresh, without the rounding that tracking it gathers.
    pub fn recount(&mut self) -> f64 {
        let (Sample { rows, weights, .. }, Position { means, labels, .. }) =
            (&self.board.sample, &self.position);
        let mut distances = vec![0.0; rows.len()];
        crate::kernel::distance::to_labelled(rows, labels, &means.points, &mut distances);
        self.position.cost =
            distances.iter().zip(weights).map(|(distance, weight)| distance * weight).sum();
        self.work += (rows.len() * (8 + rows.width() / 4)) as u64;
        self.position.cost
    }

    /// Screens up to `TILE` rows, and returns the lanes that need an exact look.
    fn look(&mut self, rows: &[u32], sized: bool) -> u64 {
        let (board, position) = (self.board, &mut self.position);
        self.tile.pack(Narrow { values: &board.narrow, origin: &board.origin, unit: 1.0 }, rows);
        let mut weights = [1.0; TILE];
        let weighted = sized && board.weighted;
        if weighted {
            weights
                .iter_mut()
                .zip(rows)
                .for_each(|(to, &row)| *to = board.sample.weights[row as usize] as f32);
        }
        let weights = weighted.then_some(&weights);
        self.screen.run(&self.tile, &position.probe, weights);
        if self.screen.coarse != 0 {
            let coarse = Vec::from_iter(set_bits(self.screen.coarse).map(|at| rows[at] as usize));
            let coarse = board.sample.rows.select(&coarse);
            self.screen.rescreen(&coarse, &position.probe, weights, &mut self.group);
        }
        for ((&row, stay), join) in rows.iter().zip(self.screen.stay).zip(self.screen.join) {
            (position.stay[row as usize], position.join[row as usize]) = (stay, join);
        }
        self.work += 150
            + look_work(
                rows.len().next_multiple_of(16),
                board.origin.len(),
                position.members.len(),
            );
        schedule(
            &self.screen,
            rows,
            position.clocks.times(),
            &position.labels,
            &mut position.rivals,
            &mut position.due,
        )
    }

    /// Lets every row that is due take its best response, and returns the fall in cost.
    pub fn round(&mut self) -> Result<f64> {
        let (Sample { rows: values, weights, .. }, position) =
            (&self.board.sample, &mut self.position);
        for cluster in (0..self.moved.len()).filter(|&cluster| self.moved[cluster]) {
            let point = &position.means.points[cluster];
            position.clocks.advance(cluster, point);
            position.probe.place(cluster, point);
            position.probe.weigh(cluster, position.means.lightness[cluster]);
            self.work += 60 + values.width() as u64;
        }
        self.moved.fill(false);
        let mut list = std::mem::take(&mut self.chosen);
        let chosen = due_rows(
            position.clocks.times(),
            &position.labels,
            &position.rivals,
            &position.due,
            &mut list,
        );
        self.work += 200 + values.len() as u64 / 2;

        let mut gain = 0.0;
        for rows in chosen.chunks(TILE) {
            self.check()?;
            for lane in set_bits(self.look(rows, true)) {
                let (row, position) = (rows[lane] as usize, &mut self.position);
                let own = position.labels[row] as usize;
                let response = position.means.respond_after(
                    &self.screen,
                    lane,
                    &values[row],
                    weights[row],
                    own,
                );
                let moves = response.improves && position.members[own] > 1;
                let (stay, join) = if moves {
                    (response.join, response.stay)
                } else {
                    (response.stay, response.join)
                };
                let times = position.clocks.times();
                position.due[row] = times[own] + times[response.to] + response.gap();
                position.rivals[row] = if moves { own } else { response.to } as u32;
                (position.stay[row], position.join[row]) = (stay.sqrt() as f32, join.sqrt() as f32);
                if moves {
                    self.leave(row);
                    self.join(row, response.to);
                    gain += weights[row] * (response.stay - response.join);
                }
                self.work += 150 + values.width() as u64;
            }
        }
        self.chosen = list;
        self.position.cost -= gain;
        Ok(gain)
    }

    /// Makes every row due.
    pub fn wake_all(&mut self) {
        self.position.due[..self.board.len()].fill(0.0);
    }

    /// Dissolves `cluster` into its rows' rivals and founds it anew with the row `founder`, whose
    /// old cluster must be another one with more rows.
    pub fn relocate(&mut self, cluster: usize, founder: usize) {
        let (host, dissolved) = (self.position.labels[founder], cluster as u32);
        let mut list = std::mem::take(&mut self.chosen);
        // Running two clocks out lists every row that belongs to either cluster or would join it.
        let mut alarm = vec![0.0; self.position.clocks.times().len()];
        (alarm[cluster], alarm[host as usize]) = (f32::INFINITY, f32::INFINITY);
        let Position { labels, rivals, due, .. } = &self.position;
        let affected = due_rows(&alarm, labels, rivals, due, &mut list);
        for row in affected.iter().map(|&row| row as usize).filter(|&row| row < self.board.len()) {
            self.position.due[row] = 0.0;
            if self.position.labels[row] == dissolved {
                let rival = self.position.rivals[row];
                self.force(row, if rival == dissolved { host } else { rival } as usize);
            }
        }
        self.force(founder, cluster);
        self.chosen = list;
        self.work += self.board.len() as u64;
    }

    /// Moves a row whatever it costs.
    fn force(&mut self, row: usize, to: usize) {
        let (values, weight) = (&self.board.sample.rows[row], self.board.sample.weights[row]);
        let Position { means, labels, cost, .. } = &mut self.position;
        let response = means.respond(values, weight, labels[row] as usize, std::iter::once(to));
        *cost += weight * (response.join - response.stay);
        self.leave(row);
        self.join(row, to);
        self.work += 100 + values.len() as u64;
    }

    fn leave(&mut self, row: usize) {
        let cluster = self.position.labels[row] as usize;
        self.position.members[cluster] -= 1;
        self.shift(cluster, row, -self.board.sample.weights[row]);
    }

    fn join(&mut self, row: usize, cluster: usize) {
        self.position.labels[row] = cluster as u32;
        self.position.members[cluster] += 1;
        self.shift(cluster, row, self.board.sample.weights[row]);
    }

    /// Updates a running mean for a row that came or went.
    fn shift(&mut self, cluster: usize, row: usize, weight: f64) {
        let Position { means, weights, members, .. } = &mut self.position;
        // Rounding must not leave a cluster that has rows without weight.
        let least = weight.abs() * 1e-9;
        weights[cluster] =
            if members[cluster] == 0 { 0.0 } else { (weights[cluster] + weight).max(least) };
        means.lightness[cluster] = weights[cluster].recip();
        if members[cluster] == 1 && weight > 0.0 {
            // A step from a far old mean would round the row away.
            means.points[cluster].copy_from_slice(&self.board.sample.rows[row]);
        } else if members[cluster] > 0 {
            approach(
                &mut means.points[cluster],
                &self.board.sample.rows[row],
                weight * means.lightness[cluster],
            );
        }
        self.moved[cluster] = true;
    }

    /// Goes back to an earlier position.
    pub fn restore(&mut self, position: &Position) {
        self.position.clone_from(position);
        self.work += position.means.points.values().len() as u64;
        self.moved.fill(false);
    }
}
