//! Euler angles, by Shoemake's method in Graphics Gems IV: one formula for each of the two families of orders, with the
//! axes permuted to suit.

use ::glam::EulerRot;
use terrane_macros::{DeviceType, foreign};

use super::common::*;
use super::transform_space::{embed, rotation_matrix};

/// An order, with the axes as indices.
#[derive(DeviceType)]
struct Order {
    /// The axes of the first two rotations, and the remaining one.
    axes: (usize, usize, usize),
    /// Whether the second axis follows the first in the cycle x, y, z.
    is_even: bool,
    /// Whether the third rotation is about the first axis again.
    repeats: bool,
    /// An extrinsic order is the intrinsic one with the reverse axes and angles.
    is_reversed: bool,
}

impl Order {
    /// The order that a variant of `EulerRot` is named for.
    const fn named(name: &str) -> Self {
        let [first, second, third, suffix @ ..] = name.as_bytes() else { panic!("a name has three axes") };
        let is_reversed = !suffix.is_empty();
        let i = (if is_reversed { *third } else { *first } - b'X') as usize;
        let j = (*second - b'X') as usize;
        Self { axes: (i, j, 3 - i - j), is_even: j == (i + 1) % 3, repeats: *first == *third, is_reversed }
    }
}

macro_rules! orders {
    ($($name:ident)*) => {
        #[foreign]
        #[derive(Clone, PartialEq)]
        enum EulerRot { $($name),* }

        const ORDERS: [Order; 24] = {
            let mut orders = [const { Order::named("XYZ") }; 24];
            let mut position = 0;
            $(
                assert!(EulerRot::$name as usize == position, "the variants are listed in glam's order");
                orders[position] = Order::named(stringify!($name));
                position += 1;
            )*
            assert!(position == orders.len());
            orders
        };
    };
}

orders! {
    ZYX ZXY YXZ YZX XYZ XZY ZYZ ZXZ YXY YZY XYX XZX
    ZYXEx ZXYEx YXZEx YZXEx XYZEx XZYEx ZYZEx ZXZEx YXYEx YZYEx XYXEx XZXEx
}

/// Puts the values for the order's three axes in the order x, y, z.
#[twin]
fn by_axis<T>(order: Order, first: T, second: T, third: T) -> (T, T, T) {
    let (i, j, _) = order.axes;
    let at = |axis: usize| {
        if axis == i {
            first
        } else if axis == j {
            second
        } else {
            third
        }
    };
    (at(0), at(1), at(2))
}

/// The sine and cosine of the middle angle, and the products of those of the outer two.
#[derive(DeviceType)]
struct Terms<T> {
    sin: T,
    cos: T,
    cos_cos: T,
    cos_sin: T,
    sin_cos: T,
    sin_sin: T,
}

/// `first` and `last` are each a sine and a cosine.
#[twin]
fn terms<T: Real>(first: (T, T), middle: T, last: (T, T)) -> Terms<T> {
    let (sin, cos) = middle.sin_cos();
    Terms {
        sin,
        cos,
        cos_cos: first.1 * last.1,
        cos_sin: first.1 * last.0,
        sin_cos: first.0 * last.1,
        sin_sin: first.0 * last.0,
    }
}

#[twin]
fn angles_of<T: Real>(order: EulerRot, matrix: T::Mat3) -> (T, T, T) {
    let order = ORDERS[order as usize];
    let (i, j, k) = order.axes;
    let at = |column: usize, row: usize| lane(lane(matrix, column), row);
    let length = |a: T, b: T| (a * a + b * b).sqrt();
    // This is the sine or the cosine of the middle angle. Where it vanishes, the outer two turn about one axis.
    let spread = if order.repeats { length(at(i, j), at(i, k)) } else { length(at(i, i), at(j, i)) };
    let middle = if order.repeats { spread.atan2(at(i, i)) } else { (-at(k, i)).atan2(spread) };
    let (first, last) = if !(spread > real::<T>(16.0) * T::EPSILON) {
        ((-at(j, k)).atan2(at(j, j)), T::ZERO)
    } else if order.repeats {
        (at(i, j).atan2(at(i, k)), at(j, i).atan2(-at(k, i)))
    } else {
        (at(k, j).atan2(at(k, k)), at(j, i).atan2(at(i, i)))
    };
    let sign = if order.is_even { -T::ONE } else { T::ONE };
    let (first, last) = if order.is_reversed { (last, first) } else { (first, last) };
    (first * sign, middle * sign, last * sign)
}

#[twin(MatrixEuler)]
impl<T: Real, V: FloatVector<T>, M: Matrix<Lane = V> + SpaceRotation> M {
    fn from_euler(order: EulerRot, first: T, middle: T, last: T) -> M {
        let order = ORDERS[order as usize];
        let sign = if order.is_even { -T::ONE } else { T::ONE };
        let (first, last) = if order.is_reversed { (last, first) } else { (first, last) };
        let (first_sin, first_cos) = (first * sign).sin_cos();
        let (last_sin, last_cos) = (last * sign).sin_cos();
        let Terms { sin, cos, cos_cos, cos_sin, sin_cos, sin_sin } =
            terms((first_sin, first_cos), middle * sign, (last_sin, last_cos));
        let column = |a: T, b: T, c: T| by_axis(order, a, b, c);
        let columns = if order.repeats {
            by_axis(
                order,
                column(cos, sin * first_sin, sin * first_cos),
                column(sin * last_sin, cos_cos - cos * sin_sin, -cos * cos_sin - sin_cos),
                column(-sin * last_cos, cos * sin_cos + cos_sin, cos * cos_cos - sin_sin),
            )
        } else {
            by_axis(
                order,
                column(cos * last_cos, sin * sin_cos - cos_sin, sin * cos_cos + sin_sin),
                column(cos * last_sin, sin * sin_sin + cos_cos, sin * cos_sin - sin_cos),
                column(-sin, cos * first_sin, cos * first_cos),
            )
        };
        embed::<T, _, M>(columns, real(0.0))
    }

    fn to_euler(&self, order: EulerRot) -> (T, T, T) {
        angles_of::<T>(order, map(*self, |column| convert::<V, T::Vec3>(column)))
    }
}

#[twin(QuatEuler)]
impl<T: Real, Q: Quaternion<Lane = T>> Q {
    fn from_euler(order: EulerRot, first: T, middle: T, last: T) -> Q {
        let order = ORDERS[order as usize];
        let sign = if order.is_even { -T::ONE } else { T::ONE };
        let (first, last) = if order.is_reversed { (last, first) } else { (first, last) };
        let half: T = real(0.5);
        let Terms { sin, cos, cos_cos, cos_sin, sin_cos, sin_sin } =
            terms((first * half).sin_cos(), middle * sign * half, (last * half).sin_cos());
        let (i, j, k, w) = if order.repeats {
            (
                cos * (cos_sin + sin_cos),
                sin * (cos_cos + sin_sin),
                sin * (cos_sin - sin_cos),
                cos * (cos_cos - sin_sin),
            )
        } else {
            (
                cos * sin_cos - sin * cos_sin,
                cos * sin_sin + sin * cos_cos,
                cos * cos_sin - sin * sin_cos,
                cos * cos_cos + sin * sin_sin,
            )
        };
        convert((by_axis(order, i, j * sign, k), w))
    }

    fn to_euler(self, order: EulerRot) -> (T, T, T) {
        angles_of::<T>(order, rotation_matrix::<T>(convert(self)))
    }
}
