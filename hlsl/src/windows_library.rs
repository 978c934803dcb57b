//! Loads a Windows library that only computes, for one thread. FXC needs no more of Windows than that.

use anyhow::{Context, Result, ensure};
use goblin::pe::PE;

use crate::kernel32;

fn zeroed_words() -> &'static mut [usize] {
    vec![0; 1024].leak()
}

/// Windows code finds its thread's block through the `gs` register, which Linux leaves free.
unsafe fn enter_thread(thread_locals: Vec<u8>) -> Result<()> {
    const ARCH_SET_GS: i32 = 0x1001;
    let (thread, process, locals) = (zeroed_words(), zeroed_words(), zeroed_words());
    process[0x20 / 8] = zeroed_words().as_ptr() as usize;
    locals[0] = thread_locals.leak().as_ptr() as usize;
    thread[0x30 / 8] = thread.as_ptr() as usize;
    thread[0x58 / 8] = locals.as_ptr() as usize;
    thread[0x60 / 8] = process.as_ptr() as usize;
    // SAFETY: nothing else in the process uses that register.
    ensure!(unsafe { libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, thread.as_ptr()) } == 0, "cannot set gs");
    Ok(())
}

/// Runs the library's start-up code, and gives the address of one of its functions.
pub unsafe fn load(path: &str, function: &str) -> Result<usize> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
    let library = PE::parse(&file)?;
    let size = library.header.optional_header.context("it is no library")?.windows_fields.size_of_image as usize;
    // At the address that it prefers, it needs no relocation.
    let base = library.image_base as usize;
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE,
    );
    // SAFETY: the mapping is new, and replaces nothing.
    let image = unsafe {
        ensure!(libc::mmap(base as _, size, access, flags, -1, 0) as usize == base, "cannot map {path}");
        std::slice::from_raw_parts_mut(base as *mut u8, size)
    };
    let mut put = |at: usize, bytes: &[u8]| image[at..][..bytes.len()].copy_from_slice(bytes);
    put(0, &file[..4096]);
    for section in &library.sections {
        put(
            section.virtual_address as usize,
            &file[section.pointer_to_raw_data as usize..][..section.size_of_raw_data as usize],
        );
    }
    for import in &library.imports {
        put(import.offset, &kernel32::address_of(&import.name).to_le_bytes());
    }

    let export = library.exports.iter().find(|export| export.name == Some(function));
    let address = base + export.with_context(|| format!("{path} has no {function}"))?.rva;
    const PROCESS_ATTACH: u32 = 1;
    // SAFETY: the caller vouches for the library.
    unsafe {
        enter_thread(library.tls_data.and_then(|locals| locals.raw_data).unwrap_or_default().to_vec())?;
        let start =
            std::mem::transmute::<usize, extern "win64" fn(usize, u32, usize) -> i32>(base + library.entry as usize);
        ensure!(start(base, PROCESS_ATTACH, 0) != 0, "{path} did not start");
    }
    Ok(address)
}
