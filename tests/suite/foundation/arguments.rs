//! Each kind of argument, echoed by a kernel.

use heapless_cuda::*;

use super::rig::{Rig, one_thread};

cases! {
    every_value_arrives_intact: both;
    every_buffer_arrives_as_its_address: both;
    kernels_write_every_kind_of_buffer: both;
}

/// Passes `$argument` to an echoing kernel in a tuple, and in a list built at run time.
macro_rules! assert_echo {
    ($rig:expr, $kernel:expr, $argument:expr, $expected:expr) => {{
        let (rig, kernel, expected) = ($rig, &$kernel, $expected);
        // SAFETY: an echoing kernel stores as many elements as are expected, and no more.
        let in_tuple = rig.output(expected.len(), |out| unsafe {
            rig.stream.launch(kernel, one_thread(), (out, $argument))
        })?;
        let in_list = rig.output(expected.len(), |out| {
            let launch = |list: &KernelParameters<'_>| {
                // SAFETY: as above.
                unsafe { rig.stream.launch_raw(kernel, one_thread(), list) }
            };
            launch(KernelParameters::new().push(out).push($argument))
        })?;
        let [in_tuple, in_list, expected] = [in_tuple, in_list, expected.to_vec()];
        assert_eq!([&in_tuple, &in_list], [&expected; 2], "{}", stringify!($argument));
    }};
}

pub(super) use assert_echo;

device_repr! {
    #[derive(Clone, Copy)]
    struct Pair {
        low: u32,
        high: [u16; 2],
    }

    #[derive(Clone, Copy)]
    #[repr(align(64))]
    struct Aligned {
        words: [u64; 8],
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Gappy {
    a: u8,
    b: u64,
    c: u16,
}

fn every_value_arrives_intact() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        macro_rules! same {
            ($($name:literal: $($value:expr),*;)*) => {$($(
                assert_echo!(rig, find($name)?, $value, [$value]);
            )*)*};
        }
        same! {
            "echo_u8": 0xa5u8, i8::MIN;
            "echo_u16": 0xa5b6u16, -2i16;
            "echo_u32": 0xa5b6_c7d8u32, i32::MIN + 1, [1u8, 2, 3, 4];
            "echo_u64": u64::MAX - 1, i64::MIN + 1, usize::MAX - 2, isize::MIN + 3;
            "echo_u64": DevicePtr::from_raw(0x1122_3344_5566_7788), [[1u16, 2], [3, 4]];
            "echo_u128": (7u128 << 100) + 9, i128::MIN + 5;
            "echo_f32": -1.5f32, f32::INFINITY;
            "echo_f64": std::f64::consts::PI;
        }
        assert_echo!(rig, find("echo_u8")?, true, [1u8]);
        assert_echo!(rig, find("echo_u8")?, false, [0u8]);
        assert_echo!(
            rig,
            find("echo_u64")?,
            Pair { low: 1, high: [2, 3] },
            [0x3_0002_0000_0001u64]
        );
        assert_echo!(rig, find("echo_padded")?, Padded(Gappy { a: 1, b: 2, c: 3 }), [1u64, 2, 3]);
        let words = std::array::from_fn(|at| u64::MAX - at as u64);
        assert_echo!(rig, find("echo_aligned")?, Aligned { words }, words);

        // Small values between large ones, where a wrong offset would show.
        let (mixed, wide) = (find("mixed")?, (-3i128 << 64) + 4);
        let expected = [-1, 4, -3, -5, 0.25f64.to_bits() as i64];
        // SAFETY: the kernel stores five values.
        let outputs: [Vec<i64>; 3] = unsafe {
            [
                rig.output(5, |out| {
                    rig.stream.launch(&mixed, one_thread(), (-1i8, wide, -5i16, 0.25f64, out))
                })?,
                rig.output(5, |out| {
                    let plain = (-1i8, wide, -5i16, 0.25f64, out.device_ptr().as_raw());
                    rig.stream.launch_raw(&mixed, one_thread(), plain)
                })?,
                rig.output(5, |out| {
                    let mut list = KernelParameters::new();
                    list.push(-1i8).push(wide).push(-5i16).push(0.25f64).push(out);
                    rig.stream.launch_raw(&mixed, one_thread(), &list)
                })?,
            ]
        };
        assert_eq!(outputs, [expected; 3]);
        Ok(())
    }
    in_module_and_library!(check)
}

fn every_buffer_arrives_as_its_address() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        let echo = find("echo_pointer")?;
        let mut device = DeviceMemory::<u32>::new(&rig.context, 8)?;
        let start = device.device_ptr().as_raw();
        assert_echo!(rig, echo, &device, [start]);
        assert_echo!(rig, echo, &mut device, [start]);
        assert_echo!(rig, echo, device.as_cell().slice(1..)?, [start + 4]);
        assert_echo!(rig, echo, device.slice(2..)?, [start + 8]);
        assert_echo!(rig, echo, &device.slice(3..)?, [start + 12]);
        assert_echo!(rig, echo, device.slice_mut(4..)?, [start + 16]);
        assert_echo!(rig, echo, &device.slice_mut(5..)?, [start + 20]);
        assert_echo!(rig, echo, &mut device.slice_mut(6..)?, [start + 24]);
        assert_echo!(rig, echo, &DeviceMemory::<u32>::new(&rig.context, 0)?, [0u64]);

        let mut pinned = PinnedMemory::<u32>::zeroed(&rig.context, 8)?;
        let start = pinned.device_ptr().as_raw();
        assert_echo!(rig, echo, &pinned, [start]);
        assert_echo!(rig, echo, &mut pinned, [start]);

        rig.need(Capability::ManagedMemory);
        let mut managed = ManagedMemory::<u32>::zeroed(&rig.context, 8)?;
        let start = managed.as_ptr().addr() as u64;
        assert_echo!(rig, echo, &managed, [start]);
        assert_echo!(rig, echo, &mut managed, [start]);
        Ok(())
    }
    in_module_and_library!(check)
}

fn kernels_write_every_kind_of_buffer() -> Result<()> {
    let rig = Rig::new()?;
    rig.need(Capability::ManagedMemory);
    let module = rig.basic()?;
    let (xor, config) = (module.kernel("xor_from")?, LaunchConfig::for_elements(2));
    let mut device = DeviceMemory::from_slice(&rig.stream, &[1u32, 2, 4, 8])?;
    let mut pinned = PinnedMemory::from_slice(&rig.context, &[16u32, 32])?;
    let mut managed = ManagedMemory::from_slice(&rig.context, &[64u32, 128])?;
    let (head, tail) = device.split_at_mut(2)?;
    // SAFETY: each buffer holds two elements, and the host keeps off them until the download.
    unsafe {
        rig.stream.launch(&xor, config, (&mut pinned, &head, 2u32))?;
        rig.stream.launch(&xor, config, (&mut managed, &pinned, 2u32))?;
        rig.stream.launch(&xor, config, (tail, &managed, 2u32))?;
    }
    assert_eq!(rig.read(device.view())?, [1, 2, 85, 170]);
    assert_eq!((&pinned[..], &managed[..]), (&[17, 34][..], &[81, 162][..]));
    Ok(())
}
