//! Chooses a spec's operations, and compiles each into a tool.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use mcpweave_registry_core::{
    Catalog, Json, ListKind,
    config::{Diagnostic, OpenApi, ToolFilter, glob_matches},
};
use reqwest::Url;

use crate::{
    SpecError,
    credentials::{Given, Placement},
    names::tool_names,
    request::Routes,
    schema::Schemas,
    setup::Setup,
    spec::{Documents, Fetch, Location, Operation, Scheme, Server, Servers, Spec, members},
    tool::{Compiler, Tool},
};

/// Tools that share schemas each get a copy, so the list can be far larger than the spec.
const MAX_CATALOG_BYTES: usize = 512 * 1024 * 1024;

pub(crate) struct Compiled {
    pub(crate) base: Url,
    pub(crate) tools: HashMap<String, Tool>,
    pub(crate) routes: Routes,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// How many operations are not served only because they write.
    pub(crate) withheld_writes: usize,
    pub(crate) max_reply_bytes: usize,
    /// The files that were read, or looked for.
    pub(crate) files: BTreeSet<PathBuf>,
}

pub(crate) fn compile(setup: &Setup, fetch: Fetch) -> Result<Compiled, SpecError> {
    let Setup { location, settings, .. } = setup;
    let place = |problem| location.place(problem);
    let (root, mut documents) = Documents::open(location.clone(), fetch)?;
    let (spec, mut findings) = (Spec::of(root).map_err(place)?, Vec::new());
    let operations = spec.operations(&mut documents, &mut findings).map_err(place)?;
    let servers =
        Servers::of(&spec, &operations, location, setup.base_url.as_ref()).map_err(place)?;
    let names = tool_names(&operations);
    let chosen = chosen(settings, &operations, &mut findings);
    findings.extend(unmatched_rules(settings, &names));

    let mut security = Security::new(setup, &spec, spec.schemes(&mut documents));
    let mut compiler =
        Compiler { setup, spec: &spec, servers: &servers, schemas: Schemas::new(documents) };
    let (mut tools, mut catalog, mut routes) =
        (HashMap::new(), Catalog::default(), Routes::default());
    let (mut withheld_writes, mut bytes) = (0, 0);
    for ((operation, name), is_chosen) in operations.iter().zip(names).zip(chosen) {
        routes.add(&operation.method, &operation.path, &name);
        let is_allowed =
            operation.only_reads() || settings.writes || setup.named_tools.contains(&name);
        withheld_writes += usize::from(is_chosen && !is_allowed);
        if !is_chosen || !is_allowed {
            continue;
        }
        let about = format!("`{name:.200}` ({})", operation.route());
        match compiler.compile(operation, &name, security.placement(operation)) {
            Ok((tool, definition)) => {
                bytes += definition.body().text_len();
                let refusal = tool.server.as_ref().err();
                findings.extend(refusal.map(|it| Diagnostic::warning(format!("{about} {it}"))));
                if let Server::Replaced(own) = servers.of_operation(operation) {
                    let note =
                        format!("{about} is sent to `base_url`, although the spec has it at {own}");
                    findings.push(Diagnostic::note(note));
                }
                catalog.list_mut(ListKind::Tools).push(definition);
                tools.insert(name, tool);
            }
            Err(cause) => findings.push(Diagnostic::warning(format!("left out {about}: {cause}"))),
        }
        if bytes > MAX_CATALOG_BYTES {
            let problem = Diagnostic::error("its tools' definitions are over the limit of 512 MiB");
            return Err(problem.with_fix("set `include_tags` or `include_paths`").into());
        }
    }
    let mut documents = compiler.schemas.documents;
    documents.outage.take().map_or(Ok(()), Err)?;
    findings.extend(missing_credentials(&tools));
    catalog.name = spec.root.child("info").text("title").map(|title| format!("{title:.200}"));
    let files = documents.locations().filter_map(|location| match location {
        Location::File(path) => Some(path.clone()),
        Location::Url(_) => None,
    });
    Ok(Compiled {
        files: files.collect(),
        max_reply_bytes: settings.max_reply_bytes.unwrap_or(mcpweave_forge_common::MAX_REPLY_BYTES),
        base: servers.base.clone(),
        catalog: catalog.into(),
        diagnostics: findings,
        tools,
        routes,
        withheld_writes,
    })
}

