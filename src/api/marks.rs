/// A set of small numbers, a bit for each.
#[derive(Clone, Debug, Default)]
pub struct Marks(Vec<u64>);

impl Marks {
    pub fn cleared(&mut self) -> &mut Self {
        self.0.clear();
        self
    }

    /// Whether the number is new.
    pub fn insert(&mut self, number: u32) -> bool {
        let (word, bit) = (number as usize / 64, 1 << (number % 64));
        self.0.resize(self.0.len().max(word + 1), 0);
        let is_new = self.0[word] & bit == 0;
        self.0[word] |= bit;
        is_new
    }
}
