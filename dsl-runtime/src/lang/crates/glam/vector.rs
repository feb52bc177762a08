//! The methods that vectors of floats and of integers share.

use super::common::*;
use super::mask::{Truth, compare};
use super::scalar::difference_of_products;

/// The index of the first lane that no later one beats.
#[twin]
fn best_position<V: Lanes>(value: V, beats: impl Fn(V::Lane, V::Lane) -> bool) -> usize {
    let mut best = lanes(value).x;
    let mut position = 0;
    let _: Xyzw<bool> = map_indexed(value, |index, lane| {
        let is_better = index > 0 && beats(lane, best);
        if is_better {
            best = lane;
            position = index;
        }
        is_better
    });
    position
}

#[twin(VecMethods)]
#[inline(always)]
impl<T: crate::Scalar, V: Vector<Lane = T>> V {
    fn splat(value: T) -> V {
        convert(value)
    }

    fn from_array(values: V::Array) -> V {
        convert(values)
    }

    fn to_array(&self) -> V::Array {
        convert(self)
    }

    fn from_slice(slice: &[T]) -> V {
        convert(*array_in::<V, T>(slice))
    }

    fn write_to_slice(self, slice: &mut [T]) {
        *array_in::<V, T>(slice) = convert(self);
    }

    fn map<F: FnMut(T) -> T>(self, f: F) -> V {
        map(self, f)
    }

    fn select(mask: V::Mask, if_true: V, if_false: V) -> V {
        map_indexed(
            mask,
            |index, truth| if truth.holds() { lane(if_true, index) } else { lane(if_false, index) },
        )
    }

    fn with_x(self, x: T) -> V {
        with_lane(self, 0, x)
    }

    fn with_y(self, y: T) -> V {
        with_lane(self, 1, y)
    }

    fn dot(self, other: V) -> T {
        let a = lanes(self);
        let b = lanes(other);
        match V::LEN {
            2 => a.x * b.x + a.y * b.y,
            3 => a.x * b.x + a.y * b.y + a.z * b.z,
            _ if V::IS_SSE2 => (a.x * b.x + a.z * b.z) + (a.y * b.y + a.w * b.w),
            _ => a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w,
        }
    }

    fn dot_into_vec(self, other: V) -> V {
        convert(self.dot(other))
    }

    fn length_squared(self) -> T {
        self.dot(self)
    }

    fn distance_squared(self, other: V) -> T {
        (self - other).length_squared()
    }

    fn min(self, other: V) -> V {
        zip(self, other, |a, b| if a < b { a } else { b })
    }

    fn max(self, other: V) -> V {
        zip(self, other, |a, b| if a > b { a } else { b })
    }

    fn clamp(self, min: V, max: V) -> V {
        self.max(min).min(max)
    }

    fn min_element(self) -> T {
        reduce_in_pairs(self, |a, b| if a < b { a } else { b })
    }

    fn max_element(self) -> T {
        reduce_in_pairs(self, |a, b| if a > b { a } else { b })
    }

    /// Of two lanes, the second wins if either is a NaN.
    fn min_position(self) -> usize {
        best_position(self, |lane, best| if V::LEN == 2 { !(best <= lane) } else { lane < best })
    }

    fn max_position(self) -> usize {
        best_position(self, |lane, best| if V::LEN == 2 { !(best >= lane) } else { lane > best })
    }

    fn element_sum(self) -> T {
        if !V::IS_SSE2 {
            return reduce(self, |a, b| a + b);
        }
        let Xyzw { x, y, z, w } = lanes(self);
        (x + y) + (z + if V::LEN == 4 { w } else { T::ZERO })
    }

    fn element_product(self) -> T {
        if V::IS_SSE2 { reduce_in_pairs(self, |a, b| a * b) } else { reduce(self, |a, b| a * b) }
    }

    fn cmpeq(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a == b)
    }

    fn cmpne(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a != b)
    }

    fn cmplt(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a < b)
    }

    fn cmple(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a <= b)
    }

    fn cmpgt(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a > b)
    }

    fn cmpge(self, other: V) -> V::Mask {
        compare(self, other, |a, b| a >= b)
    }
}

#[twin(Vec2Methods)]
#[inline(always)]
impl<T: Element, V: Vector<Lane = T, Len = Two>> V {
    fn new(x: T, y: T) -> V {
        convert((x, y))
    }

    fn extend(self, z: T) -> T::Vec3 {
        convert((self, z))
    }
}

#[twin]
#[inline(always)]
pub fn cross<T: crate::Scalar, V: Lanes<Lane = T>>(a: V, b: V) -> V {
    let a = lanes(a);
    let b = lanes(b);
    let x = difference_of_products::<V, T>(a.y, b.z, b.y, a.z);
    let y = difference_of_products::<V, T>(a.z, b.x, b.z, a.x);
    let z = difference_of_products::<V, T>(a.x, b.y, b.x, a.y);
    convert((x, y, z))
}

#[twin(Vec3Methods)]
#[inline(always)]
impl<T: Element, V: Vector<Lane = T, Len = Three>> V {
    fn new(x: T, y: T, z: T) -> V {
        convert((x, y, z))
    }

    fn extend(self, w: T) -> T::Vec4 {
        convert((self, w))
    }

    fn truncate(self) -> T::Vec2 {
        convert(self)
    }

    fn with_z(self, z: T) -> V {
        with_lane(self, 2, z)
    }

    fn cross(self, other: V) -> V {
        same_as!(cross)
    }
}

#[twin(Vec4Methods)]
#[inline(always)]
impl<T: Element, V: Vector<Lane = T, Len = Four>> V {
    fn new(x: T, y: T, z: T, w: T) -> V {
        convert((x, y, z, w))
    }

    fn truncate(self) -> T::Vec3 {
        convert(self)
    }

    fn with_z(self, z: T) -> V {
        with_lane(self, 2, z)
    }

    fn with_w(self, w: T) -> V {
        with_lane(self, 3, w)
    }
}
