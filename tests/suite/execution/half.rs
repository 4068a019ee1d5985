//! `f16` and `bf16` as elements and as arguments.

use half::{bf16, f16};
use heapless_cuda::image::check::assert_declared;
use heapless_cuda::{__private::declared_as, DeviceMemory, ErrorKind, LaunchConfig, Result};

use super::{read, refused, start};

cases! {
    halves_reach_a_kernel_as_elements_and_arguments: both;
    a_half_fits_each_way_that_ptx_declares_one: both;
}

heapless_cuda::ptx_module! {
    struct Kernels = "../../kernels/half.ptx";
    fn mix_halves(out: *mut f32, x: *const f16, y: *const bf16, a: f16, b: bf16, n: u32);
}

fn halves_reach_a_kernel_as_elements_and_arguments() -> Result<()> {
    let (context, stream) = start()?;
    let (kernel, config) = (Kernels::load(&context)?.mix_halves, LaunchConfig::for_elements(3));
    let x = DeviceMemory::from_slice(&stream, &[1.0, -0.25, 1000.0].map(f16::from_f32))?;
    let (mut y, mut out) = (DeviceMemory::new(&context, 3)?, DeviceMemory::new(&context, 3)?);
    // Too large for an `f16`.
    stream.fill(&mut y, bf16::from_f32(131072.0))?;
    let (a, b) = (f16::from_f32(1.5), bf16::from_f32(-0.5));
    // SAFETY: each buffer has three elements, and `read` waits.
    unsafe { stream.launch(&kernel, config, (&mut out, &x, &y, a, b, 3)) }?;
    assert_eq!(read(&stream, &out)?, [-65534.5, -65536.375, -64036.0]);

    // SAFETY: nothing is launched.
    let wide =
        unsafe { stream.launch(&kernel.as_kernel(), config, (&mut out, &x, &y, 1.5f32, b, 3u32)) };
    refused(wide, ErrorKind::ArgumentMismatch, "4 of 6 is 4 bytes, but the kernel takes 2");
    Ok(())
}

fn a_half_fits_each_way_that_ptx_declares_one() {
    for (parameter, fits) in [
        (".align 2 .b8 p[2]", true),
        (".b16 p", true),
        (".u16 p", true),
        (".f16 p", true),
        (".f32 p", false),
    ] {
        let ptx = format!(".version 7.8\n.target sm_70\n.entry k(.param {parameter}) {{ ret; }}");
        for half in [declared_as::<f16>(), declared_as::<bf16>()] {
            let check = || assert_declared(ptx.as_bytes(), &[("k", &["p"], &[half])]);
            assert_eq!(std::panic::catch_unwind(check).is_ok(), fits, "{parameter}");
        }
    }
}
