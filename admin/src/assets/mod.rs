//! The files that the pages load. They are the same for everyone, so they need no credential.

use axum::{
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};

const STYLES: &str = concat!(
    include_str!("theme.css"),
    include_str!("layout.css"),
    include_str!("controls.css"),
    include_str!("views.css")
);
const SCRIPT: &str = "text/javascript; charset=utf-8";

pub(crate) fn at(path: &str) -> Option<Response> {
    let (content_type, text) = match path.strip_prefix("/ui/assets/")? {
        "style.css" => ("text/css; charset=utf-8", STYLES),
        "icon.svg" => ("image/svg+xml", include_str!("icon.svg")),
        "idiomorph.min.js" => (SCRIPT, include_str!("idiomorph.min.js")),
        "dom.js" => (SCRIPT, include_str!("dom.js")),
        "forms.js" => (SCRIPT, include_str!("forms.js")),
        "main.js" => (SCRIPT, include_str!("main.js")),
        "pages.js" => (SCRIPT, include_str!("pages.js")),
        "session.js" => (SCRIPT, include_str!("session.js")),
        _ => return None,
    };
    Some(([(CONTENT_TYPE, content_type)], text).into_response())
}
