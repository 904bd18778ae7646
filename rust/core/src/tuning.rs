//! The numbers that trade speed against quality or memory.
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

/// The search for a good start of `NashKMeans`. Work is counted in about processor cycles.
pub(crate) mod search {
    /// A chain's work at effort 1, in passes over its larger sample.
    pub const PASSES: f64 = 13.0;
    /// A sample of about this many rows tells good clusterings apart, whatever their k.
    pub const TELLING_ROWS: f64 = 12_288.0;
    /// A tiny table has nothing else to spend time on, and gets this much more work. A table of
    /// `TELLING_ROWS` gets half of that.
    pub const SMALL_TABLE_WORK: f64 = 55e6;
    /// Chains at effort 1. More make a bad result rarer, and each goes less deep.
    pub const CHAINS: f64 = 2.0;

    /// The smaller sample's rows per cluster, for this many more clusters than there are. Fewer make
    /// swaps cheaper and noisier.
    pub const ROWS_PER_CLUSTER: usize = 48;
    pub const EXTRA_CLUSTERS: usize = 48;
    /// A narrow table needs fewer, since its samples are summaries of more rows: half with this many features.
    pub const HALF_SAMPLE_FEATURES: usize = 4;
    /// At effort 1, the larger adds this many times as many, `TELLING_ROWS`, and one in the second figure
    /// of the table's rows.
    pub const GROWTH: f64 = 2.0;
    pub const LONG_TABLE_STRIDE: f64 = 32.0;
    /// The values that a k-d summary is made from, over the root of the effort times the clusters.
    pub const SUMMARISED_VALUES: f64 = 36_000.0;

    /// A projection that saved all the work could lose this share of the variance. One that saves
    /// half may lose a quarter of that.
    pub const LOST_VARIANCE: f64 = 0.3;
    /// The principal directions kept: one per cluster, within this. More see more, more slowly.
    pub const DIRECTIONS: std::ops::RangeInclusive<usize> = 32..=48;
    /// The rows that they are learnt from.
    pub const PCA_ROWS: usize = 512;
    /// They are found in `f32`. A value over `2¹²` times the spacing of the rows, such as a no-data
    /// code, would drown all directions but its own.
    pub const PCA_RANGE_BITS: i32 = 12;

    /// The first breath adds half the clusters and this many more.
    pub const EXTRA_DEPTH: usize = 5;
    /// Swaps that may fail in a row, per pair of clusters.
    pub const FAILURES_PER_PAIR: f64 = 3.0;
    /// A tiny problem has few equilibria, and often comes by the thousand as the groups of a frame.
    /// So where `rows · k²` is under this, the failures fall with the square of that size.
    pub const TINY_PROBLEM: f64 = 4800.0;
    /// The largest tournament for a swap has one in this many clusters. Larger ones are greedier.
    pub const CLUSTERS_PER_ENTRANT: usize = 4;
    /// A repair is given up when this many more rounds like its last could not make the swap pay.
    pub const HOPEFUL_ROUNDS: f64 = 8.0;
    /// A sample is settled when a round gains this share of its cost or less. If a larger sample gains
    /// no more in all, the smaller one saw the clusters clearly, and its search is not repeated.
    pub const SETTLED: f64 = 1e-4;
}

/// The way from a start to an equilibrium on all rows.
pub(crate) mod refine {
    /// Lloyd steps need clusters that barely notice one row. A smaller table makes single moves.
    pub const LARGE_TABLE: u64 = 2048;
    /// Lloyd steps start when a round makes this many moves.
    pub const LLOYD_STARTS: usize = 256;
    /// With no more movers than this, they are moved one at a time.
    pub const FEW_MOVERS: u64 = 24;
    /// So they are too once this many batches of moves have not gained.
    pub const PATIENCE: usize = 16;
    /// In a Lloyd step a cluster counts as weighing at least this. With the true size factors, a
    /// small cluster could lose or gain all its neighbours at once.
    pub const LEAST_BATCH_WEIGHT: f64 = 16.0;
    /// The largest share of its last step that a mean is pushed ahead by. More takes fewer rounds on
    /// data without structure, and overshoots more often.
    pub const MOST_MOMENTUM: f64 = 0.95;
    /// The movers' values that may travel to the driver in one round, and the bounds on their
    /// number. More take fewer rounds and larger messages.
    pub const MOVER_VALUES: usize = 1 << 20;
    pub const MOVERS: std::ops::RangeInclusive<usize> = 16..=8192;
    /// With more features than this, drift is discounted: a mean's step is then nearly at right
    /// angles to most rows. That screens fewer rows, but leaves more movers for the audits. The
    /// discount is the fourth root of this over the width, a fitted figure and no derived one.
    pub const FULL_DRIFT_FEATURES: f64 = 16.0;
}

