//! The first look at the rows: check them, hash them, and find their range.

use super::count_min::CountMin;
use super::roles::Recast;
use crate::error::{Error, Result};
use crate::kernel::fixed_point::{exponent_above, two_to};
use crate::kernel::hash::RowHasher;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::total::Total;
use crate::kernel::{TILE, convert};
use crate::limits::MAX_MAGNITUDE;
use crate::runtime::{Merge, merge_fields};
use crate::table::{Block, Fault, Missing, Pass, Source, Space, Table, Transform, Workspace, role};
use serde::{Deserialize, Serialize};

/// A weight under this share of the largest changes no `f64` sum, and counts as zero.
pub(crate) const LEAST_WEIGHT: f64 = 1e-18;

/// Some rows of a table.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub rows: u64,
    /// How many of them have gaps.
    pub incomplete: u64,
    /// Zero if rows have no weights.
    weight: Total,
}

merge_fields!(Tally: rows, incomplete, weight);

/// What the scan found out about the rows that get a label.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableStats {
    pub members: Tally,
    pub bystanders: Tally,
    /// The rows with a weight that get no label, because of their gaps.
    pub left_out: u64,
    /// The rows that must be prototypes, and those that should be but take no part.
    pub kept: u64,
    pub unkept: u64,
    /// Per column, how many rows with a weight have no value in it.
    pub missing: Vec<u64>,
    pub range: Range,
    pub count_min: CountMin,
    /// The largest `1 / weight`.
    inverse_weight: f64,
    fault: Option<Fault>,
}

merge_fields!(TableStats: members, bystanders, left_out, kept, unkept, missing, range, count_min, fault, inverse_weight by f64::max);

impl TableStats {
    /// Gives each row its role and hash, and leaves the table in the space of `transform` alone.
    pub fn scan(
        table: &mut Table,
        transform: Transform,
        missing: Missing,
        seed: u64,
    ) -> Result<TableStats> {
        TableStats::scan_within(table, transform, missing, seed, MAX_MAGNITUDE)
    }

