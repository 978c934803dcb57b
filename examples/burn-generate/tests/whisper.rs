//! whisper-tiny on synthesised speech.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use burn_generate::whisper::Whisper;
use logit_sampler::{Finish, reference};

#[test]
#[ignore = "needs flite, and minutes on a software adapter"]
fn it_transcribes_with_timestamps_and_gets_the_references_tokens() -> Result<()> {
    let wav = Path::new(env!("CARGO_TARGET_TMPDIR")).join("speech.wav");
    let words = "The weather is fine today. We will walk to the river.";
    assert!(Command::new("flite").args(["-voice", "rms", "-t", words, "-o"]).arg(&wav).status()?.success());

    let whisper = Whisper::load(29)?;
    let (steps, mut request) = (whisper.transcribe(&wav)?, whisper.request.clone());
    for step in &steps {
        let logits: Vec<f32> = step.logits.to_data().iter().collect();
        reference::judge(&logits, &request, &step.sample)?;
        request.output.extend(reference::sample(&logits, &request)?.token);
    }
    assert!(steps.iter().filter_map(|step| step.sample.token).eq(request.output.iter().copied()));
    assert_eq!(steps[steps.len() - 1].sample.finish, Some(Finish::Stop));

    let shown = whisper.show(&request.output)?;
    println!("{shown}");
    assert!(
        shown.starts_with("[0.00] The weather is fine today")
            && shown.contains("walk to the river")
            && shown.ends_with(']')
    );
    Ok(())
}
