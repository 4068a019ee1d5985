//! The other kinds of memory.

use heapless_cuda::ipc::IpcMemory;
use heapless_cuda::pitched::{PitchedMemory, Rect};
use heapless_cuda::placement::{Advice, Location, RegisteredMemory};
use heapless_cuda::pool::{MemoryPool, PoolMemory};
use heapless_cuda::virtual_memory::{Descriptor, ExportableMemory, GrowableMemory};
use heapless_cuda::{
    Context, DeviceMemory, Event, ExternalHandle, ExternalMemory, ExternalMemoryFlags,
    ManagedMemory, MappedBuffer, Result, Stream,
};

use super::Workload;
use crate::sweeps::shared;

pub fn managed(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let mut managed = ManagedMemory::from_slice(&site.context, &[1u32, 2])?;
        managed.advise(.., Advice::PreferredLocation(Location::Host))?;
        site.stream.prefetch(&managed, Location::Device(w.device))?;
        site.stream.fill(managed.slice_mut(1..)?, 3)?;
        assert_eq!(*managed, [1, 3]);
        w.end(managed, ManagedMemory::free)
    })
}

pub fn registered(w: &Workload) -> Result<()> {
    let mut host = w.host.borrow_mut();
    let middle = host.len() / 2;
    let elements = &mut host[middle..][..2];
    elements.fill(0);
    w.on_site(|site| {
        RegisteredMemory::scope(&site.context, elements, |mut memory| {
            site.stream.fill(&mut memory, 5)
        })?;
        // SAFETY: it is dropped before the elements are.
        let memory = unsafe { RegisteredMemory::new(&site.context, elements) }?;
        site.expect(&memory, [5, 5])?;
        w.end(memory, RegisteredMemory::unregister)
    })
}

pub fn pitched(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (mut image, mut column) = (PitchedMemory::new(&site.context, 2, 2)?, [0; 2]);
        site.stream.upload_2d(image.rect_mut(), Rect::new(&[1u32, 2, 3, 4][..], 2, 2))?;
        site.stream.download_2d(Rect::new(&mut column, 1, 2), image.rect().crop(1, 0, 1, 2)?)?;
        assert_eq!(column, [2, 4]);
        w.end(image, PitchedMemory::free)
    })
}

pub fn pools(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (context, pool) = (&site.context, MemoryPool::new(&site.context)?);
        let (first_home, mut event) = (Stream::new(context)?, Event::new(context)?);
        let mut memory = PoolMemory::<u32>::zeroed(&pool, &first_home, 2)?;
        memory.move_to(&site.stream, &mut event)?;
        site.expect(&memory, [0, 0])?;
        assert!(pool.usage()?.used >= 8);
        w.end(memory, PoolMemory::free)?;
        pool.trim_to(0)?;
        w.end(MemoryPool::device_default(context)?, MemoryPool::destroy)?;
        w.end(pool, MemoryPool::destroy)?;
        w.end(event, Event::destroy)?;
        w.end(first_home, Stream::destroy)
    })
}

pub fn growable(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let mut memory = GrowableMemory::with_capacity(&site.context, 1 << 20)?;
        memory.resize(2)?;
        site.stream.upload(&mut memory, &[1u32, 2])?;
        site.expect(&memory, [1, 2])?;
        w.end(memory, GrowableMemory::free)
    })
}

pub fn exportable(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let mut memory = ExportableMemory::<u32>::new(&site.context, 2)?;
        let descriptor = memory.export()?;
        let imported = ExportableMemory::<u32>::import(&site.context, &descriptor, 2)?;
        site.stream.upload(&mut memory, &[1, 2])?;
        site.expect(&imported, [1, 2])?;
        w.end(descriptor, Descriptor::close)?;
        w.end(imported, ExportableMemory::free)?;
        w.end(memory, ExportableMemory::free)
    })
}

pub fn external(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let exported = ExportableMemory::<u32>::new(&site.context, 2)?;
        let (raw, size) = (exported.export()?.into_raw(), exported.allocation_size());
        let (handle, flags) = (ExternalHandle::OpaqueFd(raw), ExternalMemoryFlags::empty());
        // SAFETY: the descriptor stands for that much memory, and stays ours if the import fails.
        let memory = unsafe {
            ExternalMemory::import(&site.context, handle, size, flags).inspect_err(|error| {
                let closed = Descriptor::from_raw(raw).close();
                assert!(closed.is_ok(), "a failed import took the descriptor: {error}");
            })
        }?;
        let mut mapped = memory.map::<u32>(0, size / 4)?;
        site.stream.upload(mapped.slice_mut(..2)?, &[1, 2])?;
        site.expect(mapped.slice(..2)?, [1, 2])?;
        w.end(mapped, MappedBuffer::free)?;
        w.end(memory, ExternalMemory::destroy)?;
        w.end(exported, ExportableMemory::free)
    })
}

pub fn ipc(w: &Workload) -> Result<()> {
    w.on_site(|site| {
        let (context, memory) = (&site.context, DeviceMemory::<u32>::new(&site.context, 2)?);
        assert_ne!(memory.ipc_handle()?.to_bytes()[..64], [0; 64]);
        w.end(memory, DeviceMemory::free)?;
        w.end(Event::new_ipc(context)?.0, Event::destroy)?;

        let Some(handles) = &w.foreign else { return Ok(()) };
        // SAFETY: the other process keeps both until this one has ended.
        let (memory, event) = unsafe {
            (IpcMemory::open(context, &handles.memory)?, Event::open_ipc(context, &handles.event)?)
        };
        site.stream.wait_event(&event)?;
        site.expect(&memory, shared::VALUES)?;
        w.end(event, Event::destroy)?;
        w.end(memory, IpcMemory::free)
    })
}

/// It does nothing on a machine with one device.
pub fn peers(w: &Workload) -> Result<()> {
    let driver = w.device.driver();
    let other = driver.device((w.device.index() + 1) % driver.device_count()?)?;
    if !w.device.can_access_peer(other)? {
        return Ok(());
    }
    let far = Context::new(other)?;
    w.on_site(|site| {
        site.context.enable_peer_access(&far)?;
        let mut theirs = DeviceMemory::new(&far, 2)?;
        site.stream.fill(&mut theirs, 9u32)?;
        site.expect(&theirs, [9, 9])?;
        let pool = MemoryPool::new(&far)?;
        pool.grant_access(w.device)?;
        w.end(pool, MemoryPool::destroy)?;
        w.end(theirs, DeviceMemory::free)
    })?;
    w.end(far, Context::release)
}
