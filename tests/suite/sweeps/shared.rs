//! Child processes, which can open a buffer and an event of their parent's.

use heapless_cuda::ipc::{EventHandle, MemoryHandle};
use heapless_cuda::{Context, DeviceMemory, Event, Stream};

use crate::harness::{Rerun, child, driver};

const VARIABLE: &str = "HEAPLESS_CUDA_TEST_HANDLES";
pub const VALUES: [u32; 2] = [6, 7];

pub struct Handles {
    pub memory: MemoryHandle,
    pub event: EventHandle,
}

impl Handles {
    /// Those of the [`Parent`], if one started this process.
    pub fn inherited() -> Option<Self> {
        let text = std::env::var(VARIABLE).ok()?;
        let bytes = Vec::from_iter(text.split_whitespace().map(|word| word.parse::<u8>().unwrap()));
        let (memory, event) = bytes.split_at(MemoryHandle::SIZE);
        Some(Self {
            memory: MemoryHandle::from_bytes(memory.try_into().unwrap()),
            event: EventHandle::from_bytes(event.try_into().unwrap()),
        })
    }
}

pub struct Parent {
    handles: String,
    _shared: (DeviceMemory<u32>, Event),
}

impl Parent {
    pub fn new() -> Self {
        let context = Context::new(driver().device(0).unwrap()).unwrap();
        let memory = DeviceMemory::from_slice(&Stream::new(&context).unwrap(), &VALUES).unwrap();
        let (event, handle) = Event::new_ipc(&context).unwrap();
        let bytes = [&memory.ipc_handle().unwrap().to_bytes()[..], &handle.to_bytes()].concat();
        let handles = bytes.iter().map(|byte| format!("{byte} ")).collect();
        Self { handles, _shared: (memory, event) }
    }

    /// Runs the case again with `parameter`. That has to pass and print no more than one line of
    /// its own, which is returned.
    #[track_caller]
    pub fn rerun(&self, parameter: impl ToString) -> String {
        let child = Rerun::of(child(parameter).env(VARIABLE, &self.handles));
        let (stderr, stdout) = (child.stderr.clone(), child.passed());
        let own = stdout.strip_prefix(ANSWER).filter(|line| line.lines().count() == 1);
        assert!(stderr.is_empty() && (own.is_some() || stdout.is_empty()), "{stdout}{stderr}");
        own.unwrap_or_default().trim_end().to_owned()
    }
}

const ANSWER: &str = "answer: ";

/// Gives the [`Parent`] its line.
pub fn answer(line: impl std::fmt::Display) {
    println!("{ANSWER}{line}");
}
