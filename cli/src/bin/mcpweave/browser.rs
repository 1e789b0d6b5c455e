//! Opens an address in the user's browser.

use std::env;

/// Does nothing where there is no desktop, since a browser for the terminal would take it over.
pub(crate) fn open(url: String) {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(any(windows, target_os = "macos"))
        || ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"].iter().any(is_set)
    {
        // Use a thread, because this may block until the browser is closed.
        std::thread::spawn(move || webbrowser::open(&url));
    }
}
