//! The walk over a block's statements, among which macros are defined, imported and called.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::Parser;
use syn::visit::Visit;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Item, Stmt};

use super::calls::stop_at;
use super::host_code::{for_rustc, without_marks};
use super::{Preprocessor, Stop};
use crate::common::{names, tokens};
use crate::environment::command_line;
use crate::macro_rules::MacroRules;
use crate::resolve;

impl Preprocessor<'_> {
    pub(super) fn block(&mut self, block: &mut Block) {
        let outer_checks = std::mem::take(&mut self.checks);
        let written = std::mem::take(&mut block.stmts);
        self.in_scope(|this| this.statements(written, true, &mut block.stmts));
        self.checks = outer_checks;
        drop_unused_definitions(&mut block.stmts);
    }

    /// Adds the statements to `output`. They are a whole block, or else the expansion of a statement.
    fn statements(&mut self, mut statements: Vec<Stmt>, is_block: bool, output: &mut Vec<Stmt>) {
        statements.retain_mut(|statement| match statement {
            Stmt::Item(item) => self.is_kept(item),
            _ => self.conditions.keeps_node(|finder| finder.visit_stmt_mut(statement)),
        });
        // An item is in scope in all of its block.
        for statement in &statements {
            if let Stmt::Item(item @ (Item::ExternCrate(_) | Item::Mod(_) | Item::Use(_))) = statement
                && let Ok(item) = syn::parse2(without_marks(item.to_token_stream()))
            {
                self.ribs.add_item(&item);
                if let Item::Use(import) = &item
                    && self.depth > 0
                {
                    resolve::add_expanded_import(import);
                }
            }
        }
        let count = statements.len();
        for (index, statement) in statements.into_iter().enumerate() {
            let is_last = index + 1 == count;
            match statement {
                // At the end of an expansion, a call with no semicolon is a statement too.
                Stmt::Expr(Expr::Macro(call), None) if is_last && !is_block => {
                    self.statement_call(
                        syn::StmtMacro { attrs: call.attrs, mac: call.mac, semi_token: None },
                        output,
                    );
                }
                Stmt::Macro(call) => self.statement_call(call, output),
                Stmt::Item(item) => output.push(Stmt::Item(self.item(item))),
                mut statement => {
                    self.visit_stmt_mut(&mut statement);
                    self.add_checks(output);
                    output.push(statement);
                }
            }
            // An expression that ended an expansion, or that one replaced, may now need a semicolon.
            if !is_last {
                end_with_semicolon(output);
            }
        }
    }

    /// Whether an item's `cfg`s hold. They stay on it.
    fn is_kept(&mut self, item: &Item) -> bool {
        let has_changed = self.conditions.has_changed;
        let is_kept = self.conditions.keeps_node(|finder| finder.visit_item_mut(&mut item.clone()));
        self.conditions.has_changed = has_changed;
        is_kept
    }

    fn item(&mut self, mut item: Item) -> Item {
        if let Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) = &item {
            let rules = MacroRules::parse(mac.tokens.clone(), command_line::edition());
            if let Some(rules) = self.record(rules.map_err(|failure| stop_at(name.span(), failure))) {
                self.ribs.define(name, rules);
            }
            return quiet_definition(&item).unwrap_or(item);
        }
        self.leave_to_rustc(&mut item, |search, item| search.visit_item(item));
        item
    }

    fn statement_call(&mut self, mut call: syn::StmtMacro, output: &mut Vec<Stmt>) {
        let expansion = self.expand(&mut call.mac);
        self.add_checks(output);
        let Some(expansion) = expansion else {
            let expr = syn::ExprMacro { attrs: call.attrs, mac: call.mac };
            return output.push(Stmt::Expr(expr.into(), call.semi_token));
        };
        let Some(statements) = self.record(parse_statements(expansion)) else { return };
        self.depth += 1;
        self.statements(statements, false, output);
        self.depth -= 1;
        if call.semi_token.is_some() {
            end_with_semicolon(output);
        }
    }

    fn add_checks(&mut self, output: &mut Vec<Stmt>) {
        if !self.checks.is_empty() {
            output.push(Stmt::Item(Item::Verbatim(std::mem::take(&mut self.checks))));
        }
    }
}

pub(super) fn parse_statements(tokens: TokenStream) -> Result<Vec<Stmt>, Stop> {
    let mut statements = Block::parse_within.parse2(tokens).map_err(Stop::Invalid)?;
    // A lone semicolon.
    statements.retain(
        |statement| !matches!(statement, Stmt::Expr(Expr::Verbatim(nothing), _) if nothing.is_empty()),
    );
    Ok(statements)
}

/// A macro's definition for the copy, which has fewer calls of it. So no lint may find the macro or a rule unused.
fn quiet_definition(item: &Item) -> Option<Item> {
    let mut definition: syn::ItemMacro = syn::parse2(for_rustc(item.to_token_stream())).ok()?;
    definition.ident = definition.ident.as_ref().map(names::as_generated);
    let mut rules = tokens::trees(definition.mac.tokens);
    rules.iter_mut().for_each(|tree| tree.set_span(names::generated(tree.span())));
    definition.mac.tokens = rules.into_iter().collect();
    Some(definition.into())
}

fn end_with_semicolon(statements: &mut [Stmt]) {
    if let Some(Stmt::Expr(_, semicolon)) = statements.last_mut() {
        semicolon.get_or_insert_default();
    }
}

/// Drops the definitions of macros, but for those that a type, a constant or an item still calls.
fn drop_unused_definitions(statements: &mut Vec<Stmt>) {
    for index in (0..statements.len()).rev() {
        let Stmt::Item(Item::Macro(syn::ItemMacro { ident: Some(name), .. })) = &statements[index] else {
            continue;
        };
        let name = name.to_string();
        let is_use = |(other, statement): (usize, &Stmt)| {
            other != index && tokens::mentions(statement.to_token_stream(), &[&name])
        };
        if !statements.iter().enumerate().any(is_use) {
            statements.remove(index);
        }
    }
}
