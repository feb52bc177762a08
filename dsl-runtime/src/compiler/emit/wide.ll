; Conversions between FLOAT and 128-bit integers.

; Rounds once: the bits that are shifted out survive as a sticky lowest bit, and scaling is exact.
define internal FLOAT @terrane.u128.to.FLOAT(i128 %x) {
  %upper = lshr i128 %x, 64
  %high = trunc i128 %upper to i64
  %zeros = call i64 @llvm.ctlz.i64(i64 %high, i1 false)
  %shift = sub i64 64, %zeros
  %wide.shift = zext i64 %shift to i128
  %kept = lshr i128 %x, %wide.shift
  %back = shl i128 %kept, %wide.shift
  %inexact = icmp ne i128 %back, %x
  %sticky = zext i1 %inexact to i64
  %narrow = trunc i128 %kept to i64
  %marked = or i64 %narrow, %sticky
  %rounded = uitofp i64 %marked to FLOAT
  %half.shift = lshr i64 %shift, 1
  %other.shift = sub i64 %shift, %half.shift
  %half = shl i64 1, %half.shift
  %other = shl i64 1, %other.shift
  %half.scale = uitofp i64 %half to FLOAT
  %other.scale = uitofp i64 %other to FLOAT
  %partial = fmul FLOAT %rounded, %half.scale
  %result = fmul FLOAT %partial, %other.scale
  ret FLOAT %result
}

define internal FLOAT @terrane.s128.to.FLOAT(i128 %x) {
  %negative = icmp slt i128 %x, 0
  %negated = sub i128 0, %x
  %magnitude = select i1 %negative, i128 %negated, i128 %x
  %positive = call FLOAT @terrane.u128.to.FLOAT(i128 %magnitude)
  %flipped = fneg FLOAT %positive
  %result = select i1 %negative, FLOAT %flipped, FLOAT %positive
  ret FLOAT %result
}

; Both halves saturate, and every step between them is exact.
define internal i128 @terrane.u128.from.FLOAT(FLOAT %x) {
  %scaled = fmul FLOAT %x, 0x3BF0000000000000
  %high = call i64 @llvm.fptoui.sat.i64.SUFFIX(FLOAT %scaled)
  %high.float = uitofp i64 %high to FLOAT
  %rest = fsub FLOAT %scaled, %high.float
  %unscaled = fmul FLOAT %rest, 0x43F0000000000000
  %low = call i64 @llvm.fptoui.sat.i64.SUFFIX(FLOAT %unscaled)
  %high.wide = zext i64 %high to i128
  %low.wide = zext i64 %low to i128
  %upper = shl i128 %high.wide, 64
  %both = or i128 %upper, %low.wide
  %huge = icmp eq i64 %high, -1
  %result = select i1 %huge, i128 -1, i128 %both
  ret i128 %result
}

define internal i128 @terrane.s128.from.FLOAT(FLOAT %x) {
  %negative = fcmp olt FLOAT %x, 0.0
  %flipped = fneg FLOAT %x
  %positive = select i1 %negative, FLOAT %flipped, FLOAT %x
  %magnitude = call i128 @terrane.u128.from.FLOAT(FLOAT %positive)
  %huge = icmp slt i128 %magnitude, 0
  %sign = sext i1 %negative to i128
  %limit = xor i128 %sign, 170141183460469231731687303715884105727
  %negated = sub i128 0, %magnitude
  %signed = select i1 %negative, i128 %negated, i128 %magnitude
  %result = select i1 %huge, i128 %limit, i128 %signed
  ret i128 %result
}
