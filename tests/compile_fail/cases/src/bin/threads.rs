//! What is tied to one thread stays there.

use std::thread::scope;

use heapless_cuda::*;

fn send(_: impl Send) {}

fn sharing(kernel: &Kernel<'_>, typed: &TypedKernel<()>, guard: &ContextGuard) {
    send(typed);
    send(kernel); //~ E0277
    send(guard); //~ E0277
}

fn sending_a_kernel(kernel: Kernel<'_>, typed: TypedKernel<()>) {
    scope(|threads| drop(threads.spawn(move || drop(typed))));
    scope(|threads| drop(threads.spawn(move || drop(kernel)))); //~ E0277
}

fn sending_a_guard(guard: ContextGuard) {
    std::thread::spawn(move || drop(guard)); //~ E0277
}

fn graphs(graph: Graph<'_>, exec: GraphExec<'_>, capture: &Capture<'_>, replay: Replay<1>) {
    send(capture); //~ E0277
    send(&graph); //~ E0277
    send(&exec); //~ E0277
    send(&replay); //~ E0277
    send((graph, exec, replay));
}

fn main() {}
