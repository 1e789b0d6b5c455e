//! Forms and their controls. `assets/forms.js` sends a form as JSON, as its `data-` attributes say.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use maud::{Markup, Render, html};
use serde_json::Value;

use super::{address::Address, text::prose};

/// In the address of the next page, the script replaces this with what was typed as the `name`.
pub(crate) const NAME_FIELD: &str = ":name";

/// A form that makes one request. If that returns HTML, it goes into the page's result area.
pub(crate) struct Form {
    method: &'static str,
    url: Address,
    fixed: Option<Value>,
    question: Option<String>,
    done: Option<String>,
    then: Option<Address>,
}

impl Form {
    pub(crate) fn new(method: &'static str, url: Address) -> Self {
        Self { method, url, fixed: None, question: None, done: None, then: None }
    }

    /// Sets the part of the body that no control gives.
    pub(crate) fn sending(self, fixed: Value) -> Self {
        Self { fixed: Some(fixed), ..self }
    }

    /// Sets the question to ask first.
    pub(crate) fn asking(self, question: impl Into<Option<String>>) -> Self {
        Self { question: question.into(), ..self }
    }

    /// Sets what to say after a success.
    pub(crate) fn saying(self, done: impl Into<String>) -> Self {
        Self { done: Some(done.into()), ..self }
    }

    /// Sets the page to go to after a success.
    pub(crate) fn then(self, page: Address) -> Self {
        Self { then: Some(page), ..self }
    }

    /// Renders the form around its `fields`, with a place for errors and then its `buttons`.
    pub(crate) fn with_fields(self, id: &str, fields: Markup, buttons: Markup) -> Markup {
        self.around(
            id,
            "fields",
            html! {
                (fields)
                p.error data-error role="alert" {}
                div.row { (buttons) }
            },
        )
    }

    /// Renders the form as one button.
    pub(crate) fn button(self, action: Action<'_>) -> Markup {
        // With an id, a live update moves the button with its row, and does not reuse it for another.
        let identity = (self.method, self.url.render().0, action.subject());
        let id = BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
        self.around(&format!("action-{id:x}"), "action", action.render())
    }

    fn around(self, id: &str, class: &str, content: Markup) -> Markup {
        html! {
            form id=(id) class=(class) novalidate autocomplete="off" data-method=(self.method) data-url=(self.url)
                data-body=[self.fixed.map(|it| it.to_string())] data-question=[self.question]
                data-done=[self.done] data-then=[self.then] { (content) }
        }
    }
}

