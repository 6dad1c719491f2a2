package cpujob

import (
	"fmt"
	"io/fs"
)

// linuxCaches has a folder for each cache of the first core. Other systems have none, and get the usual sizes.
const linuxCaches = "/sys/devices/system/cpu/cpu0/cache"

func linuxProcessor(caches fs.FS) (p processor) {
	folders, _ := fs.Glob(caches, "index*") // the pattern is well formed
	for _, folder := range folders {
		scan := func(file, format string, into any) bool {
			text, _ := fs.ReadFile(caches, folder+"/"+file) // a missing file fails to scan
			_, err := fmt.Sscanf(string(text), format, into)
			return err == nil
		}
		var holds string
		var level, kibibytes int
		if scan("type", "%s", &holds) && scan("level", "%d", &level) && scan("size", "%dK", &kibibytes) &&
			holds != "Instruction" && 1 <= level && level <= len(p.caches) {
			p.caches[level-1] = kibibytes << 10
		}
	}
	return p
}
