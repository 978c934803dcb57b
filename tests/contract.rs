//! What needs no GPU: the rules on requests, the seeded uniforms and the reference.

use logit_sampler::Purpose::*;
use logit_sampler::reference::{self, DraftRows};
use logit_sampler::{Draft, Engine, Error, Mask, Request, Scored, Stage, seeded_uniform};

const WORKED: [f32; 7] = [1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];

/// The expected values come from a separate implementation, in Python. They may never change.
#[test]
fn seeded_uniforms_are_pinned() {
    let arguments = [
        (0, 0, Draw, 0),
        (42, 0, Draw, 0),
        (42, 1, Draw, 0),
        (42, 1, Draw, 3),
        (42, 1, Draft, 3),
        (42, 1, Accept, 3),
        (u64::MAX, u64::MAX, Xtc, u32::MAX),
    ];
    let got =
        arguments.map(|(seed, step, purpose, position)| seeded_uniform(seed, step, purpose, position) * 16_777_216.0);
    assert_eq!(got, [2327157, 6492351, 9682564, 9747775, 947698, 7315510, 15622506].map(f64::from));
}

#[test]
fn each_bad_value_is_refused_by_its_field() {
    let good = || Request::new(0).seed(1);
    let (nan, inf) = (f32::NAN, f32::INFINITY);
    for (request, name) in [
        (good().temperature(-1.0), "temperature"),
        (good().temperature(nan), "temperature"),
        (good().temperature(inf), "temperature"),
        (good().top_p(1.01), "top_p"),
        (good().top_p(nan), "top_p"),
        (good().min_p(-0.1), "min_p"),
        (good().top_n_sigma(-1.0), "top_n_sigma"),
        (good().typical_p(2.0), "typical_p"),
        (good().epsilon_cutoff(nan), "epsilon_cutoff"),
        (good().eta_cutoff(-1.0), "eta_cutoff"),
        (good().xtc_probability(1.5), "xtc_probability"),
        (good().xtc_threshold(inf), "xtc_threshold"),
        (good().order([Stage::TopK]).top_p(0.5), "order"),
        (good().order([Stage::TopK]).temperature(0.5), "order"),
        (good().order([Stage::TopK, Stage::TopK]), "order"),
        (good().like(Engine::Vllm).temperature_last(true), "temperature_last"),
        (Request::greedy(0).like(Engine::LlamaCpp).xtc_probability(0.5), "xtc_uniforms"),
        (good().uniform(1.0), "uniform"),
        (good().uniform(f64::NAN), "uniform"),
        (Request::new(0), "uniform"),
        (Request::new(0).uniform(0.5).xtc_probability(0.5), "xtc_uniforms"),
        (good().repetition_penalty(0.0), "repetition_penalty"),
        (good().frequency_penalty(inf), "frequency_penalty"),
        (good().presence_penalty(nan), "presence_penalty"),
        (good().logit_bias([(1, inf)]), "logit_bias"),
        (good().logit_bias([(1, nan)]), "logit_bias"),
        (good().logit_bias([(1, 1.0), (2, 1.0), (1, 1.0)]), "logit_bias"),
        (good().logit_bias([(7, 1.0)]), "logit_bias"),
        (good().sequence_bias([(vec![], 1.0)]), "sequence_bias"),
        (good().sequence_bias([(vec![0, 7], 1.0)]), "sequence_bias"),
        (good().sequence_bias([(vec![0], nan)]), "sequence_bias"),
        (good().bad_words_ids([vec![0; 65]]), "bad_words_ids"),
        (good().bad_words_ids(vec![vec![0]; 8193]), "bad_words_ids"),
        (good().stop_sequences([vec![]]), "stop_sequences"),
        (good().stop_sequences([vec![7, 0]]), "stop_sequences"),
        (good().dry_multiplier(-1.0), "dry_multiplier"),
        (good().dry_base(0.9), "dry_base"),
        (good().dry_allowed_length(1025), "dry_allowed_length"),
        (good().no_repeat_ngram_size(1025), "no_repeat_ngram_size"),
        (good().dynatemp_range(-0.1), "dynatemp_range"),
        (good().dynatemp_exponent(nan), "dynatemp_exponent"),
        (good().dynatemp_range(0.5).order([]), "order"),
        (Request::greedy(0).dynatemp_range(0.5), "uniform"),
        (good().mirostat_tau(0.0), "mirostat_tau"),
        (good().mirostat_tau(5.0).mirostat_eta(-0.1), "mirostat_eta"),
        (good().mirostat_tau(5.0).mirostat_mu(nan), "mirostat_mu"),
        (good().mirostat_tau(5.0).draft(Draft::new([0])), "mirostat_tau"),
        (good().mirostat_tau(5.0).drafting(0), "mirostat_tau"),
        (good().score(Scored::new([7])), "score"),
        (good().score(Scored::new([0; 4097])), "score"),
        (good().score(Scored::new([0])).draft(Draft::new([0])), "score"),
        (good().output([0, 7]), "output"),
        (good().stop_tokens([7]), "stop_tokens"),
        (good().stop_tokens([0; 257]), "stop_tokens"),
        (good().prompt(vec![0; 1 << 20]).output([0]), "prompt"),
        (good().top_logprobs(129), "top_logprobs"),
        (good().draft(Draft::new([7])), "draft"),
        (good().draft(Draft::new([0; 65])), "draft"),
        (good().draft(Draft::new([0, 1]).uniforms([0.5])), "draft"),
        (Request::new(0).uniform(0.5).draft(Draft::new([0])), "draft"),
        (good().draft(Draft::new([0]).masks([Mask::allowing([0])])), "draft"),
    ] {
        let outcome = request.validate(7);
        assert!(matches!(outcome, Err(Error::InvalidRequest { field, .. }) if field == name), "{name}: {outcome:?}");
        assert!(format!("{request:?}").contains(&format!(" {name}: ")), "{name} is no field");
    }
    assert!(Request::new(0).validate(7).unwrap_err().to_string().ends_with("call `seed` or `rng` on the request"));
    for request in
        [Request::greedy(0), good().uniform(1.0 - 1e-12), good().temperature(f32::from_bits(1)), good().top_k(u32::MAX)]
    {
        assert_eq!(request.validate(7), Ok(()));
    }
}

