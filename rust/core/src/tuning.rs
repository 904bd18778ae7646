//! The numbers that trade speed against quality or memory. Those of k-means stand beside their code.
//!
//! None of them can make a result wrong. Those that an error bound rests on stand beside its
//! derivation instead.

/// How work is cut up. These change no result.
pub(crate) mod work {
    /// Multiply-adds in one pass over a block. Fewer share out and interrupt better; more fill tiles
    /// better when few rows need a look.
    pub const PER_BLOCK: usize = 1 << 30;
    /// What reading a row costs beside its distances, as further features and further clusters.
    pub const ROW_OVERHEAD: usize = 16;
    /// More rows in a block would push its state out of the second-level cache.
    pub const MOST_BLOCK_ROWS: usize = 1 << 15;
    /// However many clusters there are, fewer rows than this would leave tiles too empty.
    pub const LEAST_BLOCK_ROWS: usize = 2048;
    /// Centres of this many values fill the second-level cache. Up to that, restarts share a pass and
    /// each thread has its own sums. Past it, a tile is slow enough to be worth a check for Ctrl-C.
    pub const CACHED_VALUES: usize = 1 << 17;
    /// More blocks per thread even out the load, and each costs a little.
    pub const BLOCKS_PER_THREAD: usize = 8;
    /// Below this many multiply-adds a pass is over before a second thread could start.
    pub const PARALLEL_PASS: usize = 1 << 21;
    /// The same for work that sorts, seeds, copies or iterates on this many values.
    pub const PARALLEL_VALUES: usize = 1 << 14;
    /// How many `f64` values are read at once. More would leave the first-level cache.
    pub const BATCH_VALUES: usize = 1024;
    /// A wide frame is copied this many columns and rows at a time, so that each is read in a long run.
    pub const STRIP_COLUMNS: usize = 16;
    pub const STRIP_ROWS: usize = 512;
    /// The bins of one pass for quantiles. More take fewer passes and more memory.
    pub const QUANTILE_BINS: usize = 1 << 15;
}

/// The search for a row's nearest centres.
pub(crate) mod nearest {
    /// Costs can be estimated in bytes from this many features.
    pub const LEAST_BYTE_WIDTH: usize = 32;
    /// Quantising a row and measuring its candidates again cost what bytes save on this many centres,
    /// and on this many further values in the others.
    pub const BYTE_OVERHEAD_CLUSTERS: usize = 48;
    pub const BYTE_OVERHEAD_VALUES: usize = 1 << 14;
    /// Clusters up to this many times a row's least cost are measured in `f32`. More costs more now, and
    /// gives bounds that last longer.
    pub const BOUND_REACH: f32 = 1.1;
}

/// Samples of the table.
pub(crate) mod sampling {
    /// The most values in a sample, unless the clusters need more. Each takes 16 bytes.
    pub const MOST_VALUES: usize = 2_500_000;
    /// The bottom-k sample's rows, per cluster and at least. More give better rough centres.
    pub const BOTTOM_K_PER_CLUSTER: usize = 4;
    pub const LEAST_BOTTOM_K: usize = 256;
    /// The rows that restarts are seeded on, per cluster and at least. More seed better and slower.
    pub const SEEDING_PER_CLUSTER: usize = 32;
    pub const LEAST_SEEDING: usize = 1024;
    /// The fewest rows that the origin is chosen from. A rough median is enough.
    pub const LEAST_FOR_ORIGIN: usize = 32;
    /// The rows that the curves of `Scale::Auto` are learnt from. Their medians are then within about a
    /// fiftieth of a standard deviation.
    pub const CURVE_ROWS: usize = 8192;
    /// Rows per counter of the count-min sketch. Fewer notice rarer copies, but leave the cache.
    pub const ROWS_PER_COUNTER: u64 = 64;
    pub const COUNTERS: std::ops::RangeInclusive<u64> = 16..=1 << 16;
    /// How many standard deviations over the usual a counter must be to show copies of a row.
    pub const COUNTER_DEVIATIONS: f64 = 5.0;
    /// Steps of subspace iteration. The subspace only has to hold most of the variance.
    pub const POWER_STEPS: usize = 2;
}

