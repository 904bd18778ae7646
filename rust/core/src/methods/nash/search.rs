//! The search among equilibria: move one whole centre, repair by best response, keep it if the
//! sum of squares fell.

use super::game::{Board, Game, Position};
use super::tune;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::context::{Context, SAMPLE_VALUES};
use crate::methods::seeding::{Seeder, greedy_trials};
use crate::random::Rng;
use crate::rows::Table;
use crate::rows::projection::{leading_directions, lift};
use crate::team::Team;

/// Centres from which the full table is close to a good equilibrium.
pub(super) fn search(table: &mut Table, context: &Context, effort: f64) -> Result<Matrix> {
    let t = std::time::Instant::now();
    let (clusters, width, rows) = (context.clusters, table.width(), context.census.rows as usize);
    let whole = context.pilot.complete || rows <= tune("WHOLE", 6144.0) as usize && rows * width <= SAMPLE_VALUES;
    let mut basis = None;
    let boards = if whole {
        vec![Board::new(context.pilot.everything(table)?)]
    } else {
        let size = (tune("PERK", 48.0) as usize * clusters).max(tune("LEAST", 2048.0) as usize);
        let design = context.design(table, &context.pilot, size)?;
        let rank = if clusters <= 32 { tune("RANK1", 32.0) } else { tune("RANK2", 48.0) } as usize;
        if width > 2 * rank {
            let boost = (512.0 / size as f64).min(SAMPLE_VALUES as f64 / (width * size) as f64);
            let glimpse = design.draw(table, boost, None)?.sample(boost);
            basis = Some(leading_directions(&glimpse.rows, rank)).filter(|basis| !basis.is_empty());
        }
        let room = SAMPLE_VALUES / basis.as_ref().map_or(width, Matrix::len) / 2;
        let top = (tune("TOP", 4.0) * effort.max(1.0)).min(room as f64 / size as f64);
        let draw = design.draw(table, top.max(1.0), basis.as_ref())?;
        let boosts = if top > 2.0 { vec![1.0, top] } else { vec![1.0] };
        boosts.into_iter().map(|boost| Board::new(draw.sample(boost))).collect()
    };
    if tune("TRACE", 0.0) > 0.0 { eprintln!("sampled {:?} {:?}", boards.iter().map(Board::len).collect::<Vec<_>>(), t.elapsed()); }
    let (team, seed, first) = (table.team, context.seed, &boards[0]);
    let seeder = Seeder::new(&first.sample);
    let chains = if effort == 0.0 { 1 } else { 2 * effort.sqrt().ceil() as usize };
    let share = 2.0 * effort / chains as f64;
    let budget = (share * if whole { tune("WB", 40e6) } else { tune("SB", 10e6) }) as u64;
    let patience = (share * (tune("P0", 4.0) + tune("P1", 4.0) * clusters as f64 + tune("P2", 0.5) * (clusters * clusters) as f64)) as usize;
    let found = team.map(chains, first.len() * clusters > 2000, |chain| {
        let mut rng = Rng::new(seed, chain);
        let seeds = seeder.seed(clusters, greedy_trials(clusters), &mut rng, team)?;
        let mut position = explore(first, &first.sample.rows.select(&seeds), budget, patience, &mut rng, team)?;
        for board in &boards[1..] {
            position = explore(board, &position.means.points, (budget as f64 * tune("B2", 0.0)) as u64, patience, &mut rng, team)?;
        }
        Ok(position)
    })?;
    if tune("TRACE", 0.0) > 0.0 { eprintln!("searched {:?}", t.elapsed()); }
    let best = found.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)).map(|best| best.means.points).unwrap_or_default();
    Ok(basis.map_or_else(|| best.clone(), |basis| lift(&best, &basis)))
}

