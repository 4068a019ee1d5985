//! Products in replays and captured graphs.

use heapless_cuda::blas::{Blas, Matrix};
use heapless_cuda::sys::Symbol;
use heapless_cuda::work::Enqueue;
use heapless_cuda::{
    DeviceMemory, ErrorKind, Graph, LaunchConfig, Module, Replay, ReplayIn, ReplayOptions, Result,
};
use heapless_cuda_sim::Simulator;

use super::{A, B, add_product, product_times};
use crate::rig::{Gpu, refused};

const SAXPY: &str = include_str!("../../../examples/kernels/saxpy.ptx");

#[test]
fn a_replay_captures_a_product_once_and_patches_the_kernels_around_it() -> Result<()> {
    let gpu = Gpu::new();
    let (blas, module) = (Blas::new(&gpu.stream)?, Module::load(&gpu.context, SAXPY)?);
    let saxpy = module.kernel("saxpy")?;
    let mut buffers = [[0.0; 4], [0.0; 4], B, A].map(|it| gpu.upload(&it));
    let [c, a, b, source] = buffers.each_mut().map(|it| it.as_cell());
    let plain = LaunchConfig::for_elements(4);
    // With a priority on any launch, the product's kernels have to be given the stream's.
    for config in [plain, plain.priority(gpu.context.highest_priority()?)] {
        let mut replay = Replay::<3>::new(&gpu.context);
        gpu.stream.fill(c, 0.0)?;
        for factor in 1..=4 {
            // SAFETY: the kernel stays within 4 elements, and the download waits for the steps.
            replay.step(&gpu.stream, |step| unsafe {
                let queue = step.as_enqueue();
                queue.queue_fill(a, 0.0)?;
                queue.queue_launch(&saxpy, config, (a, source, factor as f32, 4u32))?;
                add_product(&blas, queue, [c, a, b], 1.0)
            })?;
        }
        assert_eq!(gpu.download(c), product_times(10.0));
        assert_eq!((replay.stats().rebuilds, replay.stats().patches), (1, 3));
    }
    Ok(())
}

#[test]
fn a_steady_product_asks_the_driver_nothing_about_its_buffers() -> Result<()> {
    let gpu = Gpu::on(Some(Simulator::new()));
    let (blas, mut replay) = (Blas::new(&gpu.stream)?, Replay::<1>::new(&gpu.context));
    let mut buffers = [[0.0; 4], A, B].map(|it| gpu.upload(&it));
    let cells = buffers.each_mut().map(|it| it.as_cell());
    let calls = || gpu.simulator.iter().flat_map(Simulator::calls);
    let before = calls().count();
    for _ in 0..3 {
        replay.step(&gpu.stream, |step| {
            // SAFETY: the download below waits for the steps.
            add_product(&blas, unsafe { step.as_enqueue() }, cells, 1.0)
        })?;
    }
    assert!(calls().skip(before).all(|call| call != Symbol::cuPointerGetAttributes));
    assert_eq!(gpu.download(cells[0]), product_times(3.0));
    Ok(())
}

/// With a depth of 0, cuBLAS queues a memset, whose node is bound to the result's allocation.
#[test]
fn a_product_with_a_memset_is_captured_again_for_a_new_allocation() -> Result<()> {
    let gpu = Gpu::new();
    let (blas, mut replay) = (Blas::new(&gpu.stream)?, Replay::<1>::new(&gpu.context));
    let factor = gpu.upload(&A);
    for allocation in 1..=3 {
        // The last result is freed by now, and on a GPU this one gets its address.
        let mut c = gpu.upload(&B);
        for _ in 0..3 {
            gpu.stream.fill(&mut c, 1.0)?;
            replay.step(&gpu.stream, |step| {
                let (a, b) = (Matrix::new(&factor, 2, 0), Matrix::new(&factor, 0, 2));
                // SAFETY: the download below waits for the step.
                blas.gemm(unsafe { step.as_enqueue() }, Matrix::new(&mut c, 2, 2), a, b)
            })?;
            assert_eq!(gpu.download(&c), [0.0; 4]);
        }
        assert_eq!(replay.stats().captures, allocation);
    }
    // The simulator gives out no address twice, so there this is what shows the check.
    assert!(gpu.simulator.iter().all(|it| it.calls().contains(&Symbol::cuPointerGetAttributes)));
    Ok(())
}

