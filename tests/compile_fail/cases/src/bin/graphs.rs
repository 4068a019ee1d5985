//! A graph cannot outlive what it uses, and a scope keeps all of that until the graph has run.

use heapless_cuda::*;

type Host = PinnedMemory<f32>;

fn filling<'env>(context: &Context, host: &'env mut Host) -> Graph<'env> {
    Graph::capture(context, |capture| capture.fill(host, 0.0)).unwrap()
}

fn afterwards_all_is_allowed(context: &Context, stream: &Stream, mut host: Host) -> Result<f32> {
    let exec = filling(context, &mut host).instantiate()?;
    stream.scope(|scope| scope.launch_graph(&exec))?;
    drop(exec);
    Ok(host[0])
}

fn freeing_under_a_graph(context: &Context, mut host: Host) {
    let graph = filling(context, &mut host);
    host.free(); //~ E0505
    graph.instantiate();
}

fn freeing_under_an_executable_graph(context: &Context, mut host: Host) {
    let exec = filling(context, &mut host).instantiate().unwrap();
    host.free(); //~ E0505
    exec.destroy();
}

fn dropping_in_the_wrong_order(context: &Context) {
    let (graph, exec);
    let mut first = Host::zeroed(context, 1).unwrap();
    let mut second = Host::zeroed(context, 1).unwrap();
    graph = filling(context, &mut first); //~ E0597
    exec = filling(context, &mut second).instantiate().unwrap(); //~ E0597
}

fn freeing_what_a_copy_reads_or_was_lent(context: &Context, mut to: Host, from: Host, lent: Host) {
    let graph = Graph::capture(context, |capture| {
        capture.lend(&lent)?;
        capture.copy(&mut to, &from)
    });
    from.free(); //~ E0505
    lent.free(); //~ E0505
}

fn unloading_under_a_graph(context: &Context, module: Module, c: LaunchConfig, mut y: Host) {
    let kernel = module.kernel("k").unwrap();
    let graph = Graph::capture(context, |capture| unsafe { capture.launch(&kernel, c, (&mut y,)) });
    module.unload(); //~ E0505
    y.free(); //~ E0505
}

fn recording_a_local(context: &Context) {
    Graph::capture(context, |capture| {
        let mut local = Host::zeroed(context, 1)?;
        capture.fill(&mut local, 0.0)?; //~ E0597
        Ok(())
    });
}

fn keeping_the_capture(context: &Context) {
    let mut kept = None;
    Graph::capture(context, |capture| Ok(kept = Some(capture))); //~ E0521
}

fn freeing_what_an_update_brought(context: &Context, mut first: Host, mut second: Host) {
    let mut exec = filling(context, &mut first).instantiate().unwrap();
    exec.update(&filling(context, &mut second));
    second.free(); //~ E0505
    exec.destroy();
}

fn updating_a_longer_lived_graph(context: &Context, exec: &mut GraphExec<'_>, mut host: Host) {
    exec.update(&filling(context, &mut host)); //~ E0597
}

fn reading_after_destroying_a_graph_in_flight(context: &Context, stream: &Stream, mut host: Host) {
    stream.scope(|scope| {
        let exec = filling(context, &mut host).instantiate()?;
        scope.launch_graph(&exec)?;
        exec.destroy()?;
        Ok(host[0]) //~ E0502
    });
}

fn launching_a_graph_of_a_local(context: &Context, stream: &Stream) {
    stream.scope(|scope| {
        let mut local = Host::zeroed(context, 1)?;
        let exec = filling(context, &mut local).instantiate()?; //~ E0597
        scope.launch_graph(&exec)
    });
}

fn launching_a_borrowing_graph_in_a_transfer(context: &Context, stream: &Stream, mut host: Host, other: Host) {
    let exec = filling(context, &mut host).instantiate().unwrap(); //~ E0597
    std::mem::forget(stream.start(other, |scope, _| scope.launch_graph(&exec)));
}

fn launching_outside_a_scope(stream: &Stream, exec: &GraphExec<'_>) {
    stream.launch_graph(exec); //~ E0133
}

fn a_step_holds_no_borrow_and_so_is_unsafe(step: &mut Step<'_>, to: &mut Host, from: &Host) {
    step.copy(&mut *to, from); //~ E0133
    step.fill(to, 0.0); //~ E0133
}

fn main() {}
