//! The command line.

use core::fmt::{self, Display, Formatter};

use crate::output::Lossy;
use crate::quantity::{parse_size, parse_time, parse_whole};
use crate::system::{MILLISECOND, SECOND};

const HELP: &str = "\
Tests the memory, arithmetic, copies and launches of each NVIDIA GPU.

Usage: gpu-agent [OPTIONS]

  --list           only list the devices; creates no context
  --device INDEX   only this device
  --memory SIZE    memory to test on each: 512MiB, 4G, or 90% of what is free
                   [default: 256MiB, or half of what is free if that is less]
  --timeout TIME   deadline for the whole run: 500ms, 30s, 2m [default: 60s]
  --driver PATH    load this library, and do not search for one
  --json           print one line of JSON
  -h, --help       print this
  -V, --version    print the version

Exit status: 0 healthy, 2 bad flag, 3 no driver or no device, 1 anything else.
";
const VERSION: &str = concat!("gpu-agent ", env!("CARGO_PKG_VERSION"), "\n");

pub const LEAST_MEMORY: u64 = 4096;

pub enum Request {
    Run(Options),
    Print(&'static str),
}

pub struct Options {
    pub json: bool,
    pub list: bool,
    pub device: Option<usize>,
    pub driver: Option<&'static [u8]>,
    pub memory: Memory,
    /// In nanoseconds.
    pub timeout: u64,
}

/// How much memory to test.
#[derive(Clone, Copy)]
pub enum Memory {
    Default,
    Bytes(u64),
    PercentOfFree(u64),
}

pub struct Mistake {
    flag: &'static [u8],
    value: Option<&'static [u8]>,
    problem: &'static str,
}

impl Display for Mistake {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Lossy(self.flag))?;
        if let Some(value) = self.value {
            write!(f, " '{}'", Lossy(value))?;
        }
        write!(f, ": {}", self.problem)
    }
}

/// Reads `--flag value` and `--flag=value`. Of a repeated flag, the last counts.
pub fn parse(mut arguments: impl Iterator<Item = &'static [u8]>) -> Result<Request, Mistake> {
    let mut options = Options {
        json: false,
        list: false,
        device: None,
        driver: None,
        memory: Memory::Default,
        timeout: 60 * SECOND,
    };
    while let Some(argument) = arguments.next() {
        let equals = argument.iter().position(|&byte| byte == b'=');
        let (flag, mut value) = match equals.and_then(|at| argument.split_at_checked(at)) {
            Some((flag, [_, value @ ..])) => (flag, Some(value)),
            _ => (argument, None),
        };
        let outcome = match flag {
            b"-h" | b"--help" => return Ok(Request::Print(HELP)),
            b"-V" | b"--version" => return Ok(Request::Print(VERSION)),
            b"--json" | b"--list" if value.is_some() => Err("takes no value"),
            b"--json" => {
                options.json = true;
                Ok(())
            }
            b"--list" => {
                options.list = true;
                Ok(())
            }
            _ => setter(flag).and_then(|set| {
                // In `--driver --json`, the path was forgotten.
                value = value.or_else(|| arguments.next().filter(|next| !next.starts_with(b"--")));
                set(&mut options, value.filter(|value| !value.is_empty()).ok_or("needs a value")?)
            }),
        };
        outcome.map_err(|problem| Mistake { flag, value, problem })?;
    }
    Ok(Request::Run(options))
}

type Setter = fn(&mut Options, &'static [u8]) -> Result<(), &'static str>;

fn setter(flag: &[u8]) -> Result<Setter, &'static str> {
    Ok(match flag {
        b"--device" => |options, text| device(text).map(|index| options.device = Some(index)),
        b"--memory" => |options, text| memory(text).map(|memory| options.memory = memory),
        b"--timeout" => |options, text| timeout(text).map(|timeout| options.timeout = timeout),
        b"--driver" => |options, text| {
            options.driver = Some(text);
            Ok(())
        },
        _ => return Err("no such flag"),
    })
}

fn device(text: &[u8]) -> Result<usize, &'static str> {
    match parse_whole(text) {
        None => Err("not a device's index, such as 0"),
        Some(index @ ..=0x7fff_ffff) => Ok(index as usize),
        Some(_) => Err("too large"),
    }
}

fn memory(text: &[u8]) -> Result<Memory, &'static str> {
    if let [number @ .., b'%'] = text {
        let percent = parse_whole(number).filter(|percent| (1..=99).contains(percent));
        return percent.map(Memory::PercentOfFree).ok_or("not a whole share from 1% to 99%");
    }
    match parse_size(text) {
        None => Err("not a size, such as 512MiB, 1.5G or 90%"),
        Some(..LEAST_MEMORY) => Err("less than 4KiB (a bare number is bytes)"),
        Some(0x8000_0000_0000_0000..) => Err("too large"),
        Some(bytes) => Ok(Memory::Bytes(bytes)),
    }
}

fn timeout(text: &[u8]) -> Result<u64, &'static str> {
    match parse_time(text) {
        None => Err("not a duration, such as 500ms, 30s or 2m"),
        Some(0) => Err("less than 1ms"),
        Some(milliseconds @ ..=86_400_000) => Ok(milliseconds * MILLISECOND),
        Some(_) => Err("too large (the most is 24h)"),
    }
}
