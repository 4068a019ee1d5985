//! The operations of a step, and the memory and the kernels that all contenders use for them.

use std::ops::Range;

use half::f16;
use heapless_cuda::blas::Blas;
use heapless_cuda::{Contexted, DeviceCell, DeviceMemory, DeviceView, Stream};

use crate::Result;

pub const PTX: &str = include_str!("../../kernels/steps.ptx");
pub const WIDTH: usize = 768;
pub const LANES: usize = 4;
/// The words of an arena: the input of a product of batch 8, and the results of 48.
const ARENA: usize = 49 * PRODUCT;
const PRODUCT: usize = 8 * WIDTH / 2;

heapless_cuda::ptx_module! {
    pub struct Kernels = "../../kernels/steps.ptx";
    fn mix(y: *mut u32, x: *const u32, k: u32, matrix: *const u32);
    fn matvec(y: *mut u32, x: *const u32, k: u32, matrix: *const u32);
    fn simple_matvec(y: *mut u32, x: *const u32, k: u32, matrix: *const u32);
    fn count_down(y: *mut u32, x: *const u32, k: u32, matrix: *const u32);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Mix,
    Matvec,
    SimpleMatvec,
    CountDown,
    /// A product of `f16` matrices, 8 by 768 and 768 by 768.
    Gemm,
}

/// The ranges `y` and `x` are in the contender's own arena.
#[derive(Clone)]
pub struct Op {
    pub kind: Kind,
    pub y: Range<usize>,
    pub x: Range<usize>,
    pub matrix: usize,
    pub k: u32,
    pub grid: u32,
    /// The operations that it follows, for those who have to be told.
    pub after: Range<usize>,
}

impl Op {
    /// It reads the products' input, and writes past their results.
    pub fn mix(k: u32, grid: u32) -> Self {
        let y = ARENA..ARENA + 256;
        Self { kind: Kind::Mix, y, x: 0..256, matrix: 0, k, grid, after: 0..0 }
    }

    pub fn count_down() -> Self {
        Self { kind: Kind::CountDown, y: Self::WORD, ..Self::mix(0, 1) }
    }

    /// The word that a loop counts down.
    pub const WORD: Range<usize> = ARENA + 256..ARENA + 257;

    /// The results of all products.
    pub const PRODUCTS: Range<usize> = PRODUCT..ARENA;

    pub fn gemm(index: usize) -> Self {
        let y = (index + 1) * PRODUCT..(index + 2) * PRODUCT;
        Self { kind: Kind::Gemm, y, x: 0..PRODUCT, matrix: LANES, ..Self::mix(0, 1) }
    }

    /// One of 32 products in four lanes. Each reads its lane's last result. If the lanes join, it is
    /// lent those of all lanes, and reads the next one's.
    pub fn matvec(index: usize, joins: bool) -> Self {
        let (round, lane) = (index / LANES, index % LANES);
        let vectors = |first: usize, count: usize| first * WIDTH..(first + count) * WIDTH;
        let (first, count) = if joins { (0, LANES) } else { (lane, 1) };
        let before = (round * LANES + first).checked_sub(LANES);
        Self {
            kind: Kind::Matvec,
            y: vectors((round + 1) % 2 * LANES + lane, 1),
            x: vectors(round % 2 * LANES + first, count),
            matrix: lane,
            k: ((lane + 1) % count * WIDTH) as u32,
            grid: (WIDTH / 8) as u32,
            after: before.map_or(0..0, |before| before..before + count),
        }
    }
}

pub struct Site<'a> {
    pub stream: &'a Stream,
    pub blas: &'a Blas,
    pub kernels: Kernels,
    /// One of `f32` for each lane, and then one of `f16`.
    matrices: Vec<DeviceMemory<u32>>,
}

impl<'a> Site<'a> {
    /// Each matrix only moves the elements of a vector, so every contender's result has the same bits.
    pub fn new(stream: &'a Stream, blas: &'a Blas) -> Result<Self> {
        let is_one = |at: usize, shift| (7 * (at / WIDTH) + shift) % WIDTH == at % WIDTH;
        let of_floats = |lane| {
            Vec::from_iter((0..WIDTH * WIDTH).map(|at| f32::from(is_one(at, lane + 1)).to_bits()))
        };
        let half = |at| u32::from(f16::from(u8::from(is_one(at, 1))).to_bits());
        let of_halves =
            Vec::from_iter((0..WIDTH * WIDTH).step_by(2).map(|at| half(at) | half(at + 1) << 16));
        let matrices = (0..LANES).map(of_floats).chain([of_halves]);
        let matrices =
            matrices.map(|it| DeviceMemory::from_slice(stream, &it)).collect::<Result<_, _>>()?;
        Ok(Self { stream, blas, kernels: Kernels::load(&stream.get_context())?, matrices })
    }

    pub fn matrix(&self, op: &Op) -> DeviceView<'_, u32> {
        self.matrices[op.matrix].view()
    }

    /// Its words are ordinary numbers as `f32`, and as pairs of `f16`.
    pub fn arena(&self) -> Result<DeviceMemory<u32>> {
        let words = Vec::from_iter((0..Op::WORD.end as u32).map(|at| 0x4000_4000 + at % 1021));
        Ok(DeviceMemory::from_slice(self.stream, &words)?)
    }

    /// The addresses of `y`, of `x` and of the matrix.
    pub fn addresses(&self, arena: Arena, op: &Op) -> [u64; 3] {
        let at = |words: &Range<usize>| arena.device_ptr().as_raw() + 4 * words.start as u64;
        [at(&op.y), at(&op.x), self.matrix(op).device_ptr().as_raw()]
    }
}

pub type Arena<'a> = DeviceCell<'a, u32>;

/// Queues the operations on the site's stream. Steps with the same number have the same form.
pub type Contender<'a> = Box<dyn FnMut(Arena, usize, &[Op]) -> Result + 'a>;
