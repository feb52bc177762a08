//! The singular values of a 3×3 matrix `A` by nalgebra's method, written for that size alone. One source serves as
//! included code and as marked code.
//!
//! It finds the eigenvectors `V` of `AᵀA`, by a reflection to tridiagonal form and then implicit QR steps with
//! Wilkinson's shift. It sorts the columns of `AV` by their length, and takes the diagonal of their QR factorisation.

macro_rules! source {
    ($($mark:meta)?) => {
        type Column = [f64; 3];

        const TOLERANCE: f64 = 5.0 * f64::EPSILON;

        $(#[$mark])?
        fn dot(a: Column, b: Column) -> f64 {
            a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
        }

        /// `x * a + y * b`.
        $(#[$mark])?
        fn mix(x: f64, a: Column, y: f64, b: Column) -> Column {
            std::array::from_fn(|row| x * a[row] + y * b[row])
        }

        /// The unit normal of a mirror that takes a column onto one axis, and the entry that it then has there.
        $(#[$mark])?
        fn mirror(mut column: Column, axis: usize) -> (Column, f64) {
            let entry = -dot(column, column).sqrt().copysign(column[axis]);
            column[axis] -= entry;
            let length = dot(column, column).sqrt();
            (if length == 0.0 { column } else { column.map(|x| x / length) }, entry)
        }

        $(#[$mark])?
        fn reflect(normal: Column, column: Column) -> Column {
            mix(1.0, column, -2.0 * dot(normal, column), normal)
        }

        /// A symmetric tridiagonal matrix, and the basis that it is in.
        #[derive(Clone, Copy, terrane::DeviceType)]
        struct Tridiagonal {
            diagonal: Column,
            beside: [f64; 2],
            basis: [Column; 3],
        }

        $(#[$mark])?
        impl Tridiagonal {
            fn of(matrix: [Column; 3]) -> Self {
                let (normal, first) = mirror([0.0, matrix[0][1], matrix[0][2]], 1);
                let basis = [[1.0, 0.0, 0.0], reflect(normal, [0.0, 1.0, 0.0]), reflect(normal, [0.0, 0.0, 1.0])];
                let [second, third] = [basis[1], basis[2]].map(|axis| mix(axis[1], matrix[1], axis[2], matrix[2]));
                let diagonal = [matrix[0][0], dot(basis[1], second), dot(basis[2], third)];
                Self { diagonal, beside: [first, dot(basis[2], second)], basis }
            }

            fn is_split_at(&self, at: usize) -> bool {
                self.beside[at].abs() <= TOLERANCE * (self.diagonal[at].abs() + self.diagonal[at + 1].abs())
            }

            /// The eigenvalue of a 2×2 block that is nearer to its last entry.
            fn shift(&self, at: usize) -> f64 {
                let half = 0.5 * (self.diagonal[at] - self.diagonal[at + 1]);
                let square = self.beside[at] * self.beside[at];
                self.diagonal[at + 1] - square / (half + (half * half + square).sqrt().copysign(half))
            }

            /// Turns two axes so that `(x, y)` lies on the first. Gives the cosine, the sine and that length.
            fn turn(&mut self, at: usize, x: f64, y: f64) -> Column {
                let length = (x * x + y * y).sqrt();
                let [c, s] = if length == 0.0 { [1.0, 0.0] } else { [x / length, y / length] };
                let [p, q, r] = [self.diagonal[at], self.beside[at], self.diagonal[at + 1]];
                self.diagonal[at] = c * c * p + s * s * r + 2.0 * c * s * q;
                self.diagonal[at + 1] = s * s * p + c * c * r - 2.0 * c * s * q;
                self.beside[at] = c * s * (r - p) + (c * c - s * s) * q;
                let [first, second] = [self.basis[at], self.basis[at + 1]];
                self.basis[at] = mix(c, first, s, second);
                self.basis[at + 1] = mix(-s, first, c, second);
                [c, s, length]
            }

            fn finish_block(&mut self, at: usize) {
                if !self.is_split_at(at) {
                    self.turn(at, self.diagonal[at] - self.shift(at), self.beside[at]);
                }
            }

            fn eigenvectors(mut self) -> [Column; 3] {
                while !self.is_split_at(0) && !self.is_split_at(1) {
                    let [c, s, _] = self.turn(0, self.diagonal[0] - self.shift(1), self.beside[0]);
                    let bulge = s * self.beside[1];
                    self.beside[1] *= c;
                    self.beside[0] = self.turn(1, self.beside[0], bulge)[2];
                }
                self.finish_block(0);
                self.finish_block(1);
                self.basis
            }
        }

        $(#[$mark])?
        pub fn singular_values(a: [Column; 3]) -> Column {
            let gram = a.map(|left| a.map(|right| dot(left, right)));
            let largest = gram.as_flattened().iter().fold(f64::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
            let v = Tridiagonal::of(gram.map(|column| column.map(|x| x / largest))).eigenvectors();
            let mut b = v.map(|v| mix(1.0, mix(v[0], a[0], v[1], a[1]), v[2], a[2]));
            let mut order = |first: usize, second: usize| {
                if dot(b[first], b[first]) < dot(b[second], b[second]) {
                    b.swap(first, second);
                }
            };
            order(0, 1);
            order(0, 2);
            order(1, 2);
            let (normal, first) = mirror(b[0], 0);
            let [second, third] = [b[1], b[2]].map(|column| reflect(normal, column));
            let (normal, second) = mirror([0.0, second[1], second[2]], 1);
            [first, second, reflect(normal, third)[2]].map(f64::abs)
        }
    };
}
pub(crate) use source;

mod unmarked {
    source!();
}

pub fn singular_values(columns: [[f64; 3]; 3]) -> [f64; 3] {
    unmarked::singular_values(columns)
}
