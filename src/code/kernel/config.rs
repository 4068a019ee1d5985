//! The shape and the attributes of a launch.

use super::window::Window;
use crate::base::repr::DeviceRepr;
use crate::memory::Readable;
use crate::sys::{self, CUlaunchAttribute};

/// The extent of a grid, a block or a cluster. It converts from `x`, `(x, y)`, `(x, y, z)` and
/// `[x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The extent that varies fastest.
    pub x: u32,
    /// The second extent.
    pub y: u32,
    /// The third extent.
    pub z: u32,
}

impl Dim3 {
    pub(crate) fn volume(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }
}

impl From<u32> for Dim3 {
    #[inline(always)]
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<(u32, u32)> for Dim3 {
    #[inline(always)]
    fn from((x, y): (u32, u32)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    #[inline(always)]
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self { x, y, z }
    }
}

impl From<[u32; 3]> for Dim3 {
    #[inline(always)]
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

/// How urgent a stream's or a launch's work is. Blocks that are already running are not pre-empted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Priority(i32);

impl Priority {
    /// The default, which is also the lowest.
    pub const NORMAL: Self = Self(0);

    /// The driver clamps this to the device's highest priority, which
    /// [`Context::highest_priority`](crate::Context::highest_priority) tells.
    pub const HIGHEST: Self = Self(-100);

    /// The driver's number, in which lower is more urgent: -1 is one step above normal.
    pub const fn from_raw(raw: i32) -> Self {
        Self(raw)
    }

