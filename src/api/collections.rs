//! Stand-ins for the standard library's sorts and hash tables, which would be a tenth of the npm package.

/// A stable sort, whose code all callers share.
pub fn sorted_by_number<T: Copy>(items: &[T], number: impl Fn(T) -> u64) -> Vec<T> {
    let mut places: Vec<(u64, usize)> = items.iter().map(|&item| number(item)).zip(0..).collect();
    places.sort_unstable();
    places.into_iter().map(|(_, place)| items[place]).collect()
}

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

/// A map for keys that are few, or that come in rising order.
#[derive(Debug)]
pub struct SmallMap<Key, Value>(Vec<(Key, Value)>);

impl<Key, Value> Default for SmallMap<Key, Value> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Key: Ord + Copy, Value> SmallMap<Key, Value> {
    fn place_of(&self, key: Key) -> Result<usize, usize> {
        self.0.binary_search_by_key(&key, |entry| entry.0)
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn get_or_insert_with(&mut self, key: Key, make: impl FnOnce() -> Value) -> &mut Value {
        let place = self.place_of(key).unwrap_or_else(|place| {
            self.0.insert(place, (key, make()));
            place
        });
        &mut self.0[place].1
    }
}

#[cfg(feature = "javascript")]
impl<Key: Ord + Copy, Value> SmallMap<Key, Value> {
    pub fn get(&self, key: Key) -> Option<&Value> {
        self.place_of(key).ok().map(|place| &self.0[place].1)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Value> {
        self.place_of(key).ok().map(|place| &mut self.0[place].1)
    }

    pub fn remove(&mut self, key: Key) -> Option<Value> {
        self.place_of(key).ok().map(|place| self.0.remove(place).1)
    }
}
