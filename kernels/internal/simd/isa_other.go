//go:build !amd64 && !arm64

package simd

import "unsafe"

func advertised() []ISA { return nil }

func callSmall(_, _ unsafe.Pointer) uint64 { panic("simd: no code runs on this architecture") }

func callLarge(entry, args unsafe.Pointer) uint64 { return callSmall(entry, args) }

func callHuge(entry, args unsafe.Pointer) uint64 { return callSmall(entry, args) }
