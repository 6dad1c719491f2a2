//go:build !amd64

package cpujob

import "os"

func hostProcessor() processor { return linuxProcessor(os.DirFS(linuxCaches)) }