/// The start of `NashKMeans` on two levels.
pub(crate) mod two_level {
    /// k-means++ places many seeds in groups of about this many. Larger groups seed a little better, and
    /// each seed costs a pass over its group.
    pub const SEEDS_PER_GROUP: usize = 512;
    /// The fewest groups. More share out better, and leave more seams for refinement to mend.
    pub const LEAST_GROUPS: usize = 32;
    /// The fewest sampled rows per cluster, whatever memory they take. More start better and slower.
    pub const LEAST_PER_CLUSTER: usize = 8;
    /// Groups are taken to have at most `2^(this + 1)` dimensions, since real tables have far fewer
    /// than they have features. Fewer share the clusters out more evenly.
    pub const MOST_ROOTS: usize = 3;
}

/// Refinement with candidate lists.
pub(crate) mod lists {
    /// Lists are used from this many clusters, and so is the start on two levels at an effort of up to 1.
    /// With fewer, searching all of them costs little more.
    pub const LEAST_CLUSTERS: usize = 256;
    /// Lists are also used from this many clusters, if those have under `SPARSE_ROWS` rows per feature.
    /// Each move then shifts a mean so far that plain bounds prove nothing.
    pub const LEAST_SPARSE_CLUSTERS: usize = 32;
    pub const SPARSE_ROWS: f64 = 0.25;

    /// With few features, clusters have few neighbours. Short lists and the groups then hold nearly all
    /// moves, and swaps find much. With many, only the audits find the moves.
    #[derive(Clone, Copy)]
    pub struct ByWidth {
        /// Longer lists leave audits less to find, and take 8 bytes a place.
        pub list_len: usize,
        /// The start has this many times `√k` groups.
        pub group_factor: f64,
        /// A group's work on swaps at effort 1, in passes over its rows.
        pub swap_passes: f64,
        /// The first lists are played until under this share of the rows move.
        pub first_movers: f64,
        /// Means are pushed ahead only while this share of the rows move. Later that finds a little
        /// more, but stirs so many clusters that the next audit has to search them all.
        pub pushing_movers: f64,
    }

    /// At this many features a table is halfway between the two kinds.
    const HALFWAY_FEATURES: f64 = 24.0;
    /// `first_movers` for the widest tables.
    const MOST_FIRST_MOVERS: f64 = 0.06;
    /// The longest list. A gather finds these and the row's own cluster.
    pub const MOST_CANDIDATES: usize = 16;

    pub fn by_width(width: usize) -> ByWidth {
        let wideness = width as f64 / (width as f64 + HALFWAY_FEATURES);
        let first_movers = MOST_FIRST_MOVERS * wideness * wideness;
        ByWidth {
            list_len: (width + 3).min(MOST_CANDIDATES),
            group_factor: 1.0 + 3.0 / width.max(2) as f64,
            swap_passes: super::search::PASSES / wideness,
            first_movers,
            pushing_movers: first_movers / 5.0,
        }
    }

    /// Drift is discounted by the root of this over the width, since a mean's step is nearly at right
    /// angles to most rows. Less measures fewer pairs, and leaves more movers for the audits.
    pub const DRIFT_FEATURES: f64 = 64.0;
    /// The groups whose centres a row's first list is made from. More make it better and slower.
    pub const PROBED_GROUPS: usize = 3;
    /// From this tolerance on, those lists are all that is played. An audit would gain more, but at the cost of
    /// a search of all clusters.
    pub const FIRST_LISTS_TOLERANCE: f64 = 0.005;
    /// Over this yield the means are pushed ahead, by up to this share of their last step.
    pub const PUSHING_YIELD: f64 = 1.1;
    pub const MOST_MOMENTUM: f64 = 0.6;
    /// A batch's yield is its gain over that of its moves made alone. The share of the rows that play is
    /// steered towards this yield, but stays over the second figure.
    pub const AIMED_YIELD: f64 = 0.65;
    pub const LEAST_SHARE: f64 = 0.1;
    /// If over this share of the clusters have changed, an audit searches all at once.
    pub const MOST_CHANGED: f64 = 0.7;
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
