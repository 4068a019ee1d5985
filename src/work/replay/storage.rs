//! Laying a replay's graphs out in the caller's bytes.
//!
//! Each graph has a slot. With several forms, the first slot has no graph, and takes each step's draft.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::ReplayOptions;
use super::arguments::Room;
use super::chain::Chain;
use super::child::{Child, Sought};
use super::forms::Usage;
use super::node::Node;
use super::nodes::{Nodes, child_at};
use super::order::{Branches, Order, OrderState, Ordered};
use crate::driver::context::Context;

/// Each part of the storage starts at a multiple of this.
const ALIGNMENT: usize = 8;

pub(super) struct Head {
    pub(super) chain: Chain,
    pub(super) usage: Usage,
    order: OrderState,
}

/// How many elements one slot has in each part.
#[derive(Clone, Copy)]
struct Shares {
    nodes: usize,
    rooms: usize,
    ordered: usize,
    /// Two orders, and one more row.
    bits: usize,
    words: usize,
    room_bytes: usize,
}

impl Shares {
    #[inline]
    const fn of(options: ReplayOptions) -> Self {
        let ReplayOptions { nodes, argument_bytes: room_bytes, .. } = options;
        let ordered = if options.infers_branches { nodes } else { 0 };
        let words = ordered.div_ceil(64);
        let bits = ordered.saturating_mul(2).saturating_add(1).saturating_mul(words);
        Self { nodes, rooms: nodes.saturating_mul(room_bytes), ordered, bits, words, room_bytes }
    }
}

#[inline]
const fn slots_for(options: ReplayOptions) -> usize {
    options.forms.saturating_add((options.forms > 1) as usize)
}

#[inline]
pub(super) const fn bytes_for(options: ReplayOptions) -> usize {
    let Shares { nodes, rooms, ordered, bits, .. } = Shares::of(options);
    size_of::<Head>()
        .saturating_add(nodes.saturating_mul(size_of::<Node>()))
        .saturating_add(rooms)
        .saturating_add(ordered.saturating_mul(size_of::<Ordered>()))
        .saturating_add(bits.saturating_mul(size_of::<u64>()))
        .saturating_mul(slots_for(options))
        .saturating_add(ALIGNMENT - 1)
}

/// Owns the values in the storage, but not the storage.
pub(super) struct Parts {
    heads: NonNull<[Head]>,
    nodes: NonNull<[Node]>,
    rooms: NonNull<Room>,
    ordered: NonNull<[Ordered]>,
    bits: NonNull<[u64]>,
    shares: Shares,
}

impl Parts {
    /// # Safety
    ///
    /// `start` points at as many bytes as [`bytes_for`] gives for `options`. Nothing else uses them
    /// while the result lives.
    #[inline]
    pub(super) unsafe fn new(
        start: NonNull<u8>,
        options: ReplayOptions,
        context: &Context,
    ) -> Self {
        let (shares, slots) = (Shares::of(options), slots_for(options));
        // Empty operations get no node here. A node that is switched off would still order its
        // neighbours, and would make steps of the same form look different.
        let packs = options.infers_branches || slots > 1;
        let head = || Head {
            chain: Chain::new(context, packs),
            usage: Usage::default(),
            order: OrderState::default(),
        };
        // SAFETY: the parts add up to the storage's length, with the bytes that align the first.
        unsafe {
            let next = &mut start.add(start.addr().get().wrapping_neg() % ALIGNMENT);
            let heads = carve(next, slots, head);
            let nodes = carve(next, slots * shares.nodes, || Node::EMPTY);
            let ordered = carve(next, slots * shares.ordered, || Ordered::EMPTY);
            let bits = carve(next, slots * shares.bits, || 0);
            let rooms =
                NonNull::slice_from_raw_parts(next.cast::<MaybeUninit<u8>>(), slots * shares.rooms);
            Self { heads, nodes, rooms, ordered, bits, shares }
        }
    }

    #[inline]
    pub(super) fn slots(&mut self) -> Slots<'_> {
        // SAFETY: the parts are initialised and apart, and `self` is borrowed exclusively.
        unsafe {
            Slots {
                heads: self.heads.as_mut(),
                nodes: self.nodes.as_mut(),
                rooms: self.rooms.as_mut(),
                ordered: self.ordered.as_mut(),
                bits: self.bits.as_mut(),
                shares: self.shares,
            }
        }
    }
}

