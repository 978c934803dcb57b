//! Real logits, and enough copies of them on the GPU that no cache holds the next step's.

use crate::table::Table;
use crate::{Error, Gpu, Layout};

/// Eight rows of GPT-2 and eight of SmolLM2, in turn, from the most peaked to the flattest.
pub fn real_rows() -> Vec<Vec<f32>> {
    let gpt2 = npyz::NpyFile::new(&include_bytes!("../../data/gpt2.npy")[..])
        .and_then(npyz::NpyFile::into_vec::<f32>)
        .expect("valid data");
    let smollm2 =
        safetensors::SafeTensors::deserialize(include_bytes!("../../data/smollm2.safetensors")).expect("valid data");
    let (_, tensor) = smollm2.iter().next().expect("one tensor");
    let smollm2: Vec<f32> =
        bytemuck::pod_collect_to_vec::<u8, half::bf16>(tensor.data()).into_iter().map(f32::from).collect();
    let pairs = gpt2.chunks(gpt2.len() / 8).zip(smollm2.chunks(smollm2.len() / 8));
    pairs.flat_map(|(a, b)| [a.to_vec(), b.to_vec()]).collect()
}

/// Cuts each row to `vocab` tokens, or fills it up with copies of itself.
///
/// Each copy is rotated by a further golden section of the row, so that the result has no period. With
/// one, all copies of a token could fall to one lane, as no model's likely tokens do.
pub fn stretch(rows: &[Vec<f32>], vocab: u32) -> Vec<Vec<f32>> {
    const GOLDEN_SECTION: u32 = 0x9e37_79b9;
    let stretched = |row: &Vec<f32>| {
        let copies = (0..vocab).flat_map(|copy| {
            let turned = (u64::from(copy.wrapping_mul(GOLDEN_SECTION)) * row.len() as u64) >> 32;
            let (front, back) = row.split_at(turned as usize);
            back.iter().chain(front)
        });
        copies.copied().take(vocab as usize).collect()
    };
    rows.iter().map(stretched).collect()
}

/// The logits of one step.
#[derive(Clone, Debug)]
pub struct Window {
    pub buffer: wgpu::Buffer,
    pub layout: Layout,
    /// The row of the table that comes first.
    pub first_row: usize,
}

impl Window {
    /// At least three windows of `rows` rows, which together exceed the adapter's caches.
    pub fn rotation(gpu: &Gpu, table: &Table, rows: u32) -> Result<Vec<Self>, Error> {
        const MOST_WINDOWS: u64 = 4096;
        let software = gpu.adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let buffer_bytes: u64 = if software { 48 << 20 } else { 128 << 20 };
        let layout = Layout { rows, ..table.layout() };
        let window_bytes = layout.row_end_byte(rows - 1, 1);
        let windows = (buffer_bytes / window_bytes).clamp(1, MOST_WINDOWS) as u32;

        let mut rotation = Vec::new();
        for _ in 0..3 {
            let buffer = table.upload(gpu, Layout { rows: rows * windows, ..layout })?;
            rotation.extend((0..windows).map(|window| Self {
                buffer: buffer.clone(),
                layout: layout.offset(layout.row_start(window * rows)),
                first_row: (window * rows) as usize % table.rows.len(),
            }));
        }
        Ok(rotation)
    }

    /// The first byte and the byte after the last.
    pub fn bytes(&self) -> (u64, u64) {
        (self.layout.offset * self.layout.dtype.size(), self.layout.row_end_byte(self.layout.rows - 1, 16))
    }
}
