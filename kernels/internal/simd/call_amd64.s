#include "funcdata.h"

// Each frame is its spill area and 64 bytes for aligning that.
#define TRAMPOLINE \
	NO_LOCAL_POINTERS;     \
	LEAQ 63(SP), BX;       \
	ANDQ $-64, BX;         \
	MOVQ $0, (BX);         \
	CALL AX;               \
	MOVQ (BX), AX

TEXT ·callSmall(SB), 0, $1088-24
	MOVQ entry+0(FP), AX
	MOVQ args+8(FP), DI
	TRAMPOLINE
	MOVQ AX, ret+16(FP)
	RET

TEXT ·callLarge(SB), 0, $16448-24
	MOVQ entry+0(FP), AX
	MOVQ args+8(FP), DI
	TRAMPOLINE
	MOVQ AX, ret+16(FP)
	RET

TEXT ·callHuge(SB), 0, $1048640-24
	MOVQ entry+0(FP), AX
	MOVQ args+8(FP), DI
	TRAMPOLINE
	MOVQ AX, ret+16(FP)
	RET
