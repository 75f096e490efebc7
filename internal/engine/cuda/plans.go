//go:build gpu

package cuda

import (
	"errors"
	"sync"

	"github.com/nasgpu/nasgpu/internal/engine/cuda/cudnn"
)

// maxPlans bounds the cache. All the convolutions of a DNA search on one data set come to about half of it.
const maxPlans = 8192

// A planCache shares cuDNN's plans among a card's sessions, since candidates repeat each other's shapes.
type planCache struct {
	mu      sync.Mutex
	entries map[cudnn.Problem]*cachedPlan
}

type cachedPlan struct {
	*cudnn.Plan
	building sync.Mutex
	users    int // guarded by the cache's mutex
}

// planFor returns the plan for a problem, which stays valid until it is released.
func (d *Device) planFor(l *pooledStream, p cudnn.Problem) (*cachedPlan, error) {
	c := &d.plans
	c.mu.Lock()
	if c.entries == nil {
		c.entries = map[cudnn.Problem]*cachedPlan{}
	}
	if c.entries[p] == nil {
		c.entries[p] = &cachedPlan{}
	}
	entry := c.entries[p]
	entry.users++
	c.mu.Unlock()

	entry.building.Lock()
	defer entry.building.Unlock()
	if entry.Plan == nil {
		mode := cudnn.Heuristic
		if d.SimplePlans {
			mode = cudnn.Fallback
		}
		built, err := l.handle.Plan(p, mode)
		if err != nil {
			return nil, errors.Join(err, c.release(entry))
		}
		entry.Plan = built
	}
	return entry, nil
}

func (c *planCache) release(entries ...*cachedPlan) error {
	c.mu.Lock()
	for _, entry := range entries {
		entry.users--
	}
	c.mu.Unlock()
	return c.trim(maxPlans)
}

// trim closes plans that no session holds, whichever come first, until at most limit are left.
func (c *planCache) trim(limit int) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for problem, entry := range c.entries {
		if len(c.entries) <= limit {
			break
		}
		if entry.users == 0 {
			delete(c.entries, problem)
			if entry.Plan != nil {
				err = errors.Join(err, entry.Close())
			}
		}
	}
	return err
}
