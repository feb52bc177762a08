//! The device suite: one executable that tests whichever device `TERRANE_DEVICE` names.
#![allow(
    clippy::manual_is_multiple_of,
    clippy::needless_range_loop,
    clippy::redundant_closure_call,
    clippy::suspicious_arithmetic_impl,
    clippy::while_immutable_condition,
    reason = "kernels are written for the construct that they test"
)]

#[macro_use]
mod harness;
#[macro_use]
mod std_oracle;

mod arrays;
mod checker;
mod compiler;
mod crates;
mod gpt2;
mod gradients;
mod language;
mod library;
mod macros;
mod maths;
mod regressions;
mod runtime;
mod simt;
mod staging;
mod std_integers;
mod std_iterators;
mod std_values;
mod tiles;

fn main() -> std::process::ExitCode {
    let topics = [
        arrays::tests(),
        checker::tests(),
        compiler::tests(),
        crates::tests(),
        gpt2::tests(),
        gradients::tests(),
        language::tests(),
        library::tests(),
        macros::tests(),
        maths::tests(),
        regressions::tests(),
        runtime::tests(),
        simt::tests(),
        staging::tests(),
        std_integers::tests(),
        std_iterators::tests(),
        std_values::tests(),
        tiles::tests(),
    ];
    harness::main(topics.into_iter().flatten().collect())
}
