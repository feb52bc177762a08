//! The procedural macros of Terrane.
