//! Devices, contexts and the ordinary buffers.

use heapless_cuda::{
    Context, ContextGuard, Contexted, DeviceMemory, DeviceRepr, ErrorKind, PinnedMemory, Result,
    sys,
};

use super::{Site, Workload};

pub fn devices(w: &Workload) -> Result<()> {
    let (device, driver) = (w.device, w.device.driver());
    assert_eq!(driver.devices()?.nth(device.index()).unwrap()?, driver.device(device.index())?);
    assert!(
        !device.name()?.as_bytes().is_empty() && device.pci_bus_id()?.as_bytes().contains(&b':')
    );
    assert_ne!(device.uuid()?.as_bytes(), &[0; 16]);
    assert!(device.compute_capability()?.major() >= 7);
    assert_eq!(device.attribute(sys::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?, 32);
    let context = Context::new(device)?;
    let (free, total) = (context.free_memory()?, device.total_memory()?);
    assert!(0 < free && free <= total, "{free} of {total} bytes are free");
    w.end(context, Context::release)
}

pub fn contexts(w: &Workload) -> Result<()> {
    let (primary, separate) = (Context::new(w.device)?, Context::separate(w.device)?);
    let guard = separate.guard_context()?;
    // SAFETY: `separate` outlives the borrowed handle.
    assert_eq!(unsafe { Context::borrow_current(w.device.driver()) }?, separate);
    let inner = primary.guard_context()?;
    inner.sync_context()?;
    w.end(inner, ContextGuard::release)?;
    w.end(guard, ContextGuard::release)?;
    w.end(separate, Context::release)?;
    w.end(primary, Context::release)
}

/// It does nothing unless the caller has a context current.
pub fn borrowed_context(w: &Workload) -> Result<()> {
    // SAFETY: the caller keeps its context.
    match unsafe { Context::borrow_current(w.device.driver()) } {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
        borrowed => w.within(borrowed?, |site| site.stream.synchronize()),
    }
}

pub fn buffers(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let mut device = DeviceMemory::zeroed(&site.stream, 4)?;
        let mut pinned = PinnedMemory::from_slice(&site.context, &[1u32, 2])?;
        site.stream.copy(device.slice_mut(1..3)?, &pinned)?;
        site.stream.upload(device.slice_mut(3..)?, &[3])?;
        site.expect(&device, [0, 1, 2, 3])?;
        site.stream.copy(&mut pinned, device.slice(2..)?)?;
        assert_eq!(*pinned, [2, 3]);
        w.end(pinned, PinnedMemory::free)?;
        w.end(device, DeviceMemory::free)
    })
}

/// Each value takes another of the driver's fills.
pub fn fills(w: &Workload) -> Result<()> {
    fn fill<T>(w: &Workload, site: &Site, value: T) -> Result<()>
    where
        T: DeviceRepr + PartialEq + std::fmt::Debug,
    {
        let mut pinned = PinnedMemory::zeroed(&site.context, 2)?;
        site.stream.fill(&mut pinned, value)?;
        assert_eq!(*pinned, [value; 2]);
        w.end(pinned, PinnedMemory::free)
    }
    w.on_site(|site| {
        fill(w, site, 1u8)?;
        fill(w, site, 0x0102u16)?;
        fill(w, site, 0x0102_0304u32)?;
        fill(w, site, [1u8, 2, 3])?;
        fill(w, site, [1u16, 2, 3])?;
        fill(w, site, 0x0102_0304_0506_0708u64)
    })
}
