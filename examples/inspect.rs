//! Validates an image and lists its kernels, each as `name offset:size ...`.
//!
//! `cargo run --example inspect -- FILE`. PTX needs no GPU. Of a cubin or a fatbin it says what it
//! holds, and the driver lists the kernels if there is one.

use std::cell::LazyCell;
use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use heapless_cuda::image::{Image, ImageError, Ptx};
use heapless_cuda::{Context, Device, Driver, Module, Result};

fn first_gpu() -> Result<Device> {
    Driver::load()?.device(0)
}

fn line(name: &str, params: impl IntoIterator<Item = (usize, usize)>) -> String {
    let params = params.into_iter().map(|(offset, size)| format!(" {offset}:{size}"));
    name.to_owned() + &params.collect::<String>()
}

fn kernels_from_text(ptx: Ptx<'_>) -> Result<Vec<String>, ImageError> {
    let gpu = LazyCell::new(|| first_gpu().and_then(Device::compute_capability).ok());
    let mut lines = Vec::new();
    for kernel in ptx.kernels() {
        let kernel = kernel?;
        // A parameter that is aligned to more than 16 bytes lies elsewhere on each generation of
        // GPU. Only then is the GPU asked; without one, the text's own target decides.
        let varies = kernel.params_on(8).ne(kernel.params_on(9));
        let params = match varies.then(|| *gpu).flatten() {
            Some(capability) => kernel.params_on(capability.major()),
            None => kernel.params(),
        };
        lines.push(line(kernel.name(), params.map(|param| (param.offset(), param.size()))));
    }
    lines.sort();
    Ok(lines)
}

fn kernels_from_driver(image: Image<'_>) -> Result<Vec<String>> {
    let module = Module::load(&Context::new(first_gpu()?)?, image.bytes())?;
    let mut lines = Vec::new();
    for kernel in module.kernels()? {
        let kernel = kernel?;
        let params =
            kernel.params()?.map(|param| param.map(|param| (param.offset(), param.size())));
        lines.push(line(kernel.name()?, params.collect::<Result<Vec<_>>>()?));
    }
    lines.sort();
    Ok(lines)
}

fn inspect(path: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let image = Image::parse(&bytes)?;
    if let Some(ptx) = image.ptx() {
        return Ok(kernels_from_text(ptx)?);
    }
    let kernels = kernels_from_driver(image).unwrap_or_else(|error| {
        vec![format!("its kernels are not listed: {}", error.to_string().replace('\n', " "))]
    });
    Ok([vec![image.to_string()], kernels].concat())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [path] = &arguments[..] else {
        eprintln!("usage: inspect FILE, where FILE is PTX, a cubin or a fatbin");
        return ExitCode::from(2);
    };
    let printed = inspect(path.as_ref()).and_then(|lines| {
        match lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}")) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => Ok(outcome?),
        }
    });
    match printed {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{path:?}: {error}");
            ExitCode::FAILURE
        }
    }
}