#[test]
fn the_reference_gives_the_worked_example() {
    for (temperature, expected) in [
        (1.0, [0.1511, 0.0103, 0.0133, 0.1289, 0.3931, 0.0047, 0.2986]),
        (1.42, [0.1698, 0.0256, 0.0307, 0.1518, 0.3330, 0.0146, 0.2743]),
        (2.0, [0.1762, 0.0460, 0.0524, 0.1627, 0.2842, 0.0309, 0.2477]),
    ] {
        let got = reference::distribution(&WORKED, &Request::new(0).temperature(temperature)).unwrap().probabilities;
        assert!(got.iter().zip(expected).all(|(got, expected)| (got - expected).abs() <= 5e-5), "{got:?}");
    }
    assert_eq!(reference::sample(&WORKED, &Request::new(0).uniform(0.3745)).unwrap().token, Some(4));
    assert_eq!(reference::distribution(&WORKED, &Request::new(0).top_k(2)).unwrap().kept, [4, 6]);
}

#[test]
fn the_reference_verifies_a_draft_as_on_paper() {
    let target = [0.2f32, 0.5, 0.3].map(f32::ln);
    let run = |accept: f64, draw: f64| {
        let request = Request::new(0).uniform(draw).draft(Draft::new([0]).uniforms([accept]));
        let sample =
            reference::verify(&[&target, &target], DraftRows::Probabilities(&[&[0.8, 0.1, 0.1]]), &request).unwrap();
        sample.tokens().collect::<Vec<_>>()
    };
    // The draft passes under 0.2 / 0.8, and the residual is (0, 2/3, 1/3).
    assert_eq!([run(0.24, 0.69), run(0.26, 0.0), run(0.26, 0.69)], [vec![0, 1], vec![1], vec![2]]);
}

