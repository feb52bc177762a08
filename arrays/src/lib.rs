//! Deferred arrays whose operations fuse into Terrane kernels.
#![warn(missing_docs)]
