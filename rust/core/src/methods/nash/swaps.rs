//! The search among equilibria: move one whole centre, repair by best response, and keep the
//! result if the sum of squares fell. This is Fränti's random swap, with informed choices.

use super::game::{Board, Game, Position};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;
use crate::team::Team;

/// A repair is given up when this many more rounds like its last could not make the swap pay.
const HOPEFUL_ROUNDS: f64 = 12.0;

/// Running means gather rounding, which could keep a repair going for ever.
const MOST_ROUNDS: usize = 200;

/// A swap must lower the sum of squares to this share, or it may be the same clustering again.
const BETTER: f64 = 1.0 - 1e-9;

/// If a larger board keeps this share of the cost after repair, hardly a row is near a boundary.
/// The smaller board then saw the clusters clearly, and its search need not be repeated.
const CONFIRMED: f64 = 1.0 - 2e-5;

/// When to stop trying swaps.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub work: u64,
    /// Failed swaps in a row.
    pub failures: usize,
    /// Whether the start is the result of a search on a smaller board.
    pub searched: bool,
}

impl Budget {
    pub const NONE: Budget = Budget { work: 0, failures: 0, searched: true };
}

/// The sum of squares and the means of the best equilibrium found from `start`.
pub(super) fn explore(
    board: &Board,
    start: &Matrix,
    budget: Budget,
    rng: &mut Rng,
    team: &Team,
) -> Result<(f64, Matrix)> {
    let mut game = Game::new(board, start, team)?;
    let first_cost = game.position.cost;
    repair(&mut game, f64::INFINITY)?;
    let confirmed = budget.searched && game.position.cost > first_cost * CONFIRMED;
    let (last_work, mut failures) = (if confirmed { 0 } else { game.work + budget.work }, 0);
    'search: while failures < budget.failures && game.work < last_work {
        let (best, prospects) = (game.position.clone(), Prospects::new(board, &game.position));
        failures = 0;
        while failures < budget.failures && game.work < last_work {
            let Some((cluster, founder)) = prospects.propose(rng) else { break 'search };
            game.relocate(cluster, founder);
            repair(&mut game, best.cost)?;
            if game.position.cost < best.cost * BETTER && game.recount() < best.cost * BETTER {
                break;
            }
            game.restore(&best);
            failures += 1;
        }
    }
    game.wake_all();
    repair(&mut game, f64::INFINITY)?;
    Ok((game.recount(), game.position.means.points))
}

/// Plays rounds until no row moves, or the cost has no hope of getting under `goal`.
fn repair(game: &mut Game, goal: f64) -> Result<()> {
    let mut last_gain = 0.0;
    for _ in 0..MOST_ROUNDS {
        let gain = game.round()?;
        if gain == 0.0 || gain < last_gain && game.position.cost - HOPEFUL_ROUNDS * gain > goal {
            break;
        }
        last_gain = gain;
    }
    Ok(())
}

/// Where a centre would be least missed, and where one is most wanted.
struct Prospects {
    /// Per cluster, the cost of sending its rows to their rivals.
    losses: Vec<f64>,
    /// Per cluster, its sum of squares, or 0 if it is one row.
    errors: Vec<f64>,
    /// The running total of `errors`.
    totals: Vec<f64>,
    /// Per cluster, its rows and their parts of that sum.
    members: Vec<Vec<(usize, f64)>>,
}

impl Prospects {
    fn new(board: &Board, position: &Position) -> Prospects {
        let clusters = position.means.points.len();
        let mut losses = vec![0.0; clusters];
        let mut members = Vec::from_iter(
            (0..clusters).map(|cluster| Vec::with_capacity(position.members[cluster] as usize)),
        );
        for (row, weight) in board.sample.weights.iter().enumerate() {
            let [stay, join] = [position.stay[row], position.join[row]]
                .map(|root| weight * f64::from(root).powi(2));
            losses[position.labels[row] as usize] += join - stay;
            members[position.labels[row] as usize].push((row, stay));
        }
        let error = |rows: &Vec<(usize, f64)>| {
            if rows.len() > 1 { rows.iter().map(|row| row.1).sum() } else { 0.0 }
        };
        let errors: Vec<f64> = members.iter().map(error).collect();
        let mut totals = errors.clone();
        (1..clusters).for_each(|cluster| totals[cluster] += totals[cluster - 1]);
        Prospects { losses, errors, totals, members }
    }

    /// A cluster to dissolve, and a row of another to found it anew.
    ///
    /// Each cluster wins a tournament of random size. Large ones make the obvious swaps early, and
    /// small ones leave every swap possible.
    fn propose(&self, rng: &mut Rng) -> Option<(usize, usize)> {
        let clusters = self.members.len();
        let entrants =
            |rng: &mut Rng| 0..1usize << rng.below((clusters / 4).max(1).ilog2() as usize + 1);
        let total = Some(self.totals[clusters - 1]).filter(|&total| total > 0.0 && clusters > 1)?;
        let hosts = entrants(rng).map(|_| {
            let share = rng.uniform() * total;
            self.totals[..clusters - 1].partition_point(|&reached| reached <= share)
        });
        let host = hosts
            .max_by(|&a, &b| self.errors[a].total_cmp(&self.errors[b]))
            .filter(|&host| self.errors[host] > 0.0)?;
        let others = entrants(rng).map(|_| (host + 1 + rng.below(clusters - 1)) % clusters);
        let cluster = others.min_by(|&a, &b| self.losses[a].total_cmp(&self.losses[b]))?;
        let founder = rng.weighted(self.members[host].iter().map(|row| row.1))?;
        Some((cluster, self.members[host][founder].0))
    }
}
