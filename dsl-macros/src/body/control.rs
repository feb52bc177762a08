//! Blocks, statements, branches and loops.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Expr, Stmt};

use super::expr::{bare, start};
use super::guard::alternatives;
use super::tree::{Id, optional};
use super::{Translator, call_on, put_first};
use crate::names;

impl Translator {
    pub(super) fn control(&mut self, expr: &mut Expr, span: Span) -> Id {
        let node = match expr {
            Expr::Block(syn::ExprBlock { block, label: None, .. })
            | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                return self.block(block);
            }
            Expr::Block(labelled) => {
                let label = self.scopes.enter_label(labelled.label.as_ref(), false);
                let body = self.block(&mut labelled.block);
                self.scopes.leave_label();
                quote!(Labelled { label: #label, body: #body })
            }
            Expr::If(branch) => {
                let mark = self.scopes.enter();
                let (conditions, then) =
                    (self.conditions(&mut branch.cond), self.block(&mut branch.then_branch));
                self.scopes.leave(mark);
                let otherwise =
                    optional(branch.else_branch.as_mut().map(|(_, otherwise)| self.expr(otherwise)));
                quote!(If { conditions: #conditions, then: #then, otherwise: #otherwise })
            }
            Expr::Match(choice) => self.choice(choice),
            Expr::Loop(repeat) => {
                let label = self.scopes.enter_label(repeat.label.as_ref(), true);
                let (body, unroll) = (self.block(&mut repeat.body), self.unroll(&mut repeat.attrs));
                self.scopes.leave_label();
                quote!(Loop { label: #label, body: #body, unroll: #unroll })
            }
            Expr::While(repeat) => self.while_loop(repeat, span),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::Break(leave) => {
                let value = optional(leave.expr.as_mut().map(|value| self.expr(value)));
                match self.scopes.label(leave.label.as_ref()) {
                    Ok(label) => quote!(Break(#label, #value)),
                    Err(cause) => return self.refuse(leave.break_token, cause),
                }
            }
            Expr::Continue(next) => match self.scopes.label(next.label.as_ref()) {
                Ok(label) => quote!(Continue(#label)),
                Err(cause) => return self.refuse(next.continue_token, cause),
            },
            Expr::Return(leave) => {
                let value = optional(leave.expr.as_mut().map(|value| self.expr(value)));
                quote!(Return(#value))
            }
            _ => return self.refuse(&*expr, "kernels do not support this kind of expression"),
        };
        self.tree.node(span, node)
    }

    pub(super) fn block(&mut self, block: &mut syn::Block) -> Id {
        self.block_ending(block, Self::expr)
    }

    /// A block whose final expression, if it has one, goes to `tail`.
    pub(super) fn block_ending(
        &mut self,
        block: &mut syn::Block,
        tail: impl FnOnce(&mut Self, &mut Expr) -> Id,
    ) -> Id {
        let mark = self.scopes.enter();
        let outer = std::mem::replace(&mut self.hoisted, std::mem::take(&mut self.after_pattern));
        for statement in &mut block.stmts {
            if let Stmt::Macro(syn::StmtMacro { mac, semi_token, .. }) = statement {
                *statement =
                    Stmt::Expr(syn::ExprMacro { attrs: Vec::new(), mac: mac.clone() }.into(), *semi_token);
            }
        }
        let has_items = block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_)));
        self.blocks_with_items += usize::from(has_items);
        let (statements, last) = match &mut block.stmts[..] {
            [statements @ .., Stmt::Expr(last, None)] => (statements, Some(last)),
            statements => (statements, None),
        };
        let statements: Vec<Id> =
            statements.iter_mut().filter_map(|statement| self.statement(statement)).collect();
        let last = optional(last.map(|last| tail(self, last)));
        self.scopes.leave(mark);
        self.blocks_with_items -= usize::from(has_items);
        let hoisted = std::mem::replace(&mut self.hoisted, outer);
        block.stmts.insert(0, Stmt::Item(syn::Item::Verbatim(hoisted)));
        self.tree.node(
            block.brace_token.span.join(),
            quote!(Block { statements: &[#(#statements),*], tail: #last }),
        )
    }

    fn statement(&mut self, statement: &mut Stmt) -> Option<Id> {
        match statement {
            Stmt::Local(local) => {
                let id = self.local(local);
                let probes = std::mem::take(&mut self.after_pattern);
                *statement = Stmt::Item(syn::Item::Verbatim(quote!(#local #probes)));
                Some(id)
            }
            Stmt::Expr(expr, semicolon) => {
                semicolon.get_or_insert_default();
                Some(self.expr(expr))
            }
            Stmt::Item(_) | Stmt::Macro(_) => None,
        }
    }

    fn local(&mut self, local: &mut syn::Local) -> Id {
        local.attrs.clear();
        let (pattern, annotation) = match &mut local.pat {
            syn::Pat::Type(typed) => (&mut *typed.pat, Some(&*typed.ty)),
            pattern => (pattern, None),
        };
        let (mut ty, mut value, mut otherwise) = (None, None, None);
        let mut scrutinee = None;
        if let Some(init) = &mut local.init {
            // A branch that a constant rules out is not lowered, yet may be the one that gave the type.
            let has_branches = matches!(bare(&init.expr), Expr::If(_) | Expr::Match(_) | Expr::Loop(_));
            let span = start(&init.expr);
            let mut id;
            (id, scrutinee) = self.scrutinee(&mut init.expr, [&*pattern].into_iter());
            if has_branches && annotation.is_none() {
                id = self.coerced(id, &mut init.expr, span);
            }
            value = Some(id);
            otherwise = init.diverge.as_mut().map(|(_, otherwise)| self.expr(otherwise));
            if let Some(annotation) = annotation {
                let (rt, slot, value) = (names::rt(), self.slot(annotation.span()), &init.expr);
                let typed = quote!(#rt::Slot::<#annotation>::value(#slot, #value));
                (ty, *init.expr) = (Some(self.ask(&slot, "ty")), Expr::Verbatim(typed));
            }
        } else if let Some(annotation) = annotation {
            let mut probe = TokenStream::new();
            ty = self.annotation(annotation, &mut probe);
            self.hoisted.extend(probe);
        }
        let pattern = match otherwise {
            Some(_) => self.declare(pattern, self.scopes.enter(), scrutinee.as_ref()),
            None => self.declare_irrefutable(pattern, scrutinee.as_ref()),
        };
        let [ty, value, otherwise] = [ty, value, otherwise].map(optional);
        self.tree.node(
            local.let_token.span,
            quote!(Let { pattern: #pattern, ty: #ty, value: #value, otherwise: #otherwise }),
        )
    }

    /// The links of an `&&` chain. Its `let`s stay in scope.
    fn conditions(&mut self, chain: &mut Expr) -> TokenStream {
        let mut links = Vec::new();
        self.link(chain, &mut links);
        quote!(&[#(#links),*])
    }

    fn link(&mut self, expr: &mut Expr, links: &mut Vec<TokenStream>) {
        match expr {
            Expr::Binary(syn::ExprBinary { op: syn::BinOp::And(_), left, right, .. }) => {
                self.link(left, links);
                self.link(right, links);
            }
            Expr::Let(binding) => {
                let (value, scrutinee) = self.scrutinee(&mut binding.expr, [&*binding.pat].into_iter());
                let pattern = self.declare(&mut binding.pat, self.scopes.enter(), scrutinee.as_ref());
                links.push(quote!(Condition { pattern: Some(#pattern), value: #value }));
            }
            _ => {
                let value = self.expr(expr);
                links.push(quote!(Condition { pattern: None, value: #value }));
            }
        }
    }

    fn choice(&mut self, choice: &mut syn::ExprMatch) -> TokenStream {
        let (value, scrutinee) = self.scrutinee(&mut choice.expr, choice.arms.iter().map(|arm| &arm.pat));
        let mut arms = Vec::new();
        for arm in &mut choice.arms {
            arm.attrs.clear();
            arm.comma.get_or_insert_default();
            let mark = self.scopes.enter();
            let mut split = arm.guard.as_ref().map_or(Vec::new(), |(_, guard)| alternatives(&arm.pat, guard));
            let mut patterns = vec![self.declare(&mut arm.pat, mark, scrutinee.as_ref())];
            if split.len() > 1 {
                patterns =
                    split.iter_mut().map(|pattern| self.declare(pattern, mark, scrutinee.as_ref())).collect();
            }
            let guard = arm.guard.as_mut().map_or_else(|| quote!(&[]), |(_, guard)| self.conditions(guard));
            let probes = std::mem::take(&mut self.after_pattern);
            let body = self.expr(&mut arm.body);
            put_first(probes, &mut arm.body);
            self.scopes.leave(mark);
            arms.extend(
                patterns.iter().map(|pattern| quote!(Arm { pattern: #pattern, guard: #guard, body: #body })),
            );
        }
        quote!(Match { value: #value, arms: &[#(#arms),*] })
    }

    fn while_loop(&mut self, repeat: &mut syn::ExprWhile, span: Span) -> TokenStream {
        let (mark, label) = (self.scopes.enter(), self.scopes.enter_label(repeat.label.as_ref(), true));
        let conditions = self.conditions(&mut repeat.cond);
        let binds = self.scopes.enter() > mark;
        let (block, unroll) = (self.block(&mut repeat.body), self.unroll(&mut repeat.attrs));
        self.scopes.leave_label();
        self.scopes.leave(mark);

        // With the test apart from the body, the passes see a counted loop.
        let (then, leave) = (
            if binds { block } else { self.tree.unit(span) },
            self.tree.node(span, quote!(Break(#label, None))),
        );
        let mut body = self
            .tree
            .node(span, quote!(If { conditions: #conditions, then: #then, otherwise: Some(#leave) }));
        if !binds {
            body = self.tree.node(span, quote!(Block { statements: &[#body], tail: Some(#block) }));
        }
        quote!(Loop { label: #label, body: #body, unroll: #unroll })
    }

    fn for_loop(&mut self, each: &mut syn::ExprForLoop) -> TokenStream {
        let slot = self.slot(start(&each.expr));
        let iterable = self.expr(&mut each.expr);
        *each.expr = Expr::Verbatim(call_on(&slot, "value", each.expr.to_token_stream()));
        let (driver, mark) = (self.ask(&slot, "driver"), self.scopes.enter());
        let label = self.scopes.enter_label(each.label.as_ref(), true);
        let (pattern, body) = (self.declare_irrefutable(&mut each.pat, None), self.block(&mut each.body));
        self.scopes.leave_label();
        self.scopes.leave(mark);
        let unroll = self.unroll(&mut each.attrs);
        quote!(For { label: #label, pattern: #pattern, iterable: #iterable, driver: #driver, body: #body, unroll: #unroll })
    }

    /// Takes a loop's attributes, and gives what they say about unrolling.
    fn unroll(&mut self, attrs: &mut Vec<Attribute>) -> TokenStream {
        let Some(attr) = std::mem::take(attrs).into_iter().find(|attr| attr.path().is_ident("unroll")) else {
            return quote!(UnrollHint::None);
        };
        if matches!(attr.meta, syn::Meta::Path(_)) {
            return quote!(UnrollHint::Full);
        }
        let count = attr.parse_args::<syn::LitInt>().and_then(|count| count.base10_parse::<u32>());
        let count = count.ok().filter(|count| (1..=1024).contains(count)).unwrap_or_else(|| {
            self.errors.at(attr, "write `#[unroll]`, or `#[unroll(N)]` with a number from 1 to 1024");
            1
        });
        quote!(UnrollHint::By(#count))
    }
}
