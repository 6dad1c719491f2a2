package cudac

import "embed"

//go:embed cu
var sources embed.FS

// Prelude holds the types and device functions that kernels use.
var Prelude = source("types.cuh") + source("ops.cuh") + source("gamma.cuh") +
	source("accumulators.cuh") + source("entries.cuh")

func source(name string) string {
	text, err := sources.ReadFile("cu/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}
