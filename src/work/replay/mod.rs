//! Running a repeated series of launches as one graph launch.
//!
//! These words are used throughout the module:
//!
//! - A *place* is the position of an operation in a step. Each place has a `Node`, which stores the
//!   operation that was last there, and a *room*, which holds the bytes of its arguments.
//! - A place is *idle* if its operation has no elements in this step.
//! - A *chain* is one graph, with what is needed to patch or rebuild it.
//! - A *form* is what steps have in common if they can share a graph with no rebuild. A replay that
//!   keeps several forms has a *slot* for each. It first collects each step in a *draft*, and then
//!   chooses the slot.
//! - A *child* is another library's work, captured as a child graph. Its *identity* is the closure,
//!   the key and the loans that it was captured with.
//! - A *check* is the small kernel that decides whether a loop runs another round.

// Rustdoc lists methods in the order of these modules, so `Step::launch` comes first.
mod step;

mod adding;
mod arguments;
mod build;
mod capturing;
mod chain;
mod child;
mod draft;
mod forms;
mod graphviz;
mod launch;
mod ledger;
mod loops;
mod node;
mod nodes;
mod options;
mod order;
mod placing;
mod sized;
mod start;
mod stats;
mod storage;
mod transfer;

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

pub(crate) use loops::starts_early_in_loops;
pub use options::ReplayOptions;
pub use sized::ReplayIn;
pub use stats::{RebuildReason, ReplayStats, ReplayTimes};
pub use step::Step;

use chain::Chain;
use ledger::Ledger;
use node::Node;
use nodes::Nodes;
use placing::Placing;

use crate::base::error::{Error, Result};
use crate::driver::context::{Context, Contexted};
use crate::work::stream::Stream;

/// No kernel takes more than this for its arguments.
const MAX_ARG_BYTES: usize = 1 << 15;

/// Runs the launches, copies and fills of a repeated step as one graph launch.
///
/// Write each step as if its launches were plain. The first step builds a chain of graph nodes.
/// Later steps compare each launch with the stored one, patch only those that changed, and submit
/// once. The result is what the same plain calls would give.
///
/// Scalars, buffers, shapes and kernels may all change. An operation may also have no elements: it
/// keeps its place, and its node is switched off. These changes rebuild the chain, which is slower
/// than launching plainly; [`stats`](Self::stats) shows how often that happens, and why:
///
/// - a change in the number or the kinds of operations;
/// - an operation that has elements for the first time, or a fill that has none for the first time;
/// - a cooperative launch whose grid becomes empty, or stops being empty;
/// - different launch attributes, or a new kernel or grid for a launch in clusters;
/// - an attribute of a kernel, set through [`Kernel::set_attribute`](crate::Kernel::set_attribute);
/// - a copy or a fill that moves to another kind of memory, or to another context's;
/// - another length for a fill that takes several passes, or any change to a copy of a rectangle;
/// - recording a different event;
/// - any change to a matrix product, such as to its buffers, its shapes or its scalars, and a
///   different key or different buffers for [another library](crate::work::Enqueue::queue_foreign);
/// - a stream of another priority, if any launch has a priority of its own.
///
/// A step holds up to `NODES` operations that have elements. Each launch has `ARG_BYTES` for its
/// arguments. To count what it needs, round each argument's size up to a multiple of 8, and add 2
/// bytes for each argument, with their total rounded up likewise. A replay takes at most
/// `ARG_BYTES + 160` bytes for each node, inside the value itself. In a test that uses the
/// simulator, a node takes 8 more.
///
/// [`ReplayIn`] keeps a step that is too large for the stack, or whose size is known only at run time.
/// It can also keep a graph for each of several forms of a step, and run operations side by side.
///
/// ```
/// # use heapless_cuda::*;
/// # let _sim = heapless_cuda_sim::Simulator::new();
/// # let context = Context::new(Driver::load()?.device(0)?)?;
/// # let stream = Stream::new(&context)?;
/// # let module = Module::load_file(&context, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kernels/saxpy.ptx"))?;
/// # let saxpy = module.kernel("saxpy")?.typed::<(*mut f32, *const f32, f32, u32)>()?;
/// let x = DeviceMemory::from_slice(&stream, &[1.0, 2.0])?;
/// let mut y = DeviceMemory::zeroed(&stream, 2)?;
/// let config = LaunchConfig::for_elements(2);
///
/// let mut replay = Replay::<8>::new(&context);
/// for tick in 0..10 {
///     // SAFETY: both buffers hold 2 elements, and the download waits for the steps.
///     replay.step(&stream, |step| unsafe {
///         step.launch(&saxpy, config, (&mut y, &x, tick as f32, 2))?;
///         step.launch(&saxpy, config, (&mut y, &x, 0.5, 2))
///     })?;
/// }
///
/// let mut result = [0.0; 2];
/// stream.download(&mut result, &y)?;
/// assert_eq!(result, [50.0, 100.0]);
/// // The graph was built once. Each later step patched the one launch that changed.
/// assert_eq!((replay.stats().rebuilds, replay.stats().patches), (1, 9));
/// # Ok::<(), heapless_cuda::Error>(())
/// ```
#[doc(alias = "cuGraphAddKernelNode", alias = "cuGraphExecKernelNodeSetParams")]
pub struct Replay<const NODES: usize, const ARG_BYTES: usize = 256> {
    /// Declared first, so that the graph is destroyed before the nodes let go of its code.
    chain: Chain,
    nodes: [Node; NODES],
    arguments: Arguments<NODES, ARG_BYTES>,
    ledger: Ledger,
    /// The driver's graph objects are not thread-safe.
    thread: PhantomData<Cell<()>>,
}

