#!/usr/bin/env bash
# Rewrites the maths library's coefficients. Needs sollya (`apt install sollya`) and rustfmt.
set -euo pipefail
cd "$(dirname "$0")/.."

derive() {
  local text
  text=$(sollya --warnonstderr scripts/coefficients.sollya --args "$1" | rustfmt --edition 2024)
  echo "$text" > "dsl-runtime/src/lang/math/$2/coefficients.rs"
}

derive 32 single
derive 64 double
