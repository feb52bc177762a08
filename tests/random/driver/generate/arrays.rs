//! Long arrays that live for a short time, and the ways in which their contents or addresses outlive them.
//!
//! The compiler gives the same memory to arrays whose lifetimes do not overlap. A wrong lifetime shows when
//! one array is filled while another is still to be read, so these statements put other arrays in between.

use super::scope::{Access, Role};
use super::types::Ty;
use super::{Choice, Generator, Theme, operand};

/// No length is a multiple of 64, at which equal elements would cancel in the log's hash.
const LENGTHS: [usize; 7] = [8, 13, 40, 70, 130, 300, 600];

/// A point that runs more often than this gets no array of its own, as the host would take too long.
const MOST_ROUNDS: u32 = 100;

impl Generator {
    /// An array of numbers, on either side of 1 KiB.
    pub(super) fn new_long_array_type(&mut self) -> Ty {
        let element = self.pick(&[Ty::U8, Ty::I32, Ty::I32, Ty::U32, Ty::F32, Ty::Int("u64")]);
        element.array(self.pick(&LENGTHS))
    }

    /// Mostly one from the palette.
    fn long_array_type(&mut self) -> Ty {
        match self.palette.iter().find(|ty| ty.is_long_array()).cloned() {
            Some(ty) if self.chance(70) => ty,
            _ => self.new_long_array_type(),
        }
    }

    /// An array whose elements differ from each other, and depend on data.
    pub(super) fn ramp(&mut self, ty: &Ty) -> String {
        let Ty::Array(element, len) = ty else { unreachable!("only arrays are passed") };
        format!("ramp::<{element}, {len}>({}, {})", self.term(), self.rng.u8(1..100))
    }

    /// An index that depends on data, and can reach any element.
    pub(super) fn scattered_index(&mut self, len: usize) -> String {
        let data = if self.depth > 0 && self.chance(40) { self.operand(&Ty::USIZE) } else { self.term() };
        format!("{data}.wrapping_mul({}) % {len}", self.pick_word("1 1 7 97"))
    }

    pub(super) fn array_statement(&mut self) -> Option<String> {
        let choices: [Choice<()>; _] = [
            (4, |this, ()| Some(this.scratch_block())),
            (2, |this, ()| Some(this.array_let())),
            (2, |this, ()| Some(this.array_from_inner_scope())),
            (1, |this, ()| Some(this.moved_array())),
            (2, |this, ()| Some(this.exchanged_arrays())),
            (3, |this, ()| Some(this.held_references())),
            (1, |this, ()| Some(this.borrowed_temporary())),
            (2, |this, ()| Some(this.arrays_across_rounds())),
        ];
        (self.rounds <= MOST_ROUNDS).then(|| self.choose(&(), &choices))
    }

    /// Declares an array, and changes one of its elements. Gives its variable, and the statements.
    pub(super) fn declare_array(&mut self, ty: &Ty) -> (usize, String) {
        let name = self.name("v");
        let value = if self.chance(70) { self.ramp(ty) } else { self.expr(ty) };
        let variable = self.variables.len();
        self.declare(&name, ty.clone(), Role::Value, Access::Write);
        (variable, format!("let mut {name} = {value};\n{}", self.store_element(variable)))
    }

    fn store_element(&mut self, array: usize) -> String {
        let Ty::Array(element, _) = self.variables[array].ty.clone() else {
            unreachable!("only arrays are passed")
        };
        let place = self.place_in(array, &element, Access::Write);
        let value = self.deeper(|this| this.hinted(&element));
        self.variables[array].unread = true;
        format!("{} = {value};", place.text)
    }

    fn array_let(&mut self) -> String {
        let ty = self.long_array_type();
        self.declare_array(&ty).1
    }

    /// A block with an array of its own.
    pub(super) fn scratch_block(&mut self) -> String {
        self.block_with(|this| {
            let mut lines = vec![this.array_let()];
            if this.fuel > 0 && this.chance(50) {
                lines.push(this.statement());
            }
            (lines, None)
        })
    }

    /// What comes between two uses of an array. It is likely to fill another one.
    fn interlude(&mut self) -> String {
        let scratch = if self.theme == Theme::Arrays { 60 } else { 85 };
        if self.fuel <= 0 || self.chance(scratch) {
            return self.scratch_block();
        }
        self.block_with(|this| (vec![this.statement()], None))
    }

    /// An array that is the value of the block that declares it.
    fn array_from_inner_scope(&mut self) -> String {
        let ty = self.long_array_type();
        let block = self.block_with(|this| {
            let (inner, declaration) = this.declare_array(&ty);
            let lines = vec![declaration, this.interlude()];
            this.variables[inner].unread = false;
            (lines, Some(this.variables[inner].name.clone()))
        });
        let name = self.name("v");
        self.declare(&name, ty, Role::Value, Access::Write);
        format!("let mut {name} = {block};")
    }

    /// An array that moves through values that are not `Copy`.
    fn moved_array(&mut self) -> String {
        let ty = self.long_array_type();
        let [first, second, last] = ["h", "h", "v"].map(|prefix| self.name(prefix));
        let lines = [
            format!("let {first} = Owned({});", self.ramp(&ty)),
            self.interlude(),
            format!("let {second} = ({}, {first});", self.term()),
            self.interlude(),
            format!("let (_, Owned(mut {last})) = {second};"),
        ];
        self.declare(&last, ty, Role::Value, Access::Write);
        lines.join("\n")
    }

