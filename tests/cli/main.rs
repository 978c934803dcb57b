//! The program, run as a user runs it.

mod commands;
mod configs;
mod explain;
mod files;
mod inputs;
mod names;
mod requests;
mod search;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

const WORKED: &str = "1.188,-1.497,-1.239,1.029,2.144,-2.293,1.869";

fn program() -> Command {
    Command::new(env!("CARGO_BIN_EXE_logit-sampler"))
}

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

fn run(arguments: &[&str]) -> Run {
    run_on(arguments, "")
}

fn run_on(arguments: &[&str], input: &str) -> Run {
    let piped = Stdio::piped;
    let mut child = program().args(arguments).stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Run {
    fn json(&self) -> Vec<Value> {
        assert!(self.code < 2, "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn column(&self, key: &str) -> Value {
        self.json().iter().map(|line| line[key].clone()).collect()
    }

    fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("warning: ")).collect()
    }

    /// Nothing but one line that names the cause.
    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str(), self.stderr.lines().count()), (2, "", 1), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{:?} lacks {cause:?}", self.stderr);
    }
}

/// Each test uses names of its own.
fn file(name: &str, contents: impl AsRef<[u8]>) -> String {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, contents).unwrap();
    path.to_str().unwrap().to_owned()
}
