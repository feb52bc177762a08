//! Sends a kernel's calls of `vprintf` to its stream's print buffer.
//!
//! The driver's own buffer overwrites its oldest text and never says so, and it cannot be resized once any
//! library in the process has printed. The PTX is changed only as it is loaded. So that covers stored
//! bundles, and code that is exported to another language keeps the driver's `vprintf`.
//!
//! A record needs the kernel's first two parameters. So each function that leads to `vprintf` is given two more.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::abi::with_layout;
use crate::compiler::patch::functions::{PtxCall, PtxFunction, is_in_name, split_functions};

const VPRINTF: &str = "vprintf";
/// What a function other than the entry calls the two words of the header.
const ADDED_PARAMETERS: [&str; 2] = ["terrane$given_reports", "terrane$given_launch"];

/// The PTX with the calls that `entry` leads to redirected, if there are any.
pub(super) fn redirect(ptx: &str, entry: &str) -> Option<String> {
    if !ptx.lines().any(|line| line.starts_with(".extern") && line.contains(VPRINTF)) {
        return None;
    }
    let (preamble, functions) = split_functions(ptx);
    let printing = printing_functions(ptx, &functions, entry);
    if !printing.contains(entry) {
        return None;
    }
    let mut redirected = preamble.to_owned() + &with_layout(include_str!("printf.ptx"));
    for function in &functions {
        if function.name != VPRINTF && printing.contains(function.name) {
            write_redirected(&mut redirected, function, &printing);
        } else {
            redirected += function.text;
        }
    }
    Some(redirected)
}

/// `vprintf`, and the functions that lead to it and can be given the header.
///
/// A linked module's own kernel has no header to pass on, nor has a function that is called through a pointer. Those,
/// and what they call, keep the driver's `vprintf`.
fn printing_functions<'a>(ptx: &'a str, functions: &[PtxFunction<'a>], entry: &str) -> FxHashSet<&'a str> {
    let mut callees = Edges::default();
    let mut callers = Edges::default();
    for function in functions {
        for call in function.calls() {
            callees.entry(function.name).or_default().push(call.callee);
            callers.entry(call.callee).or_default().push(function.name);
        }
    }
    let other_kernels = functions.iter().filter(|function| function.is_entry && function.name != entry);
    let unchangeable = other_kernels.map(|function| function.name).chain(addresses_taken(ptx));
    let unchangeable = closure(unchangeable.filter(|&name| name != entry).collect(), &callees);
    for names in callers.values_mut() {
        names.retain(|name| !unchangeable.contains(name));
    }
    closure(vec![VPRINTF], &callers)
}

type Edges<'a> = FxHashMap<&'a str, Vec<&'a str>>;

/// These names, and all that the edges lead to from them.
fn closure<'a>(mut pending: Vec<&'a str>, edges: &Edges<'a>) -> FxHashSet<&'a str> {
    let mut reached = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            pending.extend(edges.get(name).into_iter().flatten());
        }
    }
    reached
}

/// The names that are moved into a register, or are in a variable's initial value.
fn addresses_taken(ptx: &str) -> impl Iterator<Item = &str> {
    let values = ptx.lines().filter_map(|line| {
        let separator = if line.trim_start().starts_with("mov.") { "," } else { " = " };
        Some(line.split_once(separator)?.1)
    });
    let words = values.flat_map(|value| value.split(|letter| !is_in_name(letter)));
    words.filter(|word| !word.starts_with(|first: char| first == '%' || first.is_ascii_digit()))
}

fn write_redirected(output: &mut String, function: &PtxFunction, printing: &FxHashSet<&str>) {
    let text = function.text;
    let mut written = 0;
    let header = if function.is_entry {
        [0, 1].map(|index| format!("{}_param_{index}", function.name))
    } else {
        let after_name = text[function.name_end..].trim_start();
        let own_parameters = after_name.strip_prefix('(').unwrap_or(after_name);
        let comma = if own_parameters.trim_start().starts_with(')') { "" } else { "," };
        let [reports, launch] = ADDED_PARAMETERS;
        *output += &text[..function.name_end];
        *output += &format!("(.param .b64 {reports}, .param .b64 {launch}{comma}");
        written = text.len() - own_parameters.len();
        ADDED_PARAMETERS.map(str::to_owned)
    };
    for call in function.calls().filter(|call| printing.contains(call.callee)) {
        *output += &text[written..call.span.start];
        *output += &call_with_header(&call, &header);
        written = call.span.end;
    }
    *output += &text[written..];
}

