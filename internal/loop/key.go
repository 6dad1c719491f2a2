package loop

import "encoding/binary"

// AppendKey appends bytes that are equal for two kernels only if they are the same loop over the same buffer numbers.
func (k *Kernel) AppendKey(key []byte) []byte {
	put := func(numbers ...int) {
		for _, n := range numbers {
			key = binary.AppendVarint(key, int64(n))
		}
	}
	put(len(k.Axes), len(k.Values), int(k.Kind), int(k.Vectors), k.Lane, k.Row)
	for _, axis := range k.Axes {
		put(axis.Len, int(axis.Level))
	}
	for _, v := range k.Values {
		key = binary.AppendUvarint(key, v.Bits)
		put(int(v.Form), int(v.Op), int(v.Type), int(v.Over), v.Buffer, v.At.Offset,
			len(v.At.Strides), len(v.Args), len(v.Gathers))
		put(v.At.Strides...)
		for _, arg := range v.Args {
			put(arg.ID)
		}
		for _, g := range v.Gathers {
			put(g.Stride, g.Limit)
		}
	}
	return key
}
