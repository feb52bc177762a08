//! The macros that kernels know by name, and the syntax of their arguments.

#[derive(Clone, Copy, PartialEq)]
pub enum KnownMacro {
    /// It expands to a constant, which the host computes.
    Constant,
    /// It takes so many expressions, and then a format and its arguments.
    Format {
        after: usize,
    },
    /// It takes a list of expressions.
    List,
    Matches,
    Ptx,
    CompileError,
    /// One of std's that no kernel can use.
    Refused,
}

impl KnownMacro {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "cfg" | "line" | "column" | "file" | "module_path" | "stringify" | "concat" | "env"
            | "option_env" | "include_bytes" | "include_str" | "offset_of" => Self::Constant,
            "print" | "println" | "eprint" | "eprintln" | "panic" | "unreachable" | "todo"
            | "unimplemented" => Self::Format { after: 0 },
            "assert" | "debug_assert" => Self::Format { after: 1 },
            "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" => Self::Format { after: 2 },
            "dbg" | "printf" => Self::List,
            "matches" => Self::Matches,
            "ptx" => Self::Ptx,
            "vec" | "format" | "format_args" | "write" | "writeln" | "include" | "thread_local"
            | "addr_of" | "addr_of_mut" => Self::Refused,
            "compile_error" => Self::CompileError,
            _ => return None,
        })
    }
}
