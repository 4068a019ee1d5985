//! The report for a person.

use core::fmt::{self, Display, Formatter};

use super::{DeviceReport, Finding, Identity, Latency, Report};
use crate::output::{Lossy, Printable};
use crate::system::SECOND;

pub struct Text<'a>(pub &'a Report);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.0;
        if let (Some(_), (Some(path), Some(version))) = (report.driver, report.library()) {
            writeln!(f, "driver: CUDA {version}, {}", Printable(&Lossy(path)))?;
        }
        report.devices.iter().try_for_each(|device| write_device(f, device))?;
        let status = report.status();
        match &report.problem {
            Some(problem) => writeln!(f, "{status}: {}", Printable(problem)),
            None => writeln!(f, "{status}, after {} s", tenths(report.elapsed, SECOND)),
        }
    }
}

fn write_device(f: &mut Formatter<'_>, device: &DeviceReport) -> fmt::Result {
    writeln!(f, "device {}: {}", device.index, device.status())?;
    if let Some(identity) = &device.identity {
        let Identity { name, uuid, pci_bus_id, compute_capability, memory_bytes } = identity;
        let size = Size(*memory_bytes);
        row(f, "model", &format_args!("{name}, compute capability {compute_capability}, {size}"))?;
        row(f, "identity", &format_args!("{uuid}, PCI {pci_bus_id}"))?;
    }
    if let Some(memory) = &device.memory {
        row(f, "memory", &format_args!("{} tested, {}", Size(memory.bytes), Outcome(memory)))?;
    }
    if let Some(compute) = &device.compute {
        row(f, "compute", &Outcome(compute))?;
    }
    for (label, copies) in ["upload", "download"].iter().zip(device.copies.iter().flatten()) {
        let rate = tenths(copies.bytes_per_second, 1_000_000_000);
        row(f, label, &format_args!("{rate} GB/s, {}", Outcome(&copies.finding)))?;
    }
    if let Some(Latency { median, worst }) = device.latency {
        let (median, worst) = (tenths(median, 1000), tenths(worst, 1000));
        row(f, "launch", &format_args!("{median} us median, {worst} us worst"))?;
    }
    match (&device.stage, &device.error) {
        (Some(stage), Some(error)) => row(f, "FAILED", &format_args!("in {stage}: {error}")),
        (Some(stage), None) => row(f, "STUCK", &format_args!("in {stage}")),
        (None, _) => Ok(()),
    }
}

fn row(f: &mut Formatter<'_>, label: &str, text: &dyn Display) -> fmt::Result {
    writeln!(f, "  {label:10}{}", Printable(text))
}

struct Outcome<'a>(&'a Finding);

impl Display for Outcome<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self.0 {
            Finding { errors: 0, .. } => f.write_str("no errors"),
            Finding { errors, first_bad_offset: None, .. } => write!(f, "ERRORS: {errors}"),
            Finding { errors, first_bad_offset: Some(offset), .. } => {
                write!(f, "ERRORS: {errors}, the first at offset {offset}")
            }
        }
    }
}

struct Size(u64);

impl Display for Size {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (shift, unit) = match self.0 {
            0x4000_0000.. => (30, "GiB"),
            0x10_0000.. => (20, "MiB"),
            _ => (10, "KiB"),
        };
        write!(f, "{} {unit}", tenths(self.0, 1 << shift))
    }
}

/// A number with one decimal. Printing a float would cost kilobytes of code.
struct Tenths(u64);

fn tenths(value: u64, unit: u64) -> Tenths {
    Tenths(value.saturating_mul(10).saturating_add(unit / 2).checked_div(unit).unwrap_or(0))
}

impl Display for Tenths {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}
