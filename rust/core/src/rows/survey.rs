//! The first look at the rows: check them, hash them, and find their range.

use super::block::{Block, role};
use super::reader::{Fault, Workspace};
use super::sketch::Sketch;
use super::table::Pass;
use super::{Curve, Missing, Space, Table};
use crate::error::{Error, Result};
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::sums::{Total, exponent_above, two_to};
use crate::kernel::{TILE, load};
use crate::limits::MAX_MAGNITUDE;
use crate::random::combine;
use serde::{Deserialize, Serialize};

/// A weight under this share of the largest changes no `f64` sum, and counts as zero.
const LEAST_WEIGHT: f64 = 1e-18;

/// What the survey found out about the rows that take part.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub rows: u64,
    pub range: Range,
    pub sketch: Sketch,
    weight: Total,
    /// The largest `1 / weight`.
    inverse_weight: f64,
    /// Per column, whether any incomplete row has a value in it.
    seen: Vec<bool>,
    fault: Option<Fault>,
}

impl Census {
    /// Gives each row its role and hash, and leaves the table in the space of `curve` alone.
    pub fn take(table: &mut Table, curve: Curve, missing: Missing, seed: u64) -> Result<Census> {
        table.enter(Space::bent(curve, table.width()));
        table.space.weight_unit = 1.0;
        if table.weighted {
            let Heaviest { weight, fault } = table.run(&Weigh)?;
            if let Some((row, weight)) = fault {
                return Err(Error::Weight { row, weight });
            }
            table.space.weight_unit = two_to(-exponent_above(weight));
        }
        let census = table.run(&Survey { missing, seed, rows: table.len })?;
        match census.fault {
            Some(fault) => Err(fault.into()),
            None if census.rows > 0 => Ok(census),
            None => Err(Error::NoRows { empty_column: census.seen.iter().position(|seen| !seen) }),
        }
    }

    pub fn total_weight(&self) -> f64 {
        if self.weight.value() > 0.0 { self.weight.value() } else { self.rows as f64 }
    }

    /// What to multiply weights by for whole numbers whose sum fits a `u64`.
    pub fn fixed_point_weight(&self) -> f64 {
        two_to(61 - self.rows.ilog2() as i32)
    }

    pub fn least_weight(&self) -> f64 {
        1.0 / self.inverse_weight.max(1.0)
    }
}

/// The ends of each column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Range {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// The smallest magnitude other than zero, which is infinite if there is none.
    pub least: Vec<f64>,
}

impl Range {
    /// The range of the rows in input units. The table must be as `census` left it.
    pub fn of_input(table: &mut Table, census: &Census) -> Result<Range> {
        let (curve, width) = (table.space.curve, table.width());
        if curve == Curve::None {
            return Ok(census.range.clone());
        }
        table.enter(Space::bent(Curve::None, width));
        let range = table.run(&Span)?;
        table.enter(Space::bent(curve, width));
        Ok(range)
    }

    fn resize(&mut self, len: usize) {
        self.low.resize(len, f64::INFINITY);
        self.high.resize(len, f64::NEG_INFINITY);
        self.least.resize(len, f64::INFINITY);
    }

    fn extend(&mut self, rows: &[f64], width: usize) {
        self.resize(padded(width));
        load::extend_range(rows, &mut self.low, &mut self.high, &mut self.least);
    }

    fn merge(&mut self, other: &Range) {
        self.resize(self.low.len().max(other.low.len()));
        for j in 0..other.low.len() {
            self.low[j] = self.low[j].min(other.low[j]);
            self.high[j] = self.high[j].max(other.high[j]);
            self.least[j] = self.least[j].min(other.least[j]);
        }
    }
}

/// Finds the range again, in another space.
#[derive(Serialize, Deserialize)]
pub(crate) struct Span;

impl Pass for Span {
    const NAME: &str = "span";
    type Reply = Range;

