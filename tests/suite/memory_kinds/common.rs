//! What every kind of memory is put through.

use std::sync::Barrier;

use heapless_cuda::*;

use crate::harness::{driver, raw};
pub use crate::harness::{fail_each_call, refused};

ptx_module! {
    pub struct Kernels = "../../kernels/basic.ptx";
    fn affine(y: *mut u32, mul: u32, add: u32, n: u32);
    fn xor_from(y: *mut u32, x: *const u32, n: u32);
    fn late_write(out: *mut u32, value: u32, ns: u64);
}

/// Long enough for the host to get well ahead of a kernel.
pub const LATE_NS: u64 = 50_000_000;

pub struct Rig {
    pub context: Context,
    pub stream: Stream,
    pub kernels: Kernels,
}

impl Rig {
    pub fn on(device: usize) -> Result<Rig> {
        let context = Context::new(driver().device(device)?)?;
        Ok(Rig { stream: Stream::new(&context)?, kernels: Kernels::load(&context)?, context })
    }

    /// Queues `y = y * mul + add`, and waits.
    pub fn affine(&self, y: DeviceViewMut<'_, u32>, mul: u32, add: u32) -> Result<()> {
        let (config, n) = (LaunchConfig::for_elements(y.len()), y.len() as u32);
        // SAFETY: the buffer has `n` elements.
        self.stream.scope(|s| unsafe { s.launch(&self.kernels.affine, config, (y, mul, add, n)) })
    }

    /// Queues a kernel that stores `value` in the first element after [`LATE_NS`].
    ///
    /// # Safety
    /// There is such an element, and it stays allocated until then.
    pub unsafe fn write_late(&self, out: DeviceViewMut<'_, u32>, value: u32) -> Result<()> {
        let config = LaunchConfig::new(1, 1);
        // SAFETY: passed on to the caller.
        unsafe { self.stream.launch(&self.kernels.late_write, config, (out, value, LATE_NS)) }
    }

    pub fn read(&self, from: DeviceView<'_, u32>) -> Result<Vec<u32>> {
        let mut values = vec![0; from.len()];
        self.stream.download(&mut values, from)?;
        Ok(values)
    }
}

/// Uses a buffer of at least two `u32`s in each way that a `DeviceMemory` can be used.
macro_rules! use_everywhere {
    ($rig:expr, $buffer:ident) => {{
        let Rig { context, stream, kernels } = $rig;
        let (config, n) = (LaunchConfig::for_elements($buffer.len()), $buffer.len() as u32);
        let counted: Vec<u32> = (0..n).collect();
        let mut plain = DeviceMemory::zeroed(stream, counted.len())?;
        let mut parameters = KernelParameters::new();

        stream.upload(&mut $buffer, &counted)?;
        stream.fill($buffer.slice_mut(..1)?, 9)?;
        // SAFETY: each buffer has `n` elements, and outlives the wait.
        unsafe {
            stream.launch(&kernels.affine, config, (&mut $buffer, 3, 0, n))?;
            parameters.push(&mut $buffer);
            [1, 1, n].into_iter().for_each(|value| _ = parameters.push(value));
            stream.launch_raw(&kernels.affine, config, &parameters)?;
            drop(parameters);
            Replay::<2>::new(context).step(stream, |step| {
                step.launch(&kernels.affine, config, (&mut $buffer, 2, 0, n))?;
                step.copy(&mut plain, &$buffer)
            })?;
        }
        let expected: Vec<u32> = (0..n).map(|i| (if i == 0 { 9 } else { i } * 3 + 1) * 2).collect();
        assert_eq!($rig.read(plain.view())?, expected);

        let graph = Graph::capture(context, |capture| capture.fill($buffer.as_cell(), 5))?;
        let exec = graph.instantiate()?;
        stream.scope(|scope| scope.launch_graph(&exec))?;
        drop((graph, exec));
        assert_eq!($rig.read($buffer.view())?, vec![5; counted.len()]);
        stream.copy(&mut $buffer, &plain)?;
        assert_eq!($rig.read($buffer.slice(1..)?)?, expected[1..]);
    }};
}

/// Like `use_everywhere`, and also moves the buffer through a transfer and back.
macro_rules! own_everywhere {
    ($rig:expr, $buffer:expr) => {{
        let mut buffer = $buffer;
        use_everywhere!($rig, buffer);
        let buffer = $rig.stream.start(buffer, |scope, buffer| scope.fill(buffer, 77)).wait()?;
        assert_eq!($rig.read(buffer.view())?, vec![77; buffer.len()]);
        buffer
    }};
}

/// Runs `work` while another thread captures in the mode that is easiest to ruin.
pub fn beside_a_capture(context: &Context, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let (stream, barrier) = (Stream::new(context)?, Barrier::new(2));
    let capture = || {
        let _current = context.guard_context();
        let (mode, mut graph) = (sys::CU_STREAM_CAPTURE_MODE_GLOBAL, std::ptr::null_mut());
        // SAFETY: the stream is alive, and the graph is destroyed once.
        unsafe {
            let begun = sys::cuStreamBeginCapture_v2(stream.as_raw(), mode);
            barrier.wait();
            barrier.wait();
            raw::ok(begun);
            raw::ok(sys::cuStreamEndCapture(stream.as_raw(), &mut graph));
            raw::ok(sys::cuGraphDestroy(graph));
        }
    };
    std::thread::scope(|threads| {
        threads.spawn(capture);
        barrier.wait();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        barrier.wait();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
