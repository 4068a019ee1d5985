//! A resident step while it runs.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use heapless_cuda::ErrorKind::{Capacity, ContextLost, InvalidInput, Timeout, Unsupported};
use heapless_cuda::realtime::{Resident, ResidentState};
use heapless_cuda::sys::Version;
use heapless_cuda::{DeviceMemory, Error, Event, ReplayOptions, Result, Stream};

use super::{Adder, LONG, Rig, SHORT};
use crate::harness::{allocations_during, is_sim, pose_as, refused, sim, skip};

cases! {
    each_tick_runs_the_step_once_with_no_call_and_no_allocation: both;
    a_tick_makes_no_system_call: both, isolated, invalid;
    values_of_any_size_come_through_whole: both;
    a_late_answer_is_not_taken_for_a_later_tick: both;
    a_condition_keeps_the_last_round_from_running: both;
    two_residents_run_side_by_side: both, invalid;
    another_threads_free_holds_up_no_tick_no_question_and_no_polled_future: gpu, invalid;
    a_fault_is_a_missed_deadline_and_then_has_a_cause: both, isolated, invalid;
    a_start_that_fails_can_be_tried_again: both;
    a_driver_that_starts_no_kernel_early_answers_too: sim;
    an_old_driver_is_named: sim;
}

fn each_tick_runs_the_step_once_with_no_call_and_no_allocation() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut adder = rig.adder(LONG)?;
    assert_eq!(adder.state()?, ResidentState::Waiting);
    let mut ticks = || {
        let tick = |n| assert_eq!(adder.tick([n, 0, 0], LONG).unwrap(), n * (n + 1) / 2);
        assert_eq!(allocations_during(|| (1..=100).for_each(tick)), 0);
    };
    if is_sim() {
        assert_eq!(sim::calls_during(ticks), [""; 0]);
    } else {
        ticks();
    }
    assert_eq!(adder.state()?, ResidentState::Waiting);
    adder.stop(LONG)
}

/// From now on, any system call of this thread but reading the clock kills the process. The C library
/// makes that one only where the machine has no clock that a program can read by itself.
fn forbid_system_calls() -> bool {
    let instruction = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_clock_gettime as u32, 2, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_pause as u32, 1, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0, 0),
        instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: both calls only restrict this thread, and the second reads the program.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
    }
}

fn a_tick_makes_no_system_call() -> Result<()> {
    static TOTAL: AtomicU32 = AtomicU32::new(0);
    const NO_FILTER: u32 = u32::MAX;
    let rig = Rig::with_loops()?;
    let adder = std::sync::Arc::new(std::sync::Mutex::new(rig.adder(LONG)?));
    let lent = adder.clone();
    std::thread::spawn(move || {
        let (mut adder, mut total) = (lent.lock().unwrap(), NO_FILTER);
        if forbid_system_calls() {
            let _missed = adder.tick([0, 5000, 0], Duration::from_micros(100));
            total = (0..20).map(|_| adder.tick([1, 0, 0], LONG).unwrap_or(1)).last().unwrap();
        }
        drop(adder);
        drop(lent);
        TOTAL.store(total, SeqCst);
        // The thread cannot end without other calls.
        loop {
            // SAFETY: the call has no conditions.
            unsafe { libc::pause() };
        }
    });
    while TOTAL.load(SeqCst) == 0 {
        std::thread::sleep(SHORT);
    }
    drop((adder, rig));
    match TOTAL.load(SeqCst) {
        NO_FILTER => skip("needs seccomp"),
        total => assert_eq!(total, 20),
    }
    Ok(())
}

fn echo<const BYTES: usize>(rig: &Rig) -> Result<()> {
    let mut echo = Resident::<[u8; BYTES], [u8; BYTES]>::new(
        &rig.context,
        ReplayOptions::new(1).argument_bytes(0),
        LONG,
    )?;
    // SAFETY: it uses only its ports.
    echo.start(LONG, |step, ports| unsafe { step.copy(ports.output(), ports.input()) })?;
    let mut rng = fastrand::Rng::with_seed(BYTES as u64);
    for _ in 0..5 {
        let input = std::array::from_fn(|_| rng.u8(..));
        assert_eq!(echo.tick(input, LONG)?, input);
    }
    Ok(())
}

fn values_of_any_size_come_through_whole() -> Result<()> {
    let rig = Rig::with_loops()?;
    [echo::<1>, echo::<6>, echo::<131>, echo::<4096>].iter().try_for_each(|echo| echo(&rig))
}

fn a_late_answer_is_not_taken_for_a_later_tick() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut adder = rig.adder(LONG)?;
    assert_eq!(adder.tick([5, 0, 0], LONG)?, 5);
    refused(adder.tick([0, 1_000_000, 0], 25 * SHORT), Timeout, "did not answer");
    assert_eq!(adder.state()?, ResidentState::Busy);
    // The late answer is 5.
    assert_eq!(adder.tick([100, 0, 0], LONG)?, 105);
    assert_eq!(adder.state()?, ResidentState::Waiting);
    Ok(())
}

