//! Bit layouts. The 8-bit and 4-bit floats have no Rust type, so their layout decodes them.

/// The bits of a floating-point number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FloatFormat {
    /// False where every value is a positive power of two, so that there is no zero either.
    pub has_sign: bool,
    /// The width of the exponent.
    pub exponent_bits: u32,
    /// The width of the stored mantissa.
    pub mantissa_bits: u32,
    /// What is subtracted from the stored exponent.
    pub bias: i32,
    /// Whether the top exponent is kept for infinities and NaNs, as in IEEE 754.
    pub has_infinity: bool,
    /// The NaN that the server writes, or an impossible bit pattern if the format has none.
    pub nan_bits: u64,
}

impl FloatFormat {
    /// The width of one number.
    pub const fn bits(self) -> u32 {
        self.has_sign as u32 + self.exponent_bits + self.mantissa_bits
    }

    /// The value of each of a narrow format's `N` bit patterns. float32 holds them all exactly.
    pub(crate) fn values<const N: usize>(self) -> [f32; N] {
        std::array::from_fn(|bits| self.value_of(bits as u64) as f32)
    }

    fn value_of(self, bits: u64) -> f64 {
        let top_exponent = (1 << self.exponent_bits) - 1;
        let one = 1 << self.mantissa_bits;
        let magnitude_bits = bits % (one << self.exponent_bits);
        let (exponent, mantissa) = (magnitude_bits / one, magnitude_bits % one);
        let scaled = |significand: u64, exponent: u64| {
            let power = exponent as i32 - self.bias - self.mantissa_bits as i32;
            // Built from bits, because `powi` does not promise an exact result.
            significand as f64 * f64::from_bits(((power + 1023) as u64) << 52)
        };
        let magnitude = if bits == self.nan_bits || magnitude_bits == self.nan_bits {
            return f64::NAN;
        } else if self.has_infinity && exponent == top_exponent {
            if mantissa == 0 { f64::INFINITY } else { f64::NAN }
        } else if exponent == 0 && self.has_sign {
            scaled(mantissa, 1)
        } else {
            scaled(one + mantissa, exponent)
        };
        if bits == magnitude_bits { magnitude } else { -magnitude }
    }
}
