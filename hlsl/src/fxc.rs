//! FXC, from Windows' own `d3dcompiler_47.dll`.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};

use crate::{Compiler, method, windows_library};

type Blob = *mut c_void;
type Text = *const c_char;
type Compile =
    extern "win64" fn(*const u8, usize, Text, usize, usize, Text, Text, u32, u32, &mut Blob, &mut Blob) -> i32;

const ENABLE_STRICTNESS: u32 = 1 << 11;

/// It is never freed.
unsafe fn bytes(blob: Blob) -> &'static [u8] {
    if blob.is_null() {
        return &[];
    }
    // SAFETY: these are the methods of `ID3DBlob`.
    unsafe {
        std::slice::from_raw_parts(
            method::<extern "win64" fn(Blob) -> *const u8>(blob, 3)(blob),
            method::<extern "win64" fn(Blob) -> usize>(blob, 4)(blob),
        )
    }
}

pub unsafe fn load(path: &str) -> Result<Compiler> {
    // SAFETY: the caller vouches for the library, and this is the function's type.
    let compile = unsafe { std::mem::transmute::<usize, Compile>(windows_library::load(path, "D3DCompile")?) };
    Ok(Box::new(move |source| {
        let (mut bytecode, mut messages) = (null_mut(), null_mut());
        let (entry, target) = (c"main".as_ptr(), c"cs_5_1".as_ptr());
        let status = compile(
            source.as_ptr(),
            source.len(),
            null(),
            0,
            0,
            entry,
            target,
            ENABLE_STRICTNESS,
            0,
            &mut bytecode,
            &mut messages,
        );
        // SAFETY: both are what the compiler gave.
        let (bytecode, messages) = unsafe { (bytes(bytecode), String::from_utf8_lossy(bytes(messages))) };
        let errors = Vec::from_iter(messages.lines().filter(|line| !line.contains("warning X")));
        ensure!(status == 0, "{status:#x}: {}", errors.join("\n"));
        Ok(bytecode.len())
    }))
}
