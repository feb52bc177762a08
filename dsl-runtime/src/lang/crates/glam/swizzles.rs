//! Swizzles. Every vector has the twins of all of them, as the host's copy refuses those that it lacks.

use super::common::*;

/// The index of the lane that a letter of a swizzle's name stands for, with four letters to a byte.
const fn code(name: &str) -> u8 {
    let mut code = 0;
    let mut position = 0;
    while position < name.len() {
        let letter = name.as_bytes()[position];
        let lane = if letter == b'w' { 3 } else { letter - b'x' };
        code |= lane << (2 * position);
        position += 1;
    }
    code
}

#[twin]
fn swizzle<V: Lanes, R, const CODE: u8>(value: V) -> R {
    let pick = |shift: u8| lane(value, (CODE >> shift & 3) as usize);
    convert((pick(0), pick(2), pick(4), pick(6)))
}

macro_rules! swizzles {
    ($($result:ty: $($name:ident)*;)*) => {
        #[twin(Swizzles)]
        impl<V: Vector<Lane: Element>> V {
            $($(fn $name(self) -> $result {
                same_as!(swizzle::<V, _, { code(stringify!($name)) }>)
            })*)*
        }
    };
}

swizzles! {
    <V::Lane as Element>::Vec2:
    xx xy xz xw yx yy yz yw zx zy zz zw wx wy wz ww;

    V::Swizzle3:
    xxx xxy xxz xxw xyx xyy xyz xyw xzx xzy xzz xzw xwx xwy xwz xww yxx yxy yxz yxw yyx yyy yyz yyw yzx yzy
    yzz yzw ywx ywy ywz yww zxx zxy zxz zxw zyx zyy zyz zyw zzx zzy zzz zzw zwx zwy zwz zww wxx wxy wxz wxw
    wyx wyy wyz wyw wzx wzy wzz wzw wwx wwy wwz www;

    <V::Lane as Element>::Vec4:
    xxxx xxxy xxxz xxxw xxyx xxyy xxyz xxyw xxzx xxzy xxzz xxzw xxwx xxwy xxwz xxww xyxx xyxy xyxz xyxw xyyx
    xyyy xyyz xyyw xyzx xyzy xyzz xyzw xywx xywy xywz xyww xzxx xzxy xzxz xzxw xzyx xzyy xzyz xzyw xzzx xzzy
    xzzz xzzw xzwx xzwy xzwz xzww xwxx xwxy xwxz xwxw xwyx xwyy xwyz xwyw xwzx xwzy xwzz xwzw xwwx xwwy xwwz
    xwww yxxx yxxy yxxz yxxw yxyx yxyy yxyz yxyw yxzx yxzy yxzz yxzw yxwx yxwy yxwz yxww yyxx yyxy yyxz yyxw
    yyyx yyyy yyyz yyyw yyzx yyzy yyzz yyzw yywx yywy yywz yyww yzxx yzxy yzxz yzxw yzyx yzyy yzyz yzyw yzzx
    yzzy yzzz yzzw yzwx yzwy yzwz yzww ywxx ywxy ywxz ywxw ywyx ywyy ywyz ywyw ywzx ywzy ywzz ywzw ywwx ywwy
    ywwz ywww zxxx zxxy zxxz zxxw zxyx zxyy zxyz zxyw zxzx zxzy zxzz zxzw zxwx zxwy zxwz zxww zyxx zyxy zyxz
    zyxw zyyx zyyy zyyz zyyw zyzx zyzy zyzz zyzw zywx zywy zywz zyww zzxx zzxy zzxz zzxw zzyx zzyy zzyz zzyw
    zzzx zzzy zzzz zzzw zzwx zzwy zzwz zzww zwxx zwxy zwxz zwxw zwyx zwyy zwyz zwyw zwzx zwzy zwzz zwzw zwwx
    zwwy zwwz zwww wxxx wxxy wxxz wxxw wxyx wxyy wxyz wxyw wxzx wxzy wxzz wxzw wxwx wxwy wxwz wxww wyxx wyxy
    wyxz wyxw wyyx wyyy wyyz wyyw wyzx wyzy wyzz wyzw wywx wywy wywz wyww wzxx wzxy wzxz wzxw wzyx wzyy wzyz
    wzyw wzzx wzzy wzzz wzzw wzwx wzwy wzwz wzww wwxx wwxy wwxz wwxw wwyx wwyy wwyz wwyw wwzx wwzy wwzz wwzw
    wwwx wwwy wwwz wwww;
}