fn a_condition_keeps_the_last_round_from_running() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut buffer = DeviceMemory::from_slice(&rig.stream, &[0, 0, 1])?;
    let all = buffer.as_cell();
    let [guarded, unguarded, one] = [0, 1, 2].map(|at| all.slice(at..=at).unwrap());
    // SAFETY: the kernel reaches memory only through its arguments.
    let options = unsafe { ReplayOptions::new(4).infer_branches() };
    let mut resident = Adder::new(&rig.context, options, LONG)?;
    let (add, config) = (&rig.kernels.accumulate, heapless_cuda::LaunchConfig::new(1, 1));
    // SAFETY: the kernel keeps within its arguments, and the buffer outlives the loop.
    resident.start(LONG, |step, ports| unsafe {
        let input = ports.input().cast()?;
        step.launch(add, config, (unguarded, input, one))?;
        step.run_if(ports.is_tick(), |step| step.launch(add, config, (guarded, input, one)))
    })?;
    [1, 10].into_iter().try_for_each(|n| resident.tick([n, 0, 0], LONG).map(drop))?;
    resident.stop(LONG)?;
    let mut totals = [0; 3];
    rig.stream.download(&mut totals, all)?;
    assert_eq!(totals, [11, 21, 1]);
    Ok(())
}

fn two_residents_run_side_by_side() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut adders = [rig.idle_adder(LONG)?, rig.idle_adder(LONG)?];
    // SAFETY: they are lent nothing.
    adders.iter_mut().try_for_each(|adder| unsafe { rig.start(adder, None) })?;
    for round in 1..=5 {
        assert_eq!(adders[0].tick([1, 0, 0], LONG)?, round);
        assert_eq!(adders[1].tick([7, 0, 0], LONG)?, 7 * round);
    }
    adders.iter_mut().try_for_each(|adder| adder.stop(LONG))
}

/// If a call waited for the free, the loop would go quiet, and the free would end.
fn another_threads_free_holds_up_no_tick_no_question_and_no_polled_future() -> Result<()> {
    let rig = Rig::with_loops()?;
    let (side, event) = (Stream::new(&rig.context)?, Event::new(&rig.context)?);
    let unused = DeviceMemory::<u32>::zeroed(&side, 1)?;
    let mut adder = rig.adder(LONG)?;
    // Queuing work does wait for a free, so this comes first.
    side.record(&event)?;
    let freeing = std::thread::spawn(|| unused.free());
    std::thread::sleep(50 * SHORT);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(event.polled()).and(runtime.block_on(side.polled()))?;
    assert_eq!((adder.state()?, freeing.is_finished()), (ResidentState::Waiting, false));
    assert_eq!(adder.tick([3, 0, 0], LONG)?, 3);
    adder.stop(LONG).and(freeing.join().unwrap())
}

fn a_fault_is_a_missed_deadline_and_then_has_a_cause() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut adder = rig.adder(LONG)?;
    assert_eq!(adder.tick([1, 0, 0], LONG)?, 1);
    while adder.state().is_ok() {
        refused(adder.tick([1, 0, 1], SHORT), Timeout, "did not answer");
    }
    refused(adder.tick([1, 0, 0], SHORT), Timeout, "did not answer");
    refused(adder.state(), ContextLost, "");
    refused(adder.stop(LONG), ContextLost, "");
    Ok(())
}

fn a_start_that_fails_can_be_tried_again() -> Result<()> {
    let rig = Rig::with_loops()?;
    let mut adder = rig.idle_adder(LONG)?;
    refused(adder.tick([1, 0, 0], LONG), InvalidInput, "start it first");
    let own = adder.start(LONG, |_, _| Err(Error::other("the caller gives up")));
    assert_eq!(own.unwrap_err().to_string(), "the caller gives up");
    // SAFETY: it uses only its ports.
    let large = adder.start(LONG, |step, ports| unsafe {
        (0..3).try_for_each(|_| step.fill(ports.output(), 1))
    });
    refused(large, Capacity, "needs 3 nodes, but its options give it 2");
    assert_eq!(adder.state()?, ResidentState::Stopped);
    // SAFETY: it is lent nothing.
    unsafe {
        rig.start(&mut adder, None)?;
        refused(rig.start(&mut adder, None), InvalidInput, "stop it first");
    }
    assert_eq!(adder.tick([3, 0, 0], LONG)?, 3);
    Ok(())
}

fn a_driver_that_starts_no_kernel_early_answers_too() -> Result<()> {
    pose_as(Version::new(12, 4));
    a_late_answer_is_not_taken_for_a_later_tick()
}

fn an_old_driver_is_named() -> Result<()> {
    pose_as(Version::new(12, 2));
    refused(Rig::new()?.idle_adder(LONG), Unsupported, "12.3");
    Ok(())
}
