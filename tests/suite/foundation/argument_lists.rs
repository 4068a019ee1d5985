//! Lists of arguments: their capacities, and those that other crates define.

use heapless_cuda::*;

use super::rig::{Rig, one_thread, refused};

cases! {
    tuples_hold_from_none_to_24_arguments: both;
    a_list_holds_128_arguments_and_refuses_one_more: both;
    a_list_holds_4096_bytes_and_refuses_one_more: both;
    other_crates_define_their_own_lists_and_arguments: both;
    every_launcher_takes_a_list_by_reference_or_by_value: both;
}

#[rustfmt::skip]
macro_rules! and_1_to_23 {
    ($first:expr) => {(
        $first, 1u32, 2u32, 3u32, 4u32, 5u32, 6u32, 7u32, 8u32, 9u32, 10u32, 11u32, 12u32, 13u32,
        14u32, 15u32, 16u32, 17u32, 18u32, 19u32, 20u32, 21u32, 22u32, 23u32,
    )};
}

fn tuples_hold_from_none_to_24_arguments() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        let (nothing, echo, stream) = (find("nothing")?, find("echo_24")?, &rig.stream);
        // SAFETY: the one kernel touches nothing, and the other stores 23 values.
        let outputs: [Vec<u32>; 2] = unsafe {
            stream.launch(&nothing, one_thread(), ())?;
            stream.launch_raw(&nothing, one_thread(), ())?;
            stream.launch_raw(&nothing, one_thread(), KernelParameters::new())?;
            [
                rig.output(23, |out| stream.launch(&echo, one_thread(), and_1_to_23!(out)))?,
                rig.output(23, |out| {
                    stream.launch_raw(&echo, one_thread(), and_1_to_23!(out.device_ptr()))
                })?,
            ]
        };
        assert_eq!(outputs, [Vec::from_iter(1..24), Vec::from_iter(1..24)]);
        Ok(())
    }
    in_module_and_library!(check)
}

fn a_list_holds_128_arguments_and_refuses_one_more() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        let echo = find("echo_128")?;
        let run = |values: u32| {
            rig.output::<u32>(127, |out| {
                let mut list = KernelParameters::new();
                list.push(out);
                for value in 1..=values {
                    list.push(value);
                }
                // The list moves, and its old place is overwritten.
                let moved = Box::new(std::mem::take(&mut list));
                for _ in 0..200 {
                    list.push(u32::MAX);
                }
                std::hint::black_box(&list);
                // SAFETY: the kernel stores 127 values.
                unsafe { rig.stream.launch_raw(&echo, one_thread(), &*moved) }
            })
        };
        assert_eq!(run(127)?, Vec::from_iter(1..128));
        let full = "kernel `echo_128`: the argument list holds at most 128 arguments";
        refused(run(128), ErrorKind::Capacity, full);

        let mut many = Each(vec![0u32; 129]);
        // SAFETY: neither list fits, so nothing is launched.
        let launch = |list: &Each| unsafe { rig.stream.launch_raw(&echo, one_thread(), list) };
        refused(launch(&many), ErrorKind::Capacity, full);
        many.0.pop();
        refused(launch(&many), ErrorKind::ArgumentMismatch, "argument 1 of 128 is 4 bytes");
        Ok(())
    }
    in_module_and_library!(check)
}

fn a_list_holds_4096_bytes_and_refuses_one_more() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        let echo = find("echo_4096_bytes")?;
        let words: [u64; 511] = std::array::from_fn(|at| !(at as u64));
        let bytes = words.map(u64::to_ne_bytes).concat();
        let run = |push: &dyn Fn(&mut KernelParameters<'_>)| {
            rig.output::<u64>(511, |out| {
                let mut list = KernelParameters::new();
                push(list.push(out));
                // SAFETY: the kernel stores 511 words.
                unsafe { rig.stream.launch_raw(&echo, one_thread(), &list) }
            })
        };
        assert_eq!(run(&|list| _ = list.push(words))?, words);
        assert_eq!(run(&|list| _ = list.push_bytes(&bytes))?, words);

        let full = "the argument list holds at most 4096 bytes";
        refused(run(&|list| _ = list.push(words).push(0u8)), ErrorKind::Capacity, full);
        refused(run(&|list| _ = list.push([0u8; 4089])), ErrorKind::Capacity, full);
        // A later argument that fits must not take the place of one that did not.
        refused(
            run(&|list| _ = list.push_bytes(&[0; 70_000]).push(words)),
            ErrorKind::Capacity,
            full,
        );
        Ok(())
    }
    in_module_and_library!(check)
}

