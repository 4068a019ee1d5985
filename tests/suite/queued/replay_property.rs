//! Any sequence of steps leaves what the same plain launches, copies and fills do.

use fastrand::Rng;
use heapless_cuda::{DeviceCell, DeviceMemory, LaunchConfig, PinnedMemory, Replay, Result};

use super::rig::{Rig, own_error};

cases! {
    random_steps_equal_plain_launches: both;
}

const LEN: usize = 96;
const NODES: usize = 8;
const SEEDS: u64 = 6;
const STEPS: usize = 120;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Affine,
    Xor,
    Copy,
    Fill,
}

#[derive(Clone, Copy, Debug)]
struct Operation {
    kind: Kind,
    to: usize,
    /// How many buffers after `to` the source is.
    distance: usize,
    start: usize,
    len: usize,
    block: u32,
    value: u32,
}

impl Operation {
    fn random(rng: &mut Rng) -> Self {
        use Kind::*;
        Self {
            kind: rng.choice([Affine, Affine, Affine, Xor, Xor, Copy, Fill]).unwrap(),
            to: rng.usize(..4),
            distance: rng.usize(1..4),
            start: rng.usize(..LEN / 2),
            len: rng.usize(..=LEN / 2),
            block: rng.u32(1..=64),
            value: rng.u32(..),
        }
    }

    fn change_one_field(&mut self, rng: &mut Rng) {
        let other = Self::random(rng);
        match rng.u8(..10) {
            0 => self.kind = other.kind,
            1 => self.to = other.to,
            2 => self.distance = other.distance,
            3 => self.start = other.start,
            4 => self.len = other.len,
            5 => self.block = other.block,
            _ => self.value = other.value,
        }
    }
}

/// Gives an operation to a stream or a step, which have the same methods.
macro_rules! perform {
    ($queue:expr, $rig:expr, $buffers:expr, $operation:expr) => {{
        let Operation { kind, to, distance, start, len, block, value } = *$operation;
        let from = $buffers[(to + distance) % 4].slice(LEN - len..)?;
        let to = $buffers[to].slice(start..start + len)?;
        let (config, n) = (LaunchConfig::for_elements_by(len, block), len as u32);
        // SAFETY: both parts hold `n` elements, and a buffer is freed only after a wait.
        unsafe {
            match kind {
                Kind::Affine => $queue.launch(&$rig.kernels.affine, config, (to, 5, value, n)),
                Kind::Xor => $queue.launch(&$rig.kernels.xor_from, config, (to, from, n)),
                Kind::Copy => $queue.copy(to, from),
                Kind::Fill => $queue.fill(to, value),
            }
        }
    }};
}

struct Buffers([DeviceMemory<u32>; 3], PinnedMemory<u32>);

impl Buffers {
    fn new(rig: &Rig) -> Result<Self> {
        let values = |first: u32| Vec::from_iter(first..first + LEN as u32);
        let device = [100, 200, 300].map(|first| rig.buffer(&values(first)).unwrap());
        Ok(Self(device, PinnedMemory::from_slice(&rig.context, &values(400))?))
    }

    fn cells(&mut self) -> [DeviceCell<'_, u32>; 4] {
        let [a, b, c] = self.0.each_mut().map(DeviceMemory::as_cell);
        [a, b, c, self.1.as_cell()]
    }

    fn read(&mut self, rig: &Rig) -> [[u32; LEN]; 4] {
        self.cells().map(|cell| rig.read(cell))
    }

    fn reallocate(&mut self, rig: &Rig, index: usize) -> Result<()> {
        let values: [u32; LEN] = rig.read(&self.0[index]);
        // Freed first, so that the driver can use the address again.
        self.0[index] = rig.buffer(&[])?;
        self.0[index] = rig.buffer(&values)?;
        Ok(())
    }
}

fn random_steps_equal_plain_launches() -> Result<()> {
    let rig = Rig::new()?;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let (mut plain, mut replayed) = (Buffers::new(&rig)?, Buffers::new(&rig)?);
        let mut replay = Replay::<NODES>::new(&rig.context);
        let mut program = Vec::from_iter((0..NODES - 2).map(|_| Operation::random(rng)));
        for tick in 1..=STEPS {
            let at = rng.usize(..program.len());
            match rng.u8(..16) {
                0 if program.len() <= NODES => program.insert(at, Operation::random(rng)),
                1 if program.len() > 1 => drop(program.remove(at)),
                2 => replayed.reallocate(&rig, at % 3)?,
                3 => {}
                _ => program[at].change_one_field(rng),
            }
            let gives_up_at = (rng.u8(..10) == 0).then(|| rng.usize(..program.len()));
            let cells = replayed.cells();
            let outcome = replay.step(&rig.stream, |step| {
                for (index, operation) in program.iter().enumerate() {
                    perform!(step, rig, cells, operation)?;
                    if gives_up_at == Some(index) {
                        return Err(own_error());
                    }
                }
                Ok(())
            });
            let fits = program.iter().filter(|operation| operation.len > 0).count() <= NODES;
            let runs = fits && gives_up_at.is_none();
            assert_eq!(outcome.is_ok(), runs, "seed {seed}, step {tick}: {outcome:?}");
            let cells = plain.cells();
            for operation in program.iter().filter(|_| runs) {
                perform!(rig.stream, rig, cells, operation)?;
            }
            if tick % 3 == 0 {
                let (got, expected) = (replayed.read(&rig), plain.read(&rig));
                assert_eq!(got, expected, "seed {seed}, step {tick}: {program:?}");
            }
        }
        let stats = replay.stats();
        assert!(stats.patches > 0 && stats.rebuilds > 1, "seed {seed} tried little: {stats:?}");
    }
    Ok(())
}
