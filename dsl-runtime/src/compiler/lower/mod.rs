//! Walks trees and facts, and builds the IR.

use super::{Source, ir};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn lower(source: &Source) -> Result<ir::Kernel> {
    Err(Error::new(ErrorKind::Internal, format!("`{}` cannot be lowered yet", source.body.name())))
}