#[repr(align(8))]
struct Arguments<const NODES: usize, const ARG_BYTES: usize>([[MaybeUninit<u8>; ARG_BYTES]; NODES]);

// SAFETY: its pointers are driver handles, which any one thread at a time may use.
unsafe impl<const NODES: usize, const ARG_BYTES: usize> Send for Replay<NODES, ARG_BYTES> {}

impl<const NODES: usize, const ARG_BYTES: usize> Replay<NODES, ARG_BYTES> {
    /// An empty replay for streams of `context`. It calls the driver only in its first step.
    pub fn new(context: &Context) -> Self {
        const {
            assert!(
                ARG_BYTES.is_multiple_of(8) && ARG_BYTES <= MAX_ARG_BYTES,
                "ARG_BYTES must be a multiple of 8, and at most 32768"
            )
        };
        Self {
            chain: Chain::new(context, false),
            nodes: [const { Node::EMPTY }; NODES],
            arguments: Arguments([[MaybeUninit::uninit(); ARG_BYTES]; NODES]),
            ledger: Ledger::default(),
            thread: PhantomData,
        }
    }

    /// Queues what `record` describes on `stream`, in order, and returns without waiting for it.
    /// Earlier steps need not have run yet: they keep their own values.
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(step)]
    ///
    /// After any of these, nothing of the step is submitted, and the replay stays usable.
    ///
    /// Only two errors can occur after the step has been submitted: a failure to restore the
    /// caller's context (`cuCtxPopCurrent`), and a failure to record the end of a step that has
    /// loops (`cuEventRecord`). [`ReplayStats::steps`] counts such a step.
    #[inline]
    pub fn step(
        &mut self,
        stream: &Stream,
        record: impl FnOnce(&mut Step<'_>) -> Result<()>,
    ) -> Result<()> {
        self.try_step(stream, record)
    }

    /// Like [`step`](Self::step), for a closure with an error type of its own.
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(step)]
    ///
    /// After any of these, nothing of the step is submitted, and the replay stays usable.
    #[inline]
    pub fn try_step<E: From<Error>>(
        &mut self,
        stream: &Stream,
        record: impl FnOnce(&mut Step<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let rooms = self.arguments.0.as_flattened_mut();
        let nodes = Nodes { nodes: &mut self.nodes, rooms, room_bytes: ARG_BYTES, branches: None };
        let mut step =
            Step::begin(stream, Placing::new(&mut self.chain, nodes), &mut self.ledger, None)?;
        record(&mut step)?;
        Ok(step.submit()?)
    }

    /// The counts of steps, patches and rebuilds, and why the last rebuild happened.
    pub fn stats(&self) -> ReplayStats {
        self.ledger.stats
    }

    /// Destroys the graph, and returns any error. Dropping does the same, but ignores errors. Steps
    /// that are already queued still run, and this waits for those that have loops.
    pub fn destroy(mut self) -> Result<()> {
        self.chain.discard()
    }
}

impl<const NODES: usize, const ARG_BYTES: usize> Contexted for Replay<NODES, ARG_BYTES> {
    fn get_context(&self) -> Context {
        self.chain.context.clone()
    }
}

impl<const NODES: usize, const ARG_BYTES: usize> fmt::Debug for Replay<NODES, ARG_BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
