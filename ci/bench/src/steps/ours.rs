//! This crate's contenders. All of them run the one function that queues a step.

use heapless_cuda::blas::Matrix;
use heapless_cuda::work::Enqueue;
use heapless_cuda::{Contexted, LaunchConfig, Replay, ReplayIn, ReplayOptions};

use super::work::{Arena, Contender, Kind, Op, Site, WIDTH};
use crate::Result;

fn queue<'a>(
    queue: &impl Enqueue<'a>,
    site: &'a Site,
    arena: Arena<'a>,
    ops: &[Op],
) -> heapless_cuda::Result<()> {
    ops.iter().try_for_each(|op| {
        let (y, x, matrix) =
            (arena.slice(op.y.clone())?, arena.slice(op.x.clone())?, site.matrix(op));
        let kernel = match op.kind {
            Kind::Mix => &site.kernels.mix,
            Kind::Matvec => &site.kernels.matvec,
            Kind::SimpleMatvec => &site.kernels.simple_matvec,
            Kind::CountDown => &site.kernels.count_down,
            Kind::Gemm => {
                let [c, a] =
                    [y.cast::<half::f16>()?, x.cast()?].map(|it| Matrix::new(it, 8, WIDTH));
                return site.blas.gemm(queue, c, a, Matrix::new(matrix.cast()?, WIDTH, WIDTH));
            }
        };
        // SAFETY: each operation's ranges and grid are those that its kernel needs.
        unsafe { queue.queue_launch(kernel, LaunchConfig::new(op.grid, 256), (y, x, op.k, matrix)) }
    })
}

pub fn plain<'a>(site: &'a Site) -> Contender<'a> {
    // SAFETY: the race waits for each step before it touches the arena.
    Box::new(|arena, _, ops| Ok(queue(unsafe { site.stream.as_enqueue() }, site, arena, ops)?))
}

/// A `Replay` for each form.
pub fn chains<'a>(site: &'a Site) -> Contender<'a> {
    let mut replays = Vec::from_iter((0..8).map(|_| Replay::<96>::new(&site.stream.get_context())));
    Box::new(move |arena, form, ops| {
        // SAFETY: the race waits for each step before it touches the arena.
        Ok(replays[form]
            .step(site.stream, |step| queue(unsafe { step.as_enqueue() }, site, arena, ops))?)
    })
}

pub fn branches<'a>(site: &'a Site) -> Result<Contender<'a>> {
    // SAFETY: the kernels reach memory only through their arguments.
    sized(site, unsafe { ReplayOptions::new(32).infer_branches() })
}

/// One replay for all forms.
pub fn forms<'a>(site: &'a Site) -> Result<Contender<'a>> {
    sized(site, ReplayOptions::new(40).forms(8))
}

fn sized<'a>(site: &'a Site, options: ReplayOptions) -> Result<Contender<'a>> {
    let storage = Box::new_uninit_slice(options.storage_bytes());
    let mut replay = ReplayIn::new(&site.stream.get_context(), options, storage)?;
    Ok(Box::new(move |arena, _, ops| {
        // SAFETY: the race waits for each step before it touches the arena.
        Ok(replay
            .step(site.stream, |step| queue(unsafe { step.as_enqueue() }, site, arena, ops))?)
    }))
}

pub fn device_loop<'a>(site: &'a Site) -> Contender<'a> {
    let mut replay = Replay::<6>::new(&site.stream.get_context());
    Box::new(move |arena, _, ops| {
        // SAFETY: the race waits for each step before it touches the arena.
        Ok(replay.step(site.stream, |step| unsafe {
            step.repeat_while(arena.slice(Op::WORD)?, 1000, |step| {
                queue(step.as_enqueue(), site, arena, ops)
            })
        })?)
    })
}
