//! Reading configs, through the public API.

mod cases;
