//! Loops and conditions that the device decides.
//!
//! Each is a conditional node of the kind WHILE, and a condition is a loop of at most one round. In
//! a step it takes two places, one before its body and one at the end. Each holds a kernel that
//! sets the node's condition.

use core::ffi::c_void;
use core::ptr;

use super::ReplayIn;
use super::adding::Adding;
use super::build::Appending;
use super::ledger::Ledger;
use super::node::Operation;
use super::step::Step;
use crate::args::Reach;
use crate::base::error::{Result, call, error};
use crate::code::module::{Embedded, Module};
use crate::driver::context::Context;
use crate::driver::device::Capability;
use crate::memory::{Readable, Region};
use crate::sys::{
    self, CUdeviceptr, CUfunction, CUgraph, CUgraphConditionalHandle, CUgraphExec, CUgraphNode,
};
use crate::work::Sink;
use crate::work::event::{Event, EventFlags};
use crate::work::graph::set_priority;
use crate::work::stream::Stream;

/// The length of `rounds_left` in `check.ptx`.
pub(super) const MAX_DEPTH: usize = 4;

impl<'a> Step<'a> {
    /// Repeats the operations that `body` adds while `word` is not 0, for at most `most_rounds` rounds.
    /// The device reads the word before each round, so the host neither waits nor decides.
    ///
    /// `body` is called once. A loop takes two nodes beside those of its body, and up to four can
    /// be nested. Changing `word` or `most_rounds` between steps needs only a patch. It needs
    /// [`DeviceLoops`](crate::Capability::DeviceLoops), and a replay's first loop loads a module.
    ///
    /// ```
    /// # use heapless_cuda::*;
    /// # let _sim = heapless_cuda_sim::Simulator::new();
    /// # let context = Context::new(Driver::load()?.device(0)?)?;
    /// # let stream = Stream::new(&context)?;
    /// # let module = Module::load_file(&context, concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kernels/saxpy.ptx"))?;
    /// # let saxpy = module.kernel("saxpy")?.typed::<(*mut f32, *const f32, f32, u32)>()?;
    /// # let mut replay = Replay::<8>::new(&context);
    /// let one = DeviceMemory::from_slice(&stream, &[1.0])?;
    /// let mut left = DeviceMemory::from_slice(&stream, &[5.0])?;
    /// let mut total = DeviceMemory::zeroed(&stream, 1)?;
    /// // This is a cell, since the loop reads it and the body writes it. The bits of 0.0 are all zero.
    /// let (left, config) = (left.as_cell(), LaunchConfig::for_elements(1));
    ///
    /// // SAFETY: the kernel touches 1 element of each buffer, and the download waits for the step.
    /// replay.step(&stream, |step| unsafe {
    ///     step.repeat_while(left.cast::<u32>()?, 1000, |step| {
    ///         step.launch(&saxpy, config, (&mut total, left, 1.0, 1))?; // total += left
    ///         step.launch(&saxpy, config, (left, &one, -1.0, 1)) // left -= 1
    ///     })
    /// })?;
    ///
    /// let mut result = [0.0];
    /// stream.download(&mut result, &total)?;
    /// assert_eq!(result, [5.0 + 4.0 + 3.0 + 2.0 + 1.0]);
    /// # Ok::<(), heapless_cuda::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(device_loop)]
    ///
    /// # Safety
    ///
    /// `word` counts as a buffer that the work reads.
    ///
    #[doc = safety_doc!(buffers, each_round)]
    #[doc(alias = "cuGraphConditionalHandleCreate", alias = "cudaGraphSetConditional")]
    pub unsafe fn repeat_while(
        &mut self,
        word: impl Readable<u32>,
        most_rounds: u32,
        body: impl FnOnce(&mut Step<'a>) -> Result<()>,
    ) -> Result<()> {
        self.add_loop(word.region(), Some(most_rounds), body)
    }

    /// # Safety
    ///
    /// `word` counts as a buffer that the work reads.
    ///
    #[doc = safety_doc!(buffers, each_round)]
    pub(crate) unsafe fn repeat_without_bound(
        &mut self,
        word: impl Readable<u32>,
        body: impl FnOnce(&mut Step<'a>) -> Result<()>,
    ) -> Result<()> {
        self.add_loop(word.region(), None, body)
    }

    fn add_loop(
        &mut self,
        word: Region<'_, u32>,
        most_rounds: Option<u32>,
        body: impl FnOnce(&mut Step<'a>) -> Result<()>,
    ) -> Result<()> {
        let outcome = self.open_loop(word, most_rounds).and_then(|check| {
            self.open.note_operation();
            self.placing.depth += 1;
            let outcome = body(self);
            self.placing.depth -= 1;
            self.add_check(Check { opens: false, ..check });
            outcome
        });
        Adding(self).noting(outcome)
    }

    /// Runs the operations that `body` adds only if `word` is not 0 when the device gets there.
    ///
    /// # Errors
    ///
    #[doc = errors_doc!(device_loop)]
    ///
    /// # Safety
    ///
    /// `word` counts as a buffer that the work reads.
    ///
    #[doc = safety_doc!(buffers, each_round)]
    pub unsafe fn run_if(
        &mut self,
        word: impl Readable<u32>,
        body: impl FnOnce(&mut Step<'a>) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller guarantees what this requires.
        unsafe { self.repeat_while(word, 1, body) }
    }

    #[inline]
    fn open_loop(&mut self, word: Region<'_, u32>, rounds: Option<u32>) -> Result<Check> {
        let ((address, len), depth) = (word.extent(), self.placing.depth);
        if len != 1 {
            return Err(error!(
                LengthMismatch,
                "a loop or a condition reads one word, but the buffer has {}: pass a slice of one",
                len
            ));
        }
        if depth as usize >= MAX_DEPTH {
            return Err(error!(
                InvalidInput,
                "loops and conditions can be nested only {} deep", MAX_DEPTH
            ));
        }
        self.stream.queue().admit(word.place())?;
        let Checker { function, starts_early, .. } = *self.ledger.checker(self.stream.context())?;
        let check = Check {
            function,
            starts_early,
            condition: 0,
            word: address,
            rounds,
            depth,
            opens: true,
        };
        self.add_check(check);
        Ok(check)
    }

    #[inline]
    fn add_check(&mut self, check: Check) {
        self.foresee(|seen| seen.add(Reach::Unknown));
        self.placing.add_other(Operation::Check(check));
    }
}

impl Ledger {
    /// The checker, which is loaded on first use.
    #[inline]
    fn checker(&mut self, context: &Context) -> Result<&mut Checker> {
        let checker = self.checker.take().map_or_else(|| Checker::load(context), Ok)?;
        Ok(self.checker.insert(checker))
    }
}

impl<S> ReplayIn<S> {
    /// Loads the checker ahead of the first loop, since loading blocks while any kernel runs. If a
    /// step fails after it was submitted, the caller then has to end its loops and wait for the
    /// stream.
    pub(crate) fn prepare_endless_loops(&mut self) -> Result<()> {
        self.ledger.checker(&self.context).map(|checker| checker.is_endless = true)
    }

    /// An event that is recorded after each submitted step that has loops.
    pub(crate) fn end_of_loops(&self) -> Option<&Event> {
        self.ledger.checker.as_ref().map(|checker| &checker.end)
    }
}

/// Whether the crate's own kernels in a loop's body may start while the kernel before them still runs,
/// which hides part of their launch. Drivers before CUDA 13.0 are left out because none has been tried.
#[inline]
pub(crate) fn starts_early_in_loops(context: &Context) -> Result<bool> {
    let device = context.device();
    Ok(device.driver().version() >= sys::Version::new(13, 0)
        && device.supports(Capability::DependentLaunch)?)
}

/// One replay's own copy of the kernel that checks loops. Its module holds the counts of rounds.
pub(super) struct Checker {
    function: CUfunction,
    /// An event that is recorded after each submitted step that has loops.
    end: Event,
    starts_early: bool,
    /// Whether its loops run until their owner ends them, so that only the owner can wait for them.
    is_endless: bool,
    _module: Module,
}

impl Checker {
    #[cold]
    #[inline]
    fn load(context: &Context) -> Result<Self> {
        macro_rules! code {
            ($target:literal, $wait:literal) => {
                const {
                    let text = concat!(
                        ".version 7.8\n.target ",
                        $target,
                        "\n.address_size 64\n",
                        ".func wait_for_body() { ",
                        $wait,
                        " ret; }\n",
                        include_str!("check.ptx"),
                        "\0"
                    );
                    Embedded::new(text.as_bytes())
                }
            };
        }
        context.device().require(Capability::DeviceLoops)?;
        let starts_early = starts_early_in_loops(context)?;
        let module = match starts_early {
            true => code!("sm_90", "griddepcontrol.wait;").load(context),
            false => code!("sm_50", "").load(context),
        }?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded, and the driver writes one handle.
        context.run(|| unsafe {
            call!(cuModuleGetFunction(&mut function, module.as_raw(), c"check_loop".as_ptr()))
        })?;
        Ok(Self {
            function,
            end: Event::with_flags(context, EventFlags::DISABLE_TIMING)?,
            starts_early,
            is_endless: false,
            _module: module,
        })
    }

    /// Notes that `stream` has just been given a graph with loops. The context is current.
    #[inline]
    pub(super) fn end_turn(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        let recorded = unsafe { call!(cuEventRecord(self.end.as_raw(), stream.as_raw())) };
        // Without the record, nothing could wait for those loops later.
        if recorded.is_err() && !self.is_endless {
            let _ = stream.synchronize();
        }
        recorded
    }

    /// Makes `stream` wait for the replay's earlier loops, which use the same counts. They may be
    /// in another graph, on another stream. The context is current.
    #[inline]
    pub(super) fn take_turn(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        unsafe { call!(cuStreamWaitEvent(stream.as_raw(), self.end.as_raw(), 0)) }
    }
}

impl Drop for Checker {
    #[inline]
    fn drop(&mut self) {
        // Queued loops still need the module. After an error, no work runs any more.
        if !self.end.context().is_abandoned() {
            let _ = self.end.synchronize();
        }
    }
}

/// A launch of the kernel that decides on a loop's next round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Check {
    function: CUfunction,
    /// Whether the kernel waits for the one before it by itself.
    starts_early: bool,
    /// The driver gives this when the graph is built.
    pub(super) condition: CUgraphConditionalHandle,
    word: CUdeviceptr,
    /// `None` stands for no bound.
    pub(super) rounds: Option<u32>,
    depth: u32,
    /// True for the check before the loop, and false for the one that ends its body.
    pub(super) opens: bool,
}

/// A loop whose body is being built.
pub(super) struct OpenLoop {
    outer: CUgraph,
    node: CUgraphNode,
    condition: CUgraphConditionalHandle,
}

impl Check {
    #[inline]
    pub(super) fn is_placed_like(&self, other: &Self) -> bool {
        (self.opens, self.depth) == (other.opens, other.depth)
    }

    /// Adds the kernel's node, which it returns, and moves `chain` into the body or out of it.
    ///
    /// # Safety
    ///
    /// The checker outlives the graph.
    #[inline]
    pub(super) unsafe fn add(&mut self, chain: &mut Appending<'_>) -> Result<CUgraphNode> {
        let (graph, context) = (chain.graph, chain.context.as_raw());
        let closed = if self.opens { None } else { chain.loops.pop() };
        match &closed {
            Some(open) => self.condition = open.condition,
            // SAFETY: the graph and the context are alive, and the driver writes one handle.
            None => unsafe {
                call!(cuGraphConditionalHandleCreate(&mut self.condition, graph, context, 0, 0))
            }?,
        }
        let port = (self.starts_early && !self.opens)
            .then_some(sys::CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER);
        // SAFETY: the driver reads the dependencies and the parameters, and writes one handle.
        let kernel = chain.push_kernel(port, |node, before, count| unsafe {
            self.with_params(|params| {
                call!(cuGraphAddKernelNode(node, graph, before, count, params))
            })
        })?;
        if let Some(priority) = chain.stream_priority {
            // SAFETY: the node was just made, in a graph that this thread alone uses.
            unsafe { set_priority(kernel, priority) }?;
        }
        (chain.graph, chain.last) = match closed {
            Some(OpenLoop { outer, node, .. }) => (outer, Some(node)),
            None => (self.add_loop(chain)?, None),
        };
        Ok(kernel)
    }

    /// Adds the conditional node, and returns its body.
    #[inline]
    fn add_loop(&self, chain: &mut Appending<'_>) -> Result<CUgraph> {
        let (outer, condition) = (chain.graph, self.condition);
        let mut params = sys::CUgraphNodeParams {
            r#type: sys::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            ..Default::default()
        };
        params.anon.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition,
            r#type: sys::CU_GRAPH_COND_TYPE_WHILE,
            size: 1,
            phGraph_out: ptr::null_mut(),
            ctx: chain.context.as_raw(),
        };
        // SAFETY: the driver reads the dependencies and the parameters, and writes one handle.
        let node = chain.push(|node, before, count| unsafe {
            call!(cuGraphAddNode(node, outer, before, count, &mut params))
        })?;
        // The step has limited the depth.
        let _ = chain.loops.push(OpenLoop { outer, node, condition });
        // SAFETY: the driver has pointed the field at a list of one graph, which lives with the node.
        Ok(unsafe { *params.anon.conditional.phGraph_out })
    }

    /// # Safety
    ///
    /// `node` is that of a check with the same condition, in the graph that `exec` was made from.
    #[inline]
    pub(super) unsafe fn patch(&self, exec: CUgraphExec, node: CUgraphNode) -> Result<()> {
        // SAFETY: the caller guarantees what this requires; the driver only reads the parameters.
        self.with_params(|params| unsafe {
            call!(cuGraphExecKernelNodeSetParams(exec, node, params))
        })
    }

    #[inline]
    fn with_params(
        &self,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS_v1) -> Result<()>,
    ) -> Result<()> {
        let Self { function, mut condition, mut word, rounds, mut depth, opens, .. } = *self;
        // A loop with no bound gets one more round at each check.
        let (mut sets, mut rounds) = (u32::from(opens || rounds.is_none()), rounds.unwrap_or(1));
        let mut pointers: [*mut c_void; 5] = [
            (&raw mut condition).cast(),
            (&raw mut word).cast(),
            (&raw mut rounds).cast(),
            (&raw mut depth).cast(),
            (&raw mut sets).cast(),
        ];
        let mut params = sys::CUDA_KERNEL_NODE_PARAMS_v1 {
            func: function,
            kernelParams: pointers.as_mut_ptr(),
            ..Default::default()
        };
        [params.gridDimX, params.gridDimY, params.gridDimZ] = [1; 3];
        [params.blockDimX, params.blockDimY, params.blockDimZ] = [1; 3];
        call(&params)
    }
}
