//! A callback runs later and on another thread, where nothing can be freed.

use std::cell::Cell;

use heapless_cuda::*;

fn owning(stream: &Stream, buffer: DeviceMemory<f32>) {
    stream.add_callback(move |_| drop(buffer)); //~ E0277
}

fn borrowing(stream: &Stream) {
    let frame = 7;
    stream.add_callback(move |_| println!("{frame}"));
    stream.add_callback(|_| println!("{frame}")); //~ E0373
}

fn tied_to_a_thread(stream: &Stream, frames: &'static Cell<u32>) {
    stream.add_callback(move |_| frames.set(1)); //~ E0277
}

async fn an_awaited_transfer_keeps_its_buffer(stream: &Stream, host: PinnedMemory<u8>) {
    let future = stream.start(host, |scope, host| scope.fill(host, 1)).into_future();
    let early = host[0]; //~ E0382
    let late = future.await.map(|host| host[0]);
}

fn main() {}
