//! Whatever a batch asks for together, it gets.

mod common;

use common::*;
use logit_sampler::{Finish, Mask, Output, Request, Scored, Status, reference};

const OUTPUTS: [Output; 5] =
    [Output::ScaledLogits, Output::Softmax, Output::MaskedLogits, Output::Probabilities, Output::SortedTopK(3)];

fn requests() -> [Request; 5] {
    let plain = |row| Request::new(row).temperature(0.7).top_k(4).logit_bias([(0, 0.3)]).uniform(0.99);
    [
        plain(0).top_logprobs(2).score(Scored::new([5, 0])),
        plain(1),
        plain(2).top_logprobs(3).final_logprobs(true),
        plain(3).top_logprobs(0),
        plain(0).top_logprobs(1).score(Scored::new([1])).mask(Mask::allowing([])),
    ]
}

#[test]
fn tokens_and_an_output_are_both_served_in_either_order() {
    let (mut bench, requests) = (Bench::new(), requests());
    let logits = bench.logits.clone();
    let batch = Batch::new(&logits, LAYOUT, &requests).fallback_token(3);
    let drawn = bench.run(&batch).unwrap();
    for output in OUTPUTS {
        let [alone, first, second, tokens] = [(); 4].map(|()| storage(&bench.device, &[9u32; 40]));
        bench.run(&batch.output(output, &alone, 8)).unwrap();
        assert_eq!(bench.run(&batch.output(output, &first, 8).tokens(&tokens, 0)).unwrap(), drawn);
        assert_eq!(bench.run(&batch.tokens(&tokens, 20).output(output, &second, 8)).unwrap(), drawn);
        assert_eq!([bench.download(&first), bench.download(&second)], [(); 2].map(|()| bench.download(&alone)));
        let expected = Vec::from_iter(drawn.iter().map(|sample| sample.token.unwrap_or(3)));
        assert_eq!(bench.download(&tokens)[..11], [&expected[..], &expected, &[9]].concat());
    }
}

#[test]
fn logprobs_and_scores_are_served_beside_an_output_alone() {
    let (mut bench, mut requests) = (Bench::new(), requests());
    let (logits, values) = (bench.logits.clone(), storage(&bench.device, &[0u32; 30]));
    let drawn = bench.run(&Batch::new(&logits, LAYOUT, &requests)).unwrap();
    requests.iter_mut().for_each(|request| request.uniform = None);
    for output in OUTPUTS {
        let samples = bench.run(&Batch::new(&logits, LAYOUT, &requests).output(output, &values, 0)).unwrap();
        for (sample, drawn) in samples.iter().zip(&drawn) {
            assert_eq!((sample.status, sample.token, &sample.scores), (drawn.status, None, &drawn.scores));
            assert_eq!(sample.logprobs.as_ref().map(|own| &own.top), drawn.logprobs.as_ref().map(|own| &own.top));
        }
        let likeliest = samples[0].logprobs.as_ref().unwrap();
        assert_eq!((likeliest.logprob, likeliest.rank), (likeliest.top[0].1, 1));
    }
}

#[test]
fn a_finished_request_still_scores() {
    let request = Request::new(0).max_tokens(0).score(Scored::new([1]));
    let mut sampler = Bench::new().sampler;
    for request in [request.clone(), request.seed(1).top_p(0.5)] {
        let [sound, broken] = [[2.0, 0.0, 1.0, 1.0], [2.0, 0.0, 1.0, f32::NAN]].map(|row| {
            let sample = sampler.sample(&row, 4, std::slice::from_ref(&request)).unwrap().remove(0);
            assert_eq!((sample.status, sample.finish, sample.token), (Status::Finished, Some(Finish::Length), None));
            assert_eq!(reference::judge(&row, &request, &sample), Ok(()));
            sample.scores
        });
        assert!((sound[0].logprob + 2.6265).abs() < 1e-4 && sound[0].rank == 4, "{sound:?}");
        assert_eq!(broken, []);
    }
}
