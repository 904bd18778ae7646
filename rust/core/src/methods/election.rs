//! The passes of the methods whose prototypes are rows. Several restarts share each pass, so a
//! row is read and packed once for all of them.

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Probe;
use crate::kernel::sums::{Grid, Sums, Total};
use crate::kernel::{TILE, distance};
use crate::rows::block::{Block, role};
use crate::rows::reader::Workspace;
use crate::rows::table::Pass;
use serde::{Deserialize, Serialize};

/// Rows that serve as prototypes.
#[derive(Clone)]
pub(crate) struct Prototypes {
    pub points: Matrix,
    pub hashes: Vec<u64>,
}

impl Prototypes {
    pub fn replace(&mut self, cluster: usize, winner: &Nominee) {
        self.points[cluster].copy_from_slice(&winner.values);
        self.hashes[cluster] = winner.hash;
    }
}

/// The best row so far for some place. A tie goes to the higher hash.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Nominee {
    pub score: f64,
    pub hash: u64,
    /// Empty until a row is nominated.
    pub values: Vec<f64>,
}

impl Nominee {
    pub(super) const NOBODY: Nominee =
        Nominee { score: f64::NEG_INFINITY, hash: 0, values: Vec::new() };

    #[inline]
    pub(super) fn challenge(&mut self, score: f64, hash: u64, values: &[f64]) {
        if score >= self.score && (score > self.score || hash > self.hash) {
            (self.score, self.hash) = (score, hash);
            self.values.clear();
            crate::memory::reserve(&mut self.values, values.len());
            self.values.extend_from_slice(values);
        }
    }
}

pub(super) fn merge_nominees(into: &mut Vec<Nominee>, other: &[Nominee]) {
    into.resize(into.len().max(other.len()), Nominee::NOBODY);
    into.iter_mut()
        .zip(other)
        .for_each(|(ours, theirs)| ours.challenge(theirs.score, theirs.hash, &theirs.values));
}

/// One restart's clusters, and a point per cluster that its rows are measured against.
#[derive(Serialize, Deserialize)]
pub(crate) struct Contest {
    probe: Probe,
    aims: Matrix,
    /// What a row's distance from its aim is compared with, if not its cluster's point.
    holders: Option<Matrix>,
}

impl Contest {
    pub fn new(points: &Matrix, aims: Matrix) -> Contest {
        Contest { probe: Probe::new(points), aims, holders: None }
    }

    pub fn against(self, holders: Matrix) -> Contest {
        Contest { holders: Some(holders), ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    /// Each cluster's candidate farthest from its aim.
    Farthest,
    /// Each cluster's candidate nearest to its aim.
    Nearest,
    /// Each cluster's sums.
    Sums(Grid),
    /// The voters' sum of squares to their nearest points.
    Cost,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub winners: Vec<Nominee>,
    pub sums: Sums,
    pub cost: Total,
}

/// Assigns each row to its nearest point in every contest, and answers one question for each.
#[derive(Serialize, Deserialize)]
pub(crate) struct Poll {
    pub contests: Vec<Contest>,
    pub question: Question,
}

impl Pass for Poll {
    const NAME: &str = "poll";
    const SCREENS: bool = true;
    type Reply = Vec<Answer>;

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        answers: &mut Vec<Answer>,
    ) -> Result<()> {
        answers.resize_with(self.contests.len(), Answer::default);
        let (role, sign) = match self.question {
            Question::Farthest => (role::CANDIDATE, 1.0),
            Question::Nearest => (role::CANDIDATE, -1.0),
            Question::Sums(_) => (role::MEMBER, 0.0),
            Question::Cost => (role::VOTER, 0.0),
        };
        let mut distances = [0.0; TILE];
        for rows in block.with_role(role).chunks(TILE) {
            block.team.check()?;
            block.rows.pack(rows, work);
            block.rows.exact(rows, &mut work.exact);
            let weights = block.rows.weights(rows);
            for (contest, answer) in self.contests.iter().zip(answers.iter_mut()) {
                block.rows.screen(rows, &contest.probe, None, work);
                let points = &contest.probe.points;
                let mut labels = work.screen.first;
                work.screen.settle_doubts(0, &work.exact, points, &mut labels);
                if let Question::Sums(grid) = &self.question {
                    answer.sums.add_rows(grid, &work.exact, &labels, &weights);
                    continue;
                }
                if let Question::Cost = self.question {
                    distance::to_labelled(&work.exact, &labels, points, &mut distances);
                    answer.cost.add(&distances[..rows.len()], &weights);
                    continue;
                }
                let holders = contest.holders.as_ref().unwrap_or(points);
                distance::beyond_labelled(
                    &work.exact,
                    &labels,
                    holders,
                    &contest.aims,
                    &mut distances,
                );
                answer.winners.resize(points.len(), Nominee::NOBODY);
                for lane in 0..rows.len() {
                    let (winner, score) =
                        (&mut answer.winners[labels[lane] as usize], sign * distances[lane]);
                    if score >= winner.score {
                        winner.challenge(score, block.hash[rows[lane] as usize], &work.exact[lane]);
                    }
                }
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Vec<Answer>, other: Vec<Answer>) {
        into.resize_with(self.contests.len(), Answer::default);
        for (ours, theirs) in into.iter_mut().zip(other) {
            merge_nominees(&mut ours.winners, &theirs.winners);
            ours.sums.merge(&theirs.sums, 1);
            ours.cost.merge(&theirs.cost);
        }
    }
}
