package cpujob

func cpuid(leaf, subleaf uint32) (eax, ebx, ecx, edx uint32)

// Intel and AMD list their caches in one format, under leaves of their own.
const (
	intelCaches  = 4
	extendedLeaf = 0x8000_0000
	amdCaches    = extendedLeaf + 0x1D
)

func hostProcessor() processor {
	const genu = 0x756E_6547 // the start of "GenuineIntel"
	lastLeaf, vendor, _, _ := cpuid(0, 0)
	version, _, _, _ := cpuid(1, 0)
	p := processor{intel: vendor == genu, family: int(version >> 8 & 0xF), model: int(version>>4&0xF | version>>12&0xF0)}
	leaf := uint32(intelCaches)
	if !p.intel {
		leaf = amdCaches
		lastLeaf, _, _, _ = cpuid(extendedLeaf, 0)
	}
	for i := uint32(0); leaf <= lastLeaf && i < 8; i++ {
		const none, instructions = 0, 2
		about, geometry, sets, _ := cpuid(leaf, i)
		holds, level := about&0x1F, int(about>>5&7)
		if holds == none {
			break
		}
		if holds != instructions && 1 <= level && level <= len(p.caches) {
			// Each field holds one less than its count.
			ways, partitions, line := geometry>>22+1, geometry>>12&0x3FF+1, geometry&0xFFF+1
			p.caches[level-1] = int(ways) * int(partitions) * int(line) * (int(sets) + 1)
		}
	}
	return p
}