/// Returns whether the entry's filters by tag and by path let each operation through.
fn chosen(
    settings: &OpenApi,
    operations: &[Operation],
    findings: &mut Vec<Diagnostic>,
) -> Vec<bool> {
    let tags: Vec<_> = operations.iter().map(|operation| operation.node.texts("tags")).collect();
    let mut allowed = |noun: &str, filter: &ToolFilter, names: BTreeSet<&str>| -> HashSet<String> {
        let (allowed, warnings) = filter.apply(&Vec::from_iter(names));
        findings.extend(warnings.into_iter().map(|mut warning| {
            warning.message = warning.message.replacen("nothing", &format!("no {noun}"), 1);
            warning
        }));
        allowed.into_iter().map(Into::into).collect()
    };
    let paths = allowed("path", &settings.paths, operations.iter().map(|it| &*it.path).collect());
    // One included tag is enough to serve an operation, and one excluded tag to leave it out.
    let (mut including, mut excluding) = (settings.tags.clone(), settings.tags.clone());
    (including.exclude, excluding.include) = (Vec::new(), None);
    let [included, not_excluded] = [&including, &excluding]
        .map(|filter| allowed("tag", filter, tags.iter().flatten().map(String::as_str).collect()));
    let is_chosen = |(operation, tags): (&Operation, &Vec<String>)| {
        paths.contains(&operation.path)
            && (including.include.is_none() || tags.iter().any(|tag| included.contains(tag)))
            && tags.iter().all(|tag| not_excluded.contains(tag))
    };
    operations.iter().zip(&tags).map(is_chosen).collect()
}

fn unmatched_rules(settings: &OpenApi, names: &[String]) -> Vec<Diagnostic> {
    let patterns = settings.operations.iter().map(|(pattern, _)| pattern);
    let unmatched =
        patterns.filter(|pattern| !names.iter().any(|name| glob_matches(pattern, name)));
    let warning = |pattern: &String| {
        let problem =
            Diagnostic::warning(format!("`operations` names `{pattern:.80}`, which is no tool"));
        problem.suggesting(pattern, names.iter().map(String::as_str))
    };
    unmatched.map(warning).collect()
}

/// Returns a warning for each credential that some tool needs, and the entry lacks.
fn missing_credentials(tools: &HashMap<String, Tool>) -> Vec<Diagnostic> {
    let mut needing = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, tool) in tools {
        if let Some(missing) = &tool.placement.missing {
            needing.entry(missing).or_default().insert(name);
        }
    }
    let warning = |((what, fix), names): (&(String, String), BTreeSet<&String>)| {
        let first = names.first().map_or("", |name| name);
        let who = match names.len() {
            1 => format!("`{first:.200}` needs"),
            count => format!("{count} tools, such as `{first:.200}`, need"),
        };
        Diagnostic::warning(format!("{who} {what}, which is missing")).with_fix(fix)
    };
    needing.into_iter().map(warning).collect()
}

/// The placements of credentials, one for each distinct `security`.
struct Security<'a> {
    given: &'a Given,
    spec: &'a Spec,
    schemes: Vec<Scheme>,
    known: HashMap<Option<Json>, Arc<Placement>>,
}

impl<'a> Security<'a> {
    fn new(setup: &'a Setup, spec: &'a Spec, schemes: Vec<Scheme>) -> Self {
        Self { given: &setup.given, spec, schemes, known: HashMap::new() }
    }

    fn placement(&mut self, operation: &Operation) -> Arc<Placement> {
        let own = operation.node.get("security");
        let place = || {
            let choices = own.or(self.spec.root.get("security")).and_then(Json::items);
            let schemes_of = |choice: Json| {
                let choice = choice.to_object().unwrap_or_default();
                let named = members(&choice)
                    .map(|(name, _)| self.schemes.iter().find(|it| it.name == name));
                named.flatten().collect()
            };
            let choices: Vec<_> = choices.into_iter().flatten().map(schemes_of).collect();
            Placement::of(self.given, &self.schemes, &choices).into()
        };
        self.known.entry(own.cloned()).or_insert_with(place).clone()
    }
}
