//! Rewrites a symbol in a pattern to an ordinary variable, and a statement that declares the symbol as it.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt, parse_quote, parse_quote_spanned};

use super::splices::{self, Kind, Splice};
use crate::names;

pub struct Symbols<'a>(pub &'a mut [Splice]);

impl Symbols<'_> {
    fn declarations(&mut self, pattern: &mut Pat) -> Vec<Stmt> {
        struct Rename<'a>(&'a mut [Splice], Vec<Stmt>);

        impl VisitMut for Rename<'_> {
            fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
                visit_mut::visit_pat_ident_mut(self, binding);
                let Some(index) = splices::index_of(&binding.ident) else { return };
                self.0[index as usize].kind = Kind::Declaration;
                let (symbol, span) = (binding.ident.clone(), binding.ident.span());
                let (variable, rt) = (names::hidden(&format!("__symbol{index}"), span), names::rt_at(span));
                self.1.push(parse_quote_spanned! {names::generated(span)=>
                    #rt::quoted::__declare(#rt::quoted::slot_of(&#variable), #rt::quoted::slot_of(&#symbol));
                });
                binding.ident = variable;
            }
        }

        let mut rename = Rename(self.0, Vec::new());
        rename.visit_pat_mut(pattern);
        rename.1
    }
}

impl VisitMut for Symbols<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        visit_mut::visit_block_mut(self, block);
        for mut statement in std::mem::take(&mut block.stmts) {
            let declarations = match &mut statement {
                Stmt::Local(local) => self.declarations(&mut local.pat),
                _ => Vec::new(),
            };
            block.stmts.extend([statement].into_iter().chain(declarations));
        }
    }

    fn visit_expr_for_loop_mut(&mut self, each: &mut syn::ExprForLoop) {
        visit_mut::visit_expr_for_loop_mut(self, each);
        each.body.stmts.splice(..0, self.declarations(&mut each.pat));
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        visit_mut::visit_expr_closure_mut(self, closure);
        let declarations: Vec<Stmt> =
            closure.inputs.iter_mut().flat_map(|input| self.declarations(input)).collect();
        if !declarations.is_empty() {
            let body: &Expr = &closure.body;
            *closure.body = parse_quote!({ #(#declarations)* #body });
        }
    }
}
