//! Kernels that are written a block at a time, on tiles of matrices.

mod block;
mod element;
mod engine;
mod matrix;
mod pipeline;
mod product;
mod reduce;
mod registers;
mod shared;
mod store;
mod vectors;
mod window;

pub use block::{in_turns, uniform};
pub use element::{Element, Factor, Tf32, is_tf32};
pub use engine::MOST_COORDINATE;
pub use matrix::{Geometry, Tiles, TilesMut};
pub use pipeline::{Pipeline, Windows};
pub use product::{LeftOperand, RightOperand};
pub use registers::Tile;
pub use shared::{SharedTile, SharedView};
pub use store::WindowMut;
pub use vectors::{PerColumn, PerRow};
pub use window::Window;

/// Tiles lie in shared memory in rows of this many bytes, and the copy engine moves that width at once.
pub const LINE_BYTES: usize = 128;
/// The rows of a tile that each warp holds.
pub const WARP_ROWS: usize = 16;
