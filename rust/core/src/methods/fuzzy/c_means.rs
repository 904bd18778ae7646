//! The iteration of fuzzy c-means, on the table or on a sample.

use super::step::{Step, StepSums};
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::matrix::Matrix;
use crate::methods::Progress;
use crate::tuning::momentum;

/// Most fits end within this many iterations, and gain nothing from momentum.
const PLAIN_ITERATIONS: usize = 20;

pub(super) struct Solution {
    pub centres: Matrix,
    pub fuzziness: f64,
    pub objective: f64,
    pub progress: Progress,
}

/// Alternates memberships (eq. 10) and centres (eq. 11) of the potential-game paper, until the objective falls by a share of
/// `tolerance` or less. `sum_rows` finds all rows' memberships, and sums the rows by them.
pub(super) fn c_means(
    mut step: Step,
    tolerance: f64,
    max_iter: usize,
    mut sum_rows: impl FnMut(&Step) -> Result<StepSums>,
) -> Result<Solution> {
    let mut momentum = Momentum::new(&step.centres);
    let mut lowest = f64::INFINITY;
    let mut iterations = 0;
    loop {
        let sums = sum_rows(&step)?;
        let mut objective = sums.objective.value();
        let stalled = lowest - objective <= tolerance * objective;
        let converged = stalled && momentum.is_off();
        if converged || iterations == max_iter {
            let progress = Progress { iterations, converged };
            if !converged && objective > lowest {
                // The limit fell on a push that overshot.
                step.move_to(momentum.plain);
                objective = sum_rows(&step)?.objective.value();
            }
            let Step { centres, fuzziness, .. } = step;
            return Ok(Solution { centres, fuzziness, objective, progress });
        }
        iterations += 1;
        momentum.count_step(!stalled && iterations >= PLAIN_ITERATIONS);
        if objective > lowest {
            step.move_to(momentum.plain.clone());
        } else {
            step.move_to(momentum.ahead_of(step.next_centres(&sums)));
            lowest = objective;
        }
    }
}

/// On rows without clear clusters the centres take thousands of small steps in the same direction,
/// so they are pushed ahead. A push that raises the objective is taken back, and only a plain step
/// can end the fit.
struct Momentum {
    /// The last centres, before they were pushed.
    plain: Matrix,
    /// The good steps in a row.
    streak: f64,
}

impl Momentum {
    fn new(centres: &Matrix) -> Momentum {
        Momentum { plain: centres.clone(), streak: 0.0 }
    }

    fn is_off(&self) -> bool {
        self.streak == 0.0
    }

    fn count_step(&mut self, good: bool) {
        self.streak = if good { self.streak + 1.0 } else { 0.0 };
    }

    fn ahead_of(&mut self, mut centres: Matrix) -> Matrix {
        let before = std::mem::replace(&mut self.plain, centres.clone());
        let push = momentum(self.streak);
        approach(centres.values_mut(), before.values(), -push);
        centres
    }
}
