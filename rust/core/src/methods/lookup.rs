//! Finding particular rows: those nearest to a start, and those with the prototypes' hashes.

use super::election::{Nominee, Prototypes, merge_nominees};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::squared;
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::random::Prehashed;
use crate::rows::Table;
use crate::rows::block::{Block, role};
use crate::rows::reader::Workspace;
use crate::rows::table::Pass;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Points that keep wanting the same rows are placed one per pass. After this many passes each
/// chooses from its own share of the rows instead.
const CONTESTED_PASSES: usize = 8;

/// Distinct candidate rows, one near each point. Earlier points choose first, and points are left
/// out once the candidates run out.
pub(crate) fn snap(table: &mut Table, points: &Matrix) -> Result<Prototypes> {
    let mut found = Prototypes { points: points.clone(), hashes: vec![0; points.len()] };
    let (mut waiting, mut placed) = (Vec::from_iter(0..points.len()), Vec::new());
    for pass in 0.. {
        let (taken, shared_out) = (found.points.select(&placed), pass >= CONTESTED_PASSES);
        let nearest = table.run(&Snap { points: points.select(&waiting), taken, shared_out })?;
        let (before, mut nearest) = (waiting.len(), nearest.iter());
        waiting.retain(|&point| {
            let Some(row) = nearest.next().filter(|row| !row.values.is_empty()) else {
                return true;
            };
            let taken =
                placed.iter().any(|&other| squared(&found.points[other], &row.values) == 0.0);
            if !taken {
                found.replace(point, row);
                placed.push(point);
            }
            taken
        });
        if waiting.is_empty() || waiting.len() == before {
            break;
        }
    }
    let kept =
        Vec::from_iter((0..points.len()).filter(|point| waiting.binary_search(point).is_err()));
    let hashes = kept.iter().map(|&point| found.hashes[point]).collect();
    Ok(Prototypes { points: found.points.select(&kept), hashes })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Snap {
    points: Matrix,
    /// Rows at no distance from these are not free, even if their input values differ.
    taken: Matrix,
    shared_out: bool,
}

impl Pass for Snap {
    const NAME: &str = "snap";
    type Reply = Vec<Nominee>;

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        nearest: &mut Vec<Nominee>,
    ) -> Result<()> {
        let count = self.points.len();
        nearest.resize(count, Nominee::NOBODY);
        let mut to_taken = Vec::new();
        for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
            block.team.check()?;
            block.rows.distances(rows, &self.points, work);
            work.columns.distances(&self.taken, &mut to_taken);
            let free = |&lane: &usize| to_taken.iter().all(|lanes| lanes[lane] > 0.0);
            for lane in (0..rows.len()).filter(free) {
                let hash = block.hash[rows[lane] as usize];
                let owner = (hash % count as u64) as usize;
                for point in if self.shared_out { owner..owner + 1 } else { 0..count } {
                    nearest[point].challenge(-work.distances[point][lane], hash, &work.exact[lane]);
                }
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Vec<Nominee>, other: Vec<Nominee>) {
        merge_nominees(into, &other);
    }
}

/// Finds a candidate row with each of these hashes: its position and its input values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Locate {
    pub hashes: Vec<u64>,
}

type Located = (u64, Vec<f64>);

/// Scaling can make different rows equal. The largest stands for them, and then its first copy.
fn keep_better(kept: &mut Located, other: Located) {
    let order = by_coordinates(&other.1, &kept.1).then(kept.0.cmp(&other.0));
    if !other.1.is_empty() && order.is_gt() {
        *kept = other;
    }
}

impl Pass for Locate {
    const NAME: &str = "locate";
    type Reply = Vec<Located>;

    fn run(&self, block: &mut Block, work: &mut Workspace, found: &mut Vec<Located>) -> Result<()> {
        found.resize(self.hashes.len(), (u64::MAX, Vec::new()));
        let places: HashMap<u64, usize, Prehashed> = self.hashes.iter().copied().zip(0..).collect();
        let mut matches = block.with_role(role::CANDIDATE);
        matches.retain(|&row| places.contains_key(&block.hash[row as usize]));
        for rows in matches.chunks(TILE) {
            work.exact.reshape(rows.len(), block.rows.space.width);
            block.rows.source.read(rows, &mut work.exact);
            for (&row, values) in rows.iter().zip(work.exact.rows()) {
                // Adding zero turns -0.0 into 0.0.
                let values = values.iter().map(|value| value + 0.0).collect();
                keep_better(
                    &mut found[places[&block.hash[row as usize]]],
                    (block.rows.position + u64::from(row), values),
                );
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Vec<Located>, other: Vec<Located>) {
        into.resize(self.hashes.len(), (u64::MAX, Vec::new()));
        into.iter_mut().zip(other).for_each(|(ours, theirs)| keep_better(ours, theirs));
    }
}
