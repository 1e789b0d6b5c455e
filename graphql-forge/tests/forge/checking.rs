use mcpweave_fixture::{ApiReply, GraphqlApi};

use super::support::{Folder, assert_has, quiet_api};

#[tokio::test]
async fn each_fault_of_an_operation_has_its_place_and_a_fix() {
    let api = quiet_api().await;
    for (operation, column, fix) in [
        ("{ orders { totalCont } }", 12, "did you mean `totalCount`?"),
        ("{ orders { nothing } }", 12, "use one of `totalCount`, `pageInfo`, `edges`"),
        ("{ orders(frist: 1) { totalCount } }", 10, "did you mean `first`?"),
        ("{ orders(states: [OPN]) { totalCount } }", 19, "did you mean `OPEN`?"),
        ("{ orders(filter: {nme: 1}) { totalCount } }", 24, "did you mean `name`?"),
        ("query ($f: Fliter) { orders(filter: $f) { totalCount } }", 8, "did you mean `Filter`?"),
        ("{ node(id: 1) { ... on Ordr { id } } }", 24, "did you mean `Order`?"),
        ("{ orders(first: $n) { totalCount } }", 17, "declare it after the operation's name"),
        ("query ($id: ID!) { node(id: $di) { id } }", 29, "did you mean `id`?"),
        ("query ($n: Int) { ship }", 8, "use it, or remove it"),
        ("query ($n: ID) { orders(first: $n) { totalCount } }", 25, "the argument's type"),
        ("{ node { id } }", 3, "pass it, from a variable or as a value"),
        ("{ orders(filter: {span: {}}) { totalCount } }", 25, "give it a value"),
        (
            "query ($d: Date) { orders(filter: {span: {from: $d}}) { totalCount } }",
            49,
            "as `Date!`",
        ),
        ("query ($s: [String]) { orders(filter: {name: $s}) { totalCount } }", 46, "as `String`"),
        ("query ($s: State) { orders(states: [$s]) { totalCount } }", 37, "as `State!`"),
        ("query ($id: ID) { customer(key: {id: $id}) { id } }", 38, "as `ID!`"),
        ("{ customer(key: {id: 1, email: \"\"}) { id } }", 17, "give one, which is not null"),
        ("{ orders(above: {a: $n}) { totalCount } }", 21, "declare it after the operation's name"),
        ("{ orders(filter: {name: null, name: null}) { totalCount } }", 18, "keep one"),
        ("{ ...F } fragment F on Query { ship } fragment F on Query { forge }", 48, "keep one"),
        ("{ orders }", 3, "choose its fields, in braces"),
        ("{ ship { id } }", 3, "remove its braces"),
        ("{ orders(first: 1, first: 2) { totalCount } }", 20, "keep one"),
        ("{ a: ship a: forge }", 11, "give one of them an alias"),
        ("{ ...Gone }", 6, "define it here, or in a .graphql file of this folder"),
        ("subscription { ship }", 1, "use a query"),
        ("{ ship ) }", 8, "expected R_CURLY, got )"),
    ] {
        let yaml = format!("name: a\nquery: |\n  # a ship {{\n  {operation}\n");
        let folder =
            Folder::shop(&api, "").with("a.yaml", yaml).with("b.graphql", format!("\n{operation}"));
        let findings = folder.findings().await;
        for place in
            [format!("error: a.yaml:4:{}: ", column + 2), format!("error: b.graphql:2:{column}: ")]
        {
            let is_it = |finding: &String| finding.starts_with(&place) && finding.ends_with(fix);
            assert!(findings.iter().any(is_it), "{operation}: {place}{fix}: {findings:#?}");
        }
        assert_eq!(folder.open().await.names(), [""; 0]);
    }
}

#[tokio::test]
async fn each_fault_of_a_tool_file_has_its_line_and_a_fix() {
    let api = quiet_api().await;
    for (line, severity, words) in [
        ("descripton: x", "warning", "did you mean `description`?"),
        ("output: ton", "warning", "did you mean `toon`?"),
        ("annotations: {readonlyHint: true}", "warning", "did you mean `readOnlyHint`?"),
        ("annotations: {readOnlyHint: maybe}", "error", "must be true or false"),
        ("inputs: [{name: di, type: string}]", "warning", "did you mean `id`?"),
        ("inputs: [{name: id}, {name: id}]", "warning", "listed twice"),
        ("inputs: [{name: id, type: strng}]", "error", "did you mean `string`?"),
        ("inputs: [{name: id, type: boolean}]", "warning", "the variable is `ID!`"),
        ("select: node.di", "error", "did you mean `id`?"),
        ("paginate: 0", "error", "the most pages"),
        ("paginate: true", "error", "finds no connection"),
        ("resource: 'shop://{di}'", "error", "did you mean `id`?"),
        ("resource: 'shop://all'", "error", "add `{id}`"),
        ("resource: 'shop://{id}{id}'", "error", "text between the names"),
        ("name: b", "error", "`name`"),
    ] {
        let yaml =
            format!("name: a\nquery: 'query ($id: ID!) {{ node(id: $id) {{ id }} }}'\n{line}");
        let findings = Folder::shop(&api, "").with("a.yaml", yaml).findings().await;
        assert_eq!(findings.len(), 1, "{line}: {findings:?}");
        assert_has(&findings[0], &[&format!("{severity}: a.yaml:3:"), words]);
    }
}

