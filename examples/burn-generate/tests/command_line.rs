//! The program, on a tiny model with random weights that can afford many steps.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use burn_generate::{DEFAULT_MODEL, ModelFiles};
use logit_sampler::{Purpose, seeded_uniform};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

const VOCAB: usize = 49_152;
const WIDTH: usize = 16;

static TINY_MODEL: LazyLock<PathBuf> = LazyLock::new(|| write_tiny_model().unwrap());

fn write_tiny_model() -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-model");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("tokenizer.json"), fs::read(ModelFiles::from_hub(DEFAULT_MODEL)?.tokenizer)?)?;
    let config = json!({
        "model_type": "llama", "vocab_size": VOCAB, "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_hidden_layers": 0, "num_attention_heads": 1, "num_key_value_heads": 1, "tie_word_embeddings": true,
        "max_position_embeddings": 256, "rms_norm_eps": 1e-5, "rope_theta": 10_000, "eos_token_id": 2,
    });
    fs::write(folder.join("config.json"), config.to_string())?;

    // With no layers, a token makes itself and those like it likely, so the penalties have work to do.
    let random = |index| 2.0 * seeded_uniform(1, index as u64, Purpose::Draw, 0) as f32 - 1.0;
    let embeddings: Vec<u8> = (0..VOCAB * WIDTH).map(random).flat_map(f32::to_le_bytes).collect();
    let gains = 1.5f32.to_le_bytes().repeat(WIDTH);
    let tensors = [
        ("model.embed_tokens.weight", TensorView::new(Dtype::F32, vec![VOCAB, WIDTH], &embeddings)?),
        ("model.norm.weight", TensorView::new(Dtype::F32, vec![WIDTH], &gains)?),
    ];
    fs::write(folder.join("model.safetensors"), safetensors::serialize(tensors, None)?)?;
    Ok(folder)
}

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Runs the program in the package's folder, with `arguments` split at spaces.
fn run(model: &Path, arguments: &str) -> Result<Run> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_burn-generate"));
    let output = command.arg("--folder").arg(model).args(arguments.split(' ')).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(Run { code: output.status.code(), stdout, stderr })
}

#[test]
fn gpu_and_cpu_agree_on_every_setting() -> Result<()> {
    let Run { code, stdout, stderr } = run(
        &TINY_MODEL,
        "--raw --compare-cpu --max-tokens 24,20,16,12 --seed 1,2,3,4 --temperature 0,1,0.8,1 --top-k 0,5,0,0 \
         --top-p 1,1,0.8,1 --min-p 0,0,0,0.3 --repetition-penalty 1.1,1,1,1.2 --frequency-penalty 0.5,0.3,0,0 \
         --presence-penalty 0,1,0.5,0 north east south west",
    )?;
    assert_eq!(code, Some(0), "{stderr}");
    assert!(stderr.contains("4 of 4 outputs are the same"), "{stderr}");
    assert_eq!(stderr.matches("ms (median of 23,").count(), 2, "{stderr}");
    let headings: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("> ")).collect();
    assert_eq!(headings, ["north", "east", "south", "west"]);
    Ok(())
}

#[test]
fn even_random_weights_follow_the_schema() -> Result<()> {
    let Run { code, stdout, stderr } =
        run(&TINY_MODEL, "--schema schema.json --compare-cpu --max-tokens 120 --seed 1,2,3,4 north east south west")?;
    assert_eq!(code, Some(0), "{stderr}");
    assert!(stderr.contains("4 of 4 outputs are the same"), "{stderr}");
    let outputs: Vec<_> = stdout.lines().filter(|line| !line.is_empty() && !line.starts_with("> ")).collect();
    assert_eq!(outputs.len(), 4, "{stdout}");
    for output in outputs {
        let value: Value = serde_json::from_str(output)?;
        assert!(value["city"].is_string() && value["coastal"].is_boolean(), "{output}");
    }
    Ok(())
}

#[test]
fn bad_input_gives_one_line_that_names_the_cause() -> Result<()> {
    for (model, arguments, cause) in [
        (Path::new("src"), "hello", "there is no config.json in src"),
        (&TINY_MODEL, "--top-k 1,2,3 hello there", "--top-k has 3 values"),
        (&TINY_MODEL, "--top-p 0.5,7 hello there", "prompt 2: top_p is 7"),
        (&TINY_MODEL, "--max-tokens 0 hello", "max_tokens must be at least 1"),
        (&TINY_MODEL, "--raw --max-tokens 256 hello", "prompt 1 needs 257 tokens"),
        (&TINY_MODEL, "--raw ", "prompt 1 is empty"),
        (&TINY_MODEL, "--schema Cargo.toml hello", "cannot load Cargo.toml"),
        (&TINY_MODEL, "--schema tests/unsatisfiable.json hello", "cannot follow the schema"),
    ] {
        let Run { code, stdout, stderr } = run(model, arguments)?;
        // A driver may have its own say before ours.
        let last_line = stderr.lines().last().unwrap_or_default();
        assert!(last_line.starts_with("error: ") && last_line.contains(cause), "{arguments}: {stderr}");
        assert_eq!((code, stdout.as_str()), (Some(1), ""), "{arguments}");
    }
    Ok(())
}

#[test]
fn dry_breaks_a_loop_and_a_stop_string_ends_it() -> Result<()> {
    let output = |more: &str| {
        let Run { code, stdout, stderr } =
            run(&TINY_MODEL, &format!("--raw --compare-cpu --temperature 0 --max-tokens 8 {more}north"))?;
        assert_eq!(code, Some(0), "{stderr}");
        assert!(stderr.contains("1 of 1 outputs are the same"), "{stderr}");
        anyhow::Ok(stdout.trim_end().to_owned())
    };
    let looping = " archetypes".repeat(8);
    assert_eq!(output("")?, looping);
    assert_ne!(output("--dry-multiplier 20 ")?, looping);
    assert_eq!(output("--stop chetyp ")?, " archetypes");
    Ok(())
}

#[test]
fn one_beam_is_greedy_and_more_find_no_worse() -> Result<()> {
    let hypotheses = |beams: u32| {
        let Run { code, stdout, stderr } = run(&TINY_MODEL, &format!("--raw --beams {beams} --max-tokens 8 north"))?;
        assert_eq!(code, Some(0), "{stderr}");
        let lines = stdout.lines().skip(1).filter_map(|line| line.trim().split_once("  "));
        lines.map(|(score, text)| Ok((score.parse()?, text.to_owned()))).collect::<Result<Vec<(f32, String)>>>()
    };
    let (one, four) = (hypotheses(1)?, hypotheses(4)?);
    assert_eq!(one[0].1, format!("{:?}", " archetypes".repeat(8)));
    assert!(four.len() == 4 && four[0].0 >= one[0].0 - 1e-3 && four.is_sorted_by(|a, b| a.0 >= b.0), "{four:?}");
    Ok(())
}
