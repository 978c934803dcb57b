use crate::api::uniform::split_mix;

/// The same stream on every machine, so that a failing case can be repeated.
#[derive(Debug)]
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(split_mix(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        split_mix(self.0)
    }

    /// In [0, 1).
    pub fn unit(&mut self) -> f32 {
        (self.bits() >> 40) as f32 / (1 << 24) as f32
    }

    pub fn below(&mut self, end: u32) -> u32 {
        (self.bits() % u64::from(end)) as u32
    }

    /// Below `end`, and more often small than large.
    pub fn skewed(&mut self, end: u32) -> u32 {
        let bits = 1 + self.below(end.ilog2() + 1);
        self.below(end.min(1 << bits))
    }

    /// Roughly a standard normal.
    pub fn bell(&mut self) -> f32 {
        let bits = self.bits();
        (0..4).map(|quarter| f32::from((bits >> (16 * quarter)) as u16) / 65_536.0 - 0.5).sum::<f32>() * 1.73
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.below(times) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}
