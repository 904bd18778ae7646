//! Limits on the clusters' sizes, as a price per cluster.
//!
//! The best assignment to given centres under size limits is to the nearest, after each cluster's price is
//! added to its squared distance (Aurenhammer, Hoffmann and Aronov). So the model keeps the prices, and
//! labels new rows as it did the old. Lloyd steps alternate with the `transport` problem that sets them.

mod arcs;
pub(crate) mod boundary;
mod bounds;
mod rounding;
mod rounds;
mod search;
mod settle;
mod subproblem;
mod transport;

use super::kmeans::{self, Nash, Start};
use crate::error::{Error, Result};
use crate::kernel::distance::squared;
use crate::methods::assign::assign;
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, PrototypeKind};
use crate::nearest::Rule;
use crate::table::Table;
use boundary::{Boundary, units_per_weight};
use bounds::{Bounds, Units};
use rounds::Rounds;
use search::CoresetSearch;
use subproblem::Priced;

/// The least and the greatest share of the weight that a cluster may have.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimits {
    /// From 0 to 1/k.
    pub least: f64,
    /// From 1/k to 1.
    pub most: f64,
}

/// If whole rows cannot be settled within the limits, the search aims this much of the way to equal sizes.
const TIGHTENING: [f64; 2] = [0.15, 0.5];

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
    let given = if let Some(Start::Points(points)) = &start { Some(points.clone()) } else { None };
    let is_searched = start.is_none();
    let mut free = kmeans::fit(table, prepared, start, &Nash::Auto { effort, tolerance })?;
    // Rows of zeros count towards the limits.
    if prepared.stats.bystanders.rows > 0 {
        prepared.admit_bystanders(table)?;
        free.sums = assign(table, &free.points, &prepared.format)?;
    }
    let prepared = &*prepared;
    let k = free.points.len();
    // With fewer distinct rows than clusters, the shares may no longer add up.
    limits.check(k).map_err(|_| {
        Error::Invalid(format!("max_share cannot be met with only {k} distinct rows; raise it"))
    })?;
    let unpriced = Priced { centres: free.points.clone(), prices: vec![0.0; k] };
    let labelled = table.run(&Boundary::new(&unpriced, prepared, 0))?;
    let total: Units = labelled.sizes.iter().sum();
    let weigh_alike =
        labelled.heaviest.checked_mul(prepared.stats.members.rows as Units) == Some(total);
    if weigh_alike {
        limits.check_rows(k, prepared.stats.members.rows)?;
    }
    let bounds_for =
        |limits| Bounds::new(limits, k, total, if weigh_alike { labelled.heaviest } else { 1 });
    let leeway = if limits.are_equal(k) && !weigh_alike { labelled.heaviest } else { 0 };
    let accepted = bounds_for(limits).widened(leeway);

    let size =
        |cluster: usize| free.sums.weight(&prepared.format, cluster) * units_per_weight(prepared);
    if accepted.allow(&Vec::from_iter((0..k).map(|cluster| size(cluster).round() as Units))) {
        // The pass above broke ties in another way.
        return Ok(Clustering { sums: assign(table, &free.points, &prepared.format)?, ..free });
    }
    let mean_cost = labelled.cost.value() / prepared.stats.total_weight();
    // One cluster for each distinct row has no cost at all.
    let typical_cost =
        if mean_cost > 0.0 { mean_cost } else { squared(&free.points[0], &free.points[k - 1]) };
    let centres = given.filter(|given| given.len() == k).unwrap_or(free.points);
    // The earlier model, and its cost, if it keeps these rows within the limits too.
    let mut earlier = None;
    if let Some(prices) = prices.filter(|prices| prices.len() == k) {
        let priced = Priced { centres: centres.clone(), prices };
        let labelled = table.run(&Boundary::new(&priced, prepared, 0))?;
        earlier = accepted.allow(&labelled.sizes).then(|| (priced, labelled.cost.value()));
    }

    let mut kept = earlier.as_ref().map(|(priced, _)| priced.clone());
    let mut attempt = |limits: SizeLimits| {
        let search = CoresetSearch { prepared, limits, typical_cost };
        let priced = match kept.take() {
            Some(priced) => priced,
            None if is_searched => search.best(table, centres.clone(), effort)?,
            None => search.price(table, centres.clone())?,
        };
        Rounds { prepared, bounds: bounds_for(limits), accepted: accepted.clone(), tolerance }
            .run(table, priced)
    };
    let mut found = attempt(limits);
    for share in TIGHTENING.into_iter().filter(|_| !limits.are_equal(k)) {
        if matches!(found, Err(Error::LimitsNotMet(_))) {
            found = attempt(limits.towards_equal(k, share));
        }
    }
    let (mut priced, mut labelled, progress) = found?;
    // Settling whole rows can lose more than the steps gained.
    if let Some((earlier, _)) = earlier.filter(|(_, cost)| *cost < labelled.cost.value()) {
        labelled = table.run(&Boundary::new(&earlier, prepared, 0))?;
        priced = earlier;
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