    /// Swaps, replaces or copies whole arrays, and changes elements in between.
    fn exchanged_arrays(&mut self) -> String {
        let ty = self.long_array_type();
        self.block_with(|this| {
            let (first, first_declaration) = this.declare_array(&ty);
            let (second, second_declaration) = this.declare_array(&ty);
            let mut lines = vec![first_declaration, second_declaration];
            for _ in 0..this.rng.u8(1..4) {
                let mut pair = [first, second];
                this.rng.shuffle(&mut pair);
                let [a, b] = pair.map(|variable| this.variables[variable].name.clone());
                let exchange = match this.rng.u8(..6) {
                    0 => format!("{a} = {b};"),
                    1 => format!("({a}, {b}) = ({b}, {a});"),
                    2 => format!("{a} = std::mem::replace(&mut {b}, {a});"),
                    3 => format!("{a} = std::mem::replace(&mut {b}, {});", this.ramp(&ty)),
                    _ => format!("std::mem::swap(&mut {a}, &mut {b});"),
                };
                lines.push(match this.rng.u8(..4) {
                    0 => format!("for _ in 0..{} {{ {exchange} }}", this.small()),
                    1 => format!("if {} {{ {exchange} }}", this.bound_test()),
                    _ => exchange,
                });
                lines.push(this.store_element(pair[0]));
            }
            this.variables[first].unread = true;
            this.variables[second].unread = true;
            (lines, None)
        })
    }

    /// Two arrays whose last uses are through a reference that waits in a variable, a struct or an array.
    fn held_references(&mut self) -> String {
        let ty = self.long_array_type();
        let access = if self.chance(50) { Access::Write } else { Access::Read };
        self.block_with(|this| {
            let (first, first_declaration) = this.declare_array(&ty);
            let (second, second_declaration) = this.declare_array(&ty);
            let [a, b] = [first, second].map(|variable| {
                this.limit(variable, Access::None);
                format!("{}{}", access.borrow(), this.variables[variable].name)
            });
            let test = this.bound_test();
            let holder = this.name("h");
            let (held, chosen) = match this.rng.u8(..5) {
                0 => (format!("if {test} {{ {a} }} else {{ {b} }}"), holder.clone()),
                1 => (format!("[{a}, {b}]"), format!("{}*{holder}[({test}) as usize]", access.borrow())),
                2 => (format!("({test}).then_some({a})"), format!("{holder}.unwrap_or({b})")),
                3 => (format!("Pair({a}, {b})"), format!("if {test} {{ {holder}.0 }} else {{ {holder}.1 }}")),
                _ => (format!("({a}, {b})"), format!("if {test} {{ {holder}.0 }} else {{ {holder}.1 }}")),
            };
            let mut lines = vec![first_declaration, second_declaration, format!("let {holder} = {held};")];
            lines.push(this.interlude());
            let name = this.name("q");
            lines.push(format!("let {name} = {chosen};"));
            lines.extend(this.use_reference(&name, &ty, access));
            (lines, None)
        })
    }

    /// An array with no variable, which lives as long as the reference to it.
    fn borrowed_temporary(&mut self) -> String {
        let ty = self.long_array_type();
        let access = if self.chance(50) { Access::Write } else { Access::Read };
        self.block_with(|this| {
            let name = this.name("q");
            let mut lines = vec![format!("let {name} = {}{};", access.borrow(), this.ramp(&ty))];
            lines.extend(this.use_reference(&name, &ty, access));
            (lines, None)
        })
    }

    /// Declares a reference to an array, which the end of the block logs after an interlude.
    fn use_reference(&mut self, name: &str, ty: &Ty, access: Access) -> Vec<String> {
        let variable = self.variables.len();
        self.declare_reference(name, ty.clone(), Role::Value, access);
        let store = (access == Access::Write).then(|| self.store_element(variable));
        let lines = store.into_iter().chain([self.interlude()]).collect();
        self.variables[variable].unread = true;
        lines
    }

    /// A loop whose rounds read what the round before left, in an array or behind a reference, and then fill
    /// other arrays. Nothing reads the outer arrays after the loop.
    fn arrays_across_rounds(&mut self) -> String {
        let ty = self.long_array_type();
        self.block_with(|this| {
            let (first, first_declaration) = this.declare_array(&ty);
            let (second, second_declaration) = this.declare_array(&ty);
            let [a, b] = [first, second].map(|variable| {
                this.limit(variable, Access::None);
                this.variables[variable].name.clone()
            });
            let [reference, counter] = ["q", "i"].map(|prefix| this.name(prefix));
            let rounds = this.small();
            let by_reference = this.chance(50);
            let round = |this: &mut Self| {
                this.block_with(|this| {
                    this.declare(&counter, Ty::USIZE, Role::Small, Access::Read);
                    let read = if by_reference { format!("*{reference}") } else { a.clone() };
                    let mut lines = Vec::from_iter(this.log(|_| read));
                    let test = operand(this.bound_test());
                    lines.push(match by_reference {
                        true => format!("{reference} = if {test} {{ &{a} }} else {{ &{b} }};"),
                        false => format!("{a} = if {test} {{ {} }} else {{ {b} }};", this.ramp(&ty)),
                    });
                    lines.push(this.scratch_block());
                    (lines, None)
                })
            };
            let body = this.without_labels(|this| this.repeated(10, round));
            let mut lines = vec![first_declaration, second_declaration];
            lines.extend(by_reference.then(|| format!("let mut {reference} = &{a};")));
            lines.push(format!("for {counter} in 0..{rounds} {body}"));
            (lines, None)
        })
    }
}
