//! A step that stays on the device, and runs once for each input.

use core::fmt;
use core::time::Duration;

use super::storage::Storage;
use super::{Mailbox, Serial};
use crate::base::error::{Result, error};
use crate::base::poll;
use crate::base::repr::DeviceRepr;
use crate::code::kernel::LaunchConfig;
use crate::driver::context::{Context, Contexted};
use crate::memory::{DeviceCell, DeviceMemory, DeviceView, Readable};
use crate::work::event::Event;
use crate::work::replay::{ReplayIn, ReplayOptions, Step, starts_early_in_loops};
use crate::work::stream::Stream;

crate::ptx_module! {
    struct Kernels = "resident.ptx";
    fn take_input(input: *mut u32, inputs: *const u64, answers: *mut u64, state: *mut u32, quiet_ns: u64);
    fn give_answer(answers: *mut u64, output: *const u32, state: *const u32);
}

crate::ptx_module! {
    struct EarlyKernels = "early.ptx";
    fn give_answer(answers: *mut u64, output: *const u32, state: *const u32);
}

/// The largest input or output. One block copies it, with a thread for each 4 bytes.
const MAX_BYTES: usize = 4096;
/// A fill, a check and `take_input` come before the user's operations.
const NODES_BEFORE: usize = 3;
/// `give_answer` and a check come after them.
const NODES_AFTER: usize = 2;
/// The arguments of `take_input` fit in so many.
const OWN_ARGUMENT_BYTES: usize = 64;

/// Keeps a step in a loop on the device. A [`tick`](Self::tick) posts an input and waits for the answer,
/// with no driver call, no system call and no allocation.
///
/// ```
/// use core::time::Duration;
/// use heapless_cuda::realtime::Resident;
/// # use heapless_cuda::*;
/// # let _sim = heapless_cuda_sim::Simulator::new();
/// # let context = Context::new(Driver::load()?.device(0)?)?;
/// # let module = Module::load_file(&context, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kernels/saxpy.ptx"))?;
/// # let saxpy = module.kernel("saxpy")?.typed::<(*mut f32, *const f32, f32, u32)>()?;
/// # let deadline = Duration::from_secs(10);
///
/// let patience = Duration::from_secs(10);
/// let mut resident = Resident::<[f32; 2], [f32; 2]>::new(&context, ReplayOptions::new(2), patience)?;
/// // SAFETY: the kernel touches the 2 elements of each port.
/// resident.start(patience, |step, ports| unsafe {
///     let (y, x) = (ports.output().cast()?, ports.input().cast()?);
///     step.fill(y, 1.0)?;
///     step.launch(&saxpy, LaunchConfig::for_elements(2), (y, x, 10.0, 2))
/// })?;
/// assert_eq!(resident.tick([1.0, 2.0], deadline)?, [11.0, 21.0]);
/// assert_eq!(resident.tick([3.0, 4.0], deadline)?, [31.0, 41.0]);
/// resident.stop(patience)?;
/// # Ok::<(), heapless_cuda::Error>(())
/// ```
///
/// An input and an output have up to 4,096 bytes each.
/// It needs [`DeviceLoops`](crate::Capability::DeviceLoops).
///
/// # What it costs
///
/// - A kernel polls the input between ticks. It keeps a multiprocessor and the bus busy, and keeps a
///   cooperative launch that needs the whole device from starting.
/// - **Freeing memory, loading or unloading code, and waiting for the context all block until the loop
///   has ended**, on any thread. So can looking a kernel up, and making or dropping another `Resident`.
/// - A GPU that drives a display ends any kernel that runs for a few seconds, and its context with it.
///
/// # How it ends
///
/// The loop ends when it is stopped or dropped, or when the host has been quiet for too long. So a
/// forgotten one ends too, and a free that blocks the ticking thread returns after that time.
///
/// **The step runs once more when the loop ends**, and that answer is dropped. Its input is that of the
/// last tick that ran, or all zeros if none has since the start. A kernel that keeps state from tick to
/// tick, or that cannot take zeros, tests [`Ports::is_tick`].
///
/// Dropping waits for the loop. If a kernel may hang, [`stop`](Self::stop) it with a timeout first, and
/// call [`Context::abandon`] if that expires.
pub struct Resident<In: DeviceRepr, Out: DeviceRepr> {
    replay: ReplayIn<Storage>,
    /// How many nodes the user's operations may take.
    nodes: usize,
    kernels: Kernels,
    /// Set where the answer's kernel can start before the step has ended.
    early: Option<EarlyKernels>,
    inputs: Mailbox<In>,
    answers: Mailbox<Out>,
    input: DeviceMemory<u32>,
    output: DeviceMemory<u32>,
    /// Whether the round is a tick, and the serial of its input.
    state: DeviceMemory<u32>,
    stream: Stream,
    quiet: Duration,
    phase: Phase,
    /// The last input's, or the signal before the first.
    awaited: Serial,
}

