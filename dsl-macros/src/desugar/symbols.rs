//! A symbol in a quote's pattern, as an ordinary variable and a statement that ties the symbol to it.
//!
//! `let #sum = 0;` becomes `let __symbol0 = 0; __declare(slot_of(&__symbol0), slot_of(&__splice0));`.

use syn::visit_mut::{self, VisitMut};
use syn::{Pat, Stmt, parse_quote, parse_quote_spanned};

use crate::common::names;
use crate::parse::attributes;
use crate::parse::splices::{self, Splice, SpliceKind};

/// Rewrites the patterns of each `let`, `for` and closure, and marks the splices in them as declarations.
pub fn declare_symbols(block: &mut syn::Block, splices: &mut [Splice]) {
    Declarer { splices }.visit_block_mut(block);
}

struct Declarer<'a> {
    splices: &'a mut [Splice],
}

impl Declarer<'_> {
    /// Rewrites one pattern, and gives the statements that must follow it.
    fn rewrite(&mut self, pattern: &mut Pat) -> Vec<Stmt> {
        let mut renamer = Renamer { splices: self.splices, declarations: Vec::new() };
        renamer.visit_pat_mut(pattern);
        renamer.declarations
    }
}

impl VisitMut for Declarer<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        visit_mut::visit_block_mut(self, block);
        for mut statement in std::mem::take(&mut block.stmts) {
            let declarations = match &mut statement {
                Stmt::Local(local) => {
                    let cfgs = attributes::cfgs(&local.attrs);
                    let declarations = self.rewrite(&mut local.pat);
                    declarations.iter().map(|declaration| parse_quote!(#cfgs #declaration)).collect()
                }
                _ => Vec::new(),
            };
            block.stmts.push(statement);
            block.stmts.extend(declarations);
        }
    }

    fn visit_expr_for_loop_mut(&mut self, for_loop: &mut syn::ExprForLoop) {
        visit_mut::visit_expr_for_loop_mut(self, for_loop);
        let declarations = self.rewrite(&mut for_loop.pat);
        for_loop.body.stmts.splice(..0, declarations);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        visit_mut::visit_expr_closure_mut(self, closure);
        let declarations: Vec<Stmt> =
            closure.inputs.iter_mut().flat_map(|input| self.rewrite(input)).collect();
        if !declarations.is_empty() {
            let body = &closure.body;
            *closure.body = parse_quote!({ #(#declarations)* #body });
        }
    }
}

struct Renamer<'a> {
    splices: &'a mut [Splice],
    declarations: Vec<Stmt>,
}

impl VisitMut for Renamer<'_> {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        visit_mut::visit_pat_ident_mut(self, binding);
        let symbol = &binding.ident;
        let Some(index) = splices::index_of(symbol) else { return };
        self.splices[index as usize].kind = SpliceKind::Declaration;
        let span = symbol.span();
        let rt = names::rt_at(span);
        let variable = names::hidden_at(&format!("__symbol{index}"), span);
        self.declarations.push(parse_quote_spanned! {names::generated(span)=>
            #rt::quoted::__declare(#rt::quoted::slot_of(&#variable), #rt::quoted::slot_of(&#symbol));
        });
        binding.ident = variable;
    }
}
