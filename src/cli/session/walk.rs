use logit_sampler::{Request, Sample};

/// A search's model: which row of the file each beam reads.
pub struct Walk {
    pub rows: Vec<u32>,
    row_count: u32,
    length: u32,
}

impl Walk {
    pub fn new(request: &Request, row_count: u32) -> Self {
        Self { rows: vec![request.row; request.beams as usize], row_count, length: 0 }
    }

    /// Returns whether the search goes on.
    pub fn follow(&mut self, step: &Sample) -> bool {
        self.length += 1;
        step.beams.iter().for_each(|beam| self.rows[beam.index as usize] = (beam.token + self.length) % self.row_count);
        step.finish.is_none()
    }
}
