//! Rows of logits on the host, and their bytes in any layout. The program, the benchmark and the
//! conformance suite share it. It is not part of the public API, and may change in any release.

use half::{bf16, f16};

use crate::{Dtype, Layout, Request};

/// Rows of one length, whose values `dtype` holds exactly.
#[derive(Clone, Debug)]
pub struct Table {
    /// How the values are stored on the GPU.
    pub dtype: Dtype,
    /// The values.
    pub rows: Vec<Vec<f32>>,
}

impl Table {
    /// Rounds the values to `dtype`.
    pub fn new(dtype: Dtype, mut rows: Vec<Vec<f32>>) -> Self {
        for value in rows.iter_mut().flatten() {
            *value = match dtype {
                Dtype::F32 => *value,
                Dtype::F16 => f16::from_f32(*value).to_f32(),
                Dtype::Bf16 => bf16::from_f32(*value).to_f32(),
            };
        }
        Self { dtype, rows }
    }

    /// The rows one after another.
    pub fn layout(&self) -> Layout {
        Layout::new(self.dtype, self.rows.len() as u32, self.rows.first().map_or(0, Vec::len) as u32)
    }

    /// What the reference takes for a request, at the position after that many drafts. The rows repeat.
    pub fn rows_of(&self, request: &Request, position: u32) -> Vec<f32> {
        let rows = [request.row].into_iter().chain(request.guidance_row);
        rows.flat_map(|row| &self.rows[(row + position) as usize % self.rows.len()]).copied().collect()
    }

    /// A storage buffer of [`bytes`](Self::bytes).
    #[cfg(feature = "wgpu-31")]
    pub fn upload(&self, gpu: &crate::Gpu, layout: Layout) -> Result<wgpu::Buffer, crate::Error> {
        use wgpu::util::{BufferInitDescriptor, DeviceExt};

        let size = layout.row_end_byte(layout.rows.saturating_sub(1), 16);
        crate::api::error::at_most("bytes of logits in one buffer", size, gpu.device.limits().max_buffer_size)?;
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let contents = &self.bytes(layout);
        Ok(gpu.device.create_buffer_init(&BufferInitDescriptor { label: Some("logits"), contents, usage }))
    }

    /// A buffer's contents. If `layout` has more rows than the table, they repeat. Whatever lies
    /// between them is NaN, which no result may show.
    pub fn bytes(&self, layout: Layout) -> Vec<u8> {
        let encode = |row: &Vec<f32>| -> Vec<u8> {
            let values = row[..layout.vocab as usize].iter();
            match self.dtype {
                Dtype::F32 => values.flat_map(|value| value.to_le_bytes()).collect(),
                Dtype::F16 => values.flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
                Dtype::Bf16 => values.flat_map(|&value| bf16::from_f32(value).to_le_bytes()).collect(),
            }
        };
        let encoded: Vec<Vec<u8>> = self.rows.iter().take(layout.rows as usize).map(encode).collect();
        let mut bytes = vec![0xff; layout.row_end_byte(layout.rows.saturating_sub(1), 16) as usize];
        for (row, values) in (0..layout.rows).zip(encoded.iter().cycle()) {
            bytes[(layout.row_start(row) * self.dtype.size()) as usize..][..values.len()].copy_from_slice(values);
        }
        bytes
    }
}