    /// The driver's number.
    pub const fn as_raw(self) -> i32 {
        self.0
    }
}

/// How a kernel is launched: its grid and block, its dynamic shared memory, and its attributes.
///
/// A launch with an empty grid does nothing, and succeeds.
///
/// ```
/// use heapless_cuda::LaunchConfig;
///
/// let one_thread_each = LaunchConfig::for_elements(1_000_000);
/// let tiles = LaunchConfig::new((64, 64), (16, 16)).shared_memory(32 << 10);
/// assert_eq!(LaunchConfig::new([4, 3, 2], 32), LaunchConfig::new((4, 3, 2), 32));
/// let clustered = LaunchConfig::new(128, 256).cluster(4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[doc(alias = "CUlaunchConfig", alias = "CUlaunchAttribute")]
pub struct LaunchConfig {
    pub(crate) grid: Dim3,
    pub(crate) block: Dim3,
    pub(crate) shared_bytes: u32,
    pub(crate) attributes: Attributes,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub(crate) struct Uses: u8 {
        const CLUSTER = 1;
        const COOPERATIVE = 2;
        const OVERLAP = 4;
        const PRIORITY = 8;
        const WINDOW = 16;
        /// The driver has no attribute for this, so it becomes an edge in a graph. See
        /// [`LaunchConfig::starting_early`].
        const EARLY = 32;
    }
}

/// The flags say which attributes are set, so that a plain launch tests one byte. The values are
/// packed, because each node of a replay keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attributes {
    pub(crate) uses: Uses,
    /// An extent above `u16::MAX` is stored as that value. No device has clusters near that size,
    /// so the launch still fails.
    cluster: [u16; 3],
    priority: Priority,
    pub(super) window: Window,
}

static_assertions::const_assert_eq!(size_of::<Attributes>(), 24);
static_assertions::assert_impl_all!(LaunchConfig: Copy, Eq, Send, Sync);

impl LaunchConfig {
    /// A grid of blocks, each of `block` threads.
    #[inline(always)]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        let attributes = Attributes {
            uses: Uses::empty(),
            cluster: [1; 3],
            priority: Priority::NORMAL,
            window: Window::NONE,
        };
        Self { grid: grid.into(), block: block.into(), shared_bytes: 0, attributes }
    }

    /// A thread for each of `len` elements, in blocks of 256. The last block may reach past `len`,
    /// so the kernel must check its index.
    #[inline(always)]
    pub fn for_elements(len: usize) -> Self {
        Self::for_elements_by(len, 256)
    }

    /// Like [`for_elements`](Self::for_elements), in blocks of `block` threads.
    #[inline(always)]
    pub fn for_elements_by(len: usize, block: u32) -> Self {
        // A block of 0 and a saturated grid are both outside the device's limits, so the launch
        // reports them.
        let blocks = len.div_ceil(block.max(1) as usize);
        Self::new(u32::try_from(blocks).unwrap_or(u32::MAX), block)
    }

    /// A thread for each of `width` by `height` elements, in blocks of 32 by 8. The last blocks may reach
    /// past the edges, so the kernel must check both of its indexes.
    #[inline]
    pub fn for_elements_2d(width: usize, height: usize) -> Self {
        let blocks = |len: usize, block| u32::try_from(len.div_ceil(block)).unwrap_or(u32::MAX);
        Self::new((blocks(width, 32), blocks(height, 8)), (32, 8))
    }

    /// Gives each block `bytes` of dynamic shared memory. If static and dynamic shared memory
    /// together exceed 48 KiB, call
    /// [`Kernel::allow_shared_memory`](crate::Kernel::allow_shared_memory) first.
    #[inline(always)]
    pub fn shared_memory(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes.try_into().unwrap_or(u32::MAX), ..self }
    }

    /// Groups the blocks into clusters, whose blocks run together and can read each other's shared
    /// memory. The grid must divide into them. Needs [`Clusters`](crate::Capability::Clusters).
    #[inline]
    pub fn cluster(mut self, blocks: impl Into<Dim3>) -> Self {
        let Dim3 { x, y, z } = blocks.into();
        self.attributes.cluster = [x, y, z].map(|extent| extent.try_into().unwrap_or(u16::MAX));
        self.using(Uses::CLUSTER)
    }

    /// Runs all blocks at once, so that the kernel can synchronise its whole grid. Needs
    /// [`CooperativeLaunch`](crate::Capability::CooperativeLaunch), and a grid within
    /// [`Kernel::blocks_per_multiprocessor`](crate::Kernel::blocks_per_multiprocessor). In clusters
    /// fewer blocks may fit, and the launch's error says how many.
    #[inline]
    #[doc(alias = "cuLaunchCooperativeKernel")]
    pub fn cooperative(self) -> Self {
        self.using(Uses::COOPERATIVE)
    }

    /// Lets the kernel start before the previous one on the stream has ended: a programmatic
    /// dependent launch. Needs [`DependentLaunch`](crate::Capability::DependentLaunch).
    ///
    /// Each thread must run `griddepcontrol.wait` (`cudaGridDependencySynchronize()` in CUDA C++)
    /// before it reads what the previous kernel writes, or writes what that kernel uses. A launch
    /// does not check this, and each of three mistakes gives wrong results only now and then:
    ///
    /// 1. **The kernel never waits.** The call is missing, or a macro or an older target compiled
    ///    it out. [`Kernel::check_overlap`](crate::Kernel::check_overlap) finds this, so call it
    ///    once after loading.
    /// 2. **An access comes before the wait**, as in a constructor, or is made by a warp that does
    ///    not wait. Wait first, in every thread.
    /// 3. **The compiler moves a load above the wait.** It may do that through a
    ///    `const __restrict__` pointer or `__ldg`, which say that the data does not change while
    ///    the kernel runs (`ld.global.nc` in PTX). Use neither for what the previous kernel writes.
    #[inline]
    pub fn overlap_previous(self) -> Self {
        self.using(Uses::OVERLAP)
    }

    /// Gives this launch a priority other than its stream's.
    #[inline]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.attributes.priority = priority;
        self.using(Uses::PRIORITY)
    }

    /// Asks the L2 cache to keep what this launch reads or writes of `buffer`, in preference to
    /// other data, so that later kernels find it there. It is a hint, and never changes a result.
    /// Needs [`PersistingL2`](crate::Capability::PersistingL2), and has no effect unless a part of
    /// the cache is set aside with [`Limit::PersistingL2`](crate::Limit::PersistingL2).
    ///
    /// `share` is the fraction of the buffer that persists, rounded down to a 255th. Pass the size
    /// of the part that is set aside, divided by the buffer's size, so that the buffer does not
    /// evict itself. A share above 1 counts as 1, and one that is negative or not a number counts
    /// as 0.
    ///
    /// A launch has one such window: a later call replaces it, and an empty buffer removes it. Only
    /// the addresses are kept, so the buffer is not borrowed. The cache lines persist until other
    /// persisting lines evict them, or until
    /// [`reset_persisting_l2`](crate::Context::reset_persisting_l2).
    ///
    /// If the buffer is larger than the device's largest window, the launch fails with a
    /// [`LaunchLimit`](crate::ErrorKind::LaunchLimit) error that gives that size.
    ///
    /// ```
    /// # use heapless_cuda::*;
    /// # let _sim = heapless_cuda_sim::Simulator::new();
    /// # let context = Context::new(Driver::load()?.device(0)?)?;
    /// # let stream = Stream::new(&context)?;
    /// let table = DeviceMemory::<f32>::zeroed(&stream, 1 << 16)?;
    /// context.set_limit(Limit::PersistingL2, 4 * table.len())?;
    /// let config = LaunchConfig::new(1024, 256).persist_in_l2(&table, 1.0);
    /// # Ok::<(), heapless_cuda::Error>(())
    /// ```
    #[inline]
    #[doc(alias = "CUaccessPolicyWindow")]
    pub fn persist_in_l2<T: DeviceRepr>(mut self, buffer: impl Readable<T>, share: f32) -> Self {
        let region = buffer.region();
        self.attributes.window = Window::new(region.address, region.bytes(), share);
        self.attributes.uses.set(Uses::WINDOW, region.bytes() != 0);
        self
    }

    /// The number of blocks along each axis.
    pub fn grid(&self) -> Dim3 {
        self.grid
    }

    /// The number of a block's threads along each axis.
    pub fn block(&self) -> Dim3 {
        self.block
    }

    /// Lets one of the crate's own kernels in a loop's body start as soon as the kernel before it has
    /// started. It has to run `griddepcontrol.wait` before it touches memory.
    #[inline]
    pub(crate) fn starting_early(self) -> Self {
        self.using(Uses::EARLY)
    }

    #[inline]
    fn using(mut self, attribute: Uses) -> Self {
        self.attributes.uses |= attribute;
        self
    }

    /// A copy to pass to a cold function. If the original were passed, the compiler would keep it
    /// in memory on the hot path too, and not in registers. Copying the attributes as one block has
    /// the same effect, so they are copied field by field.
    #[inline(always)]
    pub(crate) fn for_cold_path(&self) -> Self {
        let &Self { grid, block, shared_bytes, ref attributes } = self;
        let &Attributes { uses, cluster: [x, y, z], priority, window } = attributes;
        let attributes = Attributes { uses, cluster: [x, y, z], priority, window: window.copied() };
        Self { grid, block, shared_bytes, attributes }
    }

    /// The same as `==`, but an attribute's value is looked at only if some attribute is set.
    #[inline(always)]
    pub(crate) fn launches_like(&self, other: &Self) -> bool {
        (self.grid, self.block, self.shared_bytes) == (other.grid, other.block, other.shared_bytes)
            && self.attributes.uses == other.attributes.uses
            && (other.attributes.uses.is_empty() || self.attributes == other.attributes)
    }

    #[inline]
    pub(crate) fn overlaps_previous(&self) -> bool {
        self.attributes.uses.contains(Uses::OVERLAP)
    }

    #[inline]
    pub(crate) fn own_priority(&self) -> Option<Priority> {
        self.attributes.uses.contains(Uses::PRIORITY).then_some(self.attributes.priority)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.grid.x == 0 || self.grid.y == 0 || self.grid.z == 0
    }
}