/// What the host has told the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Stopped,
    Running,
    /// It was told to stop, and has not been seen to end.
    Stopping,
}

/// What a [`Resident`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ResidentState {
    /// It has not been started, or was stopped.
    Stopped,
    /// It has answered the last input, and waits for the next.
    Waiting,
    /// It has not answered the last input, or has not stopped yet. If that lasts, a kernel hangs.
    Busy,
    /// It has ended by itself, since no input came in time.
    WentQuiet,
}

/// Where the step of a [`Resident`] finds its input, and leaves its output. Each has one element, and
/// `cast` turns an array into its elements.
#[derive(Clone, Copy, Debug)]
pub struct Ports<'a, In: DeviceRepr, Out: DeviceRepr> {
    input: DeviceView<'a, In>,
    output: DeviceCell<'a, Out>,
    is_tick: DeviceView<'a, u32>,
}

impl<'a, In: DeviceRepr, Out: DeviceRepr> Ports<'a, In, Out> {
    /// The tick's input, in device memory.
    pub fn input(self) -> DeviceView<'a, In> {
        self.input
    }

    /// What this holds when the step ends is the answer. It starts as zeros, and lasts from tick to tick.
    pub fn output(self) -> DeviceCell<'a, Out> {
        self.output
    }

    /// A word that is 1 in a tick, and 0 in the round that ends the loop. Pass it to a kernel, or to
    /// [`Step::run_if`] at the cost of a few more nodes in each tick.
    pub fn is_tick(self) -> DeviceView<'a, u32> {
        self.is_tick
    }
}

