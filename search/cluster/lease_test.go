package cluster

import (
	"testing"
	"time"
)

func TestTheLeaseFollowsTheBudget(t *testing.T) {
	for budget, want := range map[time.Duration]time.Duration{
		0: 30 * time.Second, time.Minute: 5 * time.Second, 4 * time.Minute: 12 * time.Second, time.Hour: 30 * time.Second,
	} {
		if got := LeaseFor(budget); got != want {
			t.Errorf("a budget of %v has a lease of %v, not %v", budget, got, want)
		}
	}
}
