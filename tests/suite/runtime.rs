//! Comparisons with NVIDIA's runtime library, where the machine has it.

use std::ffi::{c_int, c_void};

use heapless_cuda::{Context, Contexted, Library, Module, Result, cudaFuncAttributes};

use crate::harness::{driver, kernels, skip};

cases! {
    function_attributes_equal_the_runtimes: gpu, isolated;
}

type GetAttributes = unsafe extern "C" fn(*mut cudaFuncAttributes, *const c_void) -> c_int;

/// The runtime's `cudaFuncGetAttributes`, which from CUDA 13 on also takes a library's kernel.
fn runtime() -> GetAttributes {
    // SAFETY: loading NVIDIA's runtime is sound, and the names end in NUL.
    let library = [c"libcudart.so.13", c"/usr/local/cuda/lib64/libcudart.so.13"]
        .map(|name| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) })
        .into_iter()
        .find(|library| !library.is_null())
        .unwrap_or_else(|| skip("there is no libcudart.so.13"));
    // SAFETY: the library is open for good, and that is the function's signature.
    unsafe {
        std::mem::transmute::<*mut c_void, Option<GetAttributes>>(libc::dlsym(
            library,
            c"cudaFuncGetAttributes".as_ptr(),
        ))
        .unwrap()
    }
}

fn function_attributes_equal_the_runtimes() -> Result<()> {
    let get_attributes = runtime();
    let context = Context::new(driver().device(0)?)?;
    let _current = context.guard_context()?;
    for image in [kernels::BASIC_PTX.as_bytes(), kernels::BASIC_CUBIN] {
        let (library, module) = (Library::load(&context, image)?, Module::load(&context, image)?);
        for name in ["saxpy", "reverse_static", "reverse_dynamic", "bounded", "read_globals"] {
            let (of_library, of_module) = (library.kernel(name)?, module.kernel(name)?);
            if name == "reverse_dynamic" {
                of_library.allow_shared_memory(96 << 10)?;
                of_module.allow_shared_memory(96 << 10)?;
            }
            let mut theirs = cudaFuncAttributes::default();
            // SAFETY: the kernel is loaded, and the struct has the runtime's layout.
            let code = unsafe { get_attributes(&mut theirs, of_library.as_raw().cast()) };
            assert_eq!(code, 0, "{name}");
            for ours in [of_library.attributes()?, of_module.attributes()?] {
                assert_eq!(format!("{ours:?}"), format!("{theirs:?}"), "{name}");
            }
        }
    }
    Ok(())
}
