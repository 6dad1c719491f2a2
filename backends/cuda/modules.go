package cuda

import (
	"context"
	"sync"

	"github.com/tadpole/tadpole/backends/cuda/internal/compiler"
	"github.com/tadpole/tadpole/backends/cuda/internal/driver"
)

// modules holds the loaded kernels. Plans share them, and a module is unloaded with the last plan that uses it.
type modules struct {
	context  *driver.Context
	compiler *compiler.Compiler

	mu       sync.Mutex
	byKernel map[string]*module
}

type module struct {
	handle driver.Module
	names  []string
	users  int
}

// moduleRefs holds a plan's counted references to the modules of its kernels, by the kernel's name.
type moduleRefs map[string]*module

// acquire compiles and loads those of the kernels that are not loaded yet, and adds them all to held,
// which must be released even after an error.
func (m *modules) acquire(ctx context.Context, held moduleRefs, prelude string, kernels []compiler.Kernel) error {
	m.mu.Lock()
	missing := m.take(held, kernels)
	m.mu.Unlock()
	binaries, err := m.compiler.Build(ctx, prelude, missing)
	if err != nil {
		return err
	}
	for _, binary := range binaries {
		handle, err := m.context.LoadModule(binary.Cubin)
		if err != nil {
			return err
		}
		m.add(held, &module{handle: handle, names: binary.Names}, missing)
	}
	return nil
}

// add makes a new module's kernels known, and takes references to those that are wanted.
func (m *modules) add(held moduleRefs, fresh *module, wanted []compiler.Kernel) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range fresh.names {
		if m.byKernel[name] == nil {
			m.byKernel[name] = fresh
		}
	}
	m.take(held, wanted)
	if fresh.users == 0 { // another goroutine loaded the same kernels meanwhile
		m.unload(fresh)
	}
}

// take adds to held the kernels that are loaded, and returns the others. It needs the lock held.
func (m *modules) take(held moduleRefs, kernels []compiler.Kernel) (missing []compiler.Kernel) {
	for _, kernel := range kernels {
		switch owner := m.byKernel[kernel.Name]; {
		case held[kernel.Name] != nil:
		case owner == nil:
			missing = append(missing, kernel)
		default:
			held[kernel.Name] = owner
			owner.users++
		}
	}
	return missing
}

func (m *modules) release(held moduleRefs) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, owner := range held {
		if owner.users--; owner.users == 0 {
			m.unload(owner)
		}
	}
}

// unload needs the lock held.
func (m *modules) unload(unused *module) {
	for _, name := range unused.names {
		if m.byKernel[name] == unused {
			delete(m.byKernel, name)
		}
	}
	_ = m.context.UnloadModule(unused.handle)
}
