//! The unified address space.
//!
//! Device memory has addresses that the host cannot touch. Pinned and managed memory have the
//! host's own, and stay reserved once freed, so that a late access from the host crashes.

use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};

use crate::prelude::*;

const DEVICE_ADDRESSES: Range<u64> = 0x00f0_0000_0000_0000..0x0100_0000_0000_0000;
const ALIGNMENT: u64 = 512;
const POISON: u8 = 0xa5;
/// Only the start of a large allocation is poisoned, so that the rest costs the host nothing.
const POISONED_BYTES: usize = 16 << 20;

/// Host pages that hold a region's bytes.
pub struct Pages {
    start: usize,
    pub size: usize,
}

impl Pages {
    pub fn poisoned(size: usize) -> Outcome<Arc<Pages>> {
        let pages = Pages::map(size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)?;
        pages.poison();
        Ok(pages)
    }

    pub fn of_file(file: BorrowedFd<'_>, size: usize) -> Outcome<Arc<Pages>> {
        Pages::map(size, libc::MAP_SHARED, file.as_raw_fd())
    }

    pub fn poison(&self) {
        // SAFETY: within the mapping.
        unsafe { self.at(0).write_bytes(POISON, self.size.min(POISONED_BYTES)) };
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        (self.start + offset) as *mut u8
    }

    fn map(size: usize, flags: c_int, file: c_int) -> Outcome<Arc<Pages>> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, flags | libc::MAP_NORESERVE);
        // SAFETY: a new mapping, placed by the kernel, disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, file, 0) };
        require(start != libc::MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY)?;
        Ok(Arc::new(Pages { start: start as usize, size }))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: replaces only this value's own mapping.
        unsafe { libc::mmap(self.at(0).cast(), self.size, libc::PROT_NONE, flags, -1, 0) };
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Device,
    Managed,
    Pinned {
        portable: bool,
    },
    /// A range of the given external memory.
    Mapped(Id),
    /// A module's variable.
    Global,
}

impl Kind {
    pub fn is_on_host(self) -> bool {
        matches!(self, Kind::Managed | Kind::Pinned { .. })
    }
}

pub struct Region {
    pub kind: Kind,
    pub context: Id,
    pub size: usize,
    pub pages: Arc<Pages>,
    /// Where in `pages` the region starts.
    pub offset: usize,
}

impl Region {
    pub fn fresh(kind: Kind, context: Id, size: usize) -> Outcome<Region> {
        Ok(Region { kind, context, size, pages: Pages::poisoned(size)?, offset: 0 })
    }

    pub fn is_reachable_from(&self, context: Id) -> bool {
        self.context == context
            || matches!(self.kind, Kind::Managed | Kind::Pinned { portable: true })
    }
}

/// Who touches memory, which decides what may be touched.
#[derive(Clone, Copy)]
pub enum Access {
    /// A copy reaches every context's memory, and pageable memory too.
    Copy,
    /// A kernel or a fill reaches what this context does.
    From(Id),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Freed,
    Foreign,
    OutOfBounds,
    Unmapped,
}

#[derive(Default)]
pub struct Memory {
    pub regions: BTreeMap<u64, Region>,
    pub bad_byte: Option<usize>,
    /// The end, kind and context of each region that was freed.
    freed: BTreeMap<u64, (u64, Kind, Id)>,
    device_bytes_issued: u64,
}

impl Memory {
    /// Takes device addresses that were never used, with a gap after them.
    pub fn reserve(&mut self, size: usize, alignment: u64) -> u64 {
        let start = self.device_bytes_issued.next_multiple_of(alignment);
        self.device_bytes_issued = start + size as u64 + ALIGNMENT;
        DEVICE_ADDRESSES.start + start
    }

    pub fn insert(&mut self, region: Region) -> u64 {
        let address = match region.kind.is_on_host() {
            true => region.pages.at(region.offset) as u64,
            false => self.reserve(region.size, ALIGNMENT),
        };
        self.regions.insert(address, region);
        address
    }

    pub fn remove(&mut self, address: u64) {
        if let Some(region) = self.regions.remove(&address) {
            self.freed.insert(address, (address + region.size as u64, region.kind, region.context));
        }
    }

    pub fn remove_all_of(&mut self, context: Id) {
        let owned = self.regions.iter().filter(|(_, region)| region.context == context);
        for address in owned.map(|(address, _)| *address).collect::<Vec<_>>() {
            self.remove(address);
        }
    }

    /// The region that holds an address, and how far into it the address is.
    pub fn find(&self, address: u64) -> Option<(&Region, usize)> {
        let (start, region) = self.regions.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset < region.size).then_some((region, offset))
    }

    /// The kind and context of the region that holds an address, or once did.
    pub fn home_of(&self, address: u64) -> Option<(Kind, Id)> {
        if let Some((region, _)) = self.find(address) {
            return Some((region.kind, region.context));
        }
        let (_, &(end, kind, context)) = self.freed.range(..=address).next_back()?;
        (address < end).then_some((kind, context))
    }

    /// Where the host keeps `size` bytes at `address`.
    pub fn resolve(&self, address: u64, size: usize, access: Access) -> Result<*mut u8, Fault> {
        let Some((region, offset)) = self.find(address) else {
            let issued = DEVICE_ADDRESSES.contains(&address);
            return match access {
                _ if issued || self.home_of(address).is_some() => Err(Fault::Freed),
                Access::Copy if address != 0 => Ok(address as *mut u8),
                _ => Err(Fault::Unmapped),
            };
        };
        match access {
            _ if size > region.size - offset => Err(Fault::OutOfBounds),
            Access::From(context) if !region.is_reachable_from(context) => Err(Fault::Foreign),
            _ => Ok(region.pages.at(region.offset + offset)),
        }
    }

    /// Checks a range as work is queued, when the driver can still refuse it.
    pub fn admit(&self, address: u64, size: usize, access: Access) -> Outcome {
        let fault = self.resolve(address, size, access).err();
        if let Some(fault @ (Fault::Freed | Fault::Foreign)) = fault {
            violation!("was given {size} bytes at {address:#x}: {fault:?}");
        }
        valid(fault.is_none())
    }

    /// Resolves a range as work runs, when a fault ends the context.
    pub fn touch(&self, who: &str, address: u64, size: usize, access: Access) -> Outcome<*mut u8> {
        self.resolve(address, size, access).map_err(|fault| {
            violation!("{who} touched {size} bytes at {address:#x}: {fault:?}");
            CUDA_ERROR_ILLEGAL_ADDRESS
        })
    }

    /// Lets a bad byte spoil what was just written.
    pub fn wrote(&self, address: u64, size: usize) {
        if let (Some(bad), Some((region, offset))) = (self.bad_byte, self.find(address))
            && region.kind == Kind::Device
            && (offset..offset + size).contains(&bad)
        {
            self.flip(address + (bad - offset) as u64);
        }
    }

    pub fn flip(&self, address: u64) -> Option<()> {
        let (region, offset) = self.find(address)?;
        // SAFETY: `find` gives an offset within the live region.
        unsafe { *region.pages.at(region.offset + offset) ^= 1 };
        Some(())
    }

    pub fn describe(&self) -> Vec<String> {
        let owned = self.regions.iter().filter(|(_, region)| region.kind != Kind::Global);
        let line = |(address, region): (&u64, &Region)| {
            format!("Memory {address:#x} ({:?}, {} bytes)", region.kind, region.size)
        };
        owned.map(line).collect()
    }
}