    fn run(&self, block: &mut Block, work: &mut Workspace, range: &mut Range) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.rows.batches(rows, &mut work.exact, |_, batch| {
                range.extend(batch.values(), batch.width())
            });
        }
        Ok(())
    }

    fn merge(&self, into: &mut Range, other: Range) {
        into.merge(&other);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Weigh;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Heaviest {
    weight: f64,
    fault: Option<(u64, f64)>,
}

impl Pass for Weigh {
    const NAME: &str = "weigh";
    type Reply = Heaviest;

    fn run(&self, block: &mut Block, _: &mut Workspace, reply: &mut Heaviest) -> Result<()> {
        let weights = block.rows.source.weights.unwrap_or_default();
        let mut rows = (block.rows.position..).zip(weights.iter().copied());
        let fault = rows.find(|(_, weight)| !(0.0..=MAX_MAGNITUDE).contains(weight));
        self.merge(reply, Heaviest { weight: weights.iter().copied().fold(0.0, f64::max), fault });
        Ok(())
    }

    fn merge(&self, into: &mut Heaviest, other: Heaviest) {
        into.weight = into.weight.max(other.weight);
        into.fault = into.fault.into_iter().chain(other.fault).min_by_key(|fault| fault.0);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    missing: Missing,
    seed: u64,
    rows: u64,
}

impl Survey {
    /// Finds the role of one row that may be incomplete or weightless.
    fn admits(&self, block: &Block, row: u32, values: &[f64], census: &mut Census) -> bool {
        let complete = load::all_within(values, MAX_MAGNITUDE);
        let admitted = complete && block.rows.weight(row as usize) >= LEAST_WEIGHT;
        if !admitted {
            census.seen.iter_mut().zip(values).for_each(|(seen, value)| *seen |= !value.is_nan());
        }
        if !complete {
            Fault::keep_first(&mut census.fault, block.rows.fault(row, self.missing));
        }
        admitted
    }
}

impl Pass for Survey {
    const NAME: &str = "survey";
    type Reply = Census;

    fn run(&self, block: &mut Block, work: &mut Workspace, census: &mut Census) -> Result<()> {
        let (reader, width) = (block.rows, block.rows.space.width);
        census.seen.resize(width, false);
        let keys: Vec<u64> =
            (0..padded(width) as u64).map(|column| combine(self.seed, column)).collect();
        let keys = keys.repeat(512usize.div_ceil(keys.len()));
        let mut words = keys.clone();
        let mut hashes = Vec::with_capacity(reader.source.len());

        for rows in block.with_role(role::ABSENT).chunks(TILE) {
            let mut weights = reader.weights(rows);
            let weighty = weights.iter().fold(true, |all, &weight| all & (weight >= LEAST_WEIGHT));
            reader.batches(rows, &mut work.exact, |lane, batch: &mut Matrix| {
                let span = rows[lane] as usize..rows[lane] as usize + batch.len();
                let clean = weighty && load::all_within(batch.values(), MAX_MAGNITUDE);
                block.role[span.clone()].fill(role::CANDIDATE);
                if clean {
                    census.range.extend(batch.values(), width);
                } else {
                    for (lane, values) in (lane..).zip(batch.rows()) {
                        if self.admits(block, rows[lane], values, census) {
                            census.range.extend(values, width);
                        } else {
                            let row = rows[lane] as usize;
                            (block.role[row], weights[lane]) = (role::ABSENT, 0.0);
                        }
                    }
                }
                load::hash(batch, &keys, &mut words, &mut block.hash[span.clone()]);
                if clean {
                    hashes.extend_from_slice(&block.hash[span]);
                } else {
                    hashes.extend(
                        span.filter(|&row| block.role[row] != role::ABSENT)
                            .map(|row| block.hash[row]),
                    );
                }
            });
            if reader.source.weights.is_some() {
                census.weight.add(&weights[..rows.len()], &[1.0; TILE]);
                let inverses =
                    weights.iter().filter(|&&weight| weight > 0.0).map(|weight| weight.recip());
                census.inverse_weight = inverses.fold(census.inverse_weight, f64::max);
            }
        }
        for (role, &eligible) in
            block.role.iter_mut().zip(reader.source.eligible.unwrap_or_default())
        {
            *role = (*role).min(if eligible { role::CANDIDATE } else { role::VOTER });
        }
        census.rows += hashes.len() as u64;
        census.sketch.add(&hashes, self.rows);
        Ok(())
    }

    fn merge(&self, into: &mut Census, other: Census) {
        into.rows += other.rows;
        into.range.merge(&other.range);
        into.seen.resize(into.seen.len().max(other.seen.len()), false);
        into.seen.iter_mut().zip(other.seen).for_each(|(ours, theirs)| *ours |= theirs);
        into.sketch.merge(&other.sketch);
        into.weight.merge(&other.weight);
        into.inverse_weight = into.inverse_weight.max(other.inverse_weight);
        Fault::keep_first(&mut into.fault, other.fault);
    }
}
