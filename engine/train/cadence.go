package train

import "time"

const (
	saveInterval = 10 * time.Second // the least between checkpoints
	saveShare    = 50               // training lasts at least so many times as long as saving it
	saveSpeed    = 300e6            // bytes of checkpoint per second: a cautious guess, until one has been timed
)

// A Cadence says when to checkpoint a run: often enough that a crash costs little, and seldom enough that saving does.
type Cadence struct {
	last time.Time
	cost time.Duration
}

// Cadence returns a cadence that counts from now.
func (r *Run) Cadence() *Cadence {
	bytes := 4 * r.plan.Params.Len * len(r.regions())
	return &Cadence{last: time.Now(), cost: time.Duration(float64(bytes) / saveSpeed * float64(time.Second))}
}

// SaveIfDue calls save if a checkpoint is due and the run is not about to end.
func (c *Cadence) SaveIfDue(p Progress, save func() error) error {
	start := time.Now()
	if p.Step >= p.Steps || start.Sub(c.last) <= max(saveInterval, saveShare*c.cost) {
		return nil
	}
	err := save()
	c.last, c.cost = time.Now(), time.Since(start)
	return err
}

// Worthwhile reports whether a checkpoint would take less than both limit and the training that it would keep.
func (c *Cadence) Worthwhile(limit time.Duration) bool {
	return c.cost < min(limit, time.Since(c.last))
}
