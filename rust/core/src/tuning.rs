//! The numbers that several modules trade speed against quality or memory by. All others stand beside their code.
//!
//! None of them can make a result wrong. Those that an error bound rests on stand beside its
//! derivation instead.

/// How work is cut up. These change no result.
pub(crate) mod work {
    /// What reading a row costs beside its distances, as further features and further clusters.
    pub const ROW_OVERHEAD: usize = 16;
    /// Centres of this many values fill the second-level cache. Up to that, restarts share a pass and
    /// each thread has its own sums. Past it, a tile is slow enough to be worth a check for Ctrl-C.
    pub const CACHED_VALUES: usize = 1 << 17;
    /// Below this many multiply-adds a pass is over before a second thread could start.
    pub const PARALLEL_PASS: usize = 1 << 21;
    /// The same for work that sorts, seeds, copies or iterates on this many values.
    pub const PARALLEL_VALUES: usize = 1 << 14;
}

/// The search for a row's nearest centres.
pub(crate) mod nearest {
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
}

/// The swaps of k-medoids.
pub(crate) mod medoids {
    /// The most values in them. Each takes 20 bytes.
    pub const MOST_VALUES: usize = 1 << 23;
    /// The candidates that share one reading of the rows. More leave fewer scans to share out.
    pub const CANDIDATES_PER_SCAN: usize = 48;
}

/// The momentum after this many good steps, as in Nesterov's method.
pub(crate) fn momentum(good_steps: f64) -> f64 {
    const LAG: f64 = 3.0;
    good_steps / (good_steps + LAG)
}
