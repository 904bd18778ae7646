//! The nearest centre, after each one's price is added to its squared distance.

use crate::kernel::TILE;
use crate::kernel::simd::dispatch;

/// For each lane.
pub(crate) struct Cheapest {
    /// A tie goes to the lower number. A fit leaves none of its rows tied.
    pub labels: [u32; TILE],
    /// How much dearer the second cheapest is.
    pub gaps: [f64; TILE],
}

/// `distances` has an array of lanes for each centre.
pub(crate) fn cheapest(distances: &[[f64; TILE]], prices: &[f64]) -> Cheapest {
    let (mut least, mut second) = ([f64::INFINITY; TILE], [f64::INFINITY; TILE]);
    let mut labels = [0_u64; TILE];
    dispatch!(_s => for (label, (lanes, price)) in (0..).zip(distances.iter().zip(prices)) {
        for lane in 0..TILE {
            let cost = lanes[lane] + price;
            let is_less = cost < least[lane];
            let loser = if is_less { least[lane] } else { cost };
            second[lane] = if loser < second[lane] { loser } else { second[lane] };
            least[lane] = if is_less { cost } else { least[lane] };
            labels[lane] = if is_less { label } else { labels[lane] };
        }
    });
    Cheapest {
        labels: labels.map(|label| label as u32),
        gaps: std::array::from_fn(|lane| second[lane] - least[lane]),
    }
}
