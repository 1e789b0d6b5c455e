//! Reading the servers of every client.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{Client, Machine, sameness};
use crate::{Diagnostic, Endpoint, Reader, Service};

/// What the clients' files hold.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The files that were read.
    pub files: Vec<PathBuf>,
    /// The servers found, except gateways: the user's own first, then the project's.
    pub servers: Vec<Found>,
    /// An error for each file or entry that cannot be used, plus warnings and notes.
    pub diagnostics: Vec<Diagnostic>,
}

/// A server in a client's file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Found {
    /// Its name and settings.
    pub service: Service,
    /// The client.
    pub client: Client,
    /// The file.
    pub file: PathBuf,
    /// Whether that file is a project's, and not the user's own.
    pub is_of_project: bool,
}

impl Machine {
    /// Reads whichever of these clients' files exist. Nothing is started or changed.
    pub fn servers(&self, clients: &[Client]) -> Survey {
        let (mut survey, mut seen) = (Survey::default(), HashSet::new());
        for is_of_project in [false, true] {
            for &client in clients {
                let mut files = match is_of_project {
                    true => self.project_files(client),
                    false => self.user_files(client),
                };
                // Older versions of VS Code keep their servers in `settings.json`.
                if client == Client::VsCode {
                    files.push(files[0].with_file_name("settings.json"));
                }
                // The project may be the home folder.
                files.retain(|file| file.canonicalize().is_ok_and(|real| seen.insert(real)));
                for file in files {
                    self.read(client, file, is_of_project, &mut survey);
                }
            }
        }
        survey
    }

    fn read(&self, client: Client, file: PathBuf, is_of_project: bool, survey: &mut Survey) {
        let mut reading = Reader::default().base_dir(&self.project).read_settings(&file);
        survey.diagnostics.append(&mut reading.diagnostics);
        for service in std::mem::take(&mut reading.services) {
            if self.is_gateway(&service) {
                continue;
            }
            if !is_of_project && sameness::follows_workspace(&service.entry) {
                let folder = service.entry.base_dir.as_deref().unwrap_or(&self.home).display();
                let problem = format!("its workspace folder will always be {folder}");
                let warning = Diagnostic::warning(problem).for_service(&service.name);
                let warning = warning.with_fix("give it another `base_dir` with `mcpweave patch`");
                survey.diagnostics.push(reading.place(&service.name, None, warning));
            }
            survey.servers.push(Found { service, client, file: file.clone(), is_of_project });
        }
        survey.files.push(file);
    }

    /// Checks whether the service is mcpweave, even if run through `cmd /c`, `env` or a shell.
    pub(super) fn is_gateway(&self, service: &Service) -> bool {
        let Endpoint::Local(local) = &service.entry.endpoint else {
            return service.name.split('-').next() == Some("mcpweave");
        };
        let is_ours = |word: &str| self.is_our_program(word);
        let words = local.args.iter().flat_map(|argument| argument.split_whitespace());
        is_ours(&local.command) || words.skip_while(|it| !is_ours(it)).any(|it| it == "serve")
    }

    pub(super) fn is_our_program(&self, word: &str) -> bool {
        let name = word.trim_matches(['"', '\'']).rsplit(['/', '\\']).next().map(Path::new);
        name.and_then(Path::file_stem).is_some_and(|it| it.eq_ignore_ascii_case("mcpweave"))
            || name.map(Path::as_os_str) == self.program.file_name()
    }
}
