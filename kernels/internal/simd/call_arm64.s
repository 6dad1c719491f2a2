#include "funcdata.h"

// Each frame is its spill area and 64 bytes for aligning that; the link register lies below it, at 0(RSP).
// The ISB makes this core drop whatever it fetched before another core wrote the code.
#define TRAMPOLINE \
	NO_LOCAL_POINTERS;     \
	ADD  $71, RSP, R26;    \
	AND  $-64, R26;        \
	MOVD ZR, (R26);        \
	ISB  $15;              \
	CALL (R1);             \
	MOVD (R26), R0

TEXT ·callSmall(SB), 0, $1088-24
	MOVD entry+0(FP), R1
	MOVD args+8(FP), R0
	TRAMPOLINE
	MOVD R0, ret+16(FP)
	RET

TEXT ·callLarge(SB), 0, $16448-24
	MOVD entry+0(FP), R1
	MOVD args+8(FP), R0
	TRAMPOLINE
	MOVD R0, ret+16(FP)
	RET

TEXT ·callHuge(SB), 0, $1048640-24
	MOVD entry+0(FP), R1
	MOVD args+8(FP), R0
	TRAMPOLINE
	MOVD R0, ret+16(FP)
	RET
