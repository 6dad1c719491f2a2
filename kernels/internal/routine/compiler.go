package routine

import "github.com/tadpole/tadpole/kernels/internal/simd"

// A compiler collects the machine code of one routine.
type compiler struct {
	isa   simd.ISA
	codes []*simd.Code
	err   error
}

// finish returns b's function, or sets err.
func (c *compiler) finish(b *simd.Builder) *simd.Code {
	code, err := b.Finish()
	if err != nil {
		c.err = err
		return nil
	}
	code.DropListing()
	c.codes = append(c.codes, code)
	return code
}

func (c *compiler) free() {
	for _, code := range c.codes {
		code.Free()
	}
}