/// What replaces a call: it passes these two of the caller's parameters before its own arguments.
fn call_with_header(call: &PtxCall, [reports, launch]: &[String; 2]) -> String {
    let result = call.result.map(|result| format!("({result}), ")).unwrap_or_default();
    let callee = if call.callee == VPRINTF { "terrane$printf" } else { call.callee };
    let arguments = call.arguments;
    let comma = if arguments.is_empty() { "" } else { ", " };
    format!(
        ".reg .b64 %terrane$word;
	.param .b64 terrane$reports;
	ld.param.b64 %terrane$word, [{reports}];
	st.param.b64 [terrane$reports], %terrane$word;
	.param .b64 terrane$launch;
	ld.param.b64 %terrane$word, [{launch}];
	st.param.b64 [terrane$launch], %terrane$word;
	call {result}{callee}, (terrane$reports, terrane$launch{comma}{arguments})"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(call: &str) -> String {
        format!(".extern .func (.param .b32 r) vprintf\n(\n)\n;\n.visible .entry say(\n)\n{{\n{call}\n}}\n")
    }

    #[test]
    fn the_calls_of_old_and_new_llvm_are_redirected() {
        let old = "call.uni (retval0), \n\tvprintf, \n\t(\n\tparam0, \n\tparam1\n\t);";
        let new = "call.uni (retval0), vprintf, (param0, param1);";
        let ptx = redirect(&module(&[old, new].join("\n")), "say").unwrap();
        assert_eq!(
            ptx.matches("call (retval0), terrane$printf, (terrane$reports, terrane$launch, ").count(),
            2
        );
        assert!(!ptx.contains("call.uni") && !ptx.contains("PRINT_USED"), "{ptx}");
    }

    #[test]
    fn the_name_alone_is_no_call() {
        assert_eq!(redirect(&module("// vprintf, (\nld.param.b64 %rd1, [my_vprintf];"), "say"), None);
    }

    /// `outer` is declared before it is defined. It calls `inner`, which prints, and `quiet`, which does not.
    fn with_functions(in_entry: &str) -> String {
        module(in_entry).replace(
            ".visible .entry",
            ".func outer\n()\n;\n\
             .func  (.param .b32 func_retval0) inner(\n\t.param .b64 inner_param_0\n)\n{\n\
             call.uni (retval0), vprintf, (param0, param1);\n}\n\
             .func quiet()\n{\n}\n\
             .func outer()\n{\n{ // callseq 1, 0\ncall.uni (retval0), inner, (param0);\n}\ncall.uni quiet, ();\n}\n\
             .visible .entry",
        )
    }

    #[test]
    fn the_header_is_passed_down_to_a_function_that_prints() {
        let ptx = redirect(&with_functions("call.uni \n\touter, \n\t(\n\t);"), "say").unwrap();
        let added = "(.param .b64 terrane$given_reports, .param .b64 terrane$given_launch";
        for (text, count) in [
            (&*format!(".func outer{added})"), 2),
            (&format!("inner{added},\n\t.param .b64 inner_param_0"), 1),
            ("call outer, (terrane$reports, terrane$launch);", 1),
            ("call (retval0), inner, (terrane$reports, terrane$launch, param0);", 1),
            ("terrane$printf, (terrane$reports, terrane$launch, param0, param1);", 1),
            ("[say_param_1]", 1),
            ("[terrane$given_launch]", 2),
            (".func quiet()", 1),
            ("call.uni quiet, ();", 1),
        ] {
            assert_eq!(ptx.matches(text).count(), count, "{text} in {ptx}");
        }
    }

    #[test]
    fn a_function_whose_address_is_taken_keeps_its_parameters() {
        let calls =
            "mov.b64 %rd1, outer;\ncall.uni outer, ();\ncall.uni (retval0), vprintf, (param0, param1);";
        let ptx = redirect(&with_functions(calls), "say").unwrap();
        assert!(!ptx.contains("terrane$given") && ptx.contains("call.uni outer, ();"), "{ptx}");
        assert_eq!(ptx.matches(", vprintf, ").count(), 1);
    }
}