impl Drop for Parts {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each part is initialised, and is not used again. The graphs go before the nodes let go
        // of their code.
        unsafe {
            self.heads.drop_in_place();
            self.nodes.drop_in_place();
            self.ordered.drop_in_place();
        }
    }
}

/// Writes `len` values at `next`, and moves that past them.
///
/// # Safety
///
/// `next` is aligned, and has room for them.
#[inline]
unsafe fn carve<T>(next: &mut NonNull<u8>, len: usize, make: impl Fn() -> T) -> NonNull<[T]> {
    const { assert!(align_of::<T>() <= ALIGNMENT && size_of::<T>().is_multiple_of(ALIGNMENT)) };
    let start = next.cast::<T>();
    // SAFETY: the caller guarantees what this requires.
    unsafe {
        (0..len).for_each(|index| start.add(index).write(make()));
        *next = start.add(len).cast();
    }
    NonNull::slice_from_raw_parts(start, len)
}

/// Some slots that follow each other.
pub(super) struct Slots<'a> {
    pub(super) heads: &'a mut [Head],
    nodes: &'a mut [Node],
    rooms: &'a mut Room,
    ordered: &'a mut [Ordered],
    bits: &'a mut [u64],
    shares: Shares,
}

pub(super) struct Slot<'a> {
    pub(super) chain: &'a mut Chain,
    pub(super) usage: &'a mut Usage,
    pub(super) nodes: Nodes<'a>,
}

impl<'a> Slots<'a> {
    /// The slot at `index`, and those after it.
    #[inline]
    pub(super) fn split(self, index: usize) -> Option<(Slot<'a>, Self)> {
        fn share<T>(all: &mut [T], index: usize, len: usize) -> Option<(&mut [T], &mut [T])> {
            all.get_mut(index * len..)?.split_at_mut_checked(len)
        }
        let shares = self.shares;
        let (Head { chain, usage, order }, heads) =
            self.heads.get_mut(index..)?.split_first_mut()?;
        let (own_nodes, nodes) = share(self.nodes, index, shares.nodes)?;
        let (own_rooms, rooms) = share(self.rooms, index, shares.rooms)?;
        let (operations, ordered) = share(self.ordered, index, shares.ordered)?;
        let (own_bits, bits) = share(self.bits, index, shares.bits)?;
        let (wanted, rest) = own_bits.split_at_mut_checked(shares.ordered * shares.words)?;
        let (built, scratch) = rest.split_at_mut_checked(wanted.len())?;
        let [wanted, built] = [wanted, built].map(|bits| Order { bits, words: shares.words });
        let branches = (shares.ordered != 0).then_some(Branches {
            state: order,
            operations,
            wanted,
            built,
            scratch,
        });
        let own =
            Nodes { nodes: own_nodes, rooms: own_rooms, room_bytes: shares.room_bytes, branches };
        Some((
            Slot { chain, usage, nodes: own },
            Self { heads, nodes, rooms, ordered, bits, shares },
        ))
    }

    #[inline]
    pub(super) fn get(&mut self, index: usize) -> Option<Slot<'_>> {
        let Self { heads, nodes, rooms, ordered, bits, shares } = self;
        Some(Slots { heads, nodes, rooms, ordered, bits, shares: *shares }.split(index)?.0)
    }

    #[inline]
    pub(super) fn nodes_of(&self, index: usize) -> &[Node] {
        self.nodes
            .get(index * self.shares.nodes..(index + 1) * self.shares.nodes)
            .unwrap_or_default()
    }

    /// Finds the capture of another library's work in any slot. It looks first at `place` in each
    /// slot, where the capture most likely is.
    ///
    /// # Safety
    ///
    /// The sought identity comes from `Identity::with_list`.
    #[inline]
    pub(super) unsafe fn find_child(&self, place: usize, sought: Sought<'_>) -> Option<&Child> {
        let likely = (0..self.heads.len()).map(|slot| slot * self.shares.nodes + place);
        likely.chain(0..self.nodes.len()).find_map(|index| {
            // SAFETY: the rooms are those of the nodes, and the caller guarantees the rest.
            unsafe { child_at(self.nodes, self.rooms, self.shares.room_bytes, index, sought) }
        })
    }
}
