//! Changing the roles that the scan gave the rows.

use super::quantiles::{SCORES, scores};
use crate::error::Result;
use crate::table::{Block, Pass, RowState, Workspace, role};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) enum Recast {
    /// Makes members of the bystanders.
    AdmitBystanders,
    /// Makes a candidate of every eligible row. It must come before any are trimmed.
    AdmitIncomplete,
    /// Trims the rows whose score is over this.
    TrimAbove(f32),
}

impl Pass for Recast {
    type Reply = ();

    fn state(&self) -> Option<RowState> {
        matches!(self, Recast::TrimAbove(_)).then_some(SCORES)
    }

    fn run(&self, block: &mut Block, _: &mut Workspace, _: &mut ()) -> Result<()> {
        let eligible = block.rows.source.eligible;
        for row in block.with_role(role::BYSTANDER).into_iter().map(|row| row as usize) {
            let old = block.role[row];
            let may_lead =
                old >= role::UNTRIMMED && eligible.is_none_or(|eligible| eligible[row] > 0);
            block.role[row] = match *self {
                Recast::AdmitBystanders => old.max(role::MEMBER),
                Recast::AdmitIncomplete if may_lead => old.max(role::CANDIDATE),
                Recast::TrimAbove(limit) if old < role::KEPT && scores(block)[row] > limit => {
                    old.min(role::MEMBER)
                }
                _ => old,
            };
        }
        Ok(())
    }
}
