use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;
use serde_json::json;

use crate::app::App;

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, app: &App, mut definition: clap::Command) -> Result<ExitCode> {
        // Buffer the script, because the generator panics if standard output is a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "mcpweave", &mut script);
        let script = String::from_utf8(script)?;
        app.output.print(json!({"script": script}), || script.as_str())?;
        Ok(ExitCode::SUCCESS)
    }
}
