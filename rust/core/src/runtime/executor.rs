//! The threads of one job, and the way it is watched and stopped.

use crate::error::{Error, Result};
use crate::runtime::memory;
use crate::runtime::pool::{lock, with_helpers};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// How often the monitor is called: prompt for a person, and too rare to cost anything.
const POLL: Duration = Duration::from_millis(50);

/// Called now and then on the thread that started the job, with the number of passes made so far.
/// Returning `false` stops the job with [`Error::Interrupted`].
pub type Monitor<'a> = &'a (dyn Fn(u64) -> bool + Sync);

/// The calling thread and its helpers.
pub struct Executor<'a> {
    threads: usize,
    owner: ThreadId,
    monitor: Option<Monitor<'a>>,
    polled: Mutex<Instant>,
    passes: AtomicU64,
    stopped: AtomicBool,
}

impl<'a> Executor<'a> {
    /// An executor of this many threads, or of one per core. Helpers start only if the job needs them.
    pub fn new(threads: Option<usize>, monitor: Option<Monitor<'a>>) -> Self {
        Executor {
            threads: threads.unwrap_or_else(Executor::cores).max(1),
            owner: thread::current().id(),
            monitor,
            polled: Mutex::new(Instant::now()),
            passes: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        }
    }

    /// The cores that this process may use.
    pub fn cores() -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from))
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

    /// Shares out `items`, and returns the accumulator of each thread that took part.
    pub(crate) fn fold<T: Send, A: Send>(
        &self,
        mut items: impl ExactSizeIterator<Item = T>,
        parallel: bool,
        start: impl Fn() -> A + Sync,
        work: impl Fn(&mut A, T) -> Result<()> + Sync,
    ) -> Result<Vec<A>> {
        let drain = |items: &mut dyn Iterator<Item = T>| {
            let mut accumulator = start();
            for item in items {
                self.check()?;
                work(&mut accumulator, item)?;
            }
            Ok(accumulator)
        };
        let threads = if parallel { self.threads.min(items.len()) } else { 1 };
        if threads <= 1 {
            return Ok(vec![drain(&mut items)?]);
        }
        let queues = Queues::deal(items, threads);
        let outcomes = Mutex::new(Vec::with_capacity(threads));
        let take_part = |thread: usize| {
            let mut items = std::iter::from_fn(|| queues.next(thread));
            let outcome = catch_unwind(AssertUnwindSafe(|| drain(&mut items)));
            if !matches!(outcome, Ok(Ok(_))) {
                items.for_each(drop);
            }
            lock(&outcomes).push(outcome);
        };
        let watch = || self.check().unwrap_or_default();
        with_helpers((threads - 1, self.threads - 1), &take_part, || take_part(0), (watch, POLL))?;
        let outcomes = std::mem::take(&mut *lock(&outcomes));
        outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|e| resume_unwind(e))).collect()
    }

    /// `work(0)` to `work(len - 1)`, in order.
    pub(crate) fn map<T: Send>(
        &self,
        len: usize,
        parallel: bool,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut slots: Vec<Option<T>> = memory::collect((0..len).map(|_| None));
        let fill = |_: &mut (), (index, slot): (usize, &mut Option<T>)| {
            *slot = Some(work(index)?);
            Ok(())
        };
        self.fold(slots.iter_mut().enumerate(), parallel, || (), fill)?;
        Ok(slots.into_iter().flatten().collect())
    }
}

/// A run of the items for each thread. That keeps a block on the same core, and in its cache, from
/// one pass to the next. A thread that runs out steals from the far end of another's run.
struct Queues<T>(Vec<Mutex<VecDeque<T>>>);

impl<T> Queues<T> {
    fn deal(mut items: impl ExactSizeIterator<Item = T>, threads: usize) -> Self {
        let run = |thread: usize| {
            let len = items.len() / (threads - thread);
            Mutex::new(memory::collect(items.by_ref().take(len)).into())
        };
        Queues((0..threads).map(run).collect())
    }

    fn next(&self, thread: usize) -> Option<T> {
        let own = lock(&self.0[thread]).pop_front();
        let mut others = self.0[thread + 1..].iter().chain(&self.0[..thread]);
        own.or_else(|| others.find_map(|queue| lock(queue).pop_back()))
    }
}
