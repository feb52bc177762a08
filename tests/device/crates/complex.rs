//! num-complex's `Complex`.

use num_complex::{Complex, Complex32, c64};
use num_traits::{Inv, MulAdd, One, Zero};

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![of_f32]
}

floats! {
    of_f32(x: f32) {
        let (z, w, s, n) = (Complex::new(x[0], x[1]), Complex32::new(x[2], x[3]), x[4], (x[5] * 4.0) as i32 % 9);
        // These parts lie on an axis or are not finite, so no rounding is left in the results.
        let edge = |part: f32| if part.is_finite() { part * 0.0 } else { part };
        let on_axes = Complex::new(edge(z.re), edge(z.im));
    }
    exact {
        (z + w, z - w, z * w, z / w);
        (z + s, z - s, z * s, z / s);
        (s + z, s - z, s * z, s / z);
        (z % w, z % s, s % z, -&z * &w + &s);
        { let mut z = z; z += w; z *= w; z -= s; z /= &w; z *= s; z %= w; z };
        (z.norm_sqr(), z.l1_norm(), z.scale(s).unscale(w.re), z.conj());
        (z.inv(), (&w).inv(), z.powi(n), z.powu(n as u32 % 16));
        (z.is_nan(), z.is_infinite(), z.is_finite(), z.is_normal());
        (z.is_zero(), z.is_one(), z == w, Complex32::i() + Complex32::from(s));
        ([z, w].iter().sum::<Complex32>(), [z, w].into_iter().product::<Complex32>(), z.mul_add(w, z), c64(s, s));
        (on_axes.exp(), Complex::new(0.0, s).sqrt());
        (Complex::new(s, 0.0).sqrt(), Complex::new(s, -0.0).sqrt(), z.powf(0.0), z.powc(Complex::zero()));
    }
    close {
        (z.to_polar(), Complex::from_polar(s, w.re), Complex::cis(s), z.fdiv(w));
        (z.exp(), z.exp2(), z.expf(s.abs()), z.powc(w));
        (z.ln(), z.log2(), z.log10(), z.log(3.0));
        (z.sqrt(), z.cbrt(), z.powf(s), (Complex::new(s, 0.0).cbrt(), Complex::new(0.0, s).cbrt()));
        (z.sin(), z.cos(), z.tan(), (z.sinh(), z.cosh(), z.tanh()));
        (z.asin(), z.acos(), z.atan(), (z.asinh(), z.acosh(), z.atanh()));
        ((Complex32::i() * s.signum()).atan(), Complex::from(s.signum()).atanh());
    }
}