/// The swaps of k-medoids.
pub(crate) mod medoids {
    /// The rows that swaps are judged on, beside those that seeding takes. With fewer, the choice among
    /// candidates follows the sample's noise.
    pub const JUDGING_ROWS: usize = 1 << 15;
    /// The most values in them. Each takes 20 bytes.
    pub const MOST_VALUES: usize = 1 << 23;
    /// The distances from rows to candidates in one round, unless that is under so many candidates
    /// per cluster. A table of up to the root of this has every swap tried.
    pub const PAIRS: usize = 1 << 23;
    pub const CANDIDATES_PER_CLUSTER: usize = 8;
    /// Otherwise the rounds end when one gains less than this share of the sum of squares.
    pub const LEAST_GAIN: f64 = 1e-3;
    /// Where a round of a restart takes more multiply-adds than this, there are fewer restarts in
    /// proportion. Each pair of a row and a candidate costs as much as the second figure's further features.
    pub const RESTART_WORK: usize = 1 << 29;
    pub const PAIR_OVERHEAD: usize = 200;
    /// The candidates that share one reading of the rows. More leave fewer scans to share out.
    pub const CANDIDATES_PER_SCAN: usize = 48;
}

/// Finding and trimming the rows that may be prototypes.
pub(crate) mod exemplar {
    /// Starts that keep wanting the same rows are placed one per pass. After this many passes each
    /// chooses from its own share of the rows, which is quick but not the nearest.
    pub const CONTESTED_PASSES: usize = 8;
    /// The rows that isolation is measured against. More estimate it better and slower.
    pub const LANDMARKS: usize = 1024;
    /// The limit on isolation is guessed this many standard deviations low. A lower guess leaves more rows
    /// to be scored, and a higher is more often wrong.
    pub const GUESS_DEVIATIONS: f64 = 2.0;
}

/// Archetypal analysis.
pub(crate) mod archetypes {
    /// Restarts run on a coreset of this many rows per archetype, for the second figure's more
    /// archetypes than there are. More tell them apart better, and slower.
    pub const ROWS_PER_ARCHETYPE: usize = 64;
    pub const EXTRA_ARCHETYPES: usize = 40;
    /// The best goes on to coresets that are each this many times as large, and then to the table.
    pub const GROWTH: usize = 8;
    /// Restarts only have to be told apart, so they stop at this gain in explained variance.
    pub const RESTART_TOLERANCE: f64 = 1e-4;
    /// With momentum, one small gain may be the turn of a swing. So many in a row end a descent.
    pub const PATIENCE: usize = 3;
    /// How fast rows inside the archetypes' hull lose their hold on them in good steps. A bad step gives
    /// back that of two.
    pub const LOOSENING: f64 = 4.0;
    /// The rows that an archetype may newly draw on in a step. More take fewer steps, and slower ones.
    pub const NEW_ROWS: usize = 8;
    /// How often each archetype is moved for the same mixtures.
    pub const SWEEPS: usize = 2;
    /// The most steps that take a given start to the nearest points of the rows' hull.
    pub const STEPS_TO_HULL: usize = 32;
    /// For real archetypes, the best restart is varied this often. Rows are sought near so many of the results,
    /// and the best few sets of rows go on to the table. More of each find better rows, and slower.
    pub const RELOCATIONS: usize = 16;
    pub const SEMIFINALISTS: usize = 4;
    pub const FINALISTS: usize = 2;
    /// There swaps are judged on a coreset of this many times the first one's size.
    pub const JUDGES: usize = 4;
    /// The rows that are tried in place of each real archetype in a round.
    pub const NEIGHBOURS: usize = 9;
    /// Binary digits kept of the finest detail in sums of residuals, and of weights in theirs.
    pub const SUM_BITS: i32 = 30;
}

