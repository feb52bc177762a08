//! From a kernel's twin to PTX or machine code. Reads only `tree`, and never touches a device.

pub(crate) mod abi;
pub(crate) mod ir;
mod lower;
pub(crate) mod site;

use crate::tree::Body;

/// Everything that shapes a kernel's code, before a launch is known.
#[derive(Clone)]
pub(crate) struct Source {
    pub body: Body,
}
