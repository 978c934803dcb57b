//! The tokens of a row that have passed every filter so far.

use super::cut;
use super::passes::{
    Band, Buffer, Heat, Level, List, Peaks, Row, Scanned, Weights, count_before, gather, just_below, scan,
};
use crate::Status;

/// What [`Survivors`] work in.
#[derive(Debug, Default)]
pub struct Scratch {
    /// The survivors with their ids, once any token has been dropped.
    list: List,
    peaks: Peaks,
    weights: Weights,
    spare: Spare,
}

/// For a filter to use while it runs.
#[derive(Debug, Default)]
pub struct Spare {
    pub list: List,
    pub peaks: Peaks,
    pub row: Buffer<f32>,
}

impl Scratch {
    pub fn new(vocab: usize) -> Self {
        let spare = Spare { list: List::new(vocab), peaks: Peaks::new(vocab), row: Buffer::new(vocab) };
        Self { list: List::new(vocab), peaks: Peaks::new(vocab), weights: Weights::new(vocab), spare }
    }
}

/// They start as the row itself, and each filter leaves a shorter list. A *place* counts along
/// whichever they are, and ids rise with it.
pub struct Survivors<'a> {
    level: Level,
    /// Until they are listed.
    whole: Option<Row<'a>>,
    scratch: &'a mut Scratch,
    /// The temperature that the weights are for, unless they are stale.
    weighed_at: Option<f32>,
}

impl<'a> Survivors<'a> {
    /// Every token of a row without a NaN, even those that cannot be drawn.
    pub fn whole(level: Level, row: Row<'a>, scratch: &'a mut Scratch) -> Result<Self, Status> {
        if scan(level, row, &mut scratch.peaks).has_nan() {
            return Err(Status::Nan);
        }
        Ok(Self { level, whole: Some(row), scratch, weighed_at: None })
    }

    /// As [`whole`](Self::whole), on the row that `cleaned` gives if this one has a NaN.
    pub fn whole_or(level: Level, row: Row<'a>, scratch: &'a mut Scratch, cleaned: impl FnOnce() -> Row<'a>) -> Self {
        let mut row = row;
        if scan(level, row, &mut scratch.peaks).has_nan() {
            row = cleaned();
            scan(level, row, &mut scratch.peaks);
        }
        Self { level, whole: Some(row), scratch, weighed_at: None }
    }

    /// The tokens that can be drawn.
    pub fn new(level: Level, row: Row<'a>, scratch: &'a mut Scratch) -> Result<Self, Status> {
        let mut survivors = Self::whole(level, row, scratch)?;
        if survivors.top() == f32::NEG_INFINITY {
            return Err(Status::Empty);
        }
        survivors.yield_to_infinity();
        Ok(survivors)
    }

    /// Beside +inf, every other logit counts as -inf.
    pub fn yield_to_infinity(&mut self) {
        if self.top() == f32::INFINITY {
            self.narrow(Band::down_to(f32::INFINITY));
        }
    }

