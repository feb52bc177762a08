//! The masks: `BVec2`, `BVec3` and `BVec4`, whose lanes are `bool`s, and `BVec3A` and `BVec4A`, whose lanes are words.

use super::common::*;

/// A lane of a mask.
#[twin]
pub trait Truth: crate::DeviceCopy {
    fn of(value: bool) -> Self;
    fn holds(self) -> bool;
}

#[twin]
impl Truth for bool {
    fn of(value: bool) -> bool {
        value
    }

    fn holds(self) -> bool {
        self
    }
}

#[twin]
impl Truth for u32 {
    fn of(value: bool) -> u32 {
        if value { u32::MAX } else { 0 }
    }

    fn holds(self) -> bool {
        (self as i32) < 0
    }
}

/// The mask of the pairs of lanes that pass a test.
#[twin]
pub fn compare<V: Vector>(a: V, b: V, test: impl Fn(V::Lane, V::Lane) -> bool) -> V::Mask {
    zip(a, b, |a, b| <<V::Mask as Lanes>::Lane as Truth>::of(test(a, b)))
}

/// A mask from anything that is made of `bool`s.
#[twin]
pub fn from_bools<B, M: Mask>(bools: B) -> M {
    let bools: Xyzw<bool> = convert(bools);
    <M::Len as Length>::zip(bools, bools, |value, _| <M::Lane as Truth>::of(value))
}

#[twin(MaskMethods)]
impl<M: Mask> M {
    fn splat(value: bool) -> M {
        from_bools(value)
    }

    fn from_array(values: M::Array) -> M {
        from_bools(values)
    }

    fn bitmask(self) -> u32 {
        bitmask(self, |lane| lane.holds())
    }

    fn any(self) -> bool {
        !all(self, |lane| !lane.holds())
    }

    fn all(self) -> bool {
        all(self, |lane| lane.holds())
    }

    fn test(self, index: usize) -> bool {
        lane(self, index).holds()
    }

    fn set(&mut self, index: usize, value: bool) {
        *self = with_lane(*self, index, Truth::of(value));
    }
}

macro_rules! constructors {
    ($($methods:ident $len:ident: $($lane:ident)*;)*) => {$(
        #[twin($methods)]
        impl<M: Mask<Len = $len>> M {
            fn new($($lane: bool),*) -> M {
                from_bools(($($lane),*))
            }
        }
    )*};
}

constructors! {
    Mask2Methods Two: x y;
    Mask3Methods Three: x y z;
    Mask4Methods Four: x y z w;
}
