//! The threads of one job, and the way it is watched and stopped.

use crate::error::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// How often the monitor is called: prompt for a person, and too rare to cost anything.
const POLL: Duration = Duration::from_millis(50);

/// How long an idle thread spins before it sleeps. Waking one takes as long as a short pass.
const LINGER: Duration = Duration::from_micros(300);

/// Called now and then on the thread that started the job, with the number of passes made so far.
/// Returning `false` stops the job with [`Error::Interrupted`].
pub type Monitor<'a> = &'a (dyn Fn(u64) -> bool + Sync);

/// The calling thread and its helpers.
pub struct Team<'a> {
    threads: usize,
    owner: ThreadId,
    monitor: Option<Monitor<'a>>,
    polled: Mutex<Instant>,
    passes: AtomicU64,
    stopped: AtomicBool,
}

impl<'a> Team<'a> {
    /// A team of this many threads, or of one per core. Helpers start only if the job needs them.
    pub fn new(threads: Option<usize>, monitor: Option<Monitor<'a>>) -> Self {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores =
            || *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
        Team {
            threads: threads.unwrap_or_else(cores).max(1),
            owner: thread::current().id(),
            monitor,
            polled: Mutex::new(Instant::now()),
            passes: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    pub(crate) fn count_pass(&self) {
        self.passes.fetch_add(1, Relaxed);
    }

    /// Fails if the job should stop. Long loops call this, from any thread.
    pub(crate) fn check(&self) -> Result<()> {
        if let Some(monitor) = self.monitor
            && thread::current().id() == self.owner
        {
            let mut polled = lock(&self.polled);
            if polled.elapsed() >= POLL && !self.stopped.load(Relaxed) {
                self.stopped.store(!monitor(self.passes.load(Relaxed)), Relaxed);
                *polled = Instant::now();
            }
        }
        if self.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Shares out `items`, and returns each thread's accumulator.
    pub(crate) fn fold<T, A: Send>(
        &self,
        items: impl DoubleEndedIterator<Item = T> + ExactSizeIterator + Send,
        parallel: bool,
        start: impl Fn() -> A + Sync,
        work: impl Fn(&mut A, T) -> Result<()> + Sync,
    ) -> Result<Vec<A>> {
        let helpers = if parallel { self.threads.min(items.len()).saturating_sub(1) } else { 0 };
        let items = Mutex::new(items);
        // Taking from both ends keeps a block on the same core, and in its cache, between passes.
        let drain = |from_back: bool| {
            let mut accumulator = start();
            loop {
                self.check()?;
                let item = if from_back { lock(&items).next_back() } else { lock(&items).next() };
                let Some(item) = item else { return Ok(accumulator) };
                work(&mut accumulator, item)?;
            }
        };
        if helpers == 0 {
            return Ok(vec![drain(false)?]);
        }
        pool(self.threads - 1)?.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..helpers {
                let (sender, drain) = (sender.clone(), &drain);
                scope.spawn(move |_| {
                    sender.send(drain(true)).ok();
                    rayon::spawn(linger);
                });
            }
            drop(sender);
            let mut results = vec![drain(false)];
            let idle = Instant::now();
            while results.len() <= helpers {
                match receiver.try_recv() {
                    Ok(result) => results.push(result),
                    Err(TryRecvError::Disconnected) => break,
                    Err(TryRecvError::Empty) if idle.elapsed() < LINGER => thread::yield_now(),
                    Err(TryRecvError::Empty) => match receiver.recv_timeout(POLL) {
                        Ok(result) => results.push(result),
                        Err(RecvTimeoutError::Timeout) => self.check().unwrap_or_default(),
                        Err(RecvTimeoutError::Disconnected) => break,
                    },
                }
            }
            results.into_iter().collect()
        })
    }

    /// `work(0)` to `work(len - 1)`, in order.
    pub(crate) fn map<T: Send>(
        &self,
        len: usize,
        parallel: bool,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut slots: Vec<Option<T>> = (0..len).map(|_| None).collect();
        let fill = |_: &mut (), (index, slot): (usize, &mut Option<T>)| {
            *slot = Some(work(index)?);
            Ok(())
        };
        self.fold(slots.iter_mut().enumerate(), parallel, || (), fill)?;
        Ok(slots.into_iter().flatten().collect())
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a helper looking for work for a moment, since the next pass usually follows at once.
fn linger() {
    thread_local!(static SINCE: Cell<Option<Instant>> = const { Cell::new(None) });
    if SINCE.replace(Some(Instant::now())).is_some() {
        return; // A call further up this thread's stack is already lingering.
    }
    while SINCE.get().is_some_and(|since| since.elapsed() < LINGER) {
        rayon::yield_now();
        thread::yield_now();
    }
    SINCE.set(None);
}

/// The process's pool, rebuilt when its size changes or after `fork`.
fn pool(helpers: usize) -> Result<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let (mut slot, process) = (lock(&POOL), std::process::id());
    match slot.take() {
        // The parent's threads do not exist here, so its pool must not even be dropped.
        Some(inherited) if inherited.0 != process => std::mem::forget(inherited),
        Some(kept) if kept.1.current_num_threads() == helpers => {
            return Ok(slot.insert(kept).1.clone());
        }
        _ => {}
    }
    let builder = ThreadPoolBuilder::new().num_threads(helpers);
    let pool = builder.thread_name(|i| format!("equiclust-{i}")).build();
    let pool = pool.map_err(|_| Error::Threads(helpers + 1))?;
    Ok(slot.insert((process, Arc::new(pool))).1.clone())
}
