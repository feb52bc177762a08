//! The host suite: the tests that need cargo or the sources.