impl<In: DeviceRepr, Out: DeviceRepr> Resident<In, Out> {
    /// Allocates and loads all that the loop needs, and starts nothing. `options` has the number of
    /// operations in the step, and may have its branches inferred. Once the loop runs, it ends by itself
    /// if no tick comes for as long as `quiet`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) on a driver before CUDA 12.3, or
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory).
    pub fn new(context: &Context, options: ReplayOptions, quiet: Duration) -> Result<Self> {
        const {
            assert!(
                size_of::<In>() <= MAX_BYTES && size_of::<Out>() <= MAX_BYTES,
                "an input or an output can have at most 4096 bytes: keep the rest in a buffer"
            );
        };
        let mut whole = options.argument_bytes(options.argument_bytes.max(OWN_ARGUMENT_BYTES));
        whole.nodes = options.nodes.saturating_add(NODES_BEFORE + NODES_AFTER);
        let mut replay = ReplayIn::new(context, whole, Storage::new(whole.storage_bytes())?)?;
        let stream = &Stream::new(context)?;
        replay.prepare_endless_loops()?;
        Ok(Self {
            replay,
            nodes: options.nodes,
            kernels: Kernels::load(context)?,
            early: starts_early_in_loops(context)?
                .then(|| EarlyKernels::load(context))
                .transpose()?,
            inputs: Mailbox::new(context)?,
            answers: Mailbox::new(context)?,
            input: DeviceMemory::zeroed(stream, Mailbox::<In>::WORDS)?,
            output: DeviceMemory::zeroed(stream, Mailbox::<Out>::WORDS)?,
            state: DeviceMemory::zeroed(stream, 2)?,
            stream: stream.clone(),
            quiet,
            phase: Phase::Stopped,
            awaited: Serial::SIGNAL,
        })
    }

    /// Starts the loop, and waits until it is ready for a tick. `describe` is called once, and adds
    /// operations as it would to the body of [`Step::repeat_while`]. Their safety conditions hold for
    /// longer than in a replay:
    ///
    /// - **Each buffer has to stay allocated until the loop has ended.** In a struct, declare the
    ///   `Resident` before its buffers, so that it is dropped first.
    /// - The step has to be sound in [the last round](Self#how-it-ends) too, whose input may be all zeros.
    ///
    /// A loop that has ended can be started again, with the same step or with another.
    ///
    /// # Errors
    ///
    /// - The error of `describe`, or those of [`ReplayIn::step`] and `repeat_while`.
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput) if the loop has not ended.
    /// - [`Timeout`](crate::ErrorKind::Timeout) if it is not ready in time. It is then told to stop.
    pub fn start(
        &mut self,
        timeout: Duration,
        describe: impl FnOnce(&mut Step<'_>, Ports<'_, In, Out>) -> Result<()>,
    ) -> Result<()> {
        if self.phase != Phase::Stopped && !self.has_ended()? {
            return Err(error!(InvalidInput, "the resident step is still running: stop it first"));
        }
        self.inputs.clear();
        self.answers.clear();
        (self.phase, self.awaited) = (Phase::Stopped, Serial::SIGNAL);
        let is_ready = self.queue(describe).and_then(|()| {
            poll::until(timeout, &|| Ok(self.answers.first_serial().is_some() || self.has_ended()?))
        });
        match is_ready {
            Ok(()) => self.phase = Phase::Running,
            Err(_) => self.inputs.signal(),
        }
        is_ready
    }

    fn queue(
        &mut self,
        describe: impl FnOnce(&mut Step<'_>, Ports<'_, In, Out>) -> Result<()>,
    ) -> Result<()> {
        let Self { replay, nodes, kernels, early, inputs, answers, stream, .. } = self;
        let [input, output, state] =
            [&mut self.input, &mut self.output, &mut self.state].map(|it| it.as_cell());
        let ports = Ports {
            input: value_in(input)?.into_view(),
            output: value_in(output)?,
            is_tick: state.slice(..1)?.into_view(),
        };
        let (inputs, answers, quiet) =
            (inputs.as_cell().cast()?, answers.as_cell().cast()?, poll::nanoseconds(self.quiet));
        let threads = |words: DeviceCell<'_, u32>| LaunchConfig::new(1, words.len() as u32);
        let steps = replay.stats().steps;
        // SAFETY: each kernel has a thread for each word, and the buffers outlive the loop, since dropping
        // waits for it. The host reaches the pinned ones only as atomics.
        let queued = replay.step(stream, |step| unsafe {
            step.fill(state, Serial::SIGNAL.get().get())?;
            step.repeat_without_bound(ports.is_tick, |step| {
                step.launch(
                    &kernels.take_input,
                    threads(input),
                    (input, inputs, answers, state, quiet),
                )?;
                describe(step, ports)?;
                let needed = step.nodes().saturating_sub(NODES_BEFORE);
                if needed > *nodes {
                    return Err(error!(
                        Capacity,
                        "the resident step needs {} nodes, but its options give it {}",
                        needed,
                        *nodes
                    ));
                }
                let (give_answer, config) = match early {
                    Some(early) => (&early.give_answer, threads(output).starting_early()),
                    None => (&kernels.give_answer, threads(output)),
                };
                step.launch(give_answer, config, (answers, output, state))
            })
        });
        if replay.stats().steps != steps {
            self.phase = Phase::Stopping;
            if queued.is_err() {
                // The event may not follow this loop, so nothing could wait for it later.
                self.inputs.signal();
                let _ = self.stream.synchronize();
            }
        }
        queued
    }

    /// Posts `input`, and waits for its answer. The wait keeps the core busy.
    ///
    /// A late answer is dropped, and never taken for a later tick's. While the device is behind, it skips
    /// to the newest input, so a tick that timed out may or may not have run.
    ///
    /// # Errors
    ///
    /// - [`Timeout`](crate::ErrorKind::Timeout), whatever the cause. [`state`](Self::state) tells that.
    /// - [`InvalidInput`](crate::ErrorKind::InvalidInput) if it has not been started, or was stopped.
    #[inline]
    pub fn tick(&mut self, input: In, timeout: Duration) -> Result<Out> {
        if self.phase != Phase::Running {
            return Err(error!(InvalidInput, "the resident step is not running: start it first"));
        }
        self.awaited = self.inputs.post(input);
        self.answers.answer_to(self.awaited, timeout).map_err(|_| {
            error!(
                Timeout,
                "the device did not answer within {} us: `Resident::state` gives the cause",
                poll::microseconds(timeout)
            )
        })
    }

    /// Asks the driver what the loop is doing. Keep this out of the hot path: the first call that meets a
    /// fault takes about half a second. Another thread can learn of a fault from [`Stream::is_done`],
    /// on any stream.
    ///
    /// # Errors
    ///
    /// [`ContextLost`](crate::ErrorKind::ContextLost) if a kernel has faulted.
    pub fn state(&self) -> Result<ResidentState> {
        Ok(match (self.phase, self.has_ended()?) {
            (Phase::Stopped, _) | (Phase::Stopping, true) => ResidentState::Stopped,
            (Phase::Running, true) => ResidentState::WentQuiet,
            (Phase::Running, false) if self.answers.first_serial() == Some(self.awaited) => {
                ResidentState::Waiting
            }
            _ => ResidentState::Busy,
        })
    }

    /// The stream that the loop runs on. A `Blas` for the step has to be made with it, before the start.
    /// Any work that is queued on it waits until the loop has ended.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Tells the loop to end, and waits until it has.
    ///
    /// # Errors
    ///
    /// - [`Timeout`](crate::ErrorKind::Timeout) if a kernel is still running by then. The loop ends when that does.
    /// - [`ContextLost`](crate::ErrorKind::ContextLost) if a kernel has faulted.
    pub fn stop(&mut self, timeout: Duration) -> Result<()> {
        if self.tell_to_stop() {
            self.replay.end_of_loops().map_or(Ok(()), |end| end.synchronize_timeout(timeout))?;
            self.phase = Phase::Stopped;
        }
        Ok(())
    }

    fn has_ended(&self) -> Result<bool> {
        self.replay.end_of_loops().map_or(Ok(true), Event::is_done)
    }

    /// Returns whether the loop may still be running.
    fn tell_to_stop(&mut self) -> bool {
        if self.phase == Phase::Running {
            let context = self.stream.context();
            let mut signal = || {
                self.inputs.signal();
                self.phase = Phase::Stopping;
                Ok(())
            };
            // A forked child skips it: there the pinned memory is gone, or shared with the parent's loop.
            let _ =
                if context.is_abandoned() { signal() } else { context.enter().run_anyway(signal) };
        }
        self.phase != Phase::Stopped
    }
}

/// The value that starts at the first of `words`.
fn value_in<T: DeviceRepr>(words: DeviceCell<'_, u32>) -> Result<DeviceCell<'_, T>> {
    words.cast::<u8>()?.slice(..size_of::<T>())?.cast()
}

impl<In: DeviceRepr, Out: DeviceRepr> Drop for Resident<In, Out> {
    fn drop(&mut self) {
        // The last round still needs the step's code, which the replay is about to let go of.
        if self.tell_to_stop() && !self.stream.context().is_abandoned() {
            let _ = self.replay.end_of_loops().map(Event::synchronize);
        }
    }
}

impl<In: DeviceRepr, Out: DeviceRepr> Contexted for Resident<In, Out> {
    fn get_context(&self) -> Context {
        self.stream.get_context()
    }
}

impl<In: DeviceRepr, Out: DeviceRepr> fmt::Debug for Resident<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resident")
            .field("phase", &self.phase)
            .field("quiet", &self.quiet)
            .finish_non_exhaustive()
    }
}
