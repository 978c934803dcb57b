//! An array's rows, as logits or as masks.

use logit_sampler::cpu::half::{bf16, f16};
use logit_sampler::limits::{MAX_REQUESTS, MAX_VOCAB};
use logit_sampler::{Dtype, Layout};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::array::{Array, Element};
use crate::wrong;

/// An array as a matrix. One dimension is one row, and three are the last position of each sequence.
struct Matrix {
    array: Array,
    start: *const u8,
    rows: (usize, isize),
    columns: (usize, isize),
}

impl Matrix {
    fn of(object: &Bound<'_, PyAny>, name: &str, fallback: Element) -> PyResult<Self> {
        let array = Array::of(object, name, fallback)?;
        let (offset, rows, columns) = match array.dimensions[..] {
            [columns] => (0, (1, 0), columns),
            [rows, columns] => (0, rows, columns),
            [rows, (positions @ 1.., stride), columns] => ((positions as isize - 1) * stride, rows, columns),
            _ => (0, (0, 0), (0, 0)),
        };
        if !(1..=MAX_VOCAB as usize).contains(&columns.0) || rows.0 > MAX_REQUESTS as usize {
            let shape = format!("{:?}", Vec::from_iter(array.dimensions.iter().map(|&(length, _)| length)));
            let expected =
                format!("of 1 to 3 dimensions, with 1 to {MAX_VOCAB} columns and at most {MAX_REQUESTS} rows");
            return Err(wrong(&format!("the shape of {name}"), shape, expected));
        }
        Ok(Self { start: array.start.wrapping_offset(offset), array, rows, columns })
    }

    fn copied<Stored: Copy, T>(&self, convert: impl Fn(Stored) -> T) -> PyResult<Vec<T>> {
        assert_eq!(size_of::<Stored>(), self.array.element.size());
        let mut values = Vec::new();
        values
            .try_reserve_exact(self.rows.0 * self.columns.0)
            .map_err(|_| PyMemoryError::new_err("no room for a copy"))?;
        for row in 0..self.rows.0 as isize {
            let place = |column: isize| self.start.wrapping_offset(row * self.rows.1 + column * self.columns.1);
            // SAFETY: the array has an element of that size at each such place.
            let read = |column: isize| unsafe { place(column).cast::<Stored>().read_unaligned() };
            values.extend((0..self.columns.0 as isize).map(read).map(&convert));
        }
        Ok(values)
    }
}

/// A mask for each row.
pub fn masks(object: &Bound<'_, PyAny>, name: &str, count: usize) -> PyResult<Vec<Vec<u32>>> {
    let matrix = Matrix::of(object, name, Element::Word)?;
    if matrix.rows.0 != count {
        return Err(wrong(
            &format!("the number of rows of {name}"),
            matrix.rows.0,
            format!("{count}, one for each request"),
        ));
    }
    Ok(matrix.copied(|word: u32| word)?.chunks(matrix.columns.0).map(<[u32]>::to_vec).collect())
}

pub struct Logits {
    matrix: Matrix,
    /// Unless the rows can be read where they lie.
    copy: Option<Vec<f32>>,
    pub layout: Layout,
}

/// What can cross to where the GIL is released.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub bytes: &'a [u8],
    pub layout: Layout,
}

impl Logits {
    pub fn of(object: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let matrix = Matrix::of(object, name, Element::F64)?;
        let (element, (rows, row_stride), (vocab, stride)) = (matrix.array.element, matrix.rows, matrix.columns);
        let size = element.size() as isize;
        let row_stride = if rows > 1 { row_stride } else { vocab as isize * size };
        let is_plain = rows > 0
            && stride == size
            && row_stride >= vocab as isize * size
            && (matrix.start.addr() as isize | row_stride) % size == 0;
        // A finite value stays finite, since infinities have meanings of their own.
        let narrowed = |wide: f64| if wide.is_finite() { (wide as f32).clamp(f32::MIN, f32::MAX) } else { wide as f32 };
        let (dtype, copy) = match element {
            Element::F16 if is_plain => (Dtype::F16, None),
            Element::Bf16 if is_plain => (Dtype::Bf16, None),
            Element::F32 if is_plain => (Dtype::F32, None),
            Element::F16 => (Dtype::F32, Some(matrix.copied(f16::to_f32)?)),
            Element::Bf16 => (Dtype::F32, Some(matrix.copied(bf16::to_f32)?)),
            Element::F64 => (Dtype::F32, Some(matrix.copied(narrowed)?)),
            _ => (Dtype::F32, Some(matrix.copied(|logit: f32| logit)?)),
        };
        let packed = Layout::new(dtype, rows as u32, vocab as u32);
        let layout = if copy.is_some() { packed } else { packed.row_stride((row_stride / size) as u64) };
        Ok(Self { matrix, copy, layout })
    }

    pub fn is_one_row(&self) -> bool {
        self.matrix.array.dimensions.len() == 1
    }

    pub fn rows(&self) -> Rows<'_> {
        let Layout { dtype, rows, vocab, row_stride, .. } = self.layout;
        let length = (u64::from(rows.saturating_sub(1)) * row_stride + u64::from(vocab)) * dtype.size();
        let bytes = match &self.copy {
            Some(copy) => bytemuck::cast_slice(copy),
            // SAFETY: the array reaches from its first row's start to its last one's end, and lives as long as we do.
            None => unsafe { std::slice::from_raw_parts(self.matrix.start, length as usize) },
        };
        Rows { bytes, layout: self.layout }
    }
}
