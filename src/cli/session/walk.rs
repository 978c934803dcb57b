use logit_sampler::{Request, Sample, StopStrings};

/// With each token's bytes.
pub type Stops<'a> = Option<(&'a StopStrings, &'a [Vec<u8>])>;

/// A search's model: which row of the file each beam reads.
pub struct Walk<'a> {
    pub rows: Vec<u32>,
    row_count: u32,
    length: u32,
    stops: Stops<'a>,
    /// Those of the live beams by index, which only stop strings need.
    outputs: Vec<(u32, Vec<u32>)>,
}

impl<'a> Walk<'a> {
    pub fn new(request: &Request, row_count: u32, stops: Stops<'a>) -> Self {
        Self {
            rows: vec![request.row; request.beams as usize],
            row_count,
            length: 0,
            stops,
            outputs: vec![(0, Vec::new())],
        }
    }

    /// With the stop sequences that the stop strings come to at this step.
    pub fn next_request(&self, request: &Request) -> [Request; 1] {
        let mut next = request.clone();
        if let Some((stops, tokens)) = self.stops {
            next.stop_sequences
                .extend(self.outputs.iter().flat_map(|(_, output)| stops.sequences_after(output, tokens)));
            next.stop_sequences.sort_unstable();
            next.stop_sequences.dedup();
        }
        [next]
    }

    /// Returns whether the search goes on.
    pub fn follow(&mut self, step: &Sample) -> bool {
        self.length += 1;
        step.beams.iter().for_each(|beam| self.rows[beam.index as usize] = (beam.token + self.length) % self.row_count);
        if self.stops.is_some() {
            let of_parent = |parent: u32| self.outputs.iter().filter(move |own| own.0 == parent).flat_map(|own| &own.1);
            let outputs = step
                .beams
                .iter()
                .map(|beam| (beam.index, of_parent(beam.parent).chain([&beam.token]).copied().collect()));
            self.outputs = outputs.collect();
        }
        step.finish.is_none()
    }
}