    pub fn scanned(&self) -> Scanned<'_> {
        Scanned { level: self.level, row: self.whole.unwrap_or(self.scratch.list.row()), peaks: &self.scratch.peaks }
    }

    /// The weights are those of the latest [`weigh`](Self::weigh).
    pub fn parts(&mut self) -> (Scanned<'_>, &Weights, &mut Spare) {
        let Scratch { list, peaks, weights, spare } = &mut *self.scratch;
        (Scanned { level: self.level, row: self.whole.unwrap_or(list.row()), peaks }, weights, spare)
    }

    pub fn top(&self) -> f32 {
        self.scratch.peaks.top
    }

    pub fn heat(&self, temperature: f32) -> Heat {
        Heat { top: self.top(), temperature }
    }

    pub fn count(&self) -> u32 {
        if self.whole.is_some() { self.scanned().count() } else { self.scratch.list.logits().len() as u32 }
    }

    pub fn is_single(&self) -> bool {
        self.places() == 1
    }

    /// Some of a whole row's may hold -inf.
    pub fn places(&self) -> usize {
        self.whole.map_or(self.scratch.list.logits().len(), Row::len)
    }

    /// Each place's id, unless they are the same.
    fn ids(&self) -> Option<&[u32]> {
        self.whole.is_none().then(|| &self.scratch.list.tags()[..self.places()])
    }

    fn id(&self, place: usize) -> u32 {
        self.ids().map_or(place as u32, |ids| ids[place])
    }

    pub fn place_of(&self, id: u32) -> Option<usize> {
        match self.ids() {
            Some(ids) => ids.binary_search(&id).ok(),
            None => Some(id as usize).filter(|&place| place < self.places()),
        }
    }

    pub fn logit(&self, place: usize) -> f32 {
        self.scanned().row.get(place)
    }

    /// The id of the first in rank order.
    pub fn first(&self) -> u32 {
        self.id(self.scanned().first())
    }

    /// From 1.
    pub fn rank(&self, place: usize) -> u32 {
        1 + count_before(self.scanned(), place)
    }

    /// `band` must hold one of them.
    pub fn narrow(&mut self, band: Band) {
        let Scratch { list, peaks, .. } = &mut *self.scratch;
        match self.whole.take() {
            Some(row) => gather(Scanned { level: self.level, row, peaks }, band, list),
            None => list.retain(self.level, band),
        }
        scan(self.level, list.row(), peaks);
        self.weighed_at = None;
    }

    /// Narrows a whole row to `band`, unless that turns out to weigh less than `goal`.
    pub fn narrow_if_it_weighs(&mut self, band: Band, temperature: f32, goal: f64) {
        let Some(row) = self.whole else { return };
        self.narrow(band);
        if self.weigh(temperature).mass < goal {
            scan(self.level, row, &mut self.scratch.peaks);
            (self.whole, self.weighed_at) = (Some(row), None);
            self.weigh(temperature);
        }
    }

    pub fn keep_first(&mut self) {
        let first = self.scanned().first();
        let (id, logit) = (self.id(first), self.logit(first));
        self.scratch.list.fill(1, |logits, ids| (logits[0], ids[0]) = (logit, id));
        scan(self.level, self.scratch.list.row(), &mut self.scratch.peaks);
        (self.whole, self.weighed_at) = (None, None);
    }

    /// Keeps the first `count` in rank order, which is at least 1.
    pub fn keep_best(&mut self, count: u32, with_ties: bool) {
        let widened = |band: Band| if with_ties { Band::down_to(band.lowest) } else { band };
        let (from, _, spare) = self.parts();
        if let Some(near) = cut::around_the_best(from, count, &mut spare.list) {
            self.narrow(widened(near));
        }
        if self.places() > count as usize {
            let (from, _, spare) = self.parts();
            let band = cut::by_count(from, count, &mut spare.list);
            self.narrow(widened(band));
        }
    }

    /// Their ids and logits in rank order. There should be few.
    pub fn sorted(&mut self) -> impl Iterator<Item = (u32, f32)> {
        if self.whole.is_some() {
            self.narrow(Band::ALL);
        }
        let Scratch { list, spare, .. } = &mut *self.scratch;
        let (logits, ids) = (list.logits(), list.tags());
        spare.list.fill(logits.len(), |_, places| {
            places.iter_mut().zip(0..).for_each(|(place, nth)| *place = nth);
            let logit = |place: &u32| logits[*place as usize] + 0.0;
            places.sort_unstable_by(|a, b| logit(b).total_cmp(&logit(a)).then(a.cmp(b)));
        });
        spare.list.tags()[..logits.len()].iter().map(|&place| (ids[place as usize], logits[place as usize] + 0.0))
    }

    pub fn weigh(&mut self, temperature: f32) -> &Weights {
        if self.weighed_at.replace(temperature) != Some(temperature) {
            let heat = self.heat(temperature);
            let Scratch { list, peaks, weights, .. } = &mut *self.scratch;
            weights.weigh(Scanned { level: self.level, row: self.whole.unwrap_or(list.row()), peaks }, heat);
        }
        &self.scratch.weights
    }

    pub fn draw(&mut self, temperature: f32, u: f64) -> u32 {
        let place = self.weigh(temperature).draw(u).expect("the top weighs 1");
        self.id(place)
    }

    /// Draws by other weights, which `new_weight` makes from each token's id and probability.
    pub fn draw_by(&mut self, temperature: f32, u: f64, new_weight: impl Fn(u32, f32) -> f32) -> Option<u32> {
        let (mass, places) = (self.weigh(temperature).mass, self.places());
        let Scratch { list, weights, .. } = &mut *self.scratch;
        let id = |place: usize| if self.whole.is_some() { place as u32 } else { list.tags()[place] };
        weights.replace(places, |place, weight| new_weight(id(place), share(weight, mass)));
        self.weighed_at = None;
        weights.draw(u).map(id)
    }

    /// Gives each a weight that is made from its probability, for all that asks at this temperature from now on.
    pub fn reshape(&mut self, temperature: f32, new_weight: impl Fn(f32) -> f32) {
        // A token at -inf must not get one.
        if self.whole.is_some() {
            self.narrow(Band::ALL);
        }
        let (mass, places) = (self.weigh(temperature).mass, self.places());
        self.scratch.weights.replace(places, |_, weight| new_weight(share(weight, mass)));
    }

    pub fn probability(&mut self, temperature: f32, id: u32) -> f32 {
        let (place, weights) = (self.place_of(id), self.weigh(temperature));
        place.map_or(0.0, |place| share(weights.tokens[place], weights.mass))
    }

    /// Writes one for every token of the vocabulary.
    pub fn write_probabilities(&mut self, temperature: f32, probabilities: &mut [f32]) {
        let mass = self.weigh(temperature).mass;
        let shares = self.scratch.weights.tokens.iter().map(|&weight| share(weight, mass));
        self.spread(shares, 0.0, probabilities);
    }

    /// Writes one for every token of the vocabulary.
    pub fn write_logits(&self, logits: &mut [f32]) {
        let row = self.scanned().row;
        self.spread((0..self.places()).map(|place| row.get(place)), f32::NEG_INFINITY, logits);
    }

    /// Puts each place's value at its id.
    fn spread(&self, values: impl Iterator<Item = f32>, elsewhere: f32, by_id: &mut [f32]) {
        let Some(ids) = self.ids() else { return by_id.iter_mut().zip(values).for_each(|(own, value)| *own = value) };
        by_id.fill(elsewhere);
        ids.iter().zip(values).for_each(|(&id, value)| by_id[id as usize] = value);
    }

    /// The entropy in nats, however small it is: the other tokens are weighed against their own best.
    pub fn precise_entropy(&mut self) -> f64 {
        let (count, heat) = (self.count(), self.heat(1.0));
        let (from, _, spare) = self.parts();
        gather(from, Band::between(f32::MIN, just_below(heat.top)), &mut spare.list);
        let Scratch { weights, spare, .. } = &mut *self.scratch;
        let tops = f64::from(count - spare.list.logits().len() as u32);
        if spare.list.logits().is_empty() {
            return libm::log(tops);
        }
        let others = scan(self.level, spare.list.row(), &mut spare.peaks);
        let their_heat = Heat { top: others.peaks.top, ..heat };
        weights.weigh(others, their_heat);
        self.weighed_at = None;

        let lead = -heat.log_weight(others.peaks.top);
        let their_mass = weights.mass * libm::exp(-lead);
        let their_surprise = lead - weights.mean_log_weight(others, their_heat);
        libm::log1p(tops - 1.0 + their_mass) + their_surprise * their_mass / (tops + their_mass)
    }
}

fn share(weight: f32, mass: f64) -> f32 {
    weight / mass as f32
}
