//! No kind of memory is freed, resized, moved or touched while something borrows it.

use heapless_cuda::ipc::IpcMemory;
use heapless_cuda::pitched::{PitchedMemory, Rect};
use heapless_cuda::placement::{Location, RegisteredMemory};
use heapless_cuda::pool::PoolMemory;
use heapless_cuda::virtual_memory::GrowableMemory;
use heapless_cuda::*;

fn a_slice_freed_before_its_registration_drops(context: &Context, mut samples: Vec<f32>) {
    let locked = unsafe { RegisteredMemory::new(context, &mut samples) };
    drop(samples); //~ E0505
}

fn a_registration_that_would_drop_after_its_slice(context: &Context) {
    let locked;
    let mut samples = [0.0f32; 4];
    locked = unsafe { RegisteredMemory::new(context, &mut samples) }; //~ E0597
}

fn a_registration_stays_in_its_scope(context: &Context, samples: &'static mut [f32]) {
    let mut kept = None;
    RegisteredMemory::scope(context, samples, |memory| Ok(kept = Some(memory))); //~ E0521
}

fn a_scoped_registration_starts_no_transfer(stream: &Stream, samples: &'static mut [f32]) {
    RegisteredMemory::scope(&stream.get_context(), samples, |memory| {
        Ok(std::mem::forget(stream.start(memory, |_, _| Ok(())))) //~ E0521
    });
}

fn a_buffer_resized_under_a_graph(context: &Context, mut log: GrowableMemory<u8>) -> Result<()> {
    let graph = Graph::capture(context, |capture| capture.fill(&mut log, 1))?;
    log.resize(0) //~ E0499
}

fn a_buffer_resized_in_a_transfer(stream: &Stream, log: GrowableMemory<u8>) {
    stream.start(log, |scope, log| {
        scope.fill(&mut *log, 1)?;
        log.resize(0) //~ E0499
    });
}

fn a_home_changed_under_a_view(mut pooled: PoolMemory<u8>, other: &Stream, event: &mut Event) {
    let view = pooled.view();
    pooled.move_to(other, event); //~ E0502
    view.len();
}

fn pool_memory_freed_under_a_graph(context: &Context, mut pooled: PoolMemory<u8>) {
    let graph = Graph::capture(context, |capture| capture.fill(&mut pooled, 1));
    pooled.free(); //~ E0505
}

fn a_mapping_dropped_in_flight(stream: &Stream, shared: IpcMemory<u8>, to: &mut [u8]) {
    stream.scope(|scope| {
        let shared = shared;
        scope.download(to, &shared) //~ E0597
    });
}

fn managed_memory_dropped_in_flight(stream: &Stream, table: ManagedMemory<u8>) {
    stream.scope(|scope| {
        let table = table;
        scope.prefetch(&table, Location::Host) //~ E0597
    });
}

fn a_rectangle_is_written_only_through_a_mutable_borrow(stream: &Stream, image: PitchedMemory<u8>) {
    stream.upload_2d(image.rect(), Rect::new(&[0u8][..], 1, 1)); //~ is not a writable device buffer
}

fn rectangles_of_the_host_stay_borrowed(stream: &Stream, mut image: PitchedMemory<u8>) {
    let (rows, mut tile) = (image.rect_cell(), [0; 4]);
    stream.scope(|scope| {
        let local = [0; 4];
        scope.upload_2d(rows, Rect::new(&local, 2, 2))?; //~ E0597
        scope.download_2d(Rect::new(&mut tile, 2, 2), rows)?;
        Ok(tile[0]) //~ E0503
    });
}

fn main() {}
