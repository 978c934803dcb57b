use super::Random;
use crate::Request;
use crate::kernels::constants::{FRONT_LANES, WEAVE};

const INF: f32 = f32::INFINITY;

/// A bell of unlikely tokens at any height, under a few likely ones at low ids.
pub fn model_like(random: &mut Random, vocab: u32) -> Vec<f32> {
    let (base, lead) = (random.pick(&[-110.0, -3.0, 0.0, 12.0]), random.pick(&[4.0, 12.0, 20.0]));
    let mut row: Vec<f32> = (0..vocab).map(|_| base + 2.0 * random.bell()).collect();
    for _ in 0..vocab.min(40) {
        row[random.skewed(vocab) as usize] = base + lead * random.unit();
    }
    row
}

/// Rows that between them take every route through the kernels.
pub fn every_shape(random: &mut Random, vocab: u32) -> Vec<Vec<f32>> {
    let model = model_like(random, vocab);
    let mut rows = vec![model.clone(), model_like(random, vocab)];
    let mut add = |logit: &dyn Fn(&mut Random, usize) -> f32| {
        rows.push((0..vocab as usize).map(|id| logit(random, id)).collect())
    };
    // Ties: a few wide levels, then only one.
    add(&|random, _| random.bell().round());
    add(&|_, _| -7.25);
    // The best tokens side by side, at either end.
    add(&|_, id| -(id as f32 + 1.0).ln());
    add(&|_, id| id as f32 * 1e-3);
    // Different keys that all fall into one bin of the probe's histogram.
    add(&|random, id| if id < 64 { -50.0 } else { 1.0 + 1e-3 * random.unit() });
    // Masked by an engine, in both of the usual ways.
    add(&|random, id| if id == vocab as usize / 2 || random.one_in(50) { model[id] } else { -INF });
    add(&|random, id| if random.one_in(3) { f32::MIN } else { model[id] });
    rows
}

/// Rows with NaNs, infinities and signed zeros at `places`, beside one that has none.
pub fn odd_rows(random: &mut Random, vocab: u32, places: [usize; 3]) -> Vec<Vec<f32>> {
    let model = model_like(random, vocab);
    let (nothing, low) = (vec![-INF; model.len()], vec![-1.0; model.len()]);
    let with = |row: &[f32], values: &[f32]| {
        let mut row = row.to_vec();
        places.iter().zip(values).for_each(|(&place, &value)| row[place] = value);
        row
    };
    vec![
        with(&model, &[f32::NAN]),
        with(&model, &[INF, -INF, -f32::NAN]),
        with(&model, &[INF, f32::MAX, INF]),
        with(&model, &[-INF, -INF, -INF]),
        with(&nothing, &[]),
        with(&nothing, &[-INF, -INF, -3.0]),
        with(&low, &[-0.0, 0.0, -0.0]),
        vec![INF; model.len()],
        model,
    ]
}

/// All the high logits lie in the chunks of just half the invocations of `select`, and rise with
/// the id, so that its list overflows again and again.
pub fn unlucky_for_the_shortlist(vocab: u32) -> Vec<f32> {
    let lane = |id: u32| (id / (64 * WEAVE) * WEAVE + id / 4 % WEAVE) % FRONT_LANES;
    (0..vocab).map(|id| if lane(id) < FRONT_LANES / 2 - 1 { id as f32 / vocab as f32 } else { -5.0 }).collect()
}

/// Two rows whose probed tokens are unlike the rest. In the first they hide the tail, so that the
/// bracket ends too soon, and in the second they make it up, so that the bracket starts too late.
pub fn unlucky_for_the_bracket(random: &mut Random, vocab: u32) -> [Vec<f32>; 2] {
    let is_probed = |id: u32| {
        let hash = (id / 256).wrapping_mul(0x9e37_79b1);
        (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b) >> 28 == id / 16 % 16
    };
    let hidden = (0..vocab).map(|id| if is_probed(id) { -30.0 } else { 2.0 * random.bell() }).collect();
    let made_up = |id: u32| match is_probed(id) {
        true => 0.3 * random.bell(),
        false => random.bell() + if random.one_in(40) { 5.0 } else { -30.0 },
    };
    [hidden, (0..vocab).map(made_up).collect()]
}

/// A row and a request that take a rare route through the kernels.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct RareRow {
    pub route: &'static str,
    pub row: Vec<f32>,
    pub request: Request,
}

/// One for each such route.
pub fn rare_rows(vocab: u32) -> [RareRow; 8] {
    let random = &mut Random::new(20);
    let [hidden_tail, made_up_tail] = unlucky_for_the_bracket(random, vocab);
    let mut row = |logit: &dyn Fn(&mut Random, u32) -> f32| Vec::from_iter((0..vocab).map(|id| logit(random, id)));
    let (plain, nucleus) = (Request::new(0).seed(1), Request::new(0).top_p(0.9).seed(1));
    // More ties than a workgroup has lanes, and too few for the bracket to part.
    let clump = |random: &mut Random, id: u32| if id.is_multiple_of(vocab / 200) { 9.0 } else { random.bell() };
    [
        ("a list that overflows", row(&|random, id| if id < 64 { -50.0 } else { 1e-3 * random.unit() }), &nucleus),
        ("a bracket that ends too soon", hidden_tail, &nucleus),
        ("a bracket that starts too late", made_up_tail, &nucleus),
        ("ties that are parted by id", row(&|random, _| random.bell().round()), &nucleus),
        ("a bin with too many tokens", row(&clump), &plain.clone().top_k(150)),
        ("a shortlist that overflows", unlucky_for_the_shortlist(vocab), &plain.clone().top_k(64)),
        ("huge logits", row(&|random, _| 1e20 * random.bell().round()), &nucleus),
        ("a row with -inf", row(&|_, id| -1.0 / (id % 2) as f32), &plain),
    ]
    .map(|(route, row, request)| RareRow { route, row, request: request.clone() })
}
