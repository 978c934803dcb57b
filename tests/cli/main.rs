//! The program, run as a user runs it.

mod commands;
mod files;
mod requests;

use std::path::PathBuf;
use std::process::Command;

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
    let output = program().args(arguments).output().unwrap();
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
