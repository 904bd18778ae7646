//! The screen again in `f64`, for rows that lie far from the origin compared with their clusters.
//!
//! The `f32` screen's margin grows with a row's squared length, so it cannot rank the clusters of a
//! shifted group, or of rows with a no-data code. Differences in `f64` can, at any distance.

use super::centres::PackedCentres;
use super::distance::Columns;
use super::gaps::partial_squared;
use super::matrix::{Matrix, padded};
use super::screen::Shortlist;
use super::simd::{Simd, TAG_MASK_D, dispatch};
use super::{TILE, set_bits};

/// The largest working value whose squares can be summed.
pub const MAX_WORKING: f64 = 1e150;

/// Covers the rounding of a root cost: `d·2⁻⁵³` from the sum, `2⁻³²` from the tag, and a few times
/// `2⁻²⁴` from size factors and bounds that are `f32`.
const SLACK: f32 = 1.0 / (1 << 20) as f32;

/// Covers the rounding of a length, which is under `d·2⁻⁵³`, and of tags and size factors.
const LENGTH_SLACK: f64 = 1e-7;

/// A cost that no cluster has, with the tag of cluster 0.
const UNREACHED: f64 = f64::from_bits(0x7fe0_0000_0000_0000);

/// The rows that are ranked at once.
const GROUP: usize = 16;

/// Holds a group of rows while it is ranked.
pub type FarRows = Columns<GROUP>;

/// The vectors that hold a group, of which the first `GROUP / LANES_D` are used.
type Vectors<S> = [<S as Simd>::D; GROUP / 2];

impl Shortlist {
    /// Takes a lane's two cheapest clusters and three least root costs, as `f64` found them. The row
    /// is this share of the first, and pays `stay` there.
    #[inline(always)]
    fn set_exact(&mut self, lane: usize, two: [u32; 2], roots: [f32; 3], stay: f32, share: f32) {
        let low = |root: f32| (root * (1.0 - SLACK) - f32::MIN_POSITIVE).max(0.0);
        let high = stay * (1.0 + SLACK) + f32::MIN_POSITIVE;
        (self.first[lane], self.second[lane]) = (two[0], two[1]);
        self.stay[lane] = stay.min(f32::MAX);
        self.join[lane] = roots[1];
        self.upper[lane] = if share <= 0.5 { high } else { f32::INFINITY };
        self.lower[lane] = low(roots[1]);
        self.rest[lane] = low(roots[2]);
        self.doubtful &= !(u64::from(self.upper[lane] < self.lower[lane]) << lane);
    }

    /// Ranks the clusters for the coarse lanes, whose `rows` have gaps. `weights` is as in `screen`.
    pub fn rank_incomplete(
        &mut self,
        rows: &Matrix,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
    ) {
        dispatch!(s => for (lane, row) in set_bits(self.coarse).zip(rows.rows()) {
            let weight = weights.map_or(1.0, |weights| weights[lane]);
            let mut top = [(f64::INFINITY, 0); 3];
            for (cluster, point) in centres.points.rows().enumerate() {
                let grown = 1.0 + f64::from(weight * centres.inverse_weight[cluster]);
                super::enter_top(&mut top, (partial_squared(s, row, point) / grown, cluster));
            }
            let roots = top.map(|(cost, _)| cost.sqrt().min(f32::MAX.into()) as f32);
            let share = weight * centres.inverse_weight[top[0].1];
            let stay = roots[0] * ((1.0 + share) / (1.0 - share)).abs().sqrt();
            self.set_exact(lane, [top[0].1 as u32, top[1].1 as u32], roots, stay, share);
        })
    }

    /// Ranks the coarse lanes again. `rows` holds their rows, in order, and `weights` is as in
    /// `screen`. A row with a value that is missing or past [`MAX_WORKING`] stays doubtful.
    pub fn rescreen(
        &mut self,
        rows: &Matrix,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        group: &mut FarRows,
    ) {
        let mut lanes = [0; TILE];
        lanes.iter_mut().zip(set_bits(self.coarse)).for_each(|(to, lane)| *to = lane);
        let groups = rows.values().chunks(GROUP * padded(rows.width()));
        dispatch!(s => for (values, lanes) in groups.zip(lanes[..rows.len()].chunks(GROUP)) {
            group.fill_with(s, values, rows.width());
            self.rescreen_group(s, group, lanes, centres, weights);
        })
    }

    #[inline(always)]
    fn rescreen_group<S: Simd>(
        &mut self,
        s: S,
        group: &FarRows,
        lanes: &[usize],
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
    ) {
        let mut own_weights = [1.0; GROUP];
        if let Some(weights) = weights {
            for at in 0..GROUP {
                own_weights[at] = weights[lanes[if at < lanes.len() { at } else { 0 }]].into();
            }
        }
        let mut norms = [0.0; GROUP];
        for column in group.get() {
            for at in 0..GROUP {
                norms[at] = s.mul_add(column[at], column[at], norms[at]);
            }
        }
        let top = top_three(s, group, &norms, centres, weights.map(|_| &own_weights));

        let (mut roots, mut shares) = ([[0.0; GROUP]; 3], [0.0; GROUP]);
        for place in 0..3 {
            for at in 0..GROUP {
                roots[place][at] = top[place][at].sqrt().min(f32::MAX.into()) as f32;
            }
        }
        let cluster = |place: usize, at: usize| (top[place][at].to_bits() & TAG_MASK_D) as u32;
        for at in 0..GROUP {
            let inverse_weight = centres.inverse_weight.get(cluster(0, at) as usize);
            shares[at] = own_weights[at] as f32 * inverse_weight.copied().unwrap_or(0.0);
        }
        let mut stays = [0.0; GROUP];
        for at in 0..GROUP {
            stays[at] = roots[0][at] * ((1.0 + shares[at]) / (1.0 - shares[at])).abs().sqrt();
        }
        for (at, &lane) in lanes.iter().enumerate() {
            if norms[at] <= MAX_WORKING * MAX_WORKING {
                let roots = [roots[0][at], roots[1][at], roots[2][at]];
                self.set_exact(
                    lane,
                    [cluster(0, at), cluster(1, at)],
                    roots,
                    stays[at],
                    shares[at],
                );
            }
        }
    }
}