#[test]
fn a_replay_follows_each_change_to_a_product() -> Result<()> {
    let gpu = Gpu::new();
    let mut replay = Replay::<2>::new(&gpu.context);
    let mut factors = [A, B, B].map(|it| gpu.upload(&it));
    let [a, b, other] = factors.each_mut().map(|it| it.as_cell());
    // Each `Blas` and each result is freed, and the next may get its addresses.
    for _ in 0..2 {
        let (blas, mut c) = (Blas::new(&gpu.stream)?, gpu.upload(&[0.0; 4]));
        let (c, before) = (c.as_cell(), replay.stats().rebuilds);
        for (alpha, is_empty) in
            [(1.0, false), (1.0, false), (2.0, false), (9.0, true), (2.0, false)]
        {
            replay.step(&gpu.stream, |step| {
                // SAFETY: the download below waits for the steps.
                let queue = unsafe { step.as_enqueue() };
                queue.queue_fill(other, 1.0)?;
                match is_empty {
                    true => blas.gemm(
                        queue,
                        Matrix::new(c, 0, 2),
                        Matrix::new(a, 0, 2),
                        Matrix::new(b, 2, 2),
                    ),
                    false => add_product(&blas, queue, [c, a, b], alpha),
                }
            })?;
        }
        assert_eq!(gpu.download(c), product_times(6.0));
        assert_eq!(replay.stats().rebuilds - before, 4);
    }
    Ok(())
}

#[test]
fn each_batch_size_is_captured_once() -> Result<()> {
    let gpu = Gpu::new();
    let (blas, options) = (Blas::new(&gpu.stream)?, ReplayOptions::new(1).forms(2));
    let storage = Box::new_uninit_slice(options.storage_bytes());
    let mut replay = ReplayIn::new(&gpu.context, options, storage)?;
    let mut buffers = [[0.0; 4], A, B].map(|it| gpu.upload(&it));
    let [c, a, b] = buffers.each_mut().map(|it| it.as_cell());
    for rows in [1, 2, 1, 2, 2, 1] {
        gpu.stream.fill(c, 0.0)?;
        replay.step(&gpu.stream, |step| {
            let (c, a) = (Matrix::new(c, rows, 2), Matrix::new(a, rows, 2));
            // SAFETY: the download below waits for the step.
            blas.gemm(unsafe { step.as_enqueue() }, c, a, Matrix::new(b, 2, 2))
        })?;
        let mut expected = product_times(1.0);
        expected[2 * rows..].fill(0.0);
        assert_eq!(gpu.download(c), expected);
    }
    assert_eq!((replay.stats().captures, replay.stats().rebuilds), (2, 2));
    Ok(())
}

#[test]
fn products_run_side_by_side_unless_they_share_a_workspace() -> Result<()> {
    let gpu = Gpu::new();
    let handles = [Blas::new(&gpu.stream)?, Blas::new(&gpu.stream)?];
    // SAFETY: the step has only products, whose memory is all seen.
    let options = unsafe { ReplayOptions::new(2).infer_branches() };
    let storage = Box::new_uninit_slice(options.storage_bytes());
    let mut replay = ReplayIn::new(&gpu.context, options, storage)?;
    let mut buffers = [[0.0; 4], [0.0; 4], A, B].map(|it| gpu.upload(&it));
    let [c, d, a, b] = buffers.each_mut().map(|it| it.as_cell());
    for (second, edges) in [(1, 0), (0, 1)] {
        replay.step(&gpu.stream, |step| {
            // SAFETY: the downloads below wait for the steps.
            let queue = unsafe { step.as_enqueue() };
            add_product(&handles[0], queue, [c, a, b], 1.0)?;
            add_product(&handles[second], queue, [d, a, b], 2.0)?;
            assert_eq!(step.graphviz().to_string().matches("->").count(), edges);
            Ok(())
        })?;
    }
    assert_eq!(
        (gpu.download(c), gpu.download(d)),
        (product_times(2.0).into(), product_times(4.0).into())
    );
    Ok(())
}

