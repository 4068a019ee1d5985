//! How the examples start and end.

use std::fmt::Display;
use std::process::ExitCode;

use heapless_cuda::{Capability, Device, Driver, Result};

/// Runs `example`, which returns whether its result is right, on the first GPU. A machine with no
/// GPU that has what it `needs` is no failure.
pub fn on_first_gpu<E: Display>(
    needs: &[Capability],
    example: impl FnOnce(Device) -> Result<bool, E>,
) -> ExitCode {
    match first_gpu(needs).map(example) {
        Ok(Ok(true)) => return ExitCode::SUCCESS,
        Ok(Ok(false)) => eprintln!("the result is wrong"),
        Ok(Err(error)) => eprintln!("{error}"),
        Err(reason) => {
            println!("no usable GPU: {}", reason.to_string().replace('\n', " "));
            return ExitCode::SUCCESS;
        }
    }
    ExitCode::FAILURE
}

fn first_gpu(needs: &[Capability]) -> Result<Device, Box<dyn std::error::Error>> {
    let device = Driver::load()?.device(0)?;
    for &capability in needs {
        if !device.supports(capability)? {
            return Err(format!("{} or its driver lacks {capability:?}", device.name()?).into());
        }
    }
    Ok(device)
}