/// Each row's three lowest costs, tagged with their clusters. `norms` are its squared lengths.
///
/// A row is at least the difference of their lengths from a point. So the clusters whose lengths
/// are among the rows' are measured first, and then only those that could still make the three.
#[inline(always)]
fn top_three<S: Simd>(
    s: S,
    group: &FarRows,
    norms: &[f64; GROUP],
    centres: &PackedCentres,
    weights: Option<&[f64; GROUP]>,
) -> [[f64; GROUP]; 3] {
    let shortest = least(norms).sqrt() * (1.0 - LENGTH_SLACK);
    let longest = greatest(norms).sqrt() * (1.0 + LENGTH_SLACK);
    let mut places = [[s.splat_d(UNREACHED); GROUP / 2]; 3];
    let mut top = [[0.0; GROUP]; 3];
    for inside in [true, false] {
        let bar = greatest(&top[2]) * (1.0 + 3.0 * LENGTH_SLACK);
        for (first, lengths) in (0..).step_by(64).zip(centres.lengths.chunks(64)) {
            let mut wanted = 0;
            for (bit, (&length, &inverse_weight)) in
                lengths.iter().zip(&centres.inverse_weight[first..]).enumerate()
            {
                let below = shortest - length;
                let above = length - longest;
                let gap = if below > above { below } else { above };
                // No weight is over 1.
                let may_place =
                    (gap > 0.0) & (gap * gap <= bar * (1.0 + f64::from(inverse_weight)));
                let wants = if inside {
                    gap <= 0.0
                } else {
                    may_place | (gap > 0.0) & inverse_weight.is_infinite()
                };
                wanted |= u64::from(wants) << bit;
            }
            let mut clusters = set_bits(wanted).map(|bit| first + bit);
            while let Some(cluster) = clusters.next() {
                let other = clusters.next();
                let points = [&centres.points[cluster], &centres.points[other.unwrap_or(cluster)]];
                let [to_cluster, to_other] = measure(s, group, points);
                place(s, &mut places, to_cluster, cluster, centres, weights);
                if let Some(other) = other {
                    place(s, &mut places, to_other, other, centres, weights);
                }
            }
        }
        for (top, place) in top.iter_mut().zip(&places) {
            for v in 0..GROUP / S::LANES_D {
                s.store_d(place[v], &mut top[v * S::LANES_D..]);
            }
        }
    }
    top
}

/// The squared distances from a group of rows to each of two points.
#[inline(always)]
fn measure<S: Simd>(s: S, group: &FarRows, points: [&[f64]; 2]) -> [Vectors<S>; 2] {
    let mut sums = [[s.splat_d(0.0); GROUP / 2]; 2];
    for (column, (&a, &b)) in group.get().iter().zip(points[0].iter().zip(points[1])) {
        for v in 0..GROUP / S::LANES_D {
            let values = s.load_d(&column[v * S::LANES_D..]);
            let gaps = [s.sub_d(values, s.splat_d(a)), s.sub_d(values, s.splat_d(b))];
            for point in 0..2 {
                sums[point][v] = s.fma_d(gaps[point], gaps[point], sums[point][v]);
            }
        }
    }
    sums
}

/// Enters a cluster, at these squared distances, among each row's three cheapest.
#[inline(always)]
fn place<S: Simd>(
    s: S,
    [first, second, third]: &mut [Vectors<S>; 3],
    distances: Vectors<S>,
    cluster: usize,
    centres: &PackedCentres,
    weights: Option<&[f64; GROUP]>,
) {
    let tag = s.splat_d(f64::from_bits(cluster as u64));
    for v in 0..GROUP / S::LANES_D {
        let cost = match weights {
            Some(weights) => {
                let weights = s.load_d(&weights[v * S::LANES_D..]);
                let shares = s.mul_d(weights, s.splat_d(centres.inverse_weight[cluster].into()));
                s.div_d(distances[v], s.add_d(shares, s.splat_d(1.0)))
            }
            None => s.mul_d(distances[v], s.splat_d(centres.join_factor[cluster].into())),
        };
        let cost = s.tag_d(cost, tag);
        third[v] = s.min_d(third[v], s.max_d(second[v], cost));
        second[v] = s.min_d(second[v], s.max_d(first[v], cost));
        first[v] = s.min_d(first[v], cost);
    }
}

/// These two pass over NaN.
#[inline(always)]
fn least(values: &[f64; GROUP]) -> f64 {
    values.iter().fold(f64::INFINITY, |least, &value| if value < least { value } else { least })
}

#[inline(always)]
fn greatest(values: &[f64; GROUP]) -> f64 {
    values.iter().fold(0.0, |most, &value| if value > most { value } else { most })
}
