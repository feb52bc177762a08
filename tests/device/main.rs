//! The device suite: one executable that tests whichever device `TERRANE_DEVICE` names.

#[macro_use]
mod harness;
#[macro_use]
mod std_oracle;

mod checker;
mod compiler;
mod maths;
mod regressions;
mod runtime;
mod simt;
mod language;
mod staging;
mod std_integers;
mod std_iterators;
mod std_values;

fn main() -> std::process::ExitCode {
    // One line for each topic, so that rustfmt keeps the list easy to merge.
    let mut topics = Vec::new();
    topics.extend(checker::tests());
    topics.extend(compiler::tests());
    topics.extend(regressions::tests());
    topics.extend(runtime::tests());
    topics.extend(maths::tests());
    topics.extend(staging::tests());
    topics.extend(simt::tests());
    topics.extend(language::tests());
    topics.extend(std_integers::tests());
    topics.extend(std_iterators::tests());
    topics.extend(std_values::tests());
    harness::main(topics)
}
