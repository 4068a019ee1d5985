//! Modules and libraries, and what can be asked of their kernels.

use heapless_cuda::link::{self, Input};
use heapless_cuda::{DeviceMemory, JitOptions, LaunchConfig, Library, Module, Result, sys};

use super::{SAXPY_PTX, Workload, one};
use crate::harness::kernels::{BASIC_CUBIN, BASIC_FATBIN, BASIC_PTX};

pub fn ptx_module(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let module = Module::load_with(&site.context, SAXPY_PTX, JitOptions::new().line_info())?;
        let saxpy = module.kernel("saxpy")?;
        assert_eq!((saxpy.name()?, saxpy.is_checked()), ("saxpy", true));
        w.check_saxpy(site, &saxpy)?;
        w.end(module, Module::unload)
    })
}

/// The image's clean copy does not fit on the stack, so it takes the driver's memory.
pub fn long_module(w: &Workload) -> Result<()> {
    let (mut text, ptx) = ([b'\n'; 8200], SAXPY_PTX.trim_end_matches('\0'));
    text[..ptx.len()].copy_from_slice(ptx.as_bytes());
    w.on_site(|site| w.end(Module::load(&site.context, text)?, Module::unload))
}

pub fn binary_module(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let module = Module::load_first(&site.context, &[BASIC_CUBIN, BASIC_PTX.as_bytes()])?;
        site.expect(module.global::<u32>("table")?, [1, 2, 3, 4])?;
        w.end(module, Module::unload)
    })
}

pub fn attributes(w: &Workload) -> Result<()> {
    const LARGE: usize = 50 << 10;
    w.on_site(|site| {
        let module = Module::load(&site.context, SAXPY_PTX)?;
        let saxpy = module.kernel("saxpy")?;
        saxpy.allow_shared_memory(LARGE)?;
        assert_eq!(saxpy.attributes()?.max_dynamic_shared_size_bytes, LARGE as i32);
        let config = saxpy.config_for_elements(1)?;
        assert_eq!(config.grid(), LaunchConfig::new(1, 1).grid());
        assert_ne!(saxpy.blocks_per_multiprocessor(config)?, 0);
        w.end(module, Module::unload)
    })
}

pub fn ptx_library(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let library = Library::load(&site.context, SAXPY_PTX)?;
        let saxpy = library.kernel("saxpy")?;
        let attribute = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        saxpy.set_attribute(attribute, 50 << 10)?;
        assert_eq!((saxpy.name()?, saxpy.attribute(attribute)?), ("saxpy", 50 << 10));
        w.check_saxpy(site, &saxpy)?;
        w.end(library, Library::unload)
    })
}

pub fn binary_library(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let library = Library::load_first(&site.context, &[BASIC_FATBIN, BASIC_PTX.as_bytes()])?;
        site.expect(library.global::<u32>("counter")?, [7])?;
        w.end(library, Library::unload)
    })
}

pub fn listing(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let module = Module::load(&site.context, SAXPY_PTX)?;
        let saxpy = module.kernels()?.next().unwrap()?;
        let mut offsets = [0; 4];
        for (offset, param) in offsets.iter_mut().zip(saxpy.params()?) {
            *offset = param?.offset();
        }
        assert_eq!(offsets, [0, 8, 16, 20]);
        w.end(module, Module::unload)
    })
}

pub fn linking(w: &Workload) -> Result<()> {
    let inputs = [
        Input::new("caller", include_str!("../../../kernels/link_caller.ptx")),
        Input::new("callee", include_str!("../../../kernels/link_callee.ptx")),
    ];
    w.on_site(|site| {
        let module = link::module(&site.context, &inputs, JitOptions::new())?;
        let (kernel, mut out) = (module.kernel("triple_plus_one")?, site.buffer([0u32])?);
        // SAFETY: the kernel takes these, and writes one value.
        site.stream.scope(|s| unsafe { s.launch(&kernel, one(), (&mut out, 14u32)) })?;
        site.expect(&out, [43])?;
        w.end(out, DeviceMemory::free)?;
        w.end(module, Module::unload)
    })
}
