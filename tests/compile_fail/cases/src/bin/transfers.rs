//! A transfer uses only what it owns, and gives that up only when the work has ended.

use heapless_cuda::*;

type Host = PinnedMemory<f32>;
type Device = DeviceMemory<f32>;

fn using_what_was_moved_in(stream: &Stream, host: Host, device: Device) {
    let transfer = stream.start((host, device), |scope, (host, device)| scope.download(host, &*device));
    let early = host[0]; //~ E0382
    device.free(); //~ E0382
    let late = transfer.wait().unwrap().0[0];
}

fn reading_in_flight(stream: &Stream, buffers: (Host, Device)) {
    stream.start(buffers, |scope, (host, device)| {
        scope.download(host, &*device)?;
        let early = host[0]; //~ E0502
        Ok(())
    });
}

fn changing_in_flight(stream: &Stream, buffers: (Host, Device)) {
    stream.start(buffers, |scope, (host, device)| {
        scope.upload(device, host)?;
        host[0] = 1.0; //~ E0502
        Ok(())
    });
}

fn taking_a_buffer_out(stream: &Stream, host: Option<Host>) {
    stream.start(host, |scope, host| {
        scope.fill(host.as_mut().unwrap(), 0.0)?;
        drop(host.take()); //~ E0499
        Ok(())
    });
}

fn lending_what_was_not_moved_in(stream: &Stream, device: Device) {
    let mut outside = [0.0];
    let borrowed = &mut outside; //~ E0597
    stream.start(device, |scope, device| scope.download(borrowed, &*device));
}

fn lending_a_local(stream: &Stream, device: Device) {
    stream.start(device, |scope, device| {
        let local = [0.0];
        scope.upload(device, &local)?; //~ E0597
        Ok(())
    });
}

fn keeping_a_reference(stream: &Stream, host: Host) {
    let mut kept = None;
    stream.start(host, |_, host| Ok(kept = Some(host))); //~ E0521
}

fn using_a_static_slice_after_lending_it(stream: &Stream, device: Device, host: &'static mut [f32]) {
    let borrowed = &mut *host;
    stream.start(device, |scope, device| scope.download(borrowed, &*device));
    let early = host[0]; //~ E0503
}

fn moving_a_borrow_in(stream: &Stream) {
    let mut local = [0f32];
    stream.start(&mut local[..], |_, _| Ok(())); //~ E0597
}

fn moving_in_what_moves_with_its_owner(stream: &Stream) {
    stream.start([0f32; 4], |_, _| Ok(())); //~ cannot be moved into a transfer
}

fn moving_in_what_others_can_reach(stream: &Stream, host: std::rc::Rc<Host>) {
    stream.start(host, |_, _| Ok(())); //~ cannot be moved into a transfer
}

fn main() {}