impl Attributes {
    #[inline]
    pub(crate) fn cluster(&self) -> Dim3 {
        self.cluster.map(u32::from).into()
    }

    /// The driver's form of the attributes that are set.
    pub(crate) fn lower(&self) -> heapless::Vec<CUlaunchAttribute, 5> {
        let mut list = heapless::Vec::new();
        let mut add = |flag, id, set: &dyn Fn(&mut sys::CUlaunchAttributeValue)| {
            if self.uses.contains(flag) {
                let mut attribute = CUlaunchAttribute { id, ..Default::default() };
                set(&mut attribute.value);
                // There is room for all five.
                let _ = list.push(attribute);
            }
        };
        let Dim3 { x, y, z } = self.cluster();
        add(Uses::CLUSTER, sys::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &|value| {
            value.clusterDim = sys::CUlaunchAttributeValue_clusterDim { x, y, z }
        });
        add(Uses::COOPERATIVE, sys::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &|value| {
            value.cooperative = 1
        });
        add(Uses::OVERLAP, sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, &|value| {
            value.programmaticStreamSerializationAllowed = 1
        });
        add(Uses::PRIORITY, sys::CU_LAUNCH_ATTRIBUTE_PRIORITY, &|value| {
            value.priority = self.priority.0
        });
        add(Uses::WINDOW, sys::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &|value| {
            value.accessPolicyWindow = self.window.lower()
        });
        list
    }
}