/// The one button of a form. Where a row has one, its last text says what the row is to a screen reader.
pub(crate) enum Action<'a> {
    Primary(&'a str),
    Plain(&'a str),
    Danger(&'a str),
    InRow(&'a str, &'a str),
    DangerInRow(&'a str, &'a str),
    Switch(bool, &'a str),
    Tick(bool, &'a str),
}

impl Action<'_> {
    fn subject(&self) -> &str {
        match self {
            Self::Primary(text)
            | Self::Plain(text)
            | Self::Danger(text)
            | Self::InRow(_, text)
            | Self::DangerInRow(_, text)
            | Self::Switch(_, text)
            | Self::Tick(_, text) => text,
        }
    }
}

impl Render for Action<'_> {
    fn render(&self) -> Markup {
        let state = |is_on| if is_on { "true" } else { "false" };
        html! {
            @match *self {
                Self::Primary(label) => button.primary { (label) },
                Self::Plain(label) => button { (label) },
                Self::Danger(label) => button.danger { (label) },
                Self::InRow(label, row) => button.small aria-label={ (label) " " (row) } { (label) },
                Self::DangerInRow(label, row) => button.small.danger aria-label={ (label) " " (row) } { (label) },
                Self::Switch(is_on, row) => button.switch role="switch" aria-checked=(state(is_on)) aria-label=(row) {},
                Self::Tick(is_on, row) => button.tick role="checkbox" aria-checked=(state(is_on)) aria-label=(row) {},
            }
        }
    }
}

/// A labelled control that gives one member of a form's body. An empty one gives none.
#[derive(Default)]
pub(crate) struct Field<'a> {
    /// Unique in the page.
    pub(crate) id: &'a str,
    pub(crate) key: &'a str,
    /// The member of the body that it goes into, if not the body itself.
    pub(crate) group: Option<&'a str>,
    pub(crate) label: &'a str,
    pub(crate) hint: &'a str,
    pub(crate) placeholder: &'a str,
    pub(crate) value: &'a str,
    pub(crate) is_required: bool,
    /// How the script reads it, if not as a string: `number` or `json`.
    pub(crate) kind: Option<&'a str>,
    /// The height of a text area, or 0 for a one-line input.
    pub(crate) rows: usize,
    pub(crate) is_secret: bool,
    /// The values and labels of a menu.
    pub(crate) choices: &'a [(String, String)],
}

impl<'a> Field<'a> {
    pub(crate) fn new(key: &'a str, label: &'a str) -> Self {
        Self { id: key, key, label, ..Self::default() }
    }

    pub(crate) fn required(key: &'a str, label: &'a str) -> Self {
        Self { is_required: true, ..Self::new(key, label) }
    }
}

impl Render for Field<'_> {
    fn render(&self) -> Markup {
        let Self { key, group, kind, is_required, placeholder, value, .. } = *self;
        let id = format!("field-{}", self.id);
        let notes = format!("{id}-hint {id}-error");
        html! {
            div.field {
                label for=(id) { (self.label) @if !is_required && (self.choices.is_empty() || group.is_some()) { " " span.muted { "optional" } } }
                @if !self.choices.is_empty() {
                    select id=(id) data-key=(key) data-group=[group] data-kind=[kind] required[is_required] aria-describedby=(notes) {
                        @for (choice, label) in self.choices {
                            option value=(choice) selected[choice == value] { (label) }
                        }
                    }
                } @else if self.rows > 0 {
                    textarea id=(id) data-key=(key) data-group=[group] data-kind=[kind] required[is_required] aria-describedby=(notes)
                        class=[self.is_secret.then_some("secret")] rows=(self.rows) placeholder=(placeholder) spellcheck="false" { (value) }
                } @else {
                    input id=(id) data-key=(key) data-group=[group] data-kind=[kind] required[is_required] aria-describedby=(notes)
                        type=(if self.is_secret { "password" } else { "text" }) value=(value) placeholder=(placeholder)
                        spellcheck="false" autocapitalize="off" autocomplete=(if self.is_secret { "new-password" } else { "off" });
                }
                p.hint id={ (id) "-hint" } { (prose(self.hint)) }
                p.error id={ (id) "-error" } data-error role="alert" {}
            }
        }
    }
}

/// A control that gives `true` or `false`.
pub(crate) fn checkbox(key: &str, label: &str, is_checked: bool) -> Markup {
    html! {
        div.field {
            label.choice { input type="checkbox" data-key=(key) checked[is_checked]; (label) }
            p.error data-error role="alert" {}
        }
    }
}

/// The controls whose values make up a page's query. The page follows them as they change.
#[derive(Default)]
pub(crate) struct Filters(Vec<Markup>);

impl Filters {
    pub(crate) fn text(mut self, name: &str, label: &str, value: Option<&str>) -> Self {
        self.0.push(html! {
            input type="search" id={ "filter-" (name) } name=(name) value=[value] aria-label=(label) placeholder=(label) spellcheck="false";
        });
        self
    }

    /// Adds a menu. A `value` that is none of the `choices` is added to them, so that it is not hidden.
    pub(crate) fn menu(
        mut self,
        name: &str,
        label: &str,
        value: Option<&str>,
        choices: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Self {
        let is_listed = choices.iter().any(|(choice, _)| Some(choice.as_ref()) == value);
        self.0.push(html! {
            select id={ "filter-" (name) } name=(name) aria-label=(label) {
                @for (choice, label) in choices {
                    option value=(choice.as_ref()) selected[Some(choice.as_ref()) == value] { (label.as_ref()) }
                }
                @if let Some(value) = value.filter(|_| !is_listed) { option value=(value) selected { (value) } }
            }
        });
        self
    }
}

impl Render for Filters {
    fn render(&self) -> Markup {
        html! {
            @if !self.0.is_empty() {
                form #filters data-filters role="search" autocomplete="off" { @for control in &self.0 { (control) } }
            }
        }
    }
}