#[test]
fn the_judge_allows_the_tolerance_and_no_more() {
    let logits = [0.0; 4];
    let judged = |drawn_with: Request, u: f64| {
        reference::judge(&logits, &Request::new(0).uniform(u), &reference::sample(&logits, &drawn_with).unwrap())
            .is_ok()
    };
    assert!(judged(Request::new(0).uniform(0.25), 0.25 - 5e-6));
    assert!(!judged(Request::new(0).uniform(0.25), 0.25 - 2e-5));
    assert!(!judged(Request::new(0).uniform(0.0).top_k(3), 0.0));
    assert!(!judged(Request::new(0).uniform(0.0).top_logprobs(1), 0.0));

    let request = Request::new(0).uniform(0.0);
    let mut sample = reference::sample(&logits, &request).unwrap();
    sample.prob *= 1.002;
    assert!(reference::judge(&logits, &request, &sample).is_err());
}

#[test]
fn the_judge_allows_a_band_that_only_the_inside_of_a_tolerance_gives() {
    // Mirostat keeps all of up to 512 such tokens, and just one of more.
    let logits = Vec::from_iter((0..2000).map(|id| id as f32 * -1e-8));
    let request = |min_p: f32| Request::new(0).min_p(min_p).mirostat_tau(4.5).uniform(0.0);
    let sample = |min_p: f32| reference::sample(&logits, &request(min_p)).unwrap();
    assert_eq!([1.0, 1.0 - 5e-7, 1.0 - 1e-5].map(|min_p| sample(min_p).kept / 40), [2, 3, 0]);
    assert_eq!(reference::judge(&logits, &request(1.0), &sample(1.0 - 5e-7)), Ok(()));
    assert!(reference::judge(&logits, &request(1.0 - 3e-5), &sample(1.0 - 5e-7)).is_err());

    // XTC keeps the last of up to 200 such tokens, and all of more.
    let request = |min_p: f32| Request::new(0).min_p(min_p).xtc_probability(1.0).xtc_threshold(0.005).uniform(0.0);
    let inside = reference::sample(&logits, &request(1.0 - 5e-7)).unwrap();
    assert_eq!((inside.kept, inside.token.map(|token| token / 40)), (1, Some(3)));
    assert_eq!(reference::judge(&logits, &request(1.0), &inside), Ok(()));
}

#[test]
fn the_judge_lets_a_later_top_k_follow_the_edge_of_typical_p() {
    // Equal pairs, a millionth of a nat apart. Top-k splits one.
    let logits = Vec::from_iter((0..2000).map(|id| (id / 2) as f32 * -1e-6));
    let order = [Stage::TypicalP, Stage::TopK];
    let request = |p: f32| Request::new(0).order(order).typical_p(p).top_k(3).uniform(0.0);
    let sample = |p: f32| reference::sample(&logits, &request(p)).unwrap();
    assert_ne!(sample(0.49).token, sample(0.5).token);
    assert_eq!(reference::judge(&logits, &request(0.5), &sample(0.49)), Ok(()));
    assert!(reference::judge(&logits, &request(0.5), &sample(0.1)).is_err());
}

#[test]
fn streams_are_independent_and_never_change() {
    use logit_sampler::{Purpose, seeded_uniform, stream_seed};

    assert_eq!(
        [0, 1, u32::MAX].map(|stream| stream_seed(2026, stream)),
        [2026, 18_273_785_850_258_396_930, 17_199_857_686_877_569_366]
    );
    // Neighbouring seeds, streams and steps fall evenly into the cells of a 4 by 4 table.
    let quarter =
        |seed, stream, step| (4.0 * seeded_uniform(stream_seed(seed, stream), step, Purpose::Draw, 0)) as usize;
    for (seed, stream, step) in [(0, 1, 0), (1, 0, 0), (1, 1, 0), (0, 1, 1)] {
        let mut counts = [0.0f64; 16];
        (0..16_000).for_each(|at| {
            counts[4 * quarter(5, at % 8, (at / 8).into())
                + quarter(5 + seed, at % 8 + 8 * stream, u64::from(at / 8) + step)] += 1.0
        });
        let chi_square: f64 = counts.iter().map(|count| (count - 1000.0).powi(2) / 1000.0).sum();
        assert!(chi_square < 45.0, "{chi_square}");
    }
}
