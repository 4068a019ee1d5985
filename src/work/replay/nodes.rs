//! A replay's storage, whatever its capacities.

use super::arguments::{self, Room};
use super::child::{Child, Sought};
use super::node::{Node, Operation};
use super::order::Branches;

/// The places of a step, and the room for their arguments.
pub(super) struct Nodes<'a> {
    pub(super) nodes: &'a mut [Node],
    pub(super) rooms: &'a mut Room,
    pub(super) room_bytes: usize,
    /// It is `None` unless the replay infers branches.
    pub(super) branches: Option<Branches<'a>>,
}

impl Nodes<'_> {
    #[inline(always)]
    pub(super) fn get(&mut self, index: usize) -> Option<(&mut Node, &mut Room)> {
        self.prefetch(index + 8);
        let node = self.nodes.get_mut(index)?;
        Some((node, self.rooms.get_mut(index * self.room_bytes..)?.get_mut(..self.room_bytes)?))
    }

    /// In a long step the driver's own data pushes the nodes out of the cache, and the processor does
    /// not fetch ahead across a driver call.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn prefetch(&self, index: usize) {
        #[cfg(target_arch = "x86_64")]
        if let (Some(node), Some(room)) =
            (self.nodes.get(index), self.rooms.get(index * self.room_bytes))
        {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let node = core::ptr::from_ref(node).cast::<u8>();
            for line in [node, node.wrapping_add(64), node.wrapping_add(128), room.as_ptr()] {
                // SAFETY: a prefetch changes nothing that a program can see, whatever its address.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(line.cast()) };
            }
        }
    }

    #[inline(always)]
    pub(super) fn first(&mut self, len: usize) -> impl Iterator<Item = (&mut Node, &Room)> {
        let (rooms, bytes) = (&*self.rooms, self.room_bytes);
        let room = move |index: usize| rooms.get(index * bytes..).unwrap_or_default();
        self.nodes.iter_mut().take(len).enumerate().map(move |(index, node)| (node, room(index)))
    }

    /// # Safety
    ///
    /// The sought identity comes from `Identity::with_list`.
    #[inline]
    pub(super) unsafe fn child_at(&self, index: usize, sought: Sought<'_>) -> Option<&Child> {
        // SAFETY: the rooms are those of the nodes, and the caller guarantees the rest.
        unsafe { child_at(self.nodes, self.rooms, self.room_bytes, index, sought) }
    }

    /// Moves the idle nodes behind the others, which keep their order.
    #[cold]
    #[inline]
    pub(super) fn move_idle_to_end(&mut self) {
        let (mut to, bytes) = (0, self.room_bytes);
        for from in 0..self.nodes.len() {
            if self.nodes.get(from).is_some_and(|node| node.idle) {
                continue;
            }
            let rooms = [to, from].map(|index| index * bytes..(index + 1) * bytes);
            // These fail only if the node is in its place already.
            if let (Ok([a, b]), Ok([a_room, b_room])) =
                (self.nodes.get_disjoint_mut([to, from]), self.rooms.get_disjoint_mut(rooms))
            {
                core::mem::swap(a, b);
                a_room.iter_mut().zip(b_room).for_each(|(a, b)| core::mem::swap(a, b));
            }
            to += 1;
        }
    }
}

/// The operation at `index`, if it is the sought work of another library.
///
/// # Safety
///
/// `rooms` are those of `nodes`, and the sought identity comes from `Identity::with_list`.
#[inline]
pub(super) unsafe fn child_at<'n>(
    nodes: &'n [Node],
    rooms: &Room,
    room_bytes: usize,
    index: usize,
    sought: Sought<'_>,
) -> Option<&'n Child> {
    let Operation::Child(child) = &nodes.get(index)?.operation else { return None };
    // SAFETY: a node's room changes only together with its operation, so it holds an identity too.
    let is_same = unsafe { arguments::holds(rooms.get(index * room_bytes..)?, sought.identity) };
    (is_same && sought.allocations.is_none_or(|it| it == child.facts.allocations)).then_some(child)
}
