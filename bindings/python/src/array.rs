//! An array in the host's memory, borrowed through the buffer protocol or DLPack.

use std::any::Any;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::wrong;

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    /// A 32-bit integer, with or without a sign.
    Word,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::Word => 4,
            Self::F64 => 8,
        }
    }
}

pub struct Array {
    pub start: *const u8,
    pub element: Element,
    /// Each dimension's length, and its stride in bytes.
    pub dimensions: Vec<(usize, isize)>,
    /// It keeps the memory alive.
    _owner: Box<dyn Any>,
}

/// DLPack's `DLTensor`, with which its `DLManagedTensor` starts.
#[repr(C)]
struct Tensor {
    data: *const u8,
    device: [i32; 2],
    dimensions: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

impl Array {
    /// Whatever cannot be borrowed as it is, NumPy converts to `fallback`.
    pub fn of(object: &Bound<'_, PyAny>, name: &str, fallback: Element) -> PyResult<Self> {
        let is_wanted = |array: &Self| (array.element == Element::Word) == (fallback == Element::Word);
        if let Some(array) = Self::of_buffer(object).filter(is_wanted) {
            return Ok(array);
        }
        if let Some(array) = Self::of_tensor(object, name)?.filter(is_wanted) {
            return Ok(array);
        }
        let array = object.py().import("numpy")?.call_method1("asarray", (object,))?;
        let dtype = array.getattr("dtype")?;
        let kind: String = dtype.getattr("kind")?.extract()?;
        let (converted, element) = match (kind.as_str(), fallback) {
            ("i" | "u", Element::Word) => (array.call_method1("astype", ("uint32",))?, fallback),
            (_, Element::Word) => {
                return Err(PyTypeError::new_err(format!("{name} must be 32-bit words, not {dtype}")));
            }
            // That of `ml_dtypes`, which neither protocol carries.
            _ if dtype.eq("bfloat16").unwrap_or(false) => (array.call_method1("view", ("float16",))?, Element::Bf16),
            ("i" | "u" | "f", _) => (array.call_method1("astype", ("float64",))?, fallback),
            _ => return Err(PyTypeError::new_err(format!("{name} must be real numbers, not {dtype}"))),
        };
        let shared = Self::of_buffer(&converted).ok_or_else(|| wrong(&format!("the shape of {name}"), "[]", "a row's"));
        Ok(Self { element, ..shared? })
    }

    fn of_buffer(object: &Bound<'_, PyAny>) -> Option<Self> {
        let buffer = PyUntypedBuffer::get(object).ok().filter(|buffer| buffer.suboffsets().is_none())?;
        let own_order = if cfg!(target_endian = "little") { '<' } else { '>' };
        let element =
            match (buffer.format().to_str().ok()?.trim_start_matches(['@', '=', own_order]), buffer.item_size()) {
                ("e", 2) => Element::F16,
                ("f", 4) => Element::F32,
                ("d", 8) => Element::F64,
                ("i" | "I" | "l" | "L", 4) => Element::Word,
                _ => return None,
            };
        let dimensions = buffer.shape().iter().copied().zip(buffer.strides().iter().copied()).collect();
        Some(Self { start: buffer.buf_ptr().cast(), element, dimensions, _owner: Box::new(buffer) })
    }

    fn of_tensor(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Option<Self>> {
        /// The CPU's, and the pinned memory of CUDA and ROCm.
        const HOSTS: [i32; 3] = [1, 3, 11];
        let Some(device) = object.getattr_opt("__dlpack_device__")? else { return Ok(None) };
        if !HOSTS.contains(&device.call0()?.get_item(0)?.extract()?) {
            let remedy = "copy the rows that you sample to the host, as with logits[:, -1].cpu()";
            return Err(PyTypeError::new_err(format!("{name} must be on the CPU, whatever the device: {remedy}")));
        }
        // PyTorch shares no tensor that has a gradient.
        let detached = object.getattr_opt("detach")?.map_or(Ok(object.clone()), |detach| detach.call0())?;
        let Ok(capsule) = detached.call_method0("__dlpack__") else { return Ok(None) };
        let capsule = capsule.cast_into::<PyCapsule>()?;
        // SAFETY: a capsule of that name holds a tensor, which lives as long as it does while nobody renames it.
        let tensor = unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>().as_ref() };
        let element = match (tensor.type_code, tensor.bits, tensor.lanes) {
            (2, 16, 1) => Element::F16,
            (4, 16, 1) => Element::Bf16,
            (2, 32, 1) => Element::F32,
            (2, 64, 1) => Element::F64,
            (0 | 1, 32, 1) => Element::Word,
            _ => return Ok(None),
        };
        let (mut dimensions, mut packed_stride) = (Vec::new(), 1);
        for nth in (0..tensor.dimensions as usize).rev() {
            // SAFETY: both lists have an entry for each dimension. A packed tensor may have no strides.
            let (length, stride) = unsafe {
                (
                    *tensor.shape.add(nth),
                    if tensor.strides.is_null() { packed_stride } else { *tensor.strides.add(nth) },
                )
            };
            dimensions.insert(0, (length as usize, stride as isize * element.size() as isize));
            packed_stride *= length;
        }
        let start = tensor.data.wrapping_add(tensor.byte_offset as usize);
        Ok(Some(Self { start, element, dimensions, _owner: Box::new(capsule.unbind()) }))
    }
}