    /// The same, where values up to `largest` are not refused.
    pub fn scan_within(
        table: &mut Table,
        transform: Transform,
        missing: Missing,
        seed: u64,
        largest: f64,
    ) -> Result<TableStats> {
        table.enter(Space::transformed(transform, table.width()));
        table.space.weight_unit = 1.0;
        if table.weighted {
            let Heaviest { weight, fault } = table.run(&WeightCheck)?;
            if let Some((row, weight)) = fault {
                return Err(Error::Weight { row, weight });
            }
            table.space.weight_unit = two_to(-exponent_above(weight));
        }
        let mut stats = table.run(&Scan { missing, seed, largest, rows: table.len })?;
        stats.range.close_empty_columns();
        let is_empty = |&missing: &u64| missing == stats.left_out && missing > 0;
        match stats.fault {
            Some(fault) => Err(fault.into()),
            None if stats.members.rows > 0 => Ok(stats),
            None if stats.bystanders.rows > 0 => Err(Error::NoDirection),
            None => Err(Error::NoRows { empty_column: stats.missing.iter().position(is_empty) }),
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.members.incomplete > 0
    }

    /// Makes members of the bystanders.
    pub fn admit_bystanders(&mut self, table: &mut Table) -> Result<()> {
        self.members.merge(std::mem::take(&mut self.bystanders));
        table.run(&Recast::AdmitBystanders)
    }

    /// The members and the bystanders.
    pub fn labelled(&self) -> u64 {
        self.members.rows + self.bystanders.rows
    }

    pub fn total_weight(&self) -> f64 {
        let Tally { rows, weight, .. } = &self.members;
        if weight.value() > 0.0 { weight.value() } else { *rows as f64 }
    }

    /// What to multiply weights by for whole numbers whose sum fits a `u64`.
    pub fn fixed_point_weight(&self) -> f64 {
        two_to(61 - self.labelled().ilog2() as i32)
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
    /// The range of the rows in input units. The table must be as `stats` left it.
    pub fn of_input(table: &mut Table, stats: &TableStats) -> Result<Range> {
        if table.space.transform == Transform::None {
            return Ok(stats.range.clone());
        }
        let input = Space::transformed(Transform::None, table.width());
        let mut range = table.in_space(input, |table| table.run(&RangePass))?;
        range.close_empty_columns();
        Ok(range)
    }

    /// A column without any value counts as constant.
    fn close_empty_columns(&mut self) {
        for (low, high) in self.low.iter_mut().zip(&mut self.high).filter(|(low, high)| low > high)
        {
            (*low, *high) = (0.0, 0.0);
        }
    }

    fn resize(&mut self, len: usize) {
        self.low.resize(len, f64::INFINITY);
        self.high.resize(len, f64::NEG_INFINITY);
        self.least.resize(len, f64::INFINITY);
    }

    fn extend(&mut self, rows: &[f64], width: usize) {
        self.resize(padded(width));
        convert::extend_range(rows, &mut self.low, &mut self.high, &mut self.least);
    }
}

impl Merge for Range {
    fn merge(&mut self, other: Range) {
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
pub(crate) struct RangePass;

impl Pass for RangePass {
    type Reply = Range;

    fn run(&self, block: &mut Block, work: &mut Workspace, range: &mut Range) -> Result<()> {
        for rows in block.with_role(role::BYSTANDER).chunks(TILE) {
            block.rows.batches(rows, &mut work.exact, |_, batch| {
                range.extend(batch.values(), batch.width())
            });
        }
        Ok(())
    }
}

/// Checks the weights, and finds the largest.
#[derive(Serialize, Deserialize)]
pub(crate) struct WeightCheck;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Heaviest {
    weight: f64,
    fault: Option<(u64, f64)>,
}

merge_fields!(Heaviest: weight by f64::max, fault);

impl Pass for WeightCheck {
    type Reply = Heaviest;

    fn run(&self, block: &mut Block, _: &mut Workspace, reply: &mut Heaviest) -> Result<()> {
        let weights = block.rows.source.weights.unwrap_or_default();
        let mut rows = (block.rows.position..).zip(weights.iter().copied());
        let fault = rows.find(|(_, weight)| !(0.0..=MAX_MAGNITUDE).contains(weight));
        reply.merge(Heaviest { weight: weights.iter().copied().fold(0.0, f64::max), fault });
        Ok(())
    }
}

/// Checks and hashes every row, and gives it its role.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scan {
    missing: Missing,
    seed: u64,
    largest: f64,
    /// In the whole table.
    rows: u64,
}

impl Scan {
    /// Takes in rows from `first` on, of which some may be incomplete, weightless or all zeros. A row
    /// with gaps is no candidate yet. All its gaps get the same bits, so that its copies get the same hash.
    fn admit_singly(
        &self,
        block: &mut Block,
        first: usize,
        rows: &mut Matrix,
        stats: &mut TableStats,
    ) {
        let (width, transform) = (rows.width(), block.rows.space.transform);
        let admits_gaps = self.missing == Missing::Partial;
        // Whole-table transforms turn a value that they refuse into NaN.
        let gaps_may_be_faults = self.missing == Missing::Error
            || !matches!(transform, Transform::None | Transform::Curves);
        for (row, values) in (first..).zip(rows.rows_mut()) {
            let has_weight = block.rows.weight(row) >= LEAST_WEIGHT;
            let mut gaps = 0;
            if !convert::all_within(values, MAX_MAGNITUDE) {
                let mut too_large = false;
                for (value, missing) in values.iter_mut().zip(&mut stats.missing) {
                    let is_gap = value.is_nan();
                    gaps += usize::from(is_gap);
                    *missing += u64::from(is_gap & has_weight);
                    too_large |= value.abs() > self.largest;
                    *value = if is_gap { f64::NAN } else { *value };
                }
                if too_large || gaps_may_be_faults {
                    stats.fault.merge(block.rows.fault(row as u32, self.missing));
                }
            }
            if !has_weight || gaps == width || gaps > 0 && !admits_gaps {
                block.role[row] = role::ABSENT;
                stats.left_out += u64::from(has_weight);
                continue;
            }
            stats.range.extend(values, width);
            if transform.is_spherical() && (gaps > 0 || is_zero(values)) {
                block.role[row] = role::BYSTANDER;
                stats.bystanders.incomplete += u64::from(gaps > 0);
            } else if gaps > 0 {
                block.role[row] = role::UNTRIMMED;
                stats.members.incomplete += 1;
            }
        }
    }

    /// Counts the rows that get a label, their weight, and the members' copies.
    fn count(&self, block: &Block, stats: &mut TableStats) {
        let members = block.with_role(role::MEMBER);
        let hashes = Vec::from_iter(members.iter().map(|&row| block.hash[row as usize]));
        stats.count_min.add(&hashes, self.rows);
        let has_others = members.len() < block.rows.source.len();
        let bystanders = if has_others { block.bystanders() } else { Vec::new() };
        for (tally, rows) in [(&mut stats.members, members), (&mut stats.bystanders, bystanders)] {
            tally.rows += rows.len() as u64;
            for rows in rows.chunks(TILE).filter(|_| block.rows.source.weights.is_some()) {
                let weights = &block.rows.weights(rows)[..rows.len()];
                tally.weight.add(weights, &[1.0; TILE]);
                let least = weights.iter().copied().fold(f64::INFINITY, f64::min);
                stats.inverse_weight = stats.inverse_weight.max(least.recip());
            }
        }
    }
}

fn is_zero(row: &[f64]) -> bool {
    row.iter().all(|&value| value == 0.0)
}

impl Pass for Scan {
    type Reply = TableStats;

    fn run(&self, block: &mut Block, work: &mut Workspace, stats: &mut TableStats) -> Result<()> {
        let reader = block.rows;
        let hasher = RowHasher::new(reader.space.width, self.seed);
        stats.missing.resize(reader.space.width, 0);
        block.role[..reader.source.len()].fill(role::CANDIDATE);
        for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
            let weights = reader.weights(rows);
            let weighty = weights.iter().fold(true, |all, &weight| all & (weight >= LEAST_WEIGHT));
            reader.batches(rows, &mut work.exact, |lane, batch| {
                let first = rows[lane] as usize;
                let has_zeros = reader.space.transform.is_spherical() && batch.rows().any(is_zero);
                if weighty && !has_zeros && convert::all_within(batch.values(), MAX_MAGNITUDE) {
                    stats.range.extend(batch.values(), batch.width());
                } else {
                    self.admit_singly(block, first, batch, stats);
                }
                hasher.hash(batch, &mut block.hash[first..][..batch.len()]);
            });
        }
        let eligible = reader.source.eligible.unwrap_or_default();
        for (role, &eligible) in block.role.iter_mut().zip(eligible) {
            match eligible {
                0 => *role = (*role).min(role::UNTRIMMED),
                Source::KEPT if *role >= role::UNTRIMMED => {
                    (*role, stats.kept) = (role::KEPT, stats.kept + 1)
                }
                Source::KEPT => stats.unkept += 1,
                _ => {}
            }
        }
        self.count(block, stats);
        Ok(())
    }
}
