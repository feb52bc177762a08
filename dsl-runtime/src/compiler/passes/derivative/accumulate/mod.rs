use super::interface::Parameters;
use crate::compiler::input::Derivative;
use crate::compiler::ir::Function;
pub(super) fn avoid_atomics(function: Function, _d: &Derivative, _p: &mut Parameters, _w: bool) -> Function {
    function
}
