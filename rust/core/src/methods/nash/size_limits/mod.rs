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

use super::Start;
use crate::error::{Error, Result};
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, PrototypeKind};
use crate::nearest::Rule;
use crate::table::{Missing, Table};
use boundary::{Boundary, units_per_weight};
use bounds::{Bounds, Units};
use rounds::Rounds;
use search::Search;
use subproblem::Priced;

/// The least and the greatest share of the weight that a cluster may have.
#[derive(Clone, Copy, Debug)]
pub struct SizeLimits {
    /// From 0 to 1/k.
    pub least: f64,
    /// From 1/k to 1.
    pub most: f64,
}

/// The equilibrium without limits, if it is within them, and otherwise one under prices.
pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Start>,
    (effort, tolerance): (f64, f64),
    (limits, missing): (SizeLimits, Missing),
) -> Result<Clustering> {
    if prepared.stats.left_out > 0
        && missing == Missing::Partial
        && table.space.transform.is_spherical()
    {
        return Err(Error::Invalid(
            "under this scale a row with a gap takes no part in the fit, so size limits could not count it; \
             fill the gaps, or pass missing=\"skip\"".into(),
        ));
    }
    let given = if let Some(Start::Points(points)) = &start { Some(points.clone()) } else { None };
    let is_searched = start.is_none();
    let free = super::fit(table, prepared, start, &super::Nash::Auto { effort, tolerance })?;
    let k = free.points.len();
    // With fewer distinct rows than clusters, the shares may no longer add up.
    limits.check(k).map_err(|_| {
        Error::Invalid(format!("max_share cannot be met with only {k} distinct rows; raise it"))
    })?;
    let unpriced = Priced { centres: free.points.clone(), prices: vec![0.0; k] };
    let labelled = table.run(&Boundary::new(&unpriced, prepared, 0))?;
    let total: Units = labelled.sizes.iter().sum();
    let rows = prepared.stats.rows as Units;
    let weigh_alike = labelled.heaviest.checked_mul(rows) == Some(total);
    let bounds = Bounds::new(limits, k, total, if weigh_alike { labelled.heaviest } else { 1 });
    let leeway = if limits.are_equal(k) && !weigh_alike { labelled.heaviest } else { 0 };
    let accepted = bounds.widened(leeway);

    let units = |cluster: usize| {
        (free.sums.weight(&prepared.format, cluster) * units_per_weight(prepared)).round()
    };
    if accepted.allow(&Vec::from_iter((0..k).map(|cluster| units(cluster) as Units))) {
        // The pass above broke ties in another way.
        let sums = crate::methods::assign::assign(table, &free.points, &prepared.format)?;
        return Ok(Clustering { sums, ..free });
    }
    // One cluster for each distinct row would have no cost at all.
    let spread = crate::kernel::distance::squared(&free.points[0], &free.points[k - 1]);
    let typical_cost = labelled.cost.value() / prepared.stats.total_weight();
    let typical_cost = if typical_cost > 0.0 { typical_cost } else { spread };
    let search = Search { prepared, limits, typical_cost };
    let priced = match is_searched {
        true => search.best(table, free.points, effort)?,
        false => {
            search.price(table, given.filter(|given| given.len() == k).unwrap_or(free.points))?
        }
    };
    let (priced, labelled, progress) =
        Rounds { prepared, bounds, accepted, tolerance }.run(table, priced)?;
    let rule = Rule::Priced(priced.prices);
    Ok(Clustering {
        points: priced.centres,
        sums: labelled.sums,
        kind: PrototypeKind::Mean,
        rule,
        progress,
    })
}
