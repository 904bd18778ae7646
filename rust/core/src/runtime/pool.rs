//! The process's helper threads, and lending them a task that borrows from its caller.

use crate::error::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::Cell;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

/// How long an idle thread spins before it sleeps. Waking one takes as long as a short pass.
const SPIN: Duration = Duration::from_micros(300);

/// A task for helpers, which gets the helper's number, from 1. It must not unwind.
type Task<'a> = &'a (dyn Fn(usize) + Sync);

/// Runs `own` on this thread, and offers `task` to `helpers` of a pool of `pool_size` threads.
///
/// Once `own` has ended the offer is withdrawn, so a job never waits for a helper that is busy
/// with another job. While it waits for those that did start, it calls `waiting` every `interval`.
pub(crate) fn with_helpers(
    (helpers, pool_size): (usize, usize),
    task: Task,
    own: impl FnOnce(),
    (waiting, interval): (impl Fn(), Duration),
) -> Result<()> {
    let pool = pool(pool_size)?;
    // SAFETY: a helper calls the task only while it is counted in `running`, and joins only while
    // the task is on offer. Dropping `loan`, which also happens on unwinding, withdraws the offer
    // and waits until `running` is zero. So no call outlives the borrow.
    let task = unsafe { std::mem::transmute::<Task, Task<'static>>(task) };
    let state = Mutex::new(Uptake { task: Some(task), running: 0 });
    let loan = Loan(Arc::new(Offer { state, left: Condvar::new() }));
    for helper in 1..=helpers {
        let offer = loan.0.clone();
        pool.spawn(move || {
            offer.take_up(helper);
            spin_for_work();
        });
    }
    own();
    while !loan.0.withdraw(interval) {
        waiting();
    }
    Ok(())
}

struct Uptake {
    task: Option<Task<'static>>,
    running: usize,
}

struct Offer {
    state: Mutex<Uptake>,
    /// Signals that a helper has finished.
    left: Condvar,
}

impl Offer {
    fn take_up(&self, helper: usize) {
        let mut state = lock(&self.state);
        let Some(task) = state.task else { return };
        state.running += 1;
        drop(state);
        task(helper);
        lock(&self.state).running -= 1;
        self.left.notify_one();
    }

    /// Lets no more helpers start, and says whether all have finished within `patience`.
    fn withdraw(&self, patience: Duration) -> bool {
        lock(&self.state).task = None;
        let started = Instant::now();
        while lock(&self.state).running > 0 && started.elapsed() < SPIN {
            thread::yield_now();
        }
        let waited =
            self.left.wait_timeout_while(lock(&self.state), patience, |state| state.running > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.running == 0
    }
}

struct Loan(Arc<Offer>);

impl Drop for Loan {
    fn drop(&mut self) {
        while !self.0.withdraw(Duration::from_secs(1)) {}
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a helper looking for work for a moment, since the next pass usually follows at once.
fn spin_for_work() {
    thread_local!(static SINCE: Cell<Option<Instant>> = const { Cell::new(None) });
    if SINCE.replace(Some(Instant::now())).is_some() {
        return; // A call further up this thread's stack is already spinning.
    }
    while SINCE.get().is_some_and(|since| since.elapsed() < SPIN) {
        rayon::yield_now();
        thread::yield_now();
    }
    SINCE.set(None);
}

/// The process's pool, rebuilt when its size changes or after `fork`.
fn pool(size: usize) -> Result<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut slot = lock(&POOL);
    let process = std::process::id();
    match slot.take() {
        // The parent's threads do not exist here, so its pool must not even be dropped.
        Some(inherited) if inherited.0 != process => std::mem::forget(inherited),
        Some(kept) if kept.1.current_num_threads() == size => {
            return Ok(slot.insert(kept).1.clone());
        }
        _ => {}
    }
    crate::runtime::memory::check_room(size.min(PROBED_THREADS) * THREAD_BYTES)?;
    let builder = ThreadPoolBuilder::new().num_threads(size);
    let pool = builder.thread_name(|i| format!("equiclust-{i}")).build();
    let pool = pool.map_err(|_| Error::Threads(size + 1))?;
    Ok(slot.insert((process, Arc::new(pool))).1.clone())
}

/// A thread's stack, and what it allocates as it starts, where a failure would abort.
const THREAD_BYTES: usize = 3 << 20;
const PROBED_THREADS: usize = 256;
