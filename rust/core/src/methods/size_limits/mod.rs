//! Limits on the clusters' sizes, as a price per cluster.
//!
//! The best assignment to given centres under size limits is to the nearest, after each cluster's price is
//! added to its squared distance (Aurenhammer, Hoffmann and Aronov). So the model keeps the prices, and
//! labels new rows as it did the old.
//!
//! From a `start`, `rounds` bring the rows near a boundary into a `market`. There Lloyd steps (`descent`) alternate
//! with the `transport` problem that sets the prices, on each row's short list of clusters. Last, `settle` makes
//! split rows whole, and `annealing` meets the limits if those are too heavy.

mod annealing;
pub(crate) mod boundary;
mod bounds;
mod descent;
mod lists;
mod market;
mod moments;
mod refusal;
mod rounds;
mod settle;
mod start;
mod transport;

use super::kmeans::{self, Nash, Start};
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::methods::assign::assign;
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, PrototypeKind};
use crate::nearest::Rule;
use crate::nearest::priced::Offer;
use crate::table::{Sphere, Table};
use boundary::{Boundary, units_per_weight};
use bounds::{Bounds, Units};
use rounds::Rounds;
use start::Starter;

/// The least and the greatest share of the weight that a cluster may have.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimits {
    /// From 0 to 1/k.
    pub least: f64,
    /// From 1/k to 1.
    pub most: f64,
}

/// For a pass that only labels.
const NO_ROWS: (usize, f64) = (0, 0.0);

/// More clusters than this are never equal by chance, so their fit without limits is only a start.
const MANY_CLUSTERS: usize = 64;
const START_TOLERANCE: f64 = 1e-3;

/// Centres, and what each adds to a row's squared distance.
#[derive(Clone)]
struct Priced {
    centres: Matrix,
    prices: Vec<f64>,
}

impl Priced {
    fn free(centres: Matrix) -> Priced {
        Priced { prices: vec![0.0; centres.len()], centres }
    }

    fn cost(&self, offer: Offer) -> f64 {
        offer.distance + self.prices[offer.cluster as usize]
    }
}

/// What `NashKMeans` is asked for under limits.
pub(crate) struct Request {
    pub limits: SizeLimits,
    pub effort: f64,
    pub tolerance: f64,
    /// Those of the model that the fit starts from.
    pub prices: Option<Vec<f64>>,
}

/// The equilibrium without limits, if it is within them, and otherwise one under prices.
pub(crate) fn fit(
    table: &mut Table,
    prepared: &mut Prepared,
    start: Option<Start>,
    request: Request,
) -> Result<Clustering> {
    let Request { limits, effort, tolerance, prices } = request;
    if prepared.stats.bystanders.incomplete > 0 {
        return Err(Error::Invalid(
            "under this scale a row with a gap takes no part in the fit, so size limits could not count it; \
             fill the gaps, or pass missing=\"skip\"".into(),
        ));
    }
    let given = start.as_ref().map(|start| start.points(table, prepared)).transpose()?;
    let is_searched = start.is_none();
    let is_rough =
        is_searched && prepared.clusters > MANY_CLUSTERS && limits.are_equal(prepared.clusters);
    let algorithm = Nash::Auto {
        effort,
        tolerance: if is_rough { tolerance.max(START_TOLERANCE) } else { tolerance },
    };
    let mut free = kmeans::fit(table, prepared, start, &algorithm)?;
    // Rows of zeros count towards the limits.
    if prepared.stats.bystanders.rows > 0 {
        prepared.admit_bystanders(table)?;
        free.sums = assign(table, &free.points, &prepared.format)?;
    }
    let (prepared, k) = (&*prepared, free.points.len());
    if k < prepared.clusters || k == 1 {
        return Ok(free);
    }
    let label =
        |table: &mut Table, priced: &Priced| table.run(&Boundary::new(priced, prepared, NO_ROWS));
    let labelled = label(table, &Priced::free(free.points.clone()))?;
    let (total, rows): (Units, _) = (labelled.sizes.iter().sum(), prepared.stats.members.rows);
    let weigh_alike = labelled.heaviest.checked_mul(rows as Units) == Some(total);
    if weigh_alike {
        limits.check_rows(k, rows)?;
    }
    let goal = Bounds::new(limits, k, total, if weigh_alike { labelled.heaviest } else { 1 });
    let size =
        |cluster: usize| free.sums.weight(&prepared.format, cluster) * units_per_weight(prepared);
    if !is_rough
        && goal.allow(&Vec::from_iter((0..k).map(|cluster| size(cluster).round() as Units)))
    {
        // The pass above broke ties in another way.
        return Ok(Clustering { sums: assign(table, &free.points, &prepared.format)?, ..free });
    }
    let centres = given.filter(|given| given.len() == k).unwrap_or(free.points);
    // The earlier model, if it keeps these rows within the limits too.
    let mut earlier = None;
    if let Some(prices) = prices.filter(|prices| prices.len() == k) {
        let priced = Priced { centres: centres.clone(), prices };
        let labelled = label(table, &priced)?;
        earlier = Some((priced, (goal.total_penalty(&labelled.sizes), labelled.cost.value())));
    }
    let (start, near_share) = match &earlier {
        Some((priced, (0.0, _))) => (priced.clone(), 0.0),
        _ => {
            let starter = Starter { prepared, limits, sphere: Sphere::of(&table.space) };
            starter.start(
                table,
                centres,
                goal.misplaced(&labelled.sizes),
                is_searched.then_some(effort),
            )?
        }
    };
    // Rounding a split row then rarely takes a cluster out of the limits.
    let aim = if weigh_alike { goal } else { goal.narrowed(total / rows as Units, k) };
    let rounds = Rounds { prepared, aim, goal, tolerance };
    let (mut priced, mut labelled, progress) =
        rounds.run(table, start, (near_share * rows as f64) as usize)?;
    // Settling whole rows can lose more than the steps gained.
    let standing = (goal.total_penalty(&labelled.sizes), labelled.cost.value());
    if let Some((earlier, _)) = earlier.filter(|earlier| earlier.1 < standing) {
        (labelled, priced) = (label(table, &earlier)?, earlier);
    }
    if !goal.allow(&labelled.sizes) && (!goal.are_equal || labelled.sizes.contains(&0)) {
        return Err(refusal::not_found(
            &labelled.sizes,
            &goal,
            prepared.extent.spacing_bits(&table.space),
        ));
    }
    let Priced { centres: points, prices } = priced;
    Ok(Clustering {
        points,
        sums: labelled.sums,
        kind: PrototypeKind::Mean,
        rule: Rule::Priced(prices),
        progress,
    })
}
