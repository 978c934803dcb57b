//! DXC, from a Linux build of its library.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::{Result, ensure};

type Object = *mut c_void;

#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

const COMPILER: Guid = Guid(0x73e2_2d93, 0xe6ce, 0x47f3, 0xb5bf_f066_4f39_c1b0_u64.to_be_bytes());
const I_COMPILER_3: Guid = Guid(0x228b_4687, 0x5a6a, 0x4730, 0x900c_9702_b220_3f54_u64.to_be_bytes());
const I_RESULT: Guid = Guid(0x5834_6cda, 0xdde7, 0x4497, 0x9461_6f87_af5e_0659_u64.to_be_bytes());

/// After `IUnknown`'s three methods and, in the Linux builds of 1.6, its two destructors.
const FIRST_METHOD: usize = 5;

#[repr(C)]
struct Source(*const u8, usize, u32);

const UTF_8: u32 = 65_001;
const FLAGS: &str = "-E main -T cs_6_0 -HV 2018 -no-warnings -Ges";

/// An entry of a COM object's table of methods.
unsafe fn method<F: Copy>(object: Object, index: usize) -> F {
    // SAFETY: the caller's object starts with that table, and the entry has that type.
    unsafe { *(*object.cast::<*const F>()).add(index) }
}

/// One of a result's blobs, which is never freed.
unsafe fn blob(result: Object, getter: usize) -> &'static [u8] {
    let mut blob = null_mut();
    // SAFETY: these are the methods of `IDxcOperationResult` and `IDxcBlob`.
    unsafe {
        method::<extern "C" fn(Object, &mut Object) -> i32>(result, FIRST_METHOD + getter)(result, &mut blob);
        let size =
            if blob.is_null() { 0 } else { method::<extern "C" fn(Object) -> usize>(blob, FIRST_METHOD + 1)(blob) };
        if size == 0 {
            &[]
        } else {
            std::slice::from_raw_parts(method::<extern "C" fn(Object) -> *const u8>(blob, FIRST_METHOD)(blob), size)
        }
    }
}

/// The compiler gives the size of the bytecode, or its complaint.
pub unsafe fn load(path: &str) -> Result<impl Fn(&str) -> Result<usize> + use<>> {
    type Compile = extern "C" fn(Object, &Source, *const *const u32, u32, Object, &Guid, &mut Object) -> i32;
    let mut compiler = null_mut();
    // SAFETY: the caller vouches for the library, which stays loaded.
    let compile = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path)?));
        let create = library.get::<extern "C" fn(&Guid, &Guid, &mut Object) -> i32>(b"DxcCreateInstance")?;
        ensure!(create(&COMPILER, &I_COMPILER_3, &mut compiler) == 0, "{path} has no compiler");
        method::<Compile>(compiler, FIRST_METHOD)
    };
    let wide = Vec::from_iter(FLAGS.split(' ').map(|flag| Vec::from_iter(flag.bytes().chain([0]).map(u32::from))));
    Ok(move |source: &str| {
        let (flags, mut result) = (Vec::from_iter(wide.iter().map(|flag| flag.as_ptr())), null_mut());
        let source = Source(source.as_ptr(), source.len(), UTF_8);
        ensure!(
            compile(compiler, &source, flags.as_ptr(), flags.len() as u32, null_mut(), &I_RESULT, &mut result) == 0,
            "it did not run"
        );
        // SAFETY: `result` is what the compiler gave.
        let (bytecode, errors) = unsafe { (blob(result, 1), String::from_utf8_lossy(blob(result, 2))) };
        ensure!(!bytecode.is_empty() && !errors.contains("error"), "{errors}");
        Ok(bytecode.len())
    })
}
