//! What the cases in this folder share.

use heapless_cuda::*;

use crate::harness::kernels::BASIC_PTX;
pub use crate::harness::refused;
use crate::harness::{self, skip};

pub const SAXPY_PTX: &str = include_str!("../../../examples/kernels/saxpy.ptx");

/// Calls `check(&rig, find)` twice: `find` looks the basic kernels up in a module, then in a library.
macro_rules! in_module_and_library {
    ($check:ident) => {{
        let rig = $crate::foundation::rig::Rig::new()?;
        let module = rig.basic()?;
        $check(&rig, |name| module.kernel(name))?;
        rig.need(heapless_cuda::Capability::Libraries);
        let library =
            heapless_cuda::Library::load(&rig.context, $crate::harness::kernels::BASIC_PTX)?;
        $check(&rig, |name| library.kernel(name))
    }};
}

/// A device's primary context, and a stream in it.
pub struct Rig {
    pub context: Context,
    pub stream: Stream,
}

impl Rig {
    pub fn new() -> Result<Self> {
        Self::on(0)
    }

    pub fn on(device: usize) -> Result<Self> {
        Self::within(Context::new(harness::driver().device(device)?)?)
    }

    pub fn within(context: Context) -> Result<Self> {
        Ok(Self { stream: Stream::new(&context)?, context })
    }

    pub fn basic(&self) -> Result<Module> {
        Module::load(&self.context, BASIC_PTX)
    }

    pub fn need(&self, capability: Capability) {
        if !self.context.device().supports(capability).unwrap() {
            skip(&format!("needs {capability:?}"));
        }
    }

    /// The fixtures that nvcc built hold sm_90 code and PTX 9.0.
    pub fn need_sm_90_and_cuda_13(&self) {
        let device = self.context.device();
        if device.compute_capability().unwrap().major() != 9
            || device.driver().version().major() < 13
        {
            skip("needs sm_90 and CUDA 13");
        }
    }

    pub fn read<T: DeviceRepr>(&self, from: DeviceView<'_, T>) -> Result<Vec<T>> {
        // SAFETY: every bit pattern is a `T`.
        let mut values = vec![unsafe { std::mem::zeroed() }; from.len()];
        self.stream.download(&mut values, from)?;
        Ok(values)
    }

    /// What `launch` leaves in `len` elements that start as zeros.
    pub fn output<T: DeviceRepr>(
        &self,
        len: usize,
        launch: impl FnOnce(&mut DeviceMemory<T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut out = DeviceMemory::zeroed(&self.stream, len)?;
        launch(&mut out)?;
        self.read(out.view())
    }

    /// Checks that a kernel with `saxpy`'s parameters computes what `saxpy` does.
    pub fn check_saxpy(&self, saxpy: &Kernel<'_, impl KernelHandle>) -> Result<()> {
        let x = DeviceMemory::from_slice(&self.stream, &[1.0f32, 2.0, 3.0])?;
        // SAFETY: both buffers hold three elements, and outlive the download.
        let y = self.output::<f32>(3, |y| unsafe {
            self.stream.launch(saxpy, LaunchConfig::for_elements(3), (y, &x, 2.0f32, 3u32))
        })?;
        assert_eq!(y, [2.0, 4.0, 6.0], "{saxpy:?}");
        Ok(())
    }
}

pub fn one_thread() -> LaunchConfig {
    LaunchConfig::new(1, 1)
}
