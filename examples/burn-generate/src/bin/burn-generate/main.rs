//! Generates text from the prompts on the command line.

mod arguments;
mod printer;

use std::process::ExitCode;

use anyhow::Result;
use burn_generate::{Engine, Generation, Options, SampleOn};
use clap::Parser;
use logit_sampler::Finish;

use arguments::Arguments;
use printer::Printer;

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let (prompts, schema) = (arguments.prompts()?, arguments.schema()?);
    let mut engine = Engine::load(&arguments.model_files()?)?;
    if arguments.beams.is_some() {
        for (heading, prompt) in arguments.headings().iter().zip(&prompts) {
            println!("> {heading}");
            for hypothesis in engine.search(prompt)? {
                println!("{:8.4}  {:?}", hypothesis.score, engine.text().decode(&hypothesis.tokens)?);
            }
        }
        return Ok(());
    }

    let options = Options { sample_on: SampleOn::Gpu, schema: schema.as_ref(), timed: arguments.compare_cpu };
    let mut printer = Printer::new(arguments.headings());
    let on_gpu = engine.generate(&prompts, options, |text, completions| printer.update(text, completions))?;
    for (number, completion) in (1..).zip(&on_gpu.completions) {
        if schema.is_some() && completion.finish != Some(Finish::Stop) {
            eprintln!("warning: output {number} reached --max-tokens, so its JSON may be incomplete");
        }
    }

    if arguments.compare_cpu {
        let on_cpu = engine.generate(&prompts, Options { sample_on: SampleOn::Cpu, ..options }, |_, _| Ok(()))?;
        let same = on_gpu.completions.iter().zip(&on_cpu.completions).filter(|(gpu, cpu)| gpu == cpu).count();
        eprintln!("\nSampling time per step on {}, without the model:", engine.adapter_name());
        eprintln!("  GPU                 {}", timing(&on_gpu));
        eprintln!("  CPU after readback  {}", timing(&on_cpu));
        eprintln!("{same} of {} outputs are the same on both.", prompts.len());
    }
    Ok(())
}

/// The first step stands apart, because it compiles kernels.
fn timing(generation: &Generation) -> String {
    let mut milliseconds: Vec<f64> = generation.sampling_times.iter().map(|time| time.as_secs_f64() * 1e3).collect();
    let first = milliseconds.remove(0);
    milliseconds.sort_by(f64::total_cmp);
    match milliseconds.get(milliseconds.len() / 2) {
        Some(median) => format!("{median:.2} ms (median of {}, after a first of {first:.2} ms)", milliseconds.len()),
        None => format!("{first:.2} ms (one step, with any compiling of kernels)"),
    }
}
