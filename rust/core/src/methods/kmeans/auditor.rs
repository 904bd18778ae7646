//! The driver's side of the audits, which chooses the cheapest proof that the rows' bounds allow.

use super::audit::{Audit, Changes};
use super::moves::Slack;
use super::neighbours::Neighbours;
use crate::error::Result;
use crate::hartigan::Means;
use crate::hartigan::hamerly::{self, Change};
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::runtime::Executor;
use crate::tuning::nearest::BOUND_REACH;

/// A cluster is far from its mark if that could take this share of a typical row's slack. More searches fewer
/// clusters, and sends more rows to the search of all. If the second figure's share are far, all rows go there.
const FAR_SLACK: f64 = 0.25;
const MOST_FAR: f64 = 0.7;

/// What has changed since the rows' bounds were made.
pub(super) struct Auditor {
    marks: Means,
    has_lists: bool,
    /// The clusters that have changed since the last audit.
    touched: Vec<bool>,
    /// How far a typical row's bound on its unlisted clusters is above its cost.
    slack: f64,
    neighbours_help: bool,
}

impl Auditor {
    /// The first bounds are on plain distances to these points, as to clusters of infinite weight.
    pub fn new(first: Matrix, list_len: usize) -> Auditor {
        let mut marks = Means::new(first, false, None);
        marks.inverse_weight.fill(0.0);
        let touched = vec![true; marks.len()];
        Auditor { marks, has_lists: list_len > 0, touched, slack: 0.0, neighbours_help: true }
    }

    pub fn touch(&mut self, clusters: &[usize]) {
        clusters.iter().for_each(|&cluster| self.touched[cluster] = true);
    }

    pub fn note(&mut self, slack: Slack) {
        self.slack = slack.typical().unwrap_or(self.slack);
    }

    /// The next audit, of these means.
    pub fn next(&mut self, means: &Means, typical_cost: f64, executor: &Executor) -> Result<Audit> {
        let all = Vec::from_iter(0..means.len());
        if !self.has_lists {
            let update = hamerly::bound_update(&self.marks, means);
            self.mark(means, &all);
            return Ok(Audit::Hamerly(update));
        }
        let touched = std::mem::replace(&mut self.touched, vec![false; means.len()]);
        if self.neighbours_help {
            if let Some(neighbours) =
                Neighbours::find(means, BOUND_REACH * typical_cost as f32, executor)?
            {
                self.mark(means, &all);
                return Ok(Audit::Neighbours(neighbours));
            }
            self.neighbours_help = false;
        }
        let changes = Vec::from_iter(all.iter().map(|&c| Change::between(&self.marks, means, c)));
        let reach = FAR_SLACK * self.slack;
        let (near, far): (Vec<usize>, Vec<usize>) =
            all.iter().partition(|&&c| changes[c].at(typical_cost.sqrt()) <= reach);
        if self.slack == 0.0 || far.len() as f64 > MOST_FAR * means.len() as f64 {
            self.mark(means, &all);
            return Ok(Audit::Everything);
        }
        self.mark(means, &far);
        let change = near.iter().fold(Change::NONE, |all, &cluster| all.and(changes[cluster]));
        let centres = (!far.is_empty()).then(|| {
            let points = means.points.select(&far);
            let centres = PackedCentres::for_gathering(&points, PackedCentres::bytes_pay(&points));
            means.weighing(centres, far.iter().copied())
        });
        Ok(Audit::Changes(Box::new(Changes { touched, far, centres, change })))
    }

    fn mark(&mut self, means: &Means, clusters: &[usize]) {
        for &cluster in clusters {
            self.marks.points[cluster].copy_from_slice(&means.points[cluster]);
            self.marks.inverse_weight[cluster] = means.screened_inverse_weight(cluster);
        }
    }
}
