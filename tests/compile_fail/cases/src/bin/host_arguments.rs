//! Nothing that points into ordinary host memory is an argument or an operand.

use heapless_cuda::*;

#[derive(Clone, Copy)]
#[repr(C)]
struct Unproven(u32);

unsafe fn launches(stream: &Stream, k: &Kernel<'_>, c: LaunchConfig, y: &mut DeviceMemory<f32>) {
    let mut host = vec![0f32; 4];
    unsafe {
        stream.launch(k, c, (&mut *y, 1u32, true, [0f32; 4], Padded(Unproven(1))));
        stream.launch(k, c, (&1u32,)); //~ `&u32` cannot be passed to a kernel
        stream.launch(k, c, (&mut 1u32,)); //~ `&mut u32` cannot be passed to a kernel
        stream.launch(k, c, (&host[..],)); //~ `&[f32]` cannot be passed to a kernel
        stream.launch(k, c, (&mut host[..],)); //~ `&mut [f32]` cannot be passed to a kernel
        stream.launch(k, c, (&[0f32; 4],)); //~ `&[f32; 4]` cannot be passed to a kernel
        stream.launch(k, c, (&host,)); //~ cannot be passed to a kernel
        stream.launch(k, c, (host.as_ptr(),)); //~ `*const f32` cannot be passed to a kernel
        stream.launch(k, c, ("text",)); //~ `&str` cannot be passed to a kernel
        stream.launch(k, c, (String::new(),)); //~ cannot be passed to a kernel
        stream.launch(k, c, ([&1u32; 2],)); //~ cannot be passed to a kernel
        stream.launch(k, c, (Unproven(1),)); //~ `Unproven` cannot be passed to a kernel
        stream.launch(k, c, (y.as_cell(), 1u32, &2u32)); //~ `&u32` cannot be passed to a kernel
        stream.launch(k, c, 1u32); //~ is not a list of arguments
    }
}

unsafe fn an_owned_buffer(stream: &Stream, k: &Kernel<'_>, c: LaunchConfig, y: DeviceMemory<f32>) {
    unsafe { stream.launch(k, c, (y,)) }; //~ cannot be passed to a kernel
}

unsafe fn elsewhere(
    k: &'static Kernel<'static>,
    c: LaunchConfig,
    scope: &Scope<'_, '_>,
    step: &mut Step<'_>,
    capture: &Capture<'_>,
) {
    unsafe {
        scope.launch(k, c, (&1u32,)); //~ cannot be passed to a kernel
        step.launch(k, c, (&1u32,)); //~ cannot be passed to a kernel
        capture.launch(k, c, (&1u32,)); //~ cannot be passed to a kernel
    }
    KernelParameters::new().push(&1u32); //~ E0277
    KernelParameters::new().push(&[0u8][..]); //~ E0277
    KernelParameters::new().push("text"); //~ E0277
}

fn copies(stream: &Stream, x: &DeviceMemory<f32>, y: &mut DeviceMemory<f32>, host: &mut [f32]) {
    stream.copy(&mut *y, x);
    stream.copy(&mut *y, &*host); //~ is not a borrowed device buffer
    stream.copy(&mut *host, x); //~ is not a writable device buffer
    stream.copy(x, &*y); //~ is not a writable device buffer
    stream.fill(x.view(), 0f32); //~ is not a writable device buffer
    stream.upload(&mut *y, &[0u32]); //~ E0308
}

fn main() {}
