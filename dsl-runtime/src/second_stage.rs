//! What the macros write while they ask rustc about the `cfg`s and the macros in a body.

/// The value of a question once all are answered.
pub struct Answered;

#[diagnostic::on_unimplemented(
    message = "kernels cannot look inside this macro: mark its definition with `#[device]`",
    label = "this macro is not marked"
)]
pub trait FromMarkedMacro {}

#[diagnostic::do_not_recommend]
impl FromMarkedMacro for Answered {}

/// Refuses what an unmarked macro gives if it takes any tokens at all, and so the question too.
pub fn from_marked_macro<T: FromMarkedMacro>(_answer: T) -> Answered {
    Answered
}
