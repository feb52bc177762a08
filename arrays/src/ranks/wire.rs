//! Orders as bytes: what rank 0 broadcasts to its workers, and what ranks that all run the program compare.

use super::order::Order;
use super::pending::{Kind, Task};
use crate::op::{
    ArrayId, Axis, Binary, Counter, DType, Function, Operand, Reduction, Scope, Site, Unary, Value, View,
    unpack,
};
use crate::report::Log;
use rustc_hash::FxHashSet;
use terrane::{Error, ErrorKind, Result};

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    /// Whether the bytes are to be read. If not, they leave out source lines.
    pub is_whole: bool,
}

impl Writer {
    /// Writes nothing if the order cannot travel.
    pub fn order(&mut self, site: Site, order: &Order) -> Result<()> {
        let start = self.bytes.len();
        if self.is_whole {
            self.slice(site.file.as_bytes());
            self.number(site.line as usize);
        }
        self.content(order).inspect_err(|_| self.bytes.truncate(start))
    }

    fn content(&mut self, order: &Order) -> Result<()> {
        match order {
            Order::Task(Task { kind, target, operands, .. }) => {
                self.tag(b't').kind(kind)?;
                self.view(target).list(operands, Self::operand)
            }
            Order::Upload { new, .. } => self.tag(b'u').view(new),
            Order::Call { target, sources, .. } => self.tag(b'c').view(target).list(sources, Self::view),
            Order::Read { source, scope, .. } => self.tag(b'r').view(source).number(*scope as usize),
            Order::LendShards { .. } if self.is_whole => {
                let cause = "a closure cannot be sent to the workers, so it needs `Mode::EveryRank`";
                return Err(Error::new(ErrorKind::Unsupported, cause));
            }
            Order::LendShards { target, sources, .. } => {
                self.tag(b'l').view(target).list(sources, Self::view)
            }
            Order::Fail { .. } => self,
            Order::Free { array } => self.tag(b'f').number(array.0 as usize),
            Order::Flush => self.tag(b'h'),
            Order::Synchronize { .. } => self.tag(b'y'),
            Order::Record { .. } => self.tag(b'd'),
            Order::Finish => self.tag(b'.'),
        };
        Ok(())
    }

    fn kind(&mut self, kind: &Kind) -> Result<()> {
        match kind {
            Kind::Map(Function::Cast) => self.tag(b'c'),
            Kind::Map(Function::Unary(function)) => self.tag(b'1').number(*function as usize),
            Kind::Map(Function::Binary(function)) => self.tag(b'2').number(*function as usize),
            Kind::Map(Function::Select) => self.tag(b's'),
            Kind::Map(Function::Uniform) => self.tag(b'u'),
            Kind::Map(Function::Normal) => self.tag(b'n'),
            Kind::Map(Function::Quoted(quoted)) if self.is_whole => {
                self.tag(b'q').slice(quoted.name.as_bytes()).slice(&quoted.pack()?)
            }
            // One that cannot travel holds something of this rank's own, and is not compared.
            Kind::Map(Function::Quoted(quoted)) => self.tag(b'q').slice(&quoted.pack().unwrap_or_default()),
            Kind::Assign => self.tag(b'='),
            Kind::Reduce(reduction, axis) | Kind::Partial(reduction, axis) => {
                self.tag(b'r').number(*reduction as usize).optional(*axis)
            }
            Kind::Reshape => self.tag(b'p'),
            Kind::Matmul => self.tag(b'm'),
            Kind::Fft { inverse } => self.tag(b'f').number(usize::from(*inverse)),
        };
        Ok(())
    }

    fn operand(&mut self, operand: &Operand) -> &mut Self {
        match operand {
            Operand::View(view) => self.tag(b'v').view(view),
            Operand::Value(Value { dtype, bytes }) => self.tag(b'k').number(*dtype as usize).slice(bytes),
            Operand::Counter(Counter { start, steps }) => {
                self.tag(b'c').number(*start).list(steps, |out, &step| out.signed(step))
            }
        }
    }

    fn view(&mut self, View { array, dtype, base, origin, axes }: &View) -> &mut Self {
        self.number(array.0 as usize).number(*dtype as usize);
        self.list(base, |out, &len| out.number(len)).list(origin, |out, &first| out.number(first));
        self.list(axes, |out, axis| out.number(axis.len).number(axis.along).signed(axis.step))
    }

    fn list<T>(&mut self, items: &[T], item: impl for<'a> Fn(&'a mut Self, &T) -> &'a mut Self) -> &mut Self {
        items.iter().fold(self.number(items.len()), item)
    }

    fn slice(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len()).bytes.extend_from_slice(bytes);
        self
    }

    fn optional(&mut self, number: Option<usize>) -> &mut Self {
        self.number(number.map_or(0, |number| number + 1))
    }

    /// With the sign in the lowest bit, so that small numbers stay short.
    fn signed(&mut self, number: isize) -> &mut Self {
        self.number(((number << 1) ^ (number >> (isize::BITS - 1))) as usize)
    }

    /// Seven bits to a byte, lowest first.
    fn number(&mut self, mut number: usize) -> &mut Self {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.tag(number as u8)
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.bytes.push(tag);
        self
    }
}