#[test]
fn a_product_that_fails_keeps_its_step_from_running() -> Result<()> {
    let gpu = Gpu::new();
    let blas = Blas::new(&gpu.stream)?;
    let mut buffers = [[0.0; 4], A, B].map(|it| gpu.upload(&it));
    let cells @ [c, a, _] = buffers.each_mut().map(|it| it.as_cell());
    let ignored = Replay::<2>::new(&gpu.context).step(&gpu.stream, |step| {
        // SAFETY: the step is not submitted.
        let queue = unsafe { step.as_enqueue() };
        let _ = add_product(&blas, queue, [a, a, a], 1.0);
        add_product(&blas, queue, cells, 1.0)
    });
    refused(ignored, ErrorKind::InvalidInput, "overlaps");
    let cramped = Replay::<2, 64>::new(&gpu.context).step(&gpu.stream, |step| {
        // SAFETY: the step is not submitted.
        add_product(&blas, unsafe { step.as_enqueue() }, cells, 1.0)
    });
    refused(cramped, ErrorKind::Capacity, "takes 192 bytes in a replay, but a node has 64");
    assert_eq!(gpu.download(c), [0.0; 4]);
    Ok(())
}

#[test]
fn a_graph_of_products_runs_again_and_takes_an_update() -> Result<()> {
    let gpu = Gpu::new();
    let blas = Blas::new(&gpu.stream)?;
    let mut buffers = [[0.0; 4], A, B].map(|it| gpu.upload(&it));
    let cells = buffers.each_mut().map(|it| it.as_cell());
    let capture = |alpha| Graph::capture(&gpu.context, |it| add_product(&blas, it, cells, alpha));
    let mut exec = capture(1.0)?.instantiate()?;
    gpu.stream.scope(|scope| {
        scope.launch_graph(&exec)?;
        add_product(&blas, scope, cells, 10.0)?;
        scope.launch_graph(&exec)
    })?;
    exec.update(&capture(100.0)?)?;
    gpu.stream.scope(|scope| scope.launch_graph(&exec))?;
    assert_eq!(gpu.download(cells[0]), product_times(112.0));
    Ok(())
}

/// A deep product of few elements is one that cuBLAS splits, and so uses the workspace for.
#[test]
fn a_split_product_is_replayed() -> Result<()> {
    const DEPTH: usize = 1 << 14;
    let gpu = Gpu::new();
    let (blas, ones) = (Blas::new(&gpu.stream)?, gpu.upload(&vec![1f32; 8 * DEPTH]));
    let (mut c, mut replay) =
        (DeviceMemory::<f32>::new(&gpu.context, 64)?, Replay::<2>::new(&gpu.context));
    let (c, ones) = (c.as_cell(), Matrix::new(&ones, 8, DEPTH));
    for _ in 0..3 {
        replay.step(&gpu.stream, |step| {
            // SAFETY: the download below waits for the step.
            let queue = unsafe { step.as_enqueue() };
            queue.queue_fill(c, -1.0)?;
            blas.gemm(queue, Matrix::new(c, 8, 8), ones, ones.transposed())
        })?;
        assert_eq!(gpu.download(c), [DEPTH as f32; 64]);
    }
    assert_eq!(replay.stats().rebuilds, 1);
    Ok(())
}
