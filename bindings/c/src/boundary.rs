//! Codes and messages in place of errors and panics, and checked pointers.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use logit_sampler::{Error, Status};

/// What a call came to. Unless it is `LOGIT_OK`, `logit_last_error` says more.
pub type Code = i32;

pub const LOGIT_OK: Code = 0;
/// An argument or a setting is wrong, or past a limit. Nothing has changed.
pub const LOGIT_INVALID: Code = 1;
/// Another engine's settings ask for what this library does not do.
pub const LOGIT_UNSUPPORTED: Code = 2;
/// The row holds a NaN, or every token is banned.
pub const LOGIT_BAD_ROW: Code = 3;
/// The generation had finished.
pub const LOGIT_FINISHED: Code = 4;
/// A fault of this library's.
pub const LOGIT_INTERNAL: Code = 5;

pub struct Failure(pub Code, pub String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Unsupported { .. } => LOGIT_UNSUPPORTED,
            Error::NoToken { status: Status::Finished, .. } => LOGIT_FINISHED,
            Error::NoToken { .. } => LOGIT_BAD_ROW,
            _ => LOGIT_INVALID,
        };
        Self(code, error.to_string())
    }
}

pub fn wrong(name: &str, what: &str) -> Failure {
    Failure(LOGIT_INVALID, format!("{name} is {what}"))
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
    static LAST_TEXT: RefCell<CString> = RefCell::default();
}

pub fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no NUL is left")
}

pub fn guarded(call: impl FnOnce() -> Result<(), Failure>) -> Code {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    let Err(Failure(code, message)) = outcome.unwrap_or_else(|_| Err(Failure(LOGIT_INTERNAL, "it panicked".into())))
    else {
        return LOGIT_OK;
    };
    // While a thread ends, there may be nowhere to keep it.
    let _ = LAST_ERROR.try_with(|last| last.replace(terminated(&message)));
    code
}

/// It stands until the thread's next such text.
pub fn lent_json(json: serde_json::Result<String>) -> *const c_char {
    LAST_TEXT.set(terminated(&json.expect("a result serialises")));
    LAST_TEXT.with_borrow(|text| text.as_ptr())
}

/// The message of this thread's latest failure, in UTF-8. It stands until the next.
#[unsafe(no_mangle)]
pub extern "C" fn logit_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn required<T>(name: &str, pointer: Option<T>) -> Result<T, Failure> {
    pointer.ok_or_else(|| wrong(name, "null"))
}

pub unsafe fn list<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T], Failure> {
    match count.checked_mul(size_of::<T>()).and_then(|bytes| isize::try_from(bytes).ok()) {
        Some(0) => Ok(&[]),
        None => Err(wrong(name, "longer than any memory")),
        _ if start.is_null() => Err(wrong(name, "null")),
        _ if !start.is_aligned() => Err(wrong(name, "not aligned for its type")),
        // SAFETY: the caller's.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

pub unsafe fn text<'a>(name: &str, start: *const c_char) -> Result<&'a str, Failure> {
    // SAFETY: the caller's.
    let bytes = required(name, (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }))?;
    bytes.to_str().map_err(|_| wrong(name, "not UTF-8"))
}