pub struct Reader<'a> {
    pub bytes: &'a [u8],
    /// The names of source files and operations, each of which is leaked once.
    pub names: &'a mut FxHashSet<&'static str>,
}

impl<'a> Reader<'a> {
    /// # Safety
    /// A [`Writer`] in this executable wrote the bytes.
    pub unsafe fn order(&mut self) -> Option<(Site, Order)> {
        let site = Site { file: self.name()?, line: self.number()? as u32 };
        let order = match self.tag()? {
            b't' => {
                // SAFETY: passed on from the caller.
                let kind = unsafe { self.kind() }?;
                Order::Task(Task { site, kind, target: self.view()?, operands: self.list(Self::operand)? })
            }
            b'u' => Order::Upload { new: self.view()?, data: None },
            b'c' => Order::Call { target: self.view()?, sources: self.list(Self::view)?, call: None },
            b'r' => Order::Read {
                source: self.view()?,
                scope: self.one_of(&[Scope::Everywhere, Scope::RankZero, Scope::Shard])?,
                reply: None,
            },
            b'f' => Order::Free { array: self.array()? },
            b'h' => Order::Flush,
            b'y' => Order::Synchronize { reply: None },
            b'd' => Order::Record { log: Log::new() },
            b'.' => Order::Finish,
            _ => return None,
        };
        Some((site, order))
    }

    /// # Safety
    /// As for [`Self::order`].
    unsafe fn kind(&mut self) -> Option<Kind> {
        Some(match self.tag()? {
            b'c' => Kind::Map(Function::Cast),
            b'1' => Kind::Map(Function::Unary(self.one_of(Unary::ALL)?)),
            b'2' => Kind::Map(Function::Binary(self.one_of(Binary::ALL)?)),
            b's' => Kind::Map(Function::Select),
            b'u' => Kind::Map(Function::Uniform),
            b'n' => Kind::Map(Function::Normal),
            // SAFETY: passed on from the caller.
            b'q' => Kind::Map(Function::Quoted(unsafe { unpack(self.name()?, self.slice()?) }?)),
            b'=' => Kind::Assign,
            b'r' => Kind::Reduce(self.one_of(Reduction::ALL)?, self.optional()?),
            b'p' => Kind::Reshape,
            b'm' => Kind::Matmul,
            b'f' => Kind::Fft { inverse: self.number()? != 0 },
            _ => return None,
        })
    }

    fn operand(&mut self) -> Option<Operand> {
        Some(match self.tag()? {
            b'v' => Operand::View(self.view()?),
            b'k' => Operand::Value(Value {
                dtype: self.one_of(DType::ALL)?,
                bytes: self.slice()?.try_into().ok()?,
            }),
            b'c' => Operand::Counter(Counter { start: self.number()?, steps: self.list(Self::signed)? }),
            _ => return None,
        })
    }

    fn view(&mut self) -> Option<View> {
        let axis = |input: &mut Self| {
            Some(Axis { len: input.number()?, along: input.number()?, step: input.signed()? })
        };
        Some(View {
            array: self.array()?,
            dtype: self.one_of(DType::ALL)?,
            base: self.list(Self::number)?,
            origin: self.list(Self::number)?,
            axes: self.list(axis)?,
        })
    }

    fn name(&mut self) -> Option<&'static str> {
        let name = str::from_utf8(self.slice()?).ok()?;
        let name = self.names.get(name).copied().unwrap_or_else(|| String::leak(name.into()));
        self.names.insert(name);
        Some(name)
    }

    fn array(&mut self) -> Option<ArrayId> {
        Some(ArrayId(self.number()? as u64))
    }

    fn one_of<T: Copy>(&mut self, all: &[T]) -> Option<T> {
        all.get(self.number()?).copied()
    }

    fn list<T, L: FromIterator<T>>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<L> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    fn slice(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.bytes.split_off(..len)
    }

    fn optional(&mut self) -> Option<Option<usize>> {
        Some(self.number()?.checked_sub(1))
    }

    fn signed(&mut self) -> Option<isize> {
        self.number().map(|number| (number >> 1) as isize ^ -((number & 1) as isize))
    }

    fn number(&mut self) -> Option<usize> {
        let len = self.bytes.iter().position(|byte| byte & 0x80 == 0)? + 1;
        Some(self.bytes.split_off(..len)?.iter().rfold(0, |high, byte| high << 7 | usize::from(byte & 0x7f)))
    }

    fn tag(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }
}