#[tokio::test]
async fn settings_that_cannot_work_say_why() {
    let api = quiet_api().await;
    for (line, words) in [
        ("timeout: soon", &["forge.yaml:2:", "`500ms`"][..]),
        ("timeout: 0", &["forge.yaml:2:", "above 0"]),
        ("headers: {A: '${FORGE_UNSET}'}", &["forge.yaml:2:", "`FORGE_UNSET`"]),
        ("headers: {'A B': x}", &["forge.yaml:2:", "name of a header"]),
        ("scalars: {Money: cents}", &["forge.yaml:2:", "`integer`"]),
        ("scalars: {Money: {type: strnig}}", &["forge.yaml:2:", "`string`"]),
        ("scalars: {Mony: number}\nschema: good.sdl", &["forge.yaml:2:", "did you mean `Money`?"]),
        ("schema: noted.json", &["noted.json", "not the result of an introspection"]),
        ("schema: gone.graphql", &["gone.graphql", "`introspect`"]),
        ("schema: bad.sdl", &["bad.sdl:2:", "syntax error"]),
        ("schema: bad.json", &["bad.json", "no `__schema`"]),
    ] {
        let folder = Folder::new(&api, line)
            .with("bad.sdl", "\ntype Query {")
            .with("bad.json", "{}")
            .with("noted.json", "// saved\n{}")
            .with("good.sdl", "scalar Money type Query { a: Money }");
        assert_has(&folder.findings().await.join("\n"), words);
    }
    let folder = Folder::new(&api, "").with("forge.yaml", "name: x\nurl: example.com");
    assert_has(&folder.findings().await[0], &["forge.yaml:2:", "`https://`"]);

    let closed = r#"{"errors": [{"message": "introspection is off"}]}"#;
    let api = GraphqlApi::start(move |_, _| ApiReply::status(400, closed)).await;
    let findings = Folder::new(&api, "schema: introspect").findings().await;
    assert_has(&findings[0], &["introspection is off", "set `schema` to a file"]);
    for (status, fix) in [(401, "check `token_command` and `headers`"), (503, "try again later")] {
        let api = GraphqlApi::start(move |_, _| ApiReply::status(status, "")).await;
        assert_has(&Folder::new(&api, "schema: introspect").findings().await[0], &[fix]);
    }
}

#[tokio::test]
async fn a_fault_in_a_shared_fragment_is_reported_once_in_its_own_file() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "")
        .with("a.graphql", "query a { ...F } query b { ...F } query c { ship }")
        .with("f.graphql", "fragment F on Query {\n  shp\n}");
    let expected =
        "error: f.graphql:2:3: type `Query` does not have a field `shp`; did you mean `ship`?";
    assert_eq!(folder.findings().await, [expected]);
    assert_eq!(folder.open().await.names(), ["c"]);
}

#[tokio::test]
async fn clashes_cycles_and_limits_are_reported() {
    let api = quiet_api().await;
    let folder = Folder::new(&api, "")
        .with("a.graphql", "query a { first } fragment F on Q { x }")
        .with("b.graphql", "query a { second } fragment F on Q { y }")
        .with("c.graphql", "{ ...F }")
        .with("d.graphql", "{ ...D } fragment D on Q { ...D }")
        .with("e.graphql", "{ a ".repeat(10_000))
        .with("f.graphql", " ".repeat(8 * 1024 * 1024 + 1))
        .with("g.yaml", "name: g\nquery: 'query x { a } query y { b }'");
    let expected =
        ["from a.graphql", "differing", "itself", "limit of 64", "limit of 8 MiB", "2 operations"];
    let findings = folder.findings().await;
    assert_eq!(findings.len(), expected.len(), "{findings:#?}");
    findings.iter().zip(expected).for_each(|(finding, words)| assert_has(finding, &[words]));

    folder.open().await.text("a", "{}").await;
    assert_eq!(api.last().string("/query").unwrap(), "query a { second }");
}

#[tokio::test]
async fn a_fragment_that_nothing_uses_is_checked_too() {
    let api = quiet_api().await;
    let folder = Folder::shop(&api, "").with("f.graphql", "fragment F on Order { totl ...G }");
    assert_has(&folder.findings().await.concat(), &["f.graphql:1:23", "did you mean `total`?"]);
}

#[tokio::test]
async fn a_default_lets_an_optional_variable_fill_a_required_field() {
    let api = quiet_api().await;
    let operation = "query ($d: Date = 1, $n: Int) { orders(filter: {span: {from: $d, days: $n}}) { totalCount } }";
    assert_eq!(Folder::shop(&api, "").with("t.graphql", operation).findings().await, [""; 0]);
}
