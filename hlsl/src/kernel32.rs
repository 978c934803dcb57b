//! The little of Windows that FXC calls to compile a string: memory, and thread-local slots.
//!
//! SAFETY, throughout: the library passes what Windows' documentation says that it must.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

type Pointer = *mut c_void;

extern "win64" fn constant<const VALUE: usize>() -> usize {
    VALUE
}

extern "win64" fn unchanged(value: usize) -> usize {
    value
}

extern "win64" fn give_up() {
    eprintln!("FXC raised an exception, or ended the process");
    std::process::exit(1);
}

extern "win64" fn heap_alloc(_heap: usize, flags: u32, size: usize) -> Pointer {
    const ZEROED: u32 = 8;
    unsafe { if flags & ZEROED != 0 { libc::calloc(1, size) } else { libc::malloc(size) } }
}

extern "win64" fn heap_realloc(_heap: usize, _flags: u32, block: Pointer, size: usize) -> Pointer {
    unsafe { libc::realloc(block, size) }
}

extern "win64" fn heap_size(_heap: usize, _flags: u32, block: Pointer) -> usize {
    unsafe { libc::malloc_usable_size(block) }
}

extern "win64" fn heap_free(_heap: usize, _flags: u32, block: Pointer) -> i32 {
    unsafe { libc::free(block) };
    1
}

extern "win64" fn local_alloc(_flags: u32, size: usize) -> Pointer {
    unsafe { libc::calloc(1, size) }
}

/// What is reserved is committed too.
extern "win64" fn virtual_alloc(reserved: Pointer, size: usize) -> Pointer {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    if reserved.is_null() { unsafe { libc::mmap(reserved, size, access, flags, -1, 0) } } else { reserved }
}

/// The page size, the number of processors and the granularity of allocations.
extern "win64" fn system_info(info: &mut [u32; 12]) {
    *info = [0, 4096, 0, 0, 0, 0, 0, 0, 1, 0, 65_536, 0];
}

extern "win64" fn startup_info(info: &mut [u8; 104]) {
    info.fill(0);
}

extern "win64" fn stopped_clock(ticks: &mut u64) -> i32 {
    *ticks = 1;
    1
}

extern "win64" fn empty_text() -> &'static [u16; 2] {
    &[0; 2]
}

/// All the text is ASCII. A length of -1 means up to and with a zero, and no room asks for the length.
extern "win64" fn convert<From: Copy + Into<u16>, To: std::convert::From<u8>>(
    _page: u32,
    _flags: u32,
    from: *const From,
    length: i32,
    to: *mut To,
    room: i32,
) -> i32 {
    let at = |index: usize| -> u16 { unsafe { *from.add(index) }.into() };
    let length = usize::try_from(length).unwrap_or_else(|_| (0..).take_while(|&index| at(index) != 0).count() + 1);
    (0..length.min(room as usize)).for_each(|index| unsafe { to.add(index).write((at(index) as u8).into()) });
    length as i32
}

/// It asks for that of its source, which has none.
extern "win64" fn full_path(_name: usize, room: u32, path: *mut [u8; 2], file_part: Option<&mut *mut [u8; 2]>) -> u32 {
    if room < 2 {
        return 2;
    }
    unsafe { path.write(*b"-\0") };
    file_part.into_iter().for_each(|part| *part = path);
    1
}

static SLOTS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

extern "win64" fn new_slot() -> usize {
    static TAKEN: AtomicUsize = AtomicUsize::new(1);
    TAKEN.fetch_add(1, Relaxed)
}

extern "win64" fn slot(index: u32) -> usize {
    SLOTS[index as usize].load(Relaxed)
}

extern "win64" fn set_slot(index: u32, value: usize) -> i32 {
    SLOTS[index as usize].store(value, Relaxed);
    1
}

/// Any other function does nothing and gives 0, which to most means that there is no such thing.
pub fn address_of(name: &str) -> usize {
    let function = match name {
        "HeapAlloc" => heap_alloc as *const (),
        "HeapReAlloc" => heap_realloc as _,
        "HeapSize" => heap_size as _,
        "HeapFree" => heap_free as _,
        "LocalAlloc" => local_alloc as _,
        "VirtualAlloc" => virtual_alloc as _,
        "GetSystemInfo" => system_info as _,
        "GetStartupInfoW" => startup_info as _,
        "GetCommandLineA" | "GetCommandLineW" | "GetEnvironmentStringsW" => empty_text as _,
        "GetFullPathNameA" => full_path as _,
        "QueryPerformanceCounter" => stopped_clock as _,
        "MultiByteToWideChar" => convert::<u8, u16> as _,
        "WideCharToMultiByte" => convert::<u16, u8> as _,
        "TlsAlloc" | "FlsAlloc" => new_slot as _,
        "TlsGetValue" | "FlsGetValue" => slot as _,
        "TlsSetValue" | "FlsSetValue" => set_slot as _,
        "EncodePointer" => unchanged as _,
        "RaiseException" | "RtlUnwindEx" | "TerminateProcess" | "ExitProcess" => give_up as _,
        "GetProcessHeap" | "HeapCreate" | "GetModuleHandleW" | "CreateEventW" | "GetCurrentThreadId" => {
            constant::<1> as _
        }
        "InitializeCriticalSectionEx" | "InitializeCriticalSectionAndSpinCount" | "VirtualFree" => constant::<1> as _,
        // For the registry, 0 is success.
        _ if name.starts_with("Reg") => constant::<2> as _,
        _ => constant::<0> as _,
    };
    function as usize
}
