"""Flags for the device compiler that only some kernels want."""

visibility("//...")

# By default LLVM puts an MFMA's sums in VGPRs. With 256 sums a lane it then shuttles values between
# the two register files in the main loop, and spills. For gfx942 and gfx950.
SUMS_IN_AGPRS = ["-mllvm", "-amdgpu-mfma-vgpr-form=0"]

# LLVM would pair f32 instructions that a schedule has placed apart. On gfx942 and gfx950 the packed
# ones cannot even run under an MFMA.
NO_PAIRING = ["-fno-slp-vectorize"]
