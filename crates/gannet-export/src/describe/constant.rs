//! Constants in the forms that `go/constant` has. There, unlike in the checker, `2.0` is not `2`.

use dashu_int::{IBig, Sign};
use gannet_types::{Basic, Constant, TypeKind, Untyped};

use crate::spelling::{Integer, Scalar};

/// The parts of `value`, whose underlying type is of this `kind`.
pub fn parts(value: &Constant, kind: TypeKind) -> Vec<Scalar> {
    if let Some(truth) = value.as_bool() {
        return vec![Scalar::Bool(truth)];
    } else if let Some(bytes) = value.as_bytes() {
        return vec![Scalar::String(bytes.to_vec())];
    }
    let fractions = match kind {
        TypeKind::Basic(Basic::Float32 | Basic::Float64) | TypeKind::Untyped(Untyped::Float) => 1,
        TypeKind::Basic(Basic::Complex64 | Basic::Complex128)
        | TypeKind::Untyped(Untyped::Complex) => 2,
        _ => {
            let large = || Scalar::Large(integer(value.to_exact_parts()[0].0.numerator().clone()));
            return vec![value.as_i64().map_or_else(large, Scalar::Small)];
        }
    };
    let parts = value.to_exact_parts().into_iter().take(fractions);
    let scalars = parts.map(|(ratio, exponent)| match (ratio.into_parts(), exponent) {
        ((numerator, denominator), 0) => {
            Scalar::Fraction(integer(numerator), integer(denominator.into()))
        }
        // A number that is scaled is whole.
        ((whole, _), _) => Scalar::Scaled(format!("{whole:#x}p{exponent}")),
    });
    scalars.collect()
}

fn integer(number: IBig) -> Integer {
    let (sign, magnitude) = number.into_parts();
    (magnitude.to_be_bytes().into(), sign == Sign::Negative)
}