/// A list with one argument for each element.
struct Each(Vec<u32>);

// SAFETY: each element is pushed whole, in order.
unsafe impl KernelArgs for Each {
    fn as_param_ptrs(&self) -> ParamPtrs<'_> {
        let mut pointers = ParamPtrs::new();
        for value in &self.0 {
            pointers.push(value);
        }
        pointers
    }
}

/// The arguments of `affine`.
struct Affine {
    y: DevicePtr,
    line: Line,
    len: u32,
}

// SAFETY: each number is one argument, in the kernel's order.
unsafe impl KernelArgs for Affine {
    fn as_param_ptrs(&self) -> ParamPtrs<'_> {
        let mut pointers = ParamPtrs::new();
        pointers.push(&self.y).push(&self.line.mul).push(&self.line.add).push(&self.len);
        pointers
    }
}

/// Stands for two arguments.
struct Line {
    mul: u32,
    add: u32,
}

impl PushKernelArg for Line {
    fn push_to<'a>(self, params: &mut KernelParameters<'a>) {
        self.mul.push_to(params);
        params.push(self.add);
    }
}

fn other_crates_define_their_own_lists_and_arguments() -> Result<()> {
    fn check<'m, H: KernelHandle>(
        rig: &Rig,
        find: impl Fn(&str) -> Result<Kernel<'m, H>>,
    ) -> Result<()> {
        let (affine, config) = (find("affine")?, LaunchConfig::for_elements(2));
        let mut y = DeviceMemory::from_slice(&rig.stream, &[1u32, 2])?;
        let own = Affine { y: y.device_ptr(), line: Line { mul: 10, add: 1 }, len: 2 };
        let mut list = KernelParameters::new();
        list.push(&mut y).push(Line { mul: 100, add: 7 }).push(2u32);
        assert_eq!((list.len(), own.as_param_ptrs().len()), (4, 4));
        for arguments in [&own as &dyn KernelArgs, &list] {
            // SAFETY: the buffer holds two elements, and outlives the download.
            unsafe { rig.stream.launch_raw(&affine, config, arguments) }?;
        }
        drop(list);
        assert_eq!(rig.read(y.view())?, [1107, 2107]);
        Ok(())
    }
    in_module_and_library!(check)
}

fn every_launcher_takes_a_list_by_reference_or_by_value() -> Result<()> {
    let rig = Rig::new()?;
    let (module, stream, one) = (rig.basic()?, &rig.stream, one_thread());
    let affine = module.kernel("affine")?;
    let mut count = DeviceMemory::<u32>::zeroed(stream, 1)?;
    let count = count.as_cell();
    let add_one = || {
        let mut list = KernelParameters::new();
        list.push(count).push(1u32).push(1u32).push(1u32);
        list
    };
    let (list, mut replay) = (add_one(), Replay::<2>::new(&rig.context));
    // SAFETY: the kernel touches the one element, which outlives the last scope.
    let graph = unsafe {
        stream.launch_raw(&affine, one, &list)?;
        stream.launch_raw(
            &affine,
            one,
            KernelParameters::new().push(count).push(1u32).push(1u32).push(1u32),
        )?;
        stream.launch_raw(&affine, one, &list as &dyn KernelArgs)?;
        stream.launch_raw(&affine, one, add_one())?;
        stream.scope(|scope| {
            scope.launch_raw(&affine, one, &list)?;
            scope.launch_raw(&affine, one, add_one())
        })?;
        replay.step(stream, |step| {
            step.launch_raw(&affine, one, &list)?;
            step.launch_raw(&affine, one, add_one())
        })?;
        Graph::capture(&rig.context, |capture| {
            capture.launch_raw(&affine, one, &list)?;
            capture.launch_raw(&affine, one, add_one())
        })?
    };
    let (graph, mut launches) = (graph.instantiate()?, [0]);
    stream.scope(|scope| scope.launch_graph(&graph))?;
    stream.download(&mut launches, count)?;
    assert_eq!(launches, [10]);
    Ok(())
}
