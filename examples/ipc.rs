//! Two processes work on one buffer, ordered on the GPU by a shared event.
//!
//! The producer starts this program again as the consumer, and sends it the handles over a pipe.

mod common;

use std::error::Error;
use std::io::{Read, Write};
use std::process::{Command, ExitCode, Stdio};

use heapless_cuda::ipc::{EventHandle, IpcMemory, MemoryHandle};
use heapless_cuda::{
    Capability, Context, Device, DeviceMemory, Event, LaunchConfig, Result, Stream,
};

heapless_cuda::ptx_module! {
    struct Kernels = "kernels/saxpy.ptx";
    fn saxpy(y: *mut f32, x: *const f32, a: f32, n: u32);
}

type Outcome<T> = Result<T, Box<dyn Error>>;

const LEN: usize = 1 << 20;

/// Queues y = 2x, has the consumer triple that, and returns whether the result is right.
fn produce(device: Device) -> Outcome<bool> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    let indices: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let x = DeviceMemory::from_slice(&stream, &indices)?;
    let mut y = DeviceMemory::<f32>::zeroed(&stream, LEN)?;
    let (memory_handle, (written, event_handle)) = (y.ipc_handle()?, Event::new_ipc(&context)?);

    let mut command = Command::new(std::env::current_exe()?);
    let mut consumer = command.arg("--consumer").stdin(Stdio::piped()).spawn()?;
    let mut pipe = consumer.stdin.take().ok_or("the consumer has no input")?;
    let sent = stream.scope(|scope| {
        let config = LaunchConfig::for_elements(LEN);
        // SAFETY: the kernel touches `LEN` elements of each buffer.
        unsafe { scope.launch(&kernels.saxpy, config, (&mut y, &x, 2.0, LEN as u32)) }?;
        stream.record(&written)?;
        // The kernel need not have run yet: the consumer's stream waits for the event.
        Ok(pipe.write_all(&[&memory_handle.to_bytes()[..], &event_handle.to_bytes()].concat()))
    });
    // Whatever happened, the buffer and the event outlive the consumer.
    drop(pipe);
    let status = consumer.wait()?;
    sent??;
    if !status.success() {
        return Err(format!("the consumer ended with {status}").into());
    }

    let mut result = vec![0.0; LEN];
    stream.download(&mut result, &y)?;
    let right = result.iter().zip(&indices).filter(|&(y, x)| *y == 6.0 * x).count();
    println!("two processes computed y = 3(2x): {right} of {LEN} elements are right");
    Ok(right == LEN)
}

/// Triples each element of the producer's buffer, once the producer's kernel has run.
fn consume(device: Device) -> Outcome<()> {
    let context = Context::new(device)?;
    let (kernels, stream) = (Kernels::load(&context)?, Stream::new(&context)?);
    // SAFETY: the handle is the producer's, which keeps the buffer until this process has ended.
    let mut y = unsafe { IpcMemory::<f32>::open(&context, &MemoryHandle::from_bytes(receive()?)) }?;
    // SAFETY: the same goes for the event.
    let written = unsafe { Event::open_ipc(&context, &EventHandle::from_bytes(receive()?)) }?;

    let (config, n) = (LaunchConfig::for_elements(y.len()), y.len() as u32);
    stream.wait_event(&written)?;
    let cell = y.as_cell();
    stream.scope(|scope| {
        // SAFETY: each thread reads and writes only its own of the `n` elements.
        unsafe { scope.launch(&kernels.saxpy, config, (cell, cell, 2.0, n)) }
    })?;
    Ok(y.free()?)
}

fn receive<const N: usize>() -> Outcome<[u8; N]> {
    let mut bytes = [0; N];
    std::io::stdin().read_exact(&mut bytes)?;
    Ok(bytes)
}

fn main() -> ExitCode {
    let is_consumer = std::env::args().any(|argument| argument == "--consumer");
    common::on_first_gpu(&[Capability::Ipc], |device| match is_consumer {
        true => consume(device).map(|()| true),
        false => produce(device),
    })
}
