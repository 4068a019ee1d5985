//! Nothing outlives what it was made from.

use heapless_cuda::*;

fn a_kernel_and_its_module(module: Module) -> Result<()> {
    let kernel = module.kernel("k")?;
    let typed = kernel.typed::<()>()?;
    module.unload()?; //~ E0505
    drop((kernel, typed));
    Ok(())
}

fn a_kernel_and_its_library(library: Library) -> Result<Kernel<'static, LibraryKernelHandle>> {
    library.kernel("k") //~ E0515
}

fn a_name_and_its_module(module: Module) -> Result<&'static str> {
    module.kernel("k")?.name() //~ E0515
}

fn a_global_and_its_module(module: Module) -> Result<DeviceCell<'static, u32>> {
    module.global("g") //~ E0515
}

fn a_list_keeps_its_buffer_alive(x: DeviceMemory<f32>) {
    let mut list = KernelParameters::new();
    list.push(&x);
    drop(x); //~ E0505
    list.len();
}

fn a_list_keeps_the_host_off(mut y: PinnedMemory<f32>) {
    let mut list = KernelParameters::new();
    list.push(&mut y);
    let early = y[0]; //~ E0502
    list.len();
    let late = y[0];
}

fn a_list_cannot_be_lent_a_shorter_borrow(list: &mut KernelParameters<'_>, x: DeviceMemory<f32>) {
    list.push(x.view()); //~ E0597
}

fn views_exclude_each_other(mut y: PinnedMemory<f32>) {
    let cell = y.as_cell();
    y[0] = 1.0; //~ E0499
    cell.len();
    let view = y.view();
    y.free(); //~ E0505
    view.len();
}

fn a_mapping_and_its_memory(memory: ExternalMemory) -> Result<()> {
    let mapped = memory.map::<u8>(0, 1)?;
    memory.destroy()?; //~ E0505
    mapped.free()
}

fn a_mapping_that_would_drop_after_its_memory(imported: ExternalMemory) {
    let mapped;
    let memory = imported;
    mapped = memory.map::<u8>(0, 1); //~ E0597
}

fn main() {}