/// Fuzzy c-means.
pub(crate) mod fuzzy {
    /// Binary digits kept of the finest detail at the faintest weight. Rounding errors average out,
    /// and this usually lets a sum be one integer.
    pub const SUM_BITS: i32 = 20;
    /// Restarts only have to be told apart, so they stop early.
    pub const RESTART_TOLERANCE: f64 = 1e-5;
    /// They also stop after this many iterations times clusters, with the second figure's more clusters. The
    /// sample grows with the clusters, so a fixed number of iterations would cost k².
    pub const RESTART_CLUSTER_STEPS: usize = 6000;
    pub const EXTRA_CLUSTERS: usize = 48;
    /// Most fits end within this many iterations, and gain nothing from momentum.
    pub const PLAIN_ITERATIONS: usize = 20;
    /// How often centres without rows are moved, beyond the `log₂ k` times that it takes to part k
    /// centres that start on one point. Each time costs a whole fit.
    pub const RELOCATIONS: usize = 3;
    /// Power steps for the automatic fuzziness. It is a rule of thumb, so a few are enough.
    pub const POWER_STEPS: usize = 20;
    /// The automatic fuzziness. Below this the memberships are as good as hard.
    pub const AUTOMATIC: std::ops::RangeInclusive<f64> = 1.005..=2.0;
    /// Two centres have collapsed if they are nearer than this share of their rows' distance to
    /// them. More keeps centres further apart, with harder memberships.
    pub const APART: f64 = 0.15;
}

/// `NashKMeans` under size limits.
pub(crate) mod size_limits {
    /// The first coreset has this many rows for each cluster, and for a few more. More judge restarts better.
    pub const ROWS_PER_CLUSTER: usize = 32;
    pub const EXTRA_CLUSTERS: usize = 8;
    /// The mean weight of its rows, in whole units. More are truer, and take more paths to move.
    pub const UNITS_PER_ROW: usize = 2;
    /// Each coreset is this much larger than the last, and takes this much fewer restarts.
    pub const GROWTH: usize = 4;
    /// The restarts at effort 1, and the most clusters in all of them. With many clusters they differ little.
    pub const RESTARTS: f64 = 7.0;
    pub const RESTART_CLUSTERS: f64 = 256.0;
    /// A descent on a coreset ends when a step gains less than this share, or less on a larger coreset.
    pub const SAMPLE_TOLERANCE: f64 = 3e-4;
    /// The rows that a round may move: at least these, and this many for each that the last round moved.
    /// More make rounds fewer and dearer.
    pub const LEAST_NEAR_ROWS: usize = 4096;
    pub const NEAR_ROWS_PER_CLUSTER: usize = 16;
    pub const NEAR_ROWS_PER_MOVE: usize = 4;
    /// The most values and distances of those rows.
    pub const MOST_NEAR_VALUES: usize = 1 << 25;
    /// A round ends once a step gains less than this share of what the round has.
    pub const FADED: f64 = 0.03;
    /// The price change, in typical costs, that the first transport prepares for, and how it grows if that
    /// is too little. Too much only costs arcs that are never used.
    pub const FIRST_REACH: f64 = 0.1;
    pub const REACH_GROWTH: f64 = 4.0;
    /// Prices that misplace this share of the weight are compared with none.
    pub const STALE_IMBALANCE: f64 = 0.1;
    /// A start gives up a centre with under this share of the least weight.
    pub const TINY_SHARE: f64 = 0.2;
    /// Prices may move this far, in typical costs, even if all near rows are tied.
    pub const LEAST_TRUST: f64 = 1e-4;
    /// After this many rounds without a gain the centres stay where they are, and after that many it gives up.
    pub const STALLS: usize = 12;
    pub const MOST_STALLS: usize = 40;
    /// Attempts to meet the limits with whole rows. More meet tighter limits, and refuse more slowly.
    pub const SETTLING_ATTEMPTS: usize = 64;
    /// Copies of a row with this share of a mean cluster's weight are too many to be moved by rounding.
    pub const HEAVY_SHARE: f64 = 0.1;
}

/// The momentum after this many good steps, as in Nesterov's method.
pub(crate) fn momentum(good_steps: f64) -> f64 {
    const LAG: f64 = 3.0;
    good_steps / (good_steps + LAG)
}

/// `value`, held within `range`.
pub(crate) fn within<T: PartialOrd + Copy>(value: T, range: std::ops::RangeInclusive<T>) -> T {
    let (least, most) = range.into_inner();
    if value < least {
        least
    } else if value > most {
        most
    } else {
        value
    }
}
