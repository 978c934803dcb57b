//! Stop strings, and the rules that force a token, over whole outputs.

mod common;

use common::*;
use logit_sampler::{Error, Request, StopStrings};

/// Each token's text, then what is flushed, and the string that stopped it.
fn streamed(strings: &[&str], tokens: &[&[u8]]) -> (Vec<String>, Option<usize>) {
    let mut stops = StopStrings::new(strings.iter().copied()).unwrap();
    let emitted = Vec::from_iter(tokens.iter().map(|token| stops.push(token)));
    let stop = emitted.last().and_then(|last| last.stop);
    (emitted.into_iter().map(|emitted| emitted.text).chain([stops.flush()]).collect(), stop)
}

#[test]
fn the_first_string_to_be_complete_wins_however_the_text_is_divided() {
    let text = "aaab né à Paris, 東京 or Pau".as_bytes();
    for (strings, shown, stop) in [
        (&["Paris", " né à Paris,"][..], "aaab né à ", Some(0)),
        (&["ris", "Paris"], "aaab né à ", Some(1)),
        (&["aab"], "a", Some(0)),
        (&["京", "Pau"], "aaab né à Paris, 東", Some(0)),
        (&["Paul"], "aaab né à Paris, 東京 or Pau", None),
        (&[], "aaab né à Paris, 東京 or Pau", None),
    ] {
        for size in 1..=text.len() {
            let (pieces, stopped) = streamed(strings, &Vec::from_iter(text.chunks(size)));
            assert_eq!((pieces.concat().as_str(), stopped), (shown, stop), "{strings:?} in tokens of {size}");
        }
    }
}

#[test]
fn only_what_is_in_doubt_is_held_back() {
    assert_eq!(streamed(&["abc"], &[b"xab", b"ab", b"d", b"a"]).0, ["x", "ab", "abd", "", "a"]);
    assert_eq!(streamed(&[], &[b"a\xe6", b"\x9d", b"\xb1\xff", b"\xe6"]).0, ["a", "", "東\u{fffd}", "", "\u{fffd}"]);
    assert!(StopStrings::new([""]).unwrap_err().to_string().contains("empty"));
    assert!(matches!(StopStrings::new(["a".repeat(1025)]), Err(Error::TooLarge { .. })));
}

#[test]
fn a_budget_closes_the_thinking_once_with_every_step_in_flight() {
    let mut bench = Bench::new();
    let (mut pool, mut encoder) = (Sequences::new(&bench.device, &bench.queue, 1, 20).unwrap(), bench.encoder());
    let sequence = pool.create(&mut encoder, &[0, 5, 5], &[]).unwrap();
    let thinking = Request::greedy(0).thinking_start([5, 5]).thinking_end([3, 0, 4]).thinking_budget(3);
    let requests = [thinking.forced_tokens([(0, vec![2])]).banned_tokens([(7, vec![1])]).sequence(sequence)];
    for _ in 0..9 {
        bench.sampler.encode(&mut encoder, &Batch::new(&bench.logits, LAYOUT, &requests).sequences(&pool)).unwrap();
    }
    let mut readback = pool.read(&mut encoder, &[(sequence, 3)], 20).unwrap();
    bench.submit(encoder);
    assert_eq!(readback.wait(PATIENCE).unwrap()[0].tokens, [2, 1, 1, 3, 0, 4, 1, 5, 1]);
}

#[test]
fn a_wrong_rule_is_named() {
    let (plain, mut bench) = (|| Request::greedy(0), Bench::new());
    let logits = bench.logits.clone();
    for (request, cause) in [
        (plain().guidance_row(1), "guidance_scale is missing, but must be given beside guidance_row"),
        (plain().guidance_scale(1.0), "guidance_row is missing"),
        (plain().guidance_row(1).guidance_scale(f32::INFINITY), "guidance_scale is inf"),
        (plain().guidance_row(4).guidance_scale(2.0), "guidance_row is 4, but must be below 4"),
        (plain().forced_tokens([(2, vec![1]), (2, vec![1])]), "forced_tokens is given position 2 twice"),
        (plain().forced_tokens([(2, vec![])]), "forced_tokens is given 0 ids"),
        (plain().banned_tokens([(2, vec![6])]), "banned_tokens is given token 6"),
        (plain().thinking_budget(5).thinking_end([1]), "thinking_start is given 0 ids"),
        (plain().thinking_budget(5).thinking_start([9]).thinking_end([6]), "thinking_end is given token 6"),
        (plain().timestamp_begin(3), "timestamp_eot is missing"),
        (plain().max_initial_timestamp(3), "timestamp_begin is missing"),
        (plain().timestamp_begin(3).timestamp_eot(3), "must be below timestamp_begin"),
        (plain().timestamp_begin(6).timestamp_eot(3), "timestamp_begin is given token 6"),
        (plain().edited_logprobs(true).final_logprobs(true), "unset beside final_logprobs"),
        (plain().top_h(1.5), "top_h is 1.5"),
    ] {
        let error = bench.run(&Batch::new(&logits, LAYOUT, &[request])).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
