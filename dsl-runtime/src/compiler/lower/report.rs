//! Faults and prints. [`payload`](crate::compiler::abi::payload) reads the payloads that are written here.

use super::value::{Address, Val};
use super::{Flow, Lowering};
use crate::compiler::abi::payload::PayloadType;
use crate::compiler::abi::site::{Formatter, Site};
use crate::compiler::ir::{Binary, Cast, Compare, Op, SiteId, Type, Value, Var};
use crate::compiler::layout::Kind;
use crate::tree::{Fact, FactId, FactKey, NodeId, Sink};

/// Where the next image of a payload goes. With no `start`, the payload is only measured.
#[derive(Clone, Copy)]
struct Cursor {
    start: Option<Value>,
    used: Var,
}

impl Lowering {
    fn site(&mut self, site: Site) -> SiteId {
        SiteId::add(&mut self.sites, site)
    }

    /// Faults unless `holds`. Each value replaces a `{}` in the message.
    pub(super) fn check(&mut self, holds: Value, message: &'static str, values: Vec<Value>) -> Flow<()> {
        let known = self.b.known(holds);
        if known != Some(1) {
            let site = self.site(Site::fixed(self.b.position, message));
            self.b.effect(Op::Check { holds, site, values });
        }
        if known == Some(0) { self.exit() } else { Ok(()) }
    }

    pub(super) fn assertion(
        &mut self,
        id: NodeId,
        holds: Option<NodeId>,
        message: &'static str,
        values: &[NodeId],
    ) -> Flow<Val> {
        let holds = match holds {
            Some(holds) => self.scalar_at(holds)?,
            None => self.b.constant(0, Type::Bool),
        };
        let values = values.iter().map(|&value| self.scalar_at(value)).collect::<Flow<_>>()?;
        self.at(id);
        self.check(holds, message, values).map(|()| self.unit())
    }

    pub(super) fn report(&mut self, id: NodeId, to: Sink, format: FactId, args: &[NodeId]) -> Flow<Val> {
        let Fact::Format(_, write) = self.fact(format) else { return self.bug("a fact is no format") };
        let args =
            args.iter().map(|&arg| self.place(arg, false).and_then(|place| self.borrow(&place, false)));
        let args = args.collect::<Flow<Vec<_>>>()?;
        self.at(id);
        let formatter = Formatter { fact: FactKey { body: self.frame().body.id, fact: format }, write };
        let types = args.iter().map(|arg| PayloadType::of(&arg.ty)).collect();
        let site = self.site(Site::formatted(self.b.position, to, types, formatter));
        let bytes = self.payload(&args, None)?;
        let begin =
            if to == Sink::Panic { Op::BeginFault { site, bytes } } else { Op::BeginPrint { site, bytes } };
        let start = self.b.value(begin, Type::Ptr);
        let (address, null) = (self.b.cast(Cast::Bits, start, Type::I64), self.index_constant(0));
        let has_room = self.b.compare(Compare::Ne, address, null);
        self.when(has_room, |this| this.payload(&args, Some(start)).map(drop))?;
        if to == Sink::Panic { self.exit() } else { Ok(self.unit()) }
    }

    /// Writes what `references` refer to, and gives the number of bytes.
    fn payload(&mut self, references: &[Val], start: Option<Value>) -> Flow<Value> {
        let (cursor, zero) = (Cursor { start, used: self.b.new_var(Type::I64) }, self.index_constant(0));
        self.b.effect(Op::Set(cursor.used, zero));
        references.iter().try_for_each(|reference| self.follow(reference, cursor))?;
        Ok(self.b.get(cursor.used))
    }

    /// Writes the image of a place, then what it refers to.
    fn ship(&mut self, place: &Val, cursor: Cursor) -> Flow<()> {
        let used = self.b.get(cursor.used);
        let to =
            cursor.start.map(|base| self.b.value(Op::Offset { base, index: used, stride: 1 }, Type::Ptr));
        let to = to.map(|pointer| Address { pointer, align: 8, len: None });
        let size = if let Kind::Slice(element) = &place.ty.kind {
            let len = self.len(place)?;
            if let Some(to) = to {
                self.count(len, |this, index| {
                    let (item, to) = (this.element(place, index)?, this.step(to, element, index));
                    this.write(to, &item);
                    Ok(())
                })?;
            }
            self.b.binary_with(Binary::Mul, len, element.size.into())
        } else {
            to.inspect(|&to| self.write(to, place));
            self.index_constant(place.ty.size)
        };
        let padded = self.b.binary_with(Binary::Add, size, 7);
        let padded = self.b.binary_with(Binary::And, padded, !7);
        let used = self.b.binary(Binary::Add, used, padded);
        self.b.effect(Op::Set(cursor.used, used));
        self.follow(place, cursor)
    }

    /// Ships what the references in a place refer to.
    fn follow(&mut self, place: &Val, cursor: Cursor) -> Flow<()> {
        let fields = |this: &mut Self, variant: usize| {
            place.ty.fields(variant).iter().try_for_each(|field| {
                let field = this.project(place, field);
                this.follow(&field, cursor)
            })
        };
        match &place.ty.kind {
            _ if !place.ty.has_references => Ok(()),
            Kind::Pointer { .. } => self.deref(place).and_then(|target| self.ship(&target, cursor)),
            Kind::Array(..) | Kind::Slice(_) => {
                let len = self.len(place)?;
                self.count(len, |this, index| {
                    this.element(place, index).and_then(|item| this.follow(&item, cursor))
                })
            }
            Kind::Enum { variants, .. } => (0..variants.len()).try_for_each(|variant| {
                let is_variant = self.is_variant(place, variant);
                self.when(is_variant, |this| fields(this, variant))
            }),
            _ => fields(self, 0),
        }
    }

    /// Promotes the arguments as C does, and packs them as in a C struct.
    pub(super) fn printf(&mut self, id: NodeId, format: &str, args: &[(NodeId, bool)]) -> Flow<Val> {
        let (mut packed, mut end) = (Vec::new(), 0u64);
        for &(arg, wide) in args {
            let arg = self.value(arg)?;
            let value = self.scalar(&arg)?;
            let value = match self.b.function.type_of(value) {
                Type::F32 => self.b.cast(Cast::FloatToFloat, value, Type::F64),
                Type::F64 | Type::Ptr => value,
                _ => self.resize(value, arg.ty.is_signed(), if wide { Type::I64 } else { Type::I32 }),
            };
            let size = self.b.function.type_of(value).bytes();
            packed.push((end.next_multiple_of(size), value));
            end = end.next_multiple_of(size) + size;
        }
        self.at(id);
        let address = self.new_slot(end.next_multiple_of(8), 8);
        packed.into_iter().for_each(|(offset, value)| self.store(address, offset, value));
        let format = self.c_string(format);
        self.b.effect(Op::Printf { format, arguments: address.pointer });
        Ok(self.unit())
    }
}
