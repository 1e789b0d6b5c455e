//! Which tools a query finds.

use mcpweave_search::{Index, Tool};

fn tools() -> Vec<Tool<'static>> {
    let tool = |service, name, description: &'static str| {
        let mut tool = Tool::new(name, description);
        tool.service = service;
        tool
    };
    let (mut by_schema, mut by_purpose) = (tool("shop", "t3", ""), tool("g", "t4", ""));
    by_schema.input_schema = r#"{"properties": {"isbn": {"description": "As on its barcode"}}}"#;
    by_purpose.service_purpose = "Our greenhouse's sensors";
    vec![
        tool("office", "listOpenInvoices", ""),
        tool("office", "delete_calendar_entry", "Takes it out for good."),
        tool("office", "t1", "查询城市的天气和紫外线指数"),
        tool("office", "t2", "Plans a journey by train. Call `t1` first."),
        tool(
            "office",
            "noise",
            "Says something about an entry, at length, and without being about anything else.",
        ),
        by_schema,
        by_purpose,
    ]
}

fn found(query: &str, limit: usize) -> Vec<&'static str> {
    let positions = Index::build(tools()).search(query, limit);
    positions.into_iter().map(|position| tools()[position].name).collect()
}

#[test]
fn a_tool_is_found_however_it_is_asked_for() {
    for (query, tool) in [
        ("listing the invoice that is open", "listOpenInvoices"),
        ("deleteCalendarEntries", "delete_calendar_entry"),
        ("remove an entry", "delete_calendar_entry"),
        ("my calender", "delete_calendar_entry"),
        ("紫外线", "t1"),
        ("weather in a city", "t1"),
        ("火车", "t2"),
        ("ISBN", "t3"),
        ("barcodes", "t3"),
        ("shop", "t3"),
        ("greenhouse", "t4"),
    ] {
        assert_eq!(found(query, 1), [tool], "{query}");
    }
}

#[test]
fn a_tool_that_a_match_mentions_follows_it() {
    assert_eq!(found("railway", usize::MAX), ["t2", "t1"]);
}

#[test]
fn nothing_is_found_without_a_word_in_common_or_without_tools() {
    assert!(found("xylophone ?!", 5).is_empty());
    assert!(found("", 5).is_empty());
    assert!(Index::build([]).search("weather", 5).is_empty());
}