fn explore(board: &Board, start: &Matrix, budget: u64, patience: usize, rng: &mut Rng, team: &Team) -> Result<Position> {
    let t = std::time::Instant::now();
    let mut game = Game::new(board, start, team)?;
    descend(&mut game, f64::INFINITY)?;
    let (mut best, mut prospects) = (game.position.clone(), Prospects::new(board, &game.position));
    let (mut failures, mut trials, mut wins, c0) = (0, 0, 0, best.cost);
    let budget = budget + game.work;
    while game.work < budget && failures < patience {
        let Some((cluster, founder)) = prospects.propose(board, &game, rng) else { break };
        game.relocate(cluster, founder);
        trials += 1;
        if descend(&mut game, best.cost)? {
            game.recount();
        }
        if game.position.cost < best.cost * (1.0 - 1e-9) {
            (failures, prospects) = (0, Prospects::new(board, &game.position));
            best.clone_from(&game.position);
            wins += 1;
        } else {
            failures += 1;
            game.restore(&best);
        }
    }
    game.wake_all();
    descend(&mut game, f64::INFINITY)?;
    if tune("TRACE", 0.0) > 0.0 { eprintln!("explore trials {trials} wins {wins} ratio {} work {} {:?}", game.position.cost / c0, game.work, t.elapsed()); }
    Ok(game.position)
}

/// Plays rounds until no row moves, or until the cost has no hope of getting under `goal`.
fn descend(game: &mut Game, goal: f64) -> Result<bool> {
    let mut last = 0.0;
    for _ in 0..200 {
        let gain = game.round()?;
        if gain == 0.0 {
            break;
        }
        if gain < last && game.position.cost - tune("HOPE", 8.0) * gain > goal {
            return Ok(false);
        }
        last = gain;
    }
    Ok(game.position.cost < goal * (1.0 - 1e-9))
}

/// Where a centre is least missed and most wanted.
struct Prospects {
    /// Per cluster, the cost of sending its rows to their rivals.
    losses: Vec<f64>,
    /// Per cluster, its sum of squares.
    errors: Vec<f64>,
    rows: Vec<Vec<u32>>,
}

impl Prospects {
    fn new(board: &Board, position: &Position) -> Prospects {
        let clusters = position.means.points.len();
        let mut prospects = Prospects { losses: vec![0.0; clusters], errors: vec![0.0; clusters], rows: vec![Vec::new(); clusters] };
        for (row, weight) in board.sample.weights.iter().enumerate() {
            let (cluster, stay, join) = (position.labels[row] as usize, f64::from(position.stay[row]), f64::from(position.join[row]));
            prospects.losses[cluster] += weight * (join * join - stay * stay);
            prospects.errors[cluster] += weight * stay * stay;
            prospects.rows[cluster].push(row as u32);
        }
        prospects
    }

    fn propose(&self, board: &Board, game: &Game, rng: &mut Rng) -> Option<(usize, usize)> {
        let clusters = self.rows.len();
        let splittable = |cluster: usize| if game.members(cluster) > 1 { self.errors[cluster].max(0.0) } else { 0.0 };
        let size = |rng: &mut Rng| (clusters as f64 * tune("TOUR", 0.5)).max(1.0).powf(rng.uniform()).round() as usize;
        let entrants = size(rng);
        let hosts = (0..entrants).filter_map(|_| rng.weighted((0..clusters).map(splittable)));
        let host = hosts.max_by(|&a, &b| self.errors[a].total_cmp(&self.errors[b])).filter(|_| clusters > 1)?;
        let entrants = size(rng);
        let others = (0..entrants).map(|_| (host + 1 + rng.below(clusters - 1)) % clusters);
        let cluster = others.min_by(|&a, &b| self.losses[a].total_cmp(&self.losses[b]))?;
        let costs = self.rows[host].iter().map(|&row| board.sample.weights[row as usize] * f64::from(game.position.stay[row as usize]).powi(2));
        Some((cluster, self.rows[host][rng.weighted(costs)?] as usize))
    }
}
