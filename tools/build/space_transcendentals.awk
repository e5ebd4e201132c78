# Mends gfx1250 assembly. The vector instruction after a transcendental must neither overwrite its
# source nor read its result (CDNA 5 ISA guide, section 5.7.2). LLVM forgets that if the second is a
# transcendental too, or a dual instruction, so this puts a v_nop between them.

# Whether `operands` name that vector register, alone or within a range.
function names(operands, register,    ends, count) {
  while (register != "" && match(operands, /v[0-9]+|v\[[0-9]+:[0-9]+/)) {
    count = split(substr(operands, RSTART, RLENGTH), ends, /[^0-9]+/)
    if (ends[2] + 0 <= register + 0 && register + 0 <= ends[count] + 0) return 1
    operands = substr(operands, RSTART + RLENGTH)
  }
  return 0
}

# The number of the first vector register in `operands`, or "".
function first_register(operands) {
  return match(operands, /v[0-9]+/) ? substr(operands, RSTART + 1, RLENGTH - 1) : ""
}

# Sets `written` and `read` to the operands of one or, if it is dual, both halves of an instruction.
function parse(line,    halves, half, comma) {
  # A register above 255 is written as v1 /*v257*/.
  gsub(/v[][0-9:.lh]+ \/\*|\*\/|;.*/, "", line)
  written = read = ""
  split(line, halves, "::")
  for (half in halves) {
    comma = index(halves[half], ",")
    written = written " " (line ~ /swap/ ? halves[half] : substr(halves[half], 1, comma))
    read = read " " (line ~ /swap|fmac|v_cmpx/ ? halves[half] : substr(halves[half], comma))
  }
}

pending && $1 ~ /^v_/ {
  parse($0)
  if (names(written, source) || names(read, result)) print "\tv_nop"
  pending = 0
}

# What follows a branch is not in sight.
pending && $1 ~ /^s_(c?branch|set_pc|swap_pc|add_pc)/ {
  print "\tv_nop"
  pending = 0
}

$1 ~ /^v_(exp|log|rcp|rcp_iflag|rsq|sqrt|sin|cos|tanh)_(f32|b?f16)/ {
  parse($0)
  source = first_register(read)
  result = first_register(written)
  pending = 1
}

{ print }
